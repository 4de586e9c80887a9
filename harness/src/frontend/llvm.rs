//! From OpenCL C and LLVM IR to SPIR-V, by running LLVM's tools.

use std::sync::Arc;
use std::time::Duration;

use zediff_reference::Module;

use super::tool::{self, Ending, Failure, STDIN_TO_STDOUT, Tool, ToolKind, Toolchain};
use super::{failure, release};
use crate::case::{Code, Language, Text, Translator};
use crate::diagnostic::Rejection;
use crate::source::{MAX_FILE_BYTES, SourceFile, Spanned, read_at_most};
use crate::verdict::Verdict;

/// Drivers report SPIR-V 1.2, so that is tried first. The translator aborts on code that needs more
/// than it is allowed, and is then run again with the fallback.
const PREFERRED_VERSION: &str = "--spirv-max-version=1.2";
const FALLBACK_VERSION: &str = "--spirv-max-version=1.4";
/// Allows the extensions that a kernel gets only by asking for their instructions.
const EXTENSIONS: &str = "--spirv-ext=+SPV_INTEL_subgroups,+SPV_EXT_shader_atomic_float_add,\
                          +SPV_EXT_shader_atomic_float_min_max";
const BITCODE_MAGIC: &[u8] = b"BC";
const SPIRV_MAGIC_IN_DECIMAL: &str = "119734787";

/// Whether this is SPIR-V in the translator's own text form.
pub fn is_numeric_spirv(text: &str) -> bool {
    text.trim_start().starts_with(SPIRV_MAGIC_IN_DECIMAL)
}

/// Runs the tools on one case's code.
pub struct FrontEnd<'a> {
    pub code: &'a Spanned<Code>,
    /// The time allowed for each run of a tool.
    pub timeout: Duration,
}

#[derive(Clone, Copy)]
enum ClangOutput {
    Bitcode,
    Assembly,
}

