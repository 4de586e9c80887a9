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
    overwrite::check(
        options,
        &Inputs {
            summaries,
            ..Inputs::default()
        },
    )?;
    let (mut run, entries) = suite::merge(summaries, setup::baseline(options)?.as_ref())?;
    let (gaps, is_unfinished) = (suite::missing_shards(&mut run.shards), run.unfinished);
    let mut spool = ResultSpool::new();
    spool.add(0, &entries);
    let outputs = Outputs::reserve(options, run, spool)?;
    Ok(outputs.finish(is_unfinished, &gaps))
}
