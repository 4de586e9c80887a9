//! Driving `llvm-reduce`, whose test of each candidate is this same program.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use super::llvm::FrontEnd;
use super::tool::{self, ToolKind};
use crate::case::{Code, Language, Text, Translator};
use crate::internal_error::{self, Failpoint, InternalError};
use crate::source::{SourceFile, Spanned};
use crate::symptom;
use crate::verdict::Verdict;

const ERROR_FILE: &str = "internal-error";

/// The LLVM assembly that the translator is given, unless the front end fails before that.
pub fn llvm_text(code: &Spanned<Code>, timeout: Duration) -> Option<String> {
    FrontEnd { code, timeout }.llvm_text().ok()
}

/// The least IR with this [symptom](symptom::symptom) that was found in the time, and how many candidates it took.
pub fn llvm_reduce(
    code: &Spanned<Code>,
    text: &str,
    symptom: &str,
    budget: Duration,
    cores: usize,
) -> Option<(String, usize)> {
    let which = FrontEnd {
        code,
        timeout: budget,
    }
    .translator(text.as_bytes());
    let ((reducer, _), folder) = (
        tool::producer_and_translator(ToolKind::Reducer, which).ok()?,
        tempfile::tempdir().ok()?,
    );
    fs::write(folder.path().join("given.ll"), text).ok()?;
    let test = format!("--test={}", env::current_exe().ok()?.to_str()?);
    let (cores, symptom) = (
        format!("-j={cores}"),
        format!("--test-arg=--symptom={symptom}"),
    );
    let choices = code
        .translator
        .iter()
        .map(|translator| format!("--test-arg=--translator={}", translator.name()));
    let choices: Vec<_> = choices
        .chain(
            code.translator_options
                .iter()
                .map(|option| format!("--test-arg=--option={option}")),
        )
        .collect();
    let fixed = [
        &test,
        "--test-arg=still-crashes",
        &symptom,
        "--test-arg=--tally=tally",
        &cores,
        "-o=best.ll",
        "given.ll",
    ];
    let args: Vec<&str> = fixed
        .into_iter()
        .chain(choices.iter().map(String::as_str))
        .collect();
    // It writes each improvement at once, so however it ends, the best is there.
    let _ = reducer.run(&args, &[], folder.path(), budget);
    if let Ok(error) = fs::read_to_string(folder.path().join(ERROR_FILE)) {
        InternalError(error).raise();
    }
    let best = fs::read_to_string(folder.path().join("best.ll")).ok()?;
    let code = best
        .lines()
        .filter(|line| !line.starts_with("; ModuleID") && !line.starts_with("source_filename"));
    let candidates =
        fs::metadata(folder.path().join("tally")).map_or(0, |tally| tally.len() as usize);
    Some((code.flat_map(|line| [line, "\n"]).collect(), candidates))
}

/// Does [`still_crashes`] for llvm-reduce, and leaves word for [`llvm_reduce`]: a byte in `tally`, and any bug it meets.
pub fn test_candidate(
    file: &Path,
    symptom: &str,
    tally: &Path,
    translator: (Option<Translator>, Vec<String>),
    timeout: Duration,
) -> bool {
    // The count is only shown.
    let _ = File::options()
        .append(true)
        .create(true)
        .open(tally)
        .and_then(|mut tally| tally.write_all(b"."));
    internal_error::record_panics();
    internal_error::catch(|| still_crashes(file, symptom, translator, timeout)).unwrap_or_else(
        |error| {
            let _ = fs::write(tally.with_file_name(ERROR_FILE), error.0);
            false
        },
    )
}

/// Whether the IR in this file still has a kernel, and kills the translator in the same way.
fn still_crashes(
    file: &Path,
    symptom: &str,
    (translator, translator_options): (Option<Translator>, Vec<String>),
    timeout: Duration,
) -> bool {
    Failpoint::Candidate.panic_if_chosen();
    let Some(source) = SourceFile::read(file)
        .ok()
        .filter(|source| source.text.contains("spir_kernel"))
    else {
        return false;
    };
    let code = source.at(0..0).of(Code {
        translator,
        translator_options,
        ..Code::new(
            Language::LlvmAssembly,
            Text::Inline(source.clone()),
            "".into(),
        )
    });
    let rejection = FrontEnd {
        code: &code,
        timeout,
    }
    .assemble_llvm(&source)
    .err();
    rejection.is_some_and(|rejection| {
        rejection.verdict == Verdict::FrontendCrashed
            && symptom::symptom(rejection.verdict, &rejection.diagnostics) == symptom
    })
}
