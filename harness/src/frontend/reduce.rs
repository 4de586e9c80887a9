//! Driving `llvm-reduce`, whose test of each candidate is this same program.

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use super::llvm::FrontEnd;
use super::tool::{self, ToolKind};
use crate::case::{Code, Language, Text};
use crate::source::{Placed, Source};
use crate::verdict::{Ruling, Verdict};

/// The LLVM assembly that the translator is given, unless the front end fails before that.
pub fn llvm_text(code: &Placed<Code>, timeout: Duration) -> Option<String> {
    FrontEnd { code, timeout }.llvm_text().ok()
}

/// The least IR with this [symptom](Ruling::symptom) that was found in the time, and how many candidates it took.
pub fn llvm_reduce(text: &str, symptom: &str, budget: Duration, cores: usize) -> Option<(String, usize)> {
    let ((reducer, _), folder) = (tool::producer_and_translator(ToolKind::Reducer).ok()?, tempfile::tempdir().ok()?);
    fs::write(folder.path().join("given.ll"), text).ok()?;
    let test = format!("--test={}", env::current_exe().ok()?.to_str()?);
    let (cores, symptom) = (format!("-j={cores}"), format!("--test-arg=--symptom={symptom}"));
    let args = [
        &test,
        "--test-arg=still-crashes",
        &symptom,
        "--test-arg=--tally=tally",
        &cores,
        "--output=best.ll",
        "given.ll",
    ];
    // It writes each improvement at once, so however it ends, the best is there.
    let _ = reducer.run(&args, &[], folder.path(), budget);
    let best = fs::read_to_string(folder.path().join("best.ll")).ok()?;
    let code = best.lines().filter(|line| !line.starts_with("; ModuleID") && !line.starts_with("source_filename"));
    let candidates = fs::metadata(folder.path().join("tally")).map_or(0, |tally| tally.len() as usize);
    Some((code.flat_map(|line| [line, "\n"]).collect(), candidates))
}

/// Whether the IR in this file still has a kernel, and kills the translator in the same way.
pub fn still_crashes(file: &Path, symptom: &str, timeout: Duration) -> bool {
    let Some(source) = Source::read(file).ok().filter(|source| source.text.contains("spir_kernel")) else {
        return false;
    };
    let code = Placed {
        value: Code {
            language: Language::LlvmAssembly,
            text: Text::Inline(source.clone()),
            folder: "".into(),
            compile_options: Vec::new(),
        },
        place: source.at(0..0),
    };
    let ruling = FrontEnd { code: &code, timeout }.assemble_llvm(&source).err().map(Ruling::from);
    ruling.is_some_and(|ruling| ruling.verdict == Verdict::FrontendCrashed && ruling.symptom() == symptom)
}
