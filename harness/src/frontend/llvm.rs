//! OpenCL C and LLVM IR to SPIR-V, and whose fault it is when that fails.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use zediff_host::memory;
use zediff_reference::{Module, ReadErrorKind};

use super::release;
use super::tool::{self, Ending, Failure, Tool, ToolKind};
use crate::case::{Code, Language, Text, Translator};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::{MAX_FILE_BYTES, SourceFile, Spanned, read_at_most};
use crate::text;
use crate::verdict::Verdict;

/// Drivers report 1.2, so that comes first. The translator aborts on code that needs more than it is allowed.
const SPIRV_VERSIONS: [&str; 2] = ["--spirv-max-version=1.2", "--spirv-max-version=1.4"];
/// Those that a kernel gets only by asking for their instructions.
const EXTENSIONS: &str = "--spirv-ext=+SPV_INTEL_subgroups,+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float_min_max";
/// How the translator's refusals begin when the input is valid, and beyond it.
const TRANSLATOR_LIMITS: [&str; 6] = [
    "InvalidBitWidth",
    "RequiresExtension",
    "RequiresVersion",
    "Unimplemented",
    "InvalidFunctionCall",
    "Unsupported",
];
const MAX_LOG_LINES: usize = 12;

/// Whether this is the translator's own text form, which starts with the magic number in decimal.
pub fn is_numeric_spirv(text: &str) -> bool {
    text.trim_start().starts_with("119734787")
}

pub struct FrontEnd<'a> {
    pub code: &'a Spanned<Code>,
    pub timeout: Duration,
}

