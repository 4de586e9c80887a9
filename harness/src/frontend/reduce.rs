//! Shrinking IR on which a translator crashes, with `llvm-reduce`.
//!
//! `llvm-reduce` tests each candidate by running a program, which is zediff again, as
//! `zediff still-crashes`. Those processes report back through files in a temporary folder.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use super::llvm::Pipeline;
use super::program::Program;
use super::tool::{ToolKind, Toolchain};
use crate::case::{Code, Language, Text, Translator};
use crate::internal_error::{self, Failpoint, InternalError};
use crate::source::{SourceFile, Spanned};
use crate::symptom;
use crate::verdict::Verdict;

const INPUT_FILE: &str = "given.ll";
const OUTPUT_FILE: &str = "best.ll";
/// Grows by one byte for each candidate that is tested.
const TALLY_FILE: &str = "tally";
/// Holds the message of a bug in zediff that a test met.
const ERROR_FILE: &str = "internal-error";

/// Returns the LLVM assembly that the translator is given, unless the front end fails before that.
pub fn llvm_text(code: &Spanned<Code>, timeout: Duration) -> Option<String> {
    Pipeline { code, timeout }.llvm_text()
}

/// Returns the smallest IR with this [symptom](symptom::symptom) that was found within the budget,
/// and the number of candidates that were tested.
pub fn llvm_reduce(
    code: &Spanned<Code>,
    text: &str,
    symptom: &str,
    budget: Duration,
    cores: usize,
) -> Option<(String, usize)> {
    let timeout = budget;
    let first = Pipeline { code, timeout }.translator_for(text);
    // The reducer must be of a release that reads the IR.
    let reads_text = |translator: &Translator| {
        Toolchain::find(ToolKind::Assembler, *translator)
            .is_ok_and(|tools| tools.producer.convert(text.as_bytes(), timeout).is_ok())
    };
    let translator = [first, first.other()].into_iter().find(reads_text)?;
    let reducer = Toolchain::find(ToolKind::Reducer, translator)
        .ok()?
        .producer;

    let temporary = tempfile::tempdir().ok()?;
    let folder = temporary.path();
    fs::write(folder.join(INPUT_FILE), text).ok()?;

    let args = reducer_args(code, symptom, cores)?;
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    // The reducer writes each improvement at once, so the best is there however it ends.
    let _ = reducer.run(&args, &[], folder, budget);
    if let Ok(error) = fs::read_to_string(folder.join(ERROR_FILE)) {
        InternalError(error).raise();
    }

    let best = fs::read_to_string(folder.join(OUTPUT_FILE)).ok()?;
    let tally = fs::metadata(folder.join(TALLY_FILE));
    let candidates = tally.map_or(0, |tally| tally.len() as usize);
    Some((without_file_names(&best), candidates))
}

fn reducer_args(code: &Code, symptom: &str, cores: usize) -> Option<Vec<String>> {
    let zediff = env::current_exe().ok()?;
    let mut args = vec![
        format!("--test={}", zediff.to_str()?),
        "--test-arg=still-crashes".to_owned(),
        format!("--test-arg=--symptom={symptom}"),
        format!("--test-arg=--tally={TALLY_FILE}"),
        format!("-j={cores}"),
        format!("-o={OUTPUT_FILE}"),
        INPUT_FILE.to_owned(),
    ];
    if let Some(translator) = code.translator {
        args.push(format!("--test-arg=--translator={}", translator.name()));
    }
    for option in &code.translator_options {
        args.push(format!("--test-arg=--option={option}"));
    }
    Some(args)
}

fn without_file_names(ir: &str) -> String {
    ir.lines()
        .filter(|line| !line.starts_with("; ModuleID") && !line.starts_with("source_filename"))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// Tests one candidate for `llvm-reduce`. For [`llvm_reduce`] to read, it adds a byte to `tally`,
/// and writes down any bug in zediff that it meets.
pub fn test_candidate(
    file: &Path,
    symptom: &str,
    tally: &Path,
    translator: Option<Translator>,
    translator_options: Vec<String>,
    timeout: Duration,
) -> bool {
    // The count is only shown to the user, so a failure to keep it is ignored.
    if let Ok(mut tally) = File::options().append(true).create(true).open(tally) {
        let _ = tally.write_all(b".");
    }

    internal_error::record_panics();
    let test = || still_crashes(file, symptom, translator, translator_options, timeout);
    match internal_error::catch(test) {
        Ok(crashes) => crashes,
        Err(InternalError(message)) => {
            let _ = fs::write(tally.with_file_name(ERROR_FILE), message);
            false
        }
    }
}

/// Whether the IR in this file still has a kernel, and the translator fails on it in the same way.
fn still_crashes(
    file: &Path,
    symptom: &str,
    translator: Option<Translator>,
    translator_options: Vec<String>,
    timeout: Duration,
) -> bool {
    Failpoint::Candidate.panic_if_chosen();
    let Ok(source) = SourceFile::read(file) else {
        return false;
    };
    if !source.text.contains("spir_kernel") {
        return false;
    }

    let text = Text::Inline(source.clone());
    let code = &source.at(0..0).of(Code {
        translator,
        translator_options,
        ..Code::new(Language::LlvmAssembly, text, PathBuf::new())
    });
    let rejection = match Program::load(code, timeout) {
        Err(rejection) => Some(rejection),
        Ok(program) => {
            let mut entries = program.module.entry_points().into_iter();
            entries.find_map(|entry| program.kernel(entry, &[]).err())
        }
    };
    let Some(rejection) = rejection else {
        return false;
    };
    rejection.verdict == Verdict::FrontendCrashed
        && symptom::symptom(rejection.verdict, &rejection.diagnostics) == symptom
}