impl FrontEnd<'_> {
    /// Returns the translator that the case names, or else the one for the target triple of this
    /// bitcode or assembly.
    pub fn translator_for_ir(&self, ir: &[u8]) -> Translator {
        let is_for_llc = if ir.starts_with(BITCODE_MAGIC) {
            let disassembler = tool::newest(ToolKind::Disassembler);
            let assembly = disassembler.and_then(|tool| tool.convert(ir, self.timeout).ok());
            assembly.is_some_and(|assembly| has_spirv_triple(&assembly))
        } else {
            has_spirv_triple(ir)
        };
        match self.code.translator {
            Some(chosen) => chosen,
            None if is_for_llc => Translator::Llc,
            None => Translator::LlvmSpirv,
        }
    }

    fn translator_for_opencl(&self) -> Translator {
        self.code.translator.unwrap_or(Translator::LlvmSpirv)
    }

    pub fn compile_opencl(&self, source: &Arc<SourceFile>) -> Result<Module, Rejection> {
        let translator = self.translator_for_opencl();
        let tools = Toolchain::find(ToolKind::Clang, translator)?;
        let bitcode = self.run_clang(source, ClangOutput::Bitcode)?;
        self.translate(translator, tools.translator, &bitcode)
    }

    pub fn assemble_llvm(&self, source: &Arc<SourceFile>) -> Result<Module, Rejection> {
        let translator = self.translator_for_ir(source.text.as_bytes());
        let tools = Toolchain::find(ToolKind::Assembler, translator)?;

        let bitcode = self.run_on_text(tools.producer, &STDIN_TO_STDOUT, source);
        let bitcode = bitcode.map_err(|rejection| {
            release::explain_too_new(source, tools.producer, translator, &rejection, self.timeout)
                .unwrap_or(rejection)
        })?;

        let module = self.translate(translator, tools.translator, &bitcode);
        module.map_err(|rejection| {
            release::explain_opaque_pointers(source, tools.translator, &rejection)
                .unwrap_or(rejection)
        })
    }

    pub fn translate_bitcode(&self, bitcode: &[u8]) -> Result<Module, Rejection> {
        let translator = self.translator_for_ir(bitcode);
        self.translate(translator, tool::newest_translator(translator)?, bitcode)
    }

    pub fn assemble_numeric_spirv(&self, source: &Arc<SourceFile>) -> Result<Module, Rejection> {
        let tool = tool::newest_translator(Translator::LlvmSpirv)?;
        // In this mode the translator does not take `-` for its input.
        let args = ["--to-binary", "/dev/stdin", "-o", "-"];
        match self.run_on_text(tool, &args, source) {
            Ok(binary) => Module::from_binary(&binary)
                .map_err(|error| failure::unreadable_module(error, &self.code.span)),
            Err(rejection) if rejection.verdict == Verdict::Unsupported => Err(rejection),
            // The translator checks this form with assertions, so its death here is no finding.
            Err(rejection) => Err(Rejection {
                verdict: Verdict::InvalidKernel,
                ..rejection
            }),
        }
    }

    /// Returns the LLVM assembly of what the translator is given.
    pub fn llvm_text(&self) -> Result<String, Rejection> {
        let code = self.code;
        let assembly = match (code.language, &code.text) {
            (Language::OpenClC, text) => {
                self.run_clang(&text.read(&code.span)?, ClangOutput::Assembly)?
            }
            (Language::LlvmBitcode, Text::File(path)) => {
                let bitcode = read_at_most(path, MAX_FILE_BYTES)
                    .map_err(|error| Rejection::unreadable(path, &error, None))?;
                self.disassemble(&bitcode)?
            }
            (_, text) => return Ok(text.read(&code.span)?.text.clone()),
        };
        Ok(String::from_utf8_lossy(&assembly).into_owned())
    }

    fn disassemble(&self, bitcode: &[u8]) -> Result<Vec<u8>, Rejection> {
        let translator = self.translator_for_ir(bitcode);
        let tool = Toolchain::find(ToolKind::Disassembler, translator)?.producer;
        tool.convert(bitcode, self.timeout)
            .map_err(|failure| failure::reject(self.code, tool, &failure))
    }

    fn run_clang(
        &self,
        source: &Arc<SourceFile>,
        output: ClangOutput,
    ) -> Result<Vec<u8>, Rejection> {
        let translator = self.translator_for_opencl();
        let clang = Toolchain::find(ToolKind::Clang, translator)?.producer;
        let output_option = match output {
            ClangOutput::Bitcode => "-c",
            ClangOutput::Assembly => "-S",
        };
        let target = match translator {
            Translator::Llc => "spirv64",
            Translator::LlvmSpirv => "spir64",
        };

        let mut args = vec![output_option, "-x", "cl", "-target", target];
        args.extend(["-cl-std=CL1.2", "-O2", "-emit-llvm"]);
        args.push("-fno-crash-diagnostics");
        args.extend(["-Xclang", "-finclude-default-header", "-I."]);
        // Debug information must not name the user's folder, since reports are public.
        args.extend(["-Xclang", "-fdebug-compilation-dir=."]);
        // These releases default to opaque pointers, on which their translators abort.
        if matches!(clang.version, Some(15 | 16)) {
            args.extend(["-Xclang", "-no-opaque-pointers"]);
        }
        // Only the full header, which takes longer to read, declares Intel's functions.
        if source.text.contains("intel_sub_group") {
            args.push("-cl-no-stdinc");
        }
        args.extend(self.code.compile_options.iter().map(String::as_str));
        args.extend(STDIN_TO_STDOUT);
        self.run_on_text(clang, &args, source)
    }

    /// Runs a tool on the user's text, so that its errors can point into that text.
    fn run_on_text(
        &self,
        tool: &Tool,
        args: &[&str],
        source: &Arc<SourceFile>,
    ) -> Result<Vec<u8>, Rejection> {
        let input = source.text.as_bytes();
        let output = tool.run(args, input, &self.code.folder, self.timeout);
        output.map_err(|failure| {
            failure::errors_in_source(&failure, source)
                .unwrap_or_else(|| failure::reject(self.code, tool, &failure))
        })
    }

    /// Turns bitcode into a module with `tool`, which is a release of `translator`.
    fn translate(
        &self,
        translator: Translator,
        tool: &Tool,
        bitcode: &[u8],
    ) -> Result<Module, Rejection> {
        let run = |defaults: &[&str]| self.run_translator(tool, defaults, bitcode);
        let was_chosen_by_triple =
            self.code.language != Language::OpenClC && self.code.translator.is_none();
        let result = match translator {
            Translator::Llc if was_chosen_by_triple => run(&["-filetype=obj", EXTENSIONS]),
            Translator::Llc => {
                let triple = "-mtriple=spirv64-unknown-unknown";
                run(&["-filetype=obj", triple, EXTENSIONS])
            }
            Translator::LlvmSpirv => match run(&[PREFERRED_VERSION, EXTENSIONS]) {
                Err(failure) if !matches!(failure.ending, Ending::Prevented(_)) => {
                    run(&[FALLBACK_VERSION, EXTENSIONS])
                }
                result => result,
            },
        };

        let binary = result.map_err(|failure| failure::reject(self.code, tool, &failure))?;
        Module::from_binary(&binary)
            .map_err(|error| failure::unreadable_output(self.code, tool, error))
    }

    /// Runs a translator with the case's options, and those defaults that they do not override.
    fn run_translator(
        &self,
        tool: &Tool,
        defaults: &[&str],
        bitcode: &[u8],
    ) -> Result<Vec<u8>, Failure> {
        let given = &self.code.translator_options;
        let is_overridden = |default: &str| {
            given
                .iter()
                .any(|option| option_name(option) == option_name(default))
        };

        let mut args = defaults.to_vec();
        args.retain(|default| !is_overridden(default));
        args.extend(given.iter().map(String::as_str));
        args.extend(STDIN_TO_STDOUT);
        tool.run(&args, bitcode, &self.code.folder, self.timeout)
    }
}

/// Returns `name` for `--name=value`.
fn option_name(option: &str) -> &str {
    let option = option.trim_start_matches('-');
    option.split_once('=').map_or(option, |(name, _)| name)
}

fn has_spirv_triple(assembly: &[u8]) -> bool {
    let lines = assembly.split(|&byte| byte == b'\n');
    lines
        .map(<[u8]>::trim_ascii_start)
        .any(|line| line.starts_with(b"target triple = \"spirv"))
}
