//! `zediff merge`.

use std::path::PathBuf;

use super::args::Options;
use super::console::Console;
use super::outputs::Outputs;
use super::overwrite::{self, Inputs};
use super::setup;
use crate::diagnostic::Rejection;
use crate::report::terminal;
use crate::results::{Bucket, ResultSpool};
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
    let mut closing = String::new();
    if let Some(counts) = &run.campaign {
        closing += &terminal::campaign_counts(counts, options.verbose);
    }
    let mut causes = Bucket::group(&entries);
    // A suite may have hundreds of failures that everyone knows.
    causes.retain(|_, bucket| !bucket.is_known);
    closing += &terminal::causes(&causes);

    let outputs = Outputs::reserve(options, run, spool)?;
    let stream = outputs.stream();
    let status = outputs.finish(is_unfinished, &gaps);
    Console::new(stream).print(&closing);
    Ok(status)
}