impl FrontEnd<'_> {
    /// The case's choice, or else that of the input's triple.
    pub fn translator(&self, input: &[u8]) -> Translator {
        let has_spirv_triple = if input.starts_with(b"BC") {
            let disassembler = tool::newest(ToolKind::Disassembler);
            let text = disassembler.and_then(|tool| {
                tool.run(&["-", "-o", "-"], input, Path::new(""), self.timeout)
                    .ok()
            });
            names_spirv_triple(&text.unwrap_or_default())
        } else {
            names_spirv_triple(input)
        };
        self.code.translator.unwrap_or(if has_spirv_triple {
            Translator::Llc
        } else {
            Translator::LlvmSpirv
        })
    }

    pub fn compile_opencl(&self, source: &Arc<SourceFile>) -> Result<Module, Rejection> {
        let which = self.translator(&[]);
        let (_, translator) = tool::producer_and_translator(ToolKind::Clang, which)?;
        self.translate(which, translator, &self.run_clang(source, "-c")?)
    }

    /// The LLVM assembly that the translator is given.
    pub fn llvm_text(&self) -> Result<String, Rejection> {
        let bytes = match (self.code.language, &self.code.text) {
            (Language::OpenClC, text) => self.run_clang(&text.read(&self.code.span)?, "-S")?,
            (Language::LlvmBitcode, Text::File(path)) => {
                let bitcode = read_at_most(path, MAX_FILE_BYTES)
                    .map_err(|error| Rejection::unreadable(path, &error, None))?;
                let (tool, _) = tool::producer_and_translator(
                    ToolKind::Disassembler,
                    self.translator(&bitcode),
                )?;
                tool.run(&["-", "-o", "-"], &bitcode, Path::new(""), self.timeout)
                    .map_err(|failure| self.reject(tool, &failure))?
            }
            (_, text) => return Ok(text.read(&self.code.span)?.text.clone()),
        };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// `form` is the option for bitcode or for text.
    fn run_clang(&self, source: &Arc<SourceFile>, form: &str) -> Result<Vec<u8>, Rejection> {
        let which = self.translator(&[]);
        let (clang, _) = tool::producer_and_translator(ToolKind::Clang, which)?;
        let target = if which == Translator::Llc {
            "spirv64"
        } else {
            "spir64"
        };
        let mut args = vec![
            form,
            "-x",
            "cl",
            "-target",
            target,
            "-cl-std=CL1.2",
            "-O2",
            "-emit-llvm",
        ];
        args.extend([
            "-fno-crash-diagnostics",
            "-Xclang",
            "-finclude-default-header",
            "-I.",
        ]);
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
        args.extend(["-", "-o", "-"]);
        self.run_on_text(clang, &args, source)
    }

    pub fn assemble_llvm(&self, source: &Arc<SourceFile>) -> Result<Module, Rejection> {
        let which = self.translator(source.text.as_bytes());
        let (assembler, translator) = tool::producer_and_translator(ToolKind::Assembler, which)?;
        let bitcode = self.run_on_text(assembler, &["-", "-o", "-"], source);
        let bitcode = bitcode.map_err(|rejection| {
            release::too_new(source, assembler, which, &rejection, self.timeout)
                .unwrap_or(rejection)
        })?;
        self.translate(which, translator, &bitcode)
            .map_err(|rejection| {
                release::opaque_pointers(source, translator, &rejection).unwrap_or(rejection)
            })
    }

    pub fn translate_bitcode(&self, bitcode: &[u8]) -> Result<Module, Rejection> {
        let which = self.translator(bitcode);
        self.translate(which, tool::translators(which)?[0], bitcode)
    }

    pub fn assemble_numeric_spirv(&self, source: &Arc<SourceFile>) -> Result<Module, Rejection> {
        let translator = tool::translators(Translator::LlvmSpirv)?[0];
        // In this mode it does not take `-` for its input.
        let args = ["--to-binary", "/dev/stdin", "-o", "-"];
        // The translator checks this form with assertions, so its death here is no finding.
        let binary = self
            .run_on_text(translator, &args, source)
            .map_err(|rejection| {
                let verdict = if rejection.verdict == Verdict::Unsupported {
                    rejection.verdict
                } else {
                    Verdict::InvalidKernel
                };
                Rejection {
                    verdict,
                    ..rejection
                }
            })?;
        Module::from_binary(&binary)
            .map_err(|error| super::unreadable_module(error, |_| self.code.span.clone()))
    }

    fn run_on_text(
        &self,
        tool: &Tool,
        args: &[&str],
        source: &Arc<SourceFile>,
    ) -> Result<Vec<u8>, Rejection> {
        tool.run(
            args,
            source.text.as_bytes(),
            &self.code.folder,
            self.timeout,
        )
        .map_err(|failure| {
            let located: Vec<Diagnostic> = failure
                .log
                .lines()
                .filter_map(|line| located_error(line, source))
                .collect();
            match failure.ending {
                Ending::Refused(_) if !located.is_empty() => Rejection {
                    verdict: Verdict::InvalidKernel,
                    diagnostics: located,
                },
                _ => self.reject(tool, &failure),
            }
        })
    }

    fn translate(
        &self,
        which: Translator,
        translator: &Tool,
        bitcode: &[u8],
    ) -> Result<Module, Rejection> {
        let run = |defaults: &[&str]| {
            let given = self.code.translator_options.iter().map(String::as_str);
            let name = |option: &str| {
                option
                    .trim_start_matches('-')
                    .split('=')
                    .next()
                    .map(str::to_owned)
            };
            let defaults = defaults
                .iter()
                .copied()
                .filter(|default| given.clone().all(|option| name(option) != name(default)));
            translator.run(
                &defaults
                    .chain(given.clone())
                    .chain(["-", "-o", "-"])
                    .collect::<Vec<_>>(),
                bitcode,
                &self.code.folder,
                self.timeout,
            )
        };
        let binary = match which {
            Translator::Llc
                if self.code.language != Language::OpenClC && self.code.translator.is_none() =>
            {
                run(&["-filetype=obj", EXTENSIONS])
            }
            Translator::Llc => run(&[
                "-filetype=obj",
                "-mtriple=spirv64-unknown-unknown",
                EXTENSIONS,
            ]),
            Translator::LlvmSpirv => match run(&[SPIRV_VERSIONS[0], EXTENSIONS]) {
                Err(Failure {
                    ending: Ending::Refused(_) | Ending::Died(_),
                    ..
                }) => run(&[SPIRV_VERSIONS[1], EXTENSIONS]),
                first => first,
            },
        };
        Module::from_binary(&binary.map_err(|failure| self.reject(translator, &failure))?).map_err(
            |error| {
                if matches!(error.kind, ReadErrorKind::Malformed) {
                    let message = format!(
                        "{} made a module with no meaning from {}: {error}",
                        translator.name(),
                        self.input()
                    );
                    Diagnostic::new(message).with_verdict(Verdict::FrontendCrashed)
                } else {
                    Diagnostic::new(error).with_verdict(Verdict::Unsupported)
                }
            },
        )
    }

    fn reject(&self, tool: &Tool, failure: &Failure) -> Rejection {
        let (name, input, log) = (tool.name(), self.input(), &failure.log);
        if let Some(shortage) = &failure.shortage {
            return Diagnostic::new(format!("{name} could not finish: {shortage}"))
                .with_verdict(Verdict::Unsupported);
        }
        let said = text::joined(essence(log).map(|line| format!("\n  {}", line.trim())), "");
        let refusal = Diagnostic::new(format!("{name} refused {input}:{said}"));
        let without_optimiser = |diagnostic: Diagnostic| match self.code.language {
            Language::OpenClC => diagnostic
                .remedy("the optimiser often brings this about; try `compile_options = \"-O0\"`"),
            _ => diagnostic,
        };
        let death = |how: &dyn std::fmt::Display| {
            let mut message = format!(
                "{name} died ({how}) on {input}:{said}\nThe command was: {}",
                failure.command
            );
            memory::add_note_on_limit(&mut message);
            without_optimiser(Diagnostic::new(message)).with_verdict(Verdict::FrontendCrashed)
        };
        match &failure.ending {
            Ending::Prevented(why) => Diagnostic::new(format!("{name} {why}")).with_verdict(Verdict::Unsupported),
            // This is how LLVM's back end says that it may not use an extension.
            _ if log.contains("requires the following SPIR-V extension")
                || log.contains("Unable to meet SPIR-V requirements") =>
            {
                refusal.remedy("allow it, as in `translator_options = \"--spirv-ext=+NAME\"`").with_verdict(Verdict::Unsupported)
            }
            Ending::Died(status) => death(status),
            _ if log.contains("Unknown command line argument") || log.contains("for the --") => {
                refusal.remedy("mend `translator_options`").into()
            }
            // Clang's driver survives its compiler, and says so.
            Ending::Refused(code) if log.contains("PLEASE submit a bug report") => {
                death(&format!("exit status: {code}"))
            }
            _ if TRANSLATOR_LIMITS.iter().any(|limit| log.starts_with(limit)) => {
                without_optimiser(refusal).with_verdict(Verdict::Unsupported)
            }
            _ if log.contains("Producer: ") => {
                refusal.remedy(release::remedy_for_bitcode(log, tool)).with_verdict(Verdict::Unsupported)
            }
            // Clang signs what it says of its command line, and not what it says of the source.
            _ if log.starts_with("clang") || log.starts_with("error: invalid value") => {
                refusal.remedy("mend `compile_options`").into()
            }
            _ if log.contains("addrspacecast") => refusal
                .remedy("SPIR-V casts only to and from the generic address space: keep the pointer in its own")
                .with_verdict(Verdict::InvalidKernel),
            _ if log.starts_with("InvalidTargetTriple") => {
                refusal.remedy("add `target triple = \"spir64-unknown-unknown\"`").with_verdict(Verdict::InvalidKernel)
            }
            _ => refusal.with_verdict(Verdict::InvalidKernel),
        }
    }

    fn input(&self) -> String {
        match &self.code.text {
            Text::File(path) => path.display().to_string(),
            Text::Inline(source) => format!("the kernel in {}", source.name),
        }
    }
}

fn names_spirv_triple(text: &[u8]) -> bool {
    text.split(|&byte| byte == b'\n').any(|line| {
        line.trim_ascii_start()
            .starts_with(b"target triple = \"spirv")
    })
}

/// The lines of a log that come before any stack trace.
fn essence(log: &str) -> impl Iterator<Item = &str> {
    let lines = log.lines().filter(|line| !line.trim().is_empty());
    lines
        .take_while(|line| !line.starts_with("PLEASE submit") && !line.starts_with("Stack dump"))
        .take(MAX_LOG_LINES)
}

/// An error such as `<stdin>:3:14: error: expected ';'`, at its place in the user's file.
fn located_error(line: &str, source: &Arc<SourceFile>) -> Option<Diagnostic> {
    let (position, message) = line.split_once("<stdin>:")?.1.split_once("error: ")?;
    let mut numbers = position.split(':').map_while(|number| number.parse().ok());
    let span = source.at_line(numbers.next()?, numbers.next()?);
    Some(Diagnostic {
        remedy: span.remedy_for_pasting("the kernel"),
        ..Diagnostic::at(&span, message)
    })
}
