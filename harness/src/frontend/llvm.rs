//! From OpenCL C and LLVM IR to SPIR-V: which of LLVM's tools run, and in what order.

use std::sync::Arc;
use std::time::Duration;

use zediff_reference::Module;

use super::clang::Clang;
use super::failure::{self, Refusal, Stage};
use super::release;
use super::tool::{self, STDIN_TO_STDOUT, Tool, ToolKind, Toolchain};
use super::translator::{Translated, TranslatorRun, triple_of};
use crate::case::{Code, FrontEnd, Language, Strictness, Text, Translator};
use crate::diagnostic::Rejection;
use crate::source::{MAX_FILE_BYTES, SourceFile, Spanned, read_at_most};
use crate::text;
use crate::verdict::Verdict;

const SPIRV_MAGIC_IN_DECIMAL: &str = "119734787";

/// Whether this is SPIR-V in the translator's own text form.
pub fn is_numeric_spirv(text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(';'));
    first.is_some_and(|line| line.starts_with(SPIRV_MAGIC_IN_DECIMAL))
}

/// Returns the translator that is tried first on this LLVM IR.
pub fn first_translator(code: &Spanned<Code>, timeout: Duration) -> Translator {
    let pipeline = Pipeline { code, timeout };
    pipeline.translator_for(&pipeline.llvm_text().unwrap_or_default())
}

/// Runs the tools on one case's code.
pub struct Pipeline<'a> {
    pub code: &'a Spanned<Code>,
    /// The time allowed for each run of a tool.
    pub timeout: Duration,
}

impl<'a> Pipeline<'a> {
    /// Returns the translator that the case names, or else the one for the target of this assembly.
    pub fn translator_for(&self, assembly: &str) -> Translator {
        match self.code.translator {
            Some(chosen) => chosen,
            None if triple_of(assembly).starts_with("spirv") => Translator::Llc,
            None => Translator::LlvmSpirv,
        }
    }

    pub fn compile_opencl(&self, source: &Arc<SourceFile>) -> Result<Translated, Rejection> {
        let compile = |translator| self.compile_opencl_for(source, translator);
        self.with_either_translator(self.translator_for(""), &compile)
    }

    pub fn assemble_llvm(&self, source: &Arc<SourceFile>) -> Result<Translated, Rejection> {
        let assemble = |translator| self.assemble_llvm_for(source, translator);
        self.with_either_translator(self.translator_for(&source.text), &assemble)
    }

    pub fn translate_bitcode(&self, bitcode: &[u8]) -> Result<Translated, Rejection> {
        let assembly = self.disassemble_with_any(bitcode).unwrap_or_default();
        let translate = |translator| {
            let tool = tool::newest_translator(translator);
            let tool = tool.map_err(|missing| Stage::Reading.refusal(missing))?;
            self.translate_ir(&self.run_of(translator, tool), bitcode, &assembly)
        };
        self.with_either_translator(self.translator_for(&assembly), &translate)
    }

