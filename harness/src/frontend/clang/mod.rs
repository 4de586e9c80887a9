//! From OpenCL C to LLVM assembly, compiled as a driver would compile it.
//!
//! `predefined` gives the source its device's macros and features, and `errors` explains why it does
//! not compile.

mod errors;
mod predefined;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::failure::{self, Refusal};
use super::preprocessor::may_include;
use super::tool::{Ending, Failure, STDIN_TO_STDOUT, Tool};
use crate::case::{Code, Macros, NO_PASSES, Strictness, Translator};
use crate::diagnostic::Rejection;
use crate::source::SourceFile;

/// Newer releases of clang refuse these, and the older ones inside drivers only warn.
const ONLY_WARNINGS: [&str; 3] = [
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=implicit-int",
];
/// No translator takes all that the vectorisers make, such as the reduction of a vector.
const NO_VECTORISERS: [&str; 2] = ["-fno-vectorize", "-fno-slp-vectorize"];
/// In C99, a plain `inline` function has a body only for inlining, and is otherwise an import. LLVM
/// marks it like this.
const INLINE_DEFINITION: &str = "\ndefine available_externally ";

/// One release of clang, at work on one source.
#[derive(Clone, Copy)]
pub struct Clang<'a> {
    pub tool: &'static Tool,
    /// The translator that will get the result.
    pub translator: Translator,
    pub code: &'a Code,
    pub source: &'a Arc<SourceFile>,
    pub timeout: Duration,
}

/// How the built-in functions are declared.
#[derive(Clone, Copy, PartialEq)]
enum Header {
    /// Clang knows the usual ones by itself, which is quick.
    Base,
    /// Only the full header has those of Intel, and some others before OpenCL C 2.0.
    Full,
    None,
}

