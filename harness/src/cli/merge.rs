//! `zediff merge`.

use std::path::PathBuf;

use super::args::Options;
use super::outputs::Outputs;
use super::overwrite::{self, Inputs};
use super::setup;
use crate::diagnostic::Rejection;
use crate::results::ResultSpool;
use crate::suite;
use crate::verdict::Status;

pub fn run(summaries: &[PathBuf], options: &Options) -> Result<Status, Rejection> {
    let inputs = Inputs {
        summaries,
        ..Inputs::default()
    };
    overwrite::check(options, &inputs)?;
    let baseline = setup::baseline(options)?;
    let (mut run, entries) = suite::merge(summaries, baseline.as_ref())?;
    let gaps = suite::missing_shards(&mut run.shards);
    let is_unfinished = run.unfinished;

    let mut spool = ResultSpool::new();
    spool.add(0, &entries);
    let outputs = Outputs::reserve(options, run, spool)?;
    Ok(outputs.finish(is_unfinished, &gaps))
}