    pub fn assemble_numeric_spirv(&self, source: &Arc<SourceFile>) -> Result<Module, Rejection> {
        let tool = tool::newest_translator(Translator::LlvmSpirv)?;
        // In this mode the translator takes neither `-` for its input nor a comment before it.
        let args = ["--to-binary", "/dev/stdin", "-o", "-"];
        let lines = source
            .text
            .lines()
            .filter(|line| !line.trim_start().starts_with(';'));
        let text: String = lines.flat_map(|line| [line, "\n"]).collect();
        match self.run_on_text(tool, &args, &SourceFile::new(&source.name, text)) {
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

    /// Returns the LLVM assembly from which the translator's last input is made.
    pub fn llvm_text(&self) -> Option<String> {
        match (self.code.language, &self.code.text) {
            (Language::LlvmBitcode, Text::File(path)) => {
                self.disassemble_with_any(&read_at_most(path, MAX_FILE_BYTES).ok()?)
            }
            (Language::OpenClC, text) => {
                let source = text.read(&self.code.span).ok()?;
                self.any_clang(&source)?.unoptimised().ok()
            }
            (_, text) => Some(text.read(&self.code.span).ok()?.text.clone()),
        }
    }

    /// Returns the clang that would compile this source, if one is installed.
    pub fn any_clang(&self, source: &'a Arc<SourceFile>) -> Option<Clang<'a>> {
        let first = self.translator_for("");
        [first, first.other()].into_iter().find_map(|translator| {
            let tools = Toolchain::find(ToolKind::Clang, translator).ok()?;
            Some(self.clang(tools.producer, translator, source))
        })
    }

    /// Tries the other translator too, if the case names none and the `first` lacks something.
    fn with_either_translator(
        &self,
        first: Translator,
        attempt: &dyn Fn(Translator) -> Result<Translated, Refusal>,
    ) -> Result<Translated, Rejection> {
        let refusal = match attempt(first) {
            Ok(translated) => return Ok(translated),
            Err(refusal) => refusal,
        };
        let is_limit = refusal.stage.is_some() && refusal.rejection.verdict == Verdict::Unsupported;
        if self.code.translator.is_some() || !is_limit {
            return Err(refusal.rejection);
        }

        match attempt(first.other()) {
            Ok(translated) => Ok(translated),
            // Only the second could read the input, so its word on that counts.
            Err(second)
                if refusal.stage == Some(Stage::Reading)
                    && second.stage != Some(Stage::Reading) =>
            {
                Err(second.rejection)
            }
            Err(_) => Err(refusal.rejection),
        }
    }

    fn compile_opencl_for(
        &self,
        source: &Arc<SourceFile>,
        translator: Translator,
    ) -> Result<Translated, Refusal> {
        let tools = find_tools(ToolKind::Clang, translator)?;
        let clang = self.clang(tools.producer, translator, source);
        let run = self.run_of(translator, tools.translator);
        let translate = |assembly: String, extra: &[&str]| {
            let bitcode = clang.assemble(&run.legalise(&assembly)?.text)?;
            run.translate(&bitcode, triple_of(&assembly), extra)
        };

        let mut notes = Vec::new();
        if !self.code.skips_optimiser() {
            match translate(clang.optimised()?, &[]) {
                Err(refusal) if refusal.stage == Some(Stage::Translating) => notes.push(format!(
                    "the kernel was translated unoptimised, because {} cannot translate what the \
                     optimiser makes of it",
                    run.tool.name()
                )),
                result => return result,
            }
        }

        // Variables in registers make the reference several times as fast, but hide some undefined
        // behaviour.
        let keeps_variables = self.code.strictness != Strictness::AsAsked
            || self.code.optimisation_level() == "-O0"
            || translator == Translator::Llc;
        let mut extra = Vec::new();
        if !keeps_variables {
            extra.push("--spirv-mem2reg");
        }

        let mut assembly = clang.unoptimised()?;
        if self.code.front_end == FrontEnd::Driver {
            match (translator, forbids_contraction(source, &assembly)) {
                (Translator::LlvmSpirv, true) => extra.push("--spirv-fp-contract=off"),
                (Translator::LlvmSpirv, false) => extra.push("--spirv-fp-contract=fast"),
                (Translator::Llc, true) => {}
                (Translator::Llc, false) => assembly += "!opencl.enable.FP_CONTRACT = !{}\n",
            }
        }
        let mut translated = translate(assembly, &extra)?;
        translated.translation.notes = notes;
        Ok(translated)
    }

    fn assemble_llvm_for(
        &self,
        source: &Arc<SourceFile>,
        translator: Translator,
    ) -> Result<Translated, Refusal> {
        let tools = find_tools(ToolKind::Assembler, translator)?;
        let bitcode = self.run_on_text(tools.producer, &STDIN_TO_STDOUT, source);
        let bitcode = bitcode.map_err(|rejection| {
            let timeout = self.timeout;
            match release::explain_too_new(source, tools.producer, translator, &rejection, timeout)
            {
                Some(too_new) => Stage::Reading.refusal(too_new),
                None => rejection.into(),
            }
        })?;
        let run = self.run_of(translator, tools.translator);
        self.translate_ir(&run, &bitcode, &source.text)
    }

    /// Translates the user's own IR, which is given as both bitcode and assembly.
    fn translate_ir(
        &self,
        run: &TranslatorRun,
        bitcode: &[u8],
        assembly: &str,
    ) -> Result<Translated, Refusal> {
        let mut bitcode = bitcode.to_vec();
        let mut notes = Vec::new();
        // The rules expect the layout in which LLVM itself prints IR.
        if let Some(printed) = self.disassemble(&bitcode, run.translator) {
            let legalised = run.legalise(&printed)?;
            if !legalised.text.lines().eq(printed.lines()) {
                let assembler = find_tools(ToolKind::Assembler, run.translator)?.producer;
                let assembled = assembler.convert(legalised.text.as_bytes(), self.timeout);
                bitcode = assembled.map_err(|failure| failure::of_rewrite(assembler, &failure))?;
            }
            if !legalised.rewritten.is_empty() {
                notes.push(format!(
                    "zediff rewrote what translators refuse or get wrong: {}",
                    text::joined(legalised.rewritten, ", ")
                ));
            }
        }

        let too_old = release::explain_opaque_pointers(assembly, run.tool);
        match (run.translate(&bitcode, triple_of(assembly), &[]), too_old) {
            (Ok(mut translated), too_old) => {
                translated.translation.is_too_old = too_old.is_some();
                translated.translation.notes = notes;
                Ok(translated)
            }
            (Err(refusal), Some(too_old))
                if refusal.rejection.verdict == Verdict::FrontendCrashed =>
            {
                Err(Stage::Reading.refusal(too_old))
            }
            (Err(refusal), _) => Err(refusal),
        }
    }

    /// Returns the assembly as the release of this translator prints it, if it can.
    fn disassemble(&self, bitcode: &[u8], translator: Translator) -> Option<String> {
        let tools = Toolchain::find(ToolKind::Disassembler, translator).ok()?;
        self.disassemble_with(tools.producer, bitcode)
    }

    /// The release of llvm-spirv is often the oldest, so every tool can read what that one prints.
    fn disassemble_with_any(&self, bitcode: &[u8]) -> Option<String> {
        let for_llvm_spirv = self.disassemble(bitcode, Translator::LlvmSpirv);
        for_llvm_spirv
            .or_else(|| self.disassemble_with(tool::newest(ToolKind::Disassembler)?, bitcode))
    }

    fn disassemble_with(&self, tool: &Tool, bitcode: &[u8]) -> Option<String> {
        let assembly = tool.convert(bitcode, self.timeout).ok()?;
        Some(String::from_utf8_lossy(&assembly).into_owned())
    }

    fn clang<'s>(
        &self,
        tool: &'static Tool,
        translator: Translator,
        source: &'s Arc<SourceFile>,
    ) -> Clang<'s>
    where
        'a: 's,
    {
        Clang {
            tool,
            translator,
            code: self.code,
            source,
            timeout: self.timeout,
        }
    }

    fn run_of(&self, translator: Translator, tool: &'static Tool) -> TranslatorRun<'a> {
        TranslatorRun {
            translator,
            tool,
            code: self.code,
            timeout: self.timeout,
        }
    }

    /// Runs a tool on the user's text, so that its errors can point into that text.
    fn run_on_text(
        &self,
        tool: &Tool,
        args: &[&str],
        source: &Arc<SourceFile>,
    ) -> Result<Vec<u8>, Rejection> {
        let folder = &self.code.folder;
        let output = tool.run(args, source.text.as_bytes(), folder, self.timeout);
        output.map_err(|failure| {
            failure::errors_in_source(&failure, source, folder)
                .unwrap_or_else(|| failure::reject(self.code, tool, &failure))
        })
    }
}

/// C fuses a product into a sum only within one expression, but drivers such as NVIDIA's do so across
/// statements. So only a source that turns contraction off everywhere is held to that.
fn forbids_contraction(source: &SourceFile, assembly: &str) -> bool {
    source.text.contains("FP_CONTRACT OFF") && !assembly.contains("@llvm.fmuladd.")
}

fn find_tools(kind: ToolKind, translator: Translator) -> Result<Toolchain, Refusal> {
    Toolchain::find(kind, translator).map_err(|missing| Stage::Reading.refusal(missing))
}