impl Clang<'_> {
    /// Compiles at the case's level of optimisation.
    pub fn optimised(&self) -> Result<String, Refusal> {
        let mut level = vec![self.code.optimisation_level()];
        level.extend(NO_VECTORISERS);
        if !self.may_have_inline_functions() {
            return self.compile(&level);
        }

        // The optimiser would drop an `inline` function that it does not inline, and leave an import.
        let unoptimised = self.compile_with_inline_bodies()?;
        if !unoptimised.contains(INLINE_DEFINITION) {
            return self.compile(&level);
        }
        let assembly = self.run_on_assembly(
            &[&["-S"][..], &level].concat(),
            &make_inline_internal(&unoptimised),
        )?;
        Ok(String::from_utf8_lossy(&assembly).into_owned())
    }

    /// Compiles as strictly as the code asks, and leaves the optimiser out.
    pub fn unoptimised(&self) -> Result<String, Refusal> {
        let assembly = make_inline_internal(&self.compile_with_inline_bodies()?);
        // A failed check calls this, and the `unreachable` that follows says as much.
        let lines = assembly
            .lines()
            .filter(|line| !line.contains("@llvm.ubsantrap("));
        Ok(lines.flat_map(|line| [line, "\n"]).collect())
    }

    pub fn assemble(&self, assembly: &str) -> Result<Vec<u8>, Refusal> {
        self.run_on_assembly(&["-c", NO_PASSES[0], NO_PASSES[1]], assembly)
    }

    /// Runs the preprocessor without clang's own header, so that the built-in names stay as they are.
    pub fn preprocess(&self) -> Option<String> {
        let options = ["-E", "-P", "-w", self.code.optimisation_level()];
        let text = self.run(&options, Header::None).ok()?;
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        Some(lines.flat_map(|line| [line, "\n"]).collect())
    }

    /// Lists the files that the source includes, unless it cannot be preprocessed.
    pub fn included_files(&self) -> Vec<PathBuf> {
        let rule = self
            .run(&["-M", "-MG", "-w"], Header::None)
            .unwrap_or_default();
        let names = shlex::split(&rule.replace("\\\n", " ")).unwrap_or_default();
        let paths = names.iter().skip(1).map(|name| self.code.folder.join(name));
        paths.filter(|path| path.is_file()).collect()
    }

    fn may_have_inline_functions(&self) -> bool {
        let mut texts = self.code.compile_options.iter().chain([&self.source.text]);
        texts.any(|text| text.contains("inline")) || may_include(self.code, self.source)
    }

    /// Clang writes the body of a plain `inline` function only if it expects to optimise.
    fn compile_with_inline_bodies(&self) -> Result<String, Refusal> {
        let mut options = match self.code.optimisation_level() {
            "-O0" => vec!["-O1", "-U__OPTIMIZE__"],
            level => vec![level],
        };
        options.extend(NO_PASSES);
        if self.code.strictness != Strictness::AsAsked {
            options.extend(["-gline-tables-only", "-fno-discard-value-names"]);
        }
        match self.code.strictness {
            Strictness::AsAsked | Strictness::Guarded | Strictness::Literal => {}
            Strictness::Checked => {
                options.extend(["-Xclang", "-fsanitize=array-bounds"]);
                options.extend(["-Xclang", "-fsanitize-trap=array-bounds"]);
                options.extend(["-Werror=unsequenced", "-Werror=integer-overflow"]);
                options.extend(["-Werror=division-by-zero", "-Werror=literal-conversion"]);
            }
            Strictness::Portable => {
                options.extend(["-pedantic-errors", "-Werror", "-Wno-newline-eof"])
            }
        }
        self.compile(&options)
    }

    fn compile(&self, options: &[&str]) -> Result<String, Refusal> {
        self.try_each_header(options)
            .map_err(|failure| errors::explain(self, &failure).into())
    }

    fn try_each_header(&self, options: &[&str]) -> Result<String, Failure> {
        let options = [&["-S", "-emit-llvm"], options].concat();
        // Only the full header, which drivers use, stops a source from redefining a built-in.
        if self.code.strictness == Strictness::Portable {
            return self.run(&options, Header::Full);
        }
        match self.run(&options, Header::Base) {
            Err(failure) if matches!(failure.ending, Ending::Refused(_)) => {
                self.run(&options, Header::Full)
            }
            result => result,
        }
    }

    /// Runs clang on the source, with `options` before the case's own.
    fn run(&self, options: &[&str], header: Header) -> Result<String, Failure> {
        let standard = self.code.standard();
        let every_feature = Macros::with_every_feature(standard);
        let macros = self.code.macros.as_ref().unwrap_or(&every_feature);
        let predefined = predefined::options(macros, self.code);
        let language = format!("-cl-std=CL{}.{}", standard / 100, standard / 10 % 10);
        let given = self.code.clang_options();

        let mut args = self.common_options();
        args.extend(["-x", "cl", &language]);
        args.extend(ONLY_WARNINGS);
        // Debug information must not name the user's folder, since reports are public.
        args.extend(["-Xclang", "-fdebug-compilation-dir=."]);
        if header != Header::Base {
            args.push("-cl-no-stdinc");
        }
        if header != Header::None {
            args.extend(["-Xclang", "-finclude-default-header"]);
        }
        args.extend(options);
        args.extend(predefined.iter().chain(&given).map(String::as_str));
        if self.code.strictness != Strictness::AsAsked {
            // The user's wish for silence would also hide the warnings that are errors here.
            args.retain(|arg| *arg != "-w" || header == Header::None);
        }
        args.extend(STDIN_TO_STDOUT);

        let input = predefined::prelude(macros, self.code) + &self.source.text;
        let output = self
            .tool
            .run(&args, input.as_bytes(), &self.code.folder, self.timeout)?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    fn run_on_assembly(&self, options: &[&str], assembly: &str) -> Result<Vec<u8>, Refusal> {
        let mut args = self.common_options();
        args.extend(["-x", "ir", "-emit-llvm"]);
        args.extend(options);
        args.extend(STDIN_TO_STDOUT);
        let output = self
            .tool
            .run(&args, assembly.as_bytes(), &self.code.folder, self.timeout);
        output.map_err(|failure| self.reject(&failure).into())
    }

    fn common_options(&self) -> Vec<&str> {
        let target = match self.translator {
            Translator::Llc => "spirv64",
            Translator::LlvmSpirv => "spir64",
        };
        let mut args = vec!["-target", target, "-fno-crash-diagnostics"];
        // Clang has no use for some of a host's options, which `-Werror` would make an error.
        args.push("-Qunused-arguments");
        // These releases default to opaque pointers, on which their translators abort.
        if matches!(self.tool.version, Some(15 | 16)) {
            args.extend(["-Xclang", "-no-opaque-pointers"]);
        }
        args
    }

    fn reject(&self, failure: &Failure) -> Rejection {
        failure::reject(self.code, self.tool, failure)
    }
}

/// Makes every `inline` function one that the module defines for itself, as drivers do.
fn make_inline_internal(assembly: &str) -> String {
    assembly.replace(INLINE_DEFINITION, "\ndefine internal ")
}
