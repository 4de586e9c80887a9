//! Telling IR that is too new for a tool from IR that is wrong.

use std::path::Path;
use std::time::Duration;

use super::tool::{self, Tool, ToolKind};
use crate::case::Translator;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::SourceFile;
use crate::verdict::Verdict;

/// Syntax, and the release of LLVM that brought it.
const SYNTAX: [(&str, u32); 12] = [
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

fn package(which: Translator, release: u32) -> String {
    match which {
        Translator::Llc => format!("install llvm-{}", release.max(22)),
        Translator::LlvmSpirv => {
            format!(
                "install llvm-{release} and llvm-spirv-{release}, or llvm-22 for `translator = \"llc\"`"
            )
        }
    }
}

fn number_after(text: &str, mark: &str) -> Option<u32> {
    text.split_once(mark)?.1.split('.').next()?.parse().ok()
}

/// What to say in place of the assembler's `refusal`, if the text is for a later release.
pub fn too_new(
    source: &SourceFile,
    assembler: &Tool,
    which: Translator,
    refusal: &Rejection,
    timeout: Duration,
) -> Option<Rejection> {
    let (own, diagnostic) = (assembler.version?, refusal.diagnostics.first()?);
    let newest =
        tool::newest(ToolKind::Assembler).filter(|newest| newest.version > assembler.version);
    let needed = match newest {
        Some(newest)
            if newest
                .run(
                    &["-", "-o", "-"],
                    source.text.as_bytes(),
                    Path::new(""),
                    timeout,
                )
                .is_ok() =>
        {
            newest.version?
        }
        _ => {
            let line = diagnostic.span.as_ref()?.in_first_line().0;
            let by_syntax = SYNTAX
                .iter()
                .filter(|(mark, _)| line.contains(mark))
                .map(|(_, release)| *release);
            by_syntax
                .chain(number_after(&source.text, "clang version "))
                .max()
                .filter(|&release| release > own)?
        }
    };
    let message = format!(
        "this IR is too new for {}, which says: {}",
        assembler.name(),
        diagnostic.message
    );
    Some(
        Diagnostic {
            message,
            ..diagnostic.clone()
        }
        .remedy(package(which, needed))
        .with_verdict(Verdict::Unsupported),
    )
}

/// Until release 17, the translator did not claim to take opaque pointers.
pub fn opaque_pointers(
    source: &SourceFile,
    translator: &Tool,
    failure: &Rejection,
) -> Option<Rejection> {
    let has_them = source.text.contains("ptr addrspace(") && !source.text.contains(")*");
    (has_them && translator.version? < 17 && failure.verdict == Verdict::FrontendCrashed).then(
        || {
            let message = format!(
                "{} cannot translate this IR, which has opaque pointers",
                translator.name()
            );
            Diagnostic::new(message)
                .remedy(package(Translator::LlvmSpirv, 19))
                .with_verdict(Verdict::Unsupported)
        },
    )
}

/// For a log such as `(Producer: 'LLVM22.1.0' Reader: 'LLVM 15.0.6')`.
pub fn remedy_for_bitcode(log: &str, reader: &Tool) -> String {
    let which = if reader.name().starts_with("llc") {
        Translator::Llc
    } else {
        Translator::LlvmSpirv
    };
    number_after(log, "Producer: 'LLVM").map_or(
        "install the tools of the release that wrote the bitcode".into(),
        |release| package(which, release),
    )
}
