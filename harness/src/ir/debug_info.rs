//! Removing folders from debug information. They name users and projects, and a report is public.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use rspirv::binary::Assemble;
use zediff_reference::Module;

use super::{InstructionExt, Op, Operand};
use crate::text::pattern;

const HEADER_BYTES: usize = 20;

/// Returns the module with the paths in its debug strings cut down to file names, or `None` if that
/// changes nothing.
pub fn without_debug_paths(module: &Module) -> Option<Module> {
    let mut has_changed = false;
    let mut words = Vec::new();
    for instruction in module.instructions() {
        if matches!(instruction.op(), Op::String | Op::ModuleProcessed)
            && let [Operand::LiteralString(text)] = &instruction.operands[..]
        {
            let cleaned = without_folders(text);
            has_changed |= cleaned != *text;
            let mut replacement = instruction.clone();
            replacement.operands = vec![Operand::LiteralString(cleaned)];
            replacement.assemble_into(&mut words);
        } else {
            instruction.assemble_into(&mut words);
        }
    }
    if !has_changed {
        return None;
    }

    let mut binary = module.binary()[..HEADER_BYTES].to_vec();
    binary.extend(words.into_iter().flat_map(u32::to_le_bytes));
    Module::from_binary(&binary).ok()
}

/// Returns LLVM assembly with the paths in its debug information cut down to file names.
pub fn llvm_without_debug_paths(text: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"\b(filename: |directory: |source_filename = |flags: )"([^"\n]*)""#)
    });
    static MODULE_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(; ModuleID = ')[^'\n]*/"));

    let clean = |found: &Captures| format!("{}\"{}\"", &found[1], without_folders(&found[2]));
    let text = QUOTED.replace_all(text, clean);
    MODULE_ID.replace_all(&text, "$1").into_owned()
}

/// Cuts the paths in a debug string down to file names.
///
/// The string may be a path, a command line, the name of a type or a function, a checksum, or a
/// whole source file. Source files and checksums stay as they are.
fn without_folders(text: &str) -> String {
    static ABSOLUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(/[^/*]|[A-Za-z]:[\\/])"));
    static RELATIVE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\w.~+\-/\\]+[/\\][\w+\-]+\.\w+$"));
    // This matches an absolute path within other text, and the option that it may be joined to.
    static EMBEDDED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(^|[\s=])(-\w+)?(/[^\s/*"')][^\s"')]*)"#));

    let is_source_file = text.contains('\n');
    if is_source_file {
        return text.to_owned();
    }
    let is_command = text.contains(" -");
    if !is_command && (ABSOLUTE.is_match(text) || RELATIVE.is_match(text)) {
        return file_name(text).to_owned();
    }

    let shorten = |found: &Captures| {
        let option = found.get(2).map_or("", |option| option.as_str());
        format!("{}{option}{}", &found[1], file_name(&found[3]))
    };
    EMBEDDED.replace_all(text, shorten).into_owned()
}

/// Returns the last part of a path. A part with no extension may be a folder, such as a user's
/// home, so it becomes `.`.
fn file_name(path: &str) -> &str {
    let last = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_file = last.contains('.') || last == "-" || last.starts_with('<');
    if is_file { last } else { "." }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_go_and_file_names_stay() {
        let expected = [
            ("/scratch/alice/-", "-"),
            ("/scratch/alice/<stdin>", "<stdin>"),
            ("/home/alice/my work/k.cl", "k.cl"),
            ("/home/alice", "."),
            (r"C:\Users\alice\k.cpp", "k.cpp"),
            ("../alice/k.jl", "k.jl"),
            (
                "/opt/alice/clang -I/home/alice/inc -c /home/alice/k.cl",
                ". -I. -c k.cl",
            ),
            (
                "f<(lambda at /home/alice/a.cpp:3:4)>",
                "f<(lambda at a.cpp:3:4)>",
            ),
        ];
        for (text, cleaned) in expected {
            assert_eq!(without_folders(text), cleaned);
        }
    }

    #[test]
    fn strings_that_are_not_paths_stay() {
        for text in [
            "operator/",
            "operator/=",
            "/",
            "//__CSK_MD5:00ff",
            "kernel_arg_type.k.uint*,",
            "a /b/c;\n",
        ] {
            assert_eq!(without_folders(text), text);
        }
    }

    #[test]
    fn llvm_assembly_loses_its_folders() {
        let text = "; ModuleID = '/a/k.cl'\n\
                    !1 = !DIFile(filename: \"/a/k.cl\", directory: \"/home/alice\")\n";
        let cleaned = "; ModuleID = 'k.cl'\n!1 = !DIFile(filename: \"k.cl\", directory: \".\")\n";
        assert_eq!(llvm_without_debug_paths(text), cleaned);
    }
}
