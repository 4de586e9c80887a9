//! What OpenCL C depends on besides its own text: headers, and macros that the compiler defines.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex_lite::Regex;

use super::llvm::Pipeline;
use crate::case::Code;
use crate::case::macros::{is_extension, is_feature, is_identifier};
use crate::source::{SourceFile, Spanned};
use crate::text::pattern;

/// The names that belong to the preprocessor itself, or are the same in every compiler.
const FIXED_NAMES: [&str; 7] = [
    "defined",
    "__LINE__",
    "__COUNTER__",
    "__VA_ARGS__",
    "__VA_OPT__",
    "__func__",
    "__attribute__",
];

/// Whether a source may read other files.
pub fn may_include(code: &Code, source: &SourceFile) -> bool {
    let mut options = code.compile_options.iter();
    source.text.contains("include") || options.any(|option| option.contains("-include"))
}

/// Returns the source with its headers and its own macros put in.
pub fn preprocess(code: &Spanned<Code>, timeout: Duration) -> Option<String> {
    let source = code.text.read(&code.span).ok()?;
    Pipeline { code, timeout }.any_clang(&source)?.preprocess()
}

/// Finds where preprocessed source uses a number that each compiler chooses for itself.
pub fn find_implementation_defined(preprocessed: &str) -> Option<&str> {
    static CONSTANT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(?:CLK_|memory_order_|memory_scope_)\w+"));
    static POINTER_SIZE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"sizeof\s*\([\w\s]*\b(?:__)?(?:local|private)\b[\w\s]*\*\s*\)"));
    // Such a constant means the same everywhere when it is given to the functions that it is for.
    const TAKERS: [&str; 4] = ["barrier", "fence", "atomic_", "sampler_t"];

    let mut statements = preprocessed.split([';', '{']);
    let found = statements.find_map(|statement| {
        let is_taken = TAKERS.iter().any(|name| statement.contains(name));
        let constant = CONSTANT.find(statement).filter(|_| !is_taken);
        constant.or_else(|| POINTER_SIZE.find(statement))
    });
    found.map(|found| found.as_str())
}

/// The names by which a source may depend on its compiler.
#[derive(Default)]
pub struct Names {
    /// The names that a compiler may have defined as macros.
    pub macros: BTreeSet<String>,
    /// The names whose answer no probe can fetch, such as `__has_builtin` and `__TIME__`.
    pub unstable: BTreeSet<String>,
    /// The names of functions that are no part of OpenCL C, such as `__builtin_clz`.
    pub built_ins: BTreeSet<String>,
}

impl Names {
    /// Finds the names in a source, in the headers that it reads, and in its options.
    pub fn in_source(code: &Spanned<Code>, source: &Arc<SourceFile>, timeout: Duration) -> Self {
        let mut names = Self::default();
        names.add_text(&source.text);
        names.add_text(&code.compile_options.join("\n").replace('=', " "));
        if may_include(code, source)
            && let Some(clang) = (Pipeline { code, timeout }).any_clang(source)
        {
            for path in clang.included_files() {
                if let Ok(header) = SourceFile::read(&path) {
                    names.add_text(&header.text);
                }
            }
        }
        names
    }

    /// Adds every name that a condition tests, and every other that has the form of a compiler's own.
    pub fn add_text(&mut self, text: &str) {
        static COMMENT_OR_STRING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?s)/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*""#));

        let joined = text.replace("\r\n", "\n").replace("\\\n", "");
        for line in COMMENT_OR_STRING.replace_all(&joined, " ").lines() {
            let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
            if directive.is_some_and(|rest| rest.starts_with("pragma")) {
                continue;
            }
            let is_condition =
                directive.is_some_and(|rest| rest.starts_with("if") || rest.starts_with("elif"));
            let words = line.split(|next: char| !next.is_ascii_alphanumeric() && next != '_');
            let names = words.filter(|word| is_identifier(word));
            for name in names.skip(directive.is_some().into()) {
                if is_condition || is_reserved(name) {
                    self.add_name(name);
                }
            }
        }
    }

    /// Whether some name is defined on one device and not on another.
    pub fn depend_on_device(&self) -> bool {
        let others = ["FP_FAST_", "__OPENCL_VERSION__", "__IMAGE_SUPPORT__"];
        self.macros.iter().any(|name| {
            is_extension(name)
                || is_feature(name)
                || others.iter().any(|start| name.starts_with(start))
        })
    }

    fn add_name(&mut self, name: &str) {
        let is_unstable = [
            "__has_",
            "__is_",
            "__DATE",
            "__TIME",
            "__FILE",
            "__BASE_FILE",
        ]
        .iter()
        .any(|start| name.starts_with(start));
        let set = if is_unstable {
            &mut self.unstable
        } else if name.starts_with("__builtin_") {
            &mut self.built_ins
        } else if FIXED_NAMES.contains(&name) {
            return;
        } else {
            &mut self.macros
        };
        set.insert(name.to_owned());
    }
}

fn is_reserved(name: &str) -> bool {
    const PREFIXES: [&str; 3] = ["__", "FP_", "CL_VERSION_"];
    is_extension(name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tested_and_reserved_names_are_found_outside_comments_and_strings() {
        let mut names = Names::default();
        names.add_text(
            "  # if defined(WIDE) && \\\r\n LEVEL > 0x1F /* __A__\n __B__ */\n\
             #elif __has_builtin(__builtin_clz) // __C__\n\
             int plain = __clang_major__ + FP_ILOGB0 + __LINE__; printf(\"__D__\");",
        );
        let listed = |set: &BTreeSet<String>| crate::text::joined(set, " ");
        assert_eq!(
            listed(&names.macros),
            "FP_ILOGB0 LEVEL WIDE __clang_major__"
        );
        assert_eq!(listed(&names.unstable), "__has_builtin");
        assert_eq!(listed(&names.built_ins), "__builtin_clz");
    }

    #[test]
    fn a_constant_is_implementation_defined_only_as_a_number() {
        let find = find_implementation_defined;
        assert_eq!(
            find("barrier(CLK_LOCAL_MEM_FENCE); n = sizeof(global int *);"),
            None
        );
        assert_eq!(find("atomic_load_explicit(p, memory_order_relaxed);"), None);
        assert_eq!(
            find("barrier(0); n = memory_scope_device;"),
            Some("memory_scope_device")
        );
        assert_eq!(
            find("n = sizeof(__local int *);"),
            Some("sizeof(__local int *)")
        );
    }
}
