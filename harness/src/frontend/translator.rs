//! Runs a translator from LLVM bitcode to SPIR-V, and words what became of the IR on the way.

use std::time::Duration;

use zediff_reference::Module;

use super::failure::{self, Refusal, Stage};
use super::legalise::{self, Legalised, Target};
use super::tool::{Ending, Failure, STDIN_TO_STDOUT, Tool};
use crate::case::{Code, Language, Strictness, Translator};
use crate::diagnostic::Diagnostic;
use crate::verdict::Verdict;

/// Drivers report SPIR-V 1.2, so that is tried first. The translator aborts on code that needs more
/// than it is allowed, and is then run again with the later version. Only that version can say that
/// a signed overflow is undefined.
const PREFERRED_VERSION: &str = "--spirv-max-version=1.2";
const LATER_VERSION: &str = "--spirv-max-version=1.4";
/// Allows the extensions that a kernel gets only by asking for their instructions.
const EXTENSIONS: &str = "--spirv-ext=+SPV_INTEL_subgroups,+SPV_EXT_shader_atomic_float_add,\
                          +SPV_EXT_shader_atomic_float_min_max";
/// Older releases do not know all of these, so each is allowed only when the tool asks for it.
const EXTENSIONS_ON_REQUEST: [&str; 3] = [
    "SPV_KHR_bit_instructions",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_subgroup_rotate",
];

/// How a module was made from its source.
#[derive(Clone, Debug)]
pub struct Translation {
    pub translator: Translator,
    /// The name of the program, which may have its release in it.
    pub tool: String,
    /// The IR has a form that this release only partly reads.
    pub is_too_old: bool,
    /// What zediff did that the user would not expect.
    pub notes: Vec<String>,
}

pub struct Translated {
    pub module: Module,
    pub translation: Translation,
}

/// One release of a translator, at work on one case's code.
pub struct TranslatorRun<'a> {
    pub translator: Translator,
    pub tool: &'static Tool,
    pub code: &'a Code,
    pub timeout: Duration,
}

impl TranslatorRun<'_> {
    pub fn legalise(&self, assembly: &str) -> Result<Legalised, Refusal> {
        let mut options = self.code.translator_options.iter();
        let target = Target {
            translator: self.translator,
            is_guarded: self.code.strictness != Strictness::AsAsked,
            takes_any_width: options
                .any(|option| option.contains("arbitrary_precision") || option.contains("+all")),
        };
        legalise::legalise(assembly, target).map_err(|illegal| {
            let message = format!("no translator can be trusted with {illegal}");
            let diagnostic = Diagnostic::new(message).remedy("use 8, 16, 32 or 64 bits there");
            Stage::Translating.refusal(diagnostic.with_verdict(Verdict::Unsupported))
        })
    }

    /// Translates bitcode whose target has this `triple`. `extra` options go before the case's own.
    pub fn translate(
        &self,
        bitcode: &[u8],
        triple: &str,
        extra: &[&str],
    ) -> Result<Translated, Refusal> {
        let is_literal = !matches!(
            self.code.strictness,
            Strictness::AsAsked | Strictness::Guarded
        );
        let run =
            |defaults: &[&str]| self.run_with_extensions(&[defaults, extra].concat(), bitcode);
        let result = match self.translator {
            Translator::Llc => {
                let mut options = vec!["-filetype=obj"];
                options.extend(self.triple_for_llc(triple));
                if is_literal {
                    options.push("-O0");
                }
                run(&options)
            }
            Translator::LlvmSpirv if is_literal => run(&[LATER_VERSION]),
            Translator::LlvmSpirv => match run(&[PREFERRED_VERSION]) {
                Err(failure) if !matches!(failure.ending, Ending::Prevented(_)) => {
                    run(&[LATER_VERSION])
                }
                result => result,
            },
        };

        let binary =
            result.map_err(|failure| failure::of_translator(self.code, self.tool, &failure))?;
        let module = Module::from_binary(&binary).map_err(|error| {
            Stage::Translating.refusal(failure::unreadable_output(self.code, self.tool, error))
        })?;
        let translation = Translation {
            translator: self.translator,
            tool: self.tool.name(),
            is_too_old: false,
            notes: Vec::new(),
        };
        Ok(Translated {
            module,
            translation,
        })
    }

    /// Returns the option that makes LLVM's back end write SPIR-V, unless the IR's triple does.
    fn triple_for_llc(&self, triple: &str) -> Option<&'static str> {
        let is_chosen_by_triple = self.code.language != Language::OpenClC
            && self.code.translator.is_none()
            && triple.starts_with("spirv");
        if is_chosen_by_triple {
            None
        } else if triple == "spir" || triple.starts_with("spir-") || triple.starts_with("spirv32") {
            Some("-mtriple=spirv32-unknown-unknown")
        } else {
            Some("-mtriple=spirv64-unknown-unknown")
        }
    }

    fn run_with_extensions(&self, defaults: &[&str], bitcode: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut extensions = EXTENSIONS.to_owned();
        loop {
            let failure = match self.run(&[defaults, &[&extensions]].concat(), bitcode) {
                Ok(binary) => return Ok(binary),
                Err(failure) => failure,
            };
            let is_requested =
                |name: &&str| failure.log.contains(name) && !extensions.contains(name);
            match EXTENSIONS_ON_REQUEST.into_iter().find(is_requested) {
                Some(name) => extensions += &format!(",+{name}"),
                None => return Err(failure),
            }
        }
    }

    /// Runs the tool with the case's options, and those defaults that they do not override.
    fn run(&self, defaults: &[&str], bitcode: &[u8]) -> Result<Vec<u8>, Failure> {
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
        self.tool
            .run(&args, bitcode, &self.code.folder, self.timeout)
    }
}

/// Returns `name` for `--name=value`, and `O` for any level of optimisation.
fn option_name(option: &str) -> &str {
    if option.starts_with("-O") {
        return "O";
    }
    let option = option.trim_start_matches('-');
    option.split_once('=').map_or(option, |(name, _)| name)
}

/// Returns the target that LLVM assembly names, or nothing.
pub fn triple_of(assembly: &str) -> &str {
    let mut lines = assembly.lines().map(str::trim_start);
    let rest = lines.find_map(|line| line.strip_prefix("target triple = \""));
    rest.and_then(|rest| rest.split('"').next())
        .unwrap_or_default()
}
