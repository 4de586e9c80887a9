//! `zediff merge`.

use std::path::PathBuf;

use super::args::Options;
use super::outputs::Outputs;
use crate::fault::Rejection;
use crate::suite;
use crate::verdict::Status;

pub fn run(summaries: &[PathBuf], options: &Options) -> Result<Status, Rejection> {
    let (mut run, entries) = suite::merge(summaries, options.baseline()?.as_ref())?;
    let (gaps, is_unfinished) = (suite::missing_shards(&mut run.shards), run.unfinished);
    let outputs = Outputs::reserve(options, run)?;
    outputs.add(0, &entries, Vec::new());
    Ok(outputs.finish(is_unfinished, &gaps))
}
