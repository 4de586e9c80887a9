//! Telling IR that is too new for a tool from IR that is wrong.

use std::time::Duration;

use super::tool::{self, SUGGESTED_LLC_VERSION, Tool, ToolKind};
use crate::case::Translator;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::SourceFile;
use crate::verdict::Verdict;

/// Pieces of syntax, each with the release of LLVM that introduced it.
const NEW_SYNTAX: [(&str, u32); 12] = [
    (" memory(", 16),
    (" nofpclass(", 17),
    (" disjoint ", 18),
    (" nneg ", 18),
    ("splat (", 18),
    ("#dbg_", 19),
    (" range(", 19),
    ("trunc nuw", 19),
    ("inbounds nuw", 19),
    (" samesign ", 20),
    (" captures(", 21),
    (" nocreateundeforpoison", 22),
];
/// The first release of llvm-spirv that claims to take opaque pointers, and the one to suggest.
const FIRST_WITH_OPAQUE_POINTERS: u32 = 17;
const SUGGESTED_FOR_OPAQUE_POINTERS: u32 = 19;

/// Returns what to say in place of the assembler's `refusal`, if the text is for a later release.
pub fn explain_too_new(
    source: &SourceFile,
    assembler: &Tool,
    translator: Translator,
    refusal: &Rejection,
    timeout: Duration,
) -> Option<Rejection> {
    let installed = assembler.version?;
    let diagnostic = refusal.diagnostics.first()?;

    let needed = if let Some(newest) = tool::newest(ToolKind::Assembler)
        && newest.version > assembler.version
        && newest.convert(source.text.as_bytes(), timeout).is_ok()
    {
        newest.version?
    } else {
        guess_release(source, diagnostic).filter(|&release| release > installed)?
    };

    let message = format!(
        "this IR is too new for {}, which says: {}",
        assembler.name(),
        diagnostic.message
    );
    let explained = Diagnostic {
        message,
        span: diagnostic.span.clone(),
        remedy: Some(remedy_for_release(translator, needed)),
    };
    Some(explained.with_verdict(Verdict::Unsupported))
}

/// Guesses the release that IR needs from the line that was refused, and from the version of clang
/// that wrote it.
fn guess_release(source: &SourceFile, diagnostic: &Diagnostic) -> Option<u32> {
    let (line, _) = diagnostic.span.as_ref()?.in_first_line();
    let by_syntax = NEW_SYNTAX
        .iter()
        .filter(|(syntax, _)| line.contains(syntax))
        .map(|&(_, release)| release)
        .max();
    let by_producer = tool::major_version_after(&source.text, "clang version ");
    by_syntax.max(by_producer)
}

/// Returns what to say in place of a translator's crash, if it is too old for the opaque pointers
/// in this assembly.
pub fn explain_opaque_pointers(assembly: &str, translator: &Tool) -> Option<Rejection> {
    let has_opaque_pointers = assembly.contains("ptr addrspace(") && !assembly.contains(")*");
    let is_too_old = translator.version? < FIRST_WITH_OPAQUE_POINTERS;
    if !has_opaque_pointers || !is_too_old {
        return None;
    }

    let name = translator.name();
    let message = format!("{name} cannot translate this IR, which has opaque pointers");
    let remedy = remedy_for_release(Translator::LlvmSpirv, SUGGESTED_FOR_OPAQUE_POINTERS);
    let diagnostic = Diagnostic::new(message).remedy(remedy);
    Some(diagnostic.with_verdict(Verdict::Unsupported))
}

/// Returns the remedy for a log such as `(Producer: 'LLVM22.1.0' Reader: 'LLVM 15.0.6')`.
pub fn remedy_for_bitcode(log: &str, reader: &Tool) -> String {
    let translator = if reader.name().starts_with("llc") {
        Translator::Llc
    } else {
        Translator::LlvmSpirv
    };
    match tool::major_version_after(log, "Producer: 'LLVM") {
        Some(release) => remedy_for_release(translator, release),
        None => "install the tools of the release that wrote the bitcode".to_owned(),
    }
}

fn remedy_for_release(translator: Translator, release: u32) -> String {
    match translator {
        Translator::Llc => format!("install llvm-{}", release.max(SUGGESTED_LLC_VERSION)),
        Translator::LlvmSpirv => format!(
            "install llvm-{release} and llvm-spirv-{release}, or llvm-22 for \
             `translator = \"llc\"`"
        ),
    }
}
