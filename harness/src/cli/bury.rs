//! The hidden command `bury`, with which the tests and the benchmarks make work for the reducer.

use std::path::Path;
use std::time::Duration;

use crate::case::CaseFile;
use crate::diagnostic::{Diagnostic, Rejection};
use crate::generate::{self, Avoid};
use crate::oracle::{Oracle, Settings};

const MAX_SEEDS: u64 = 100;

/// Returns the text of a case whose kernel is buried, with the first seed that gives enough code.
pub fn buried_case(
    path: &Path,
    first_seed: u32,
    without: &[String],
    timeout: Duration,
) -> Result<String, Rejection> {
    let case = CaseFile::read(path).case?;
    let oracle = Oracle::new(Settings {
        timeout,
        step_limit: None,
        threads: 1,
        trace: None,
    });
    let program = oracle.program(&case)?;
    let avoid = Avoid::operations(without.iter().map(String::as_str));

    let mut seeds = (0..MAX_SEEDS).map(|offset| u64::from(first_seed) + offset);
    let buried = seeds.find_map(|seed| generate::bury(&case, &program.module, seed, &avoid));
    let buried = buried.ok_or_else(|| {
        Diagnostic::new(format!("cannot bury {}", path.display()))
            .remedy("give a case with one launch, in one dimension, and few buffers")
    })?;
    Ok(buried.write()?.toml)
}
