//! The command line's grammar and its help.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand, value_parser};

use crate::case::{Allowance, Translator};
use crate::device::DeviceSpec;
use crate::generate::{KnobSetting, Version};
use crate::new_case::Wanted;
use crate::suite::Shard;

/// Deadlines are sums of an instant and a duration, which must not overflow.
const MAX_SECONDS: f64 = 1e9;

const AFTER_HELP: &str = "\
Examples:
  zediff cases/early_exit.toml                     a recorded miscompilation; needs nothing installed
  zediff run -- ./app                              every launch of an unchanged program
  zediff cases/ --device level-zero --json -       a folder, on this machine's GPU
  zediff check case.toml --trace 17                the reference alone, following one work-item
  zediff new dump.spv > case.toml                  a first case for a kernel of your own
  zediff fuzz --time 600                           look for new compiler bugs
  zediff cases/ --baseline old.json --html a.html  what a new driver broke or fixed

Exit status:
  0  nothing new
  1  a finding against the device or its toolchain
  2  an error in a case, its kernel or the command line
  3  the machine lacks a device, a tool or a feature, or zediff itself failed";

/// Runs GPU kernels on a device and on a SPIR-V reference interpreter, compares, shrinks and
/// reports.
#[derive(Parser)]
#[command(name = "zediff", version, after_help = AFTER_HELP)]
#[command(
    arg_required_else_help = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
#[command(override_usage = "zediff [OPTIONS] <CASE_OR_FOLDER>...\n       zediff <COMMAND>")]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// A folder stands for every *.toml below it
    #[arg(value_name = "CASE_OR_FOLDER", required = true)]
    pub cases: Vec<PathBuf>,
    /// level-zero[:INDEX_OR_NAME], opencl[:INDEX_OR_NAME], opencl-c[:INDEX_OR_NAME],
    /// virtual[:TARGET][@DIR], replay[:FILE], compile:TARGET[@DIR] or recorded; may be repeated
    /// [default: the first of level-zero, virtual and replay that can run the case]
    #[arg(long = "device", global = true, value_name = "SPEC")]
    pub devices: Vec<DeviceSpec>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run cases on the reference alone: validity, undefined behaviour, `expect`
    #[command(after_help = "Example:\n  zediff check case.toml --trace 17")]
    Check {
        /// A folder stands for every *.toml below it
        #[arg(value_name = "CASE_OR_FOLDER", required = true)]
        cases: Vec<PathBuf>,
        /// Print the instructions and values of the work-item with this global id
        #[arg(long, value_name = "X[,Y,Z]", value_parser = global_id)]
        trace: Option<[u64; 3]>,
    },
    /// Run an unchanged program, and check each kernel that it launches
    #[command(after_help = "Examples:\n  zediff run -- ./app\n  \
                      zediff run --kernel blur --per-kernel 3 -- python3 app.py\n  \
                      zediff run --save launches --capture-only -- ./app")]
    #[command(override_usage = "zediff run [OPTIONS] -- <PROGRAM> [ARGUMENT]...")]
    Run(Run),
    /// Print a case that fits a kernel's parameters
    #[command(after_help = "Example:\n  zediff new dump.spv --entry vadd > vadd.toml")]
    New(Wanted),
    /// Generate or mutate kernels, run them, and shrink what they find
    #[command(
        after_help = "Examples:\n  zediff fuzz --time 600 --device virtual --known cases/igc\n  \
                      zediff fuzz --time 600 --from launches"
    )]
    Fuzz(Fuzz),
    /// Join the summaries of shards, and notice any that are missing
    #[command(
        after_help = "Example:\n  zediff merge shard-*.json --baseline last-night.json \
                      --json tonight.json --html tonight.html"
    )]
    Merge {
        /// A file that --json wrote
        #[arg(value_name = "SUMMARY", required = true)]
        summaries: Vec<PathBuf>,
    },
    /// Print the JSON Schema of a case file, for editors
    Schema,
    /// Print a script that completes zediff's commands and options
    #[command(after_help = "Example:\n  zediff completions bash \
                      > ~/.local/share/bash-completion/completions/zediff")]
    Completions { shell: clap_complete::Shell },
    /// List what can run here, and for what cannot, the reason and the remedy
    Devices {
        /// Try the virtual GPUs with the IGC that is unpacked below DIR
        #[arg(long, value_name = "DIR")]
        igc: Option<PathBuf>,
    },
    /// Unpack Debian unstable's IGC for the newer virtual GPUs; needs apt, and no root
    #[command(after_help = "Example:\n  zediff unpack-igc igc\n  \
                      zediff case.toml --device virtual:bmg@igc")]
    UnpackIgc {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print a case whose kernel is hidden in generated code, to measure shrinking with
    #[command(hide = true)]
    Bury {
        case: PathBuf,
        #[arg(long, default_value_t = 1)]
        seed: u32,
        /// Operations that the generated code must not have
        #[arg(long, value_delimiter = ',')]
        without: Vec<String>,
    },
    /// Test one candidate for llvm-reduce
    #[command(hide = true)]
    StillCrashes {
        #[arg(long)]
        symptom: String,
        /// The file that gets one more byte for each candidate
        #[arg(long)]
        tally: PathBuf,
        #[arg(long)]
        translator: Option<Translator>,
        #[arg(long)]
        option: Vec<String>,
        file: PathBuf,
    },
}

#[derive(Args)]
pub struct Run {
    /// Only the kernels whose name, mangled or not, holds this; may be repeated
    #[arg(long, value_name = "PART")]
    pub kernel: Vec<String>,
    /// All but the kernels whose name, mangled or not, holds this; may be repeated
    #[arg(long, value_name = "PART")]
    pub skip: Vec<String>,
    /// Only these launches, which count from 1 whether or not they are checked
    #[arg(long, value_name = "N[-M]", value_parser = launch_range)]
    pub launch: Option<RangeInclusive<u64>>,
    /// Only the first N launches of each kernel
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub per_kernel: Option<u64>,
    /// Accept the verdicts in this file of [[known]] entries, each with a `kernel`; may be repeated
    #[arg(long, value_name = "FILE")]
    pub known: Vec<PathBuf>,
    /// Write each selected launch into this folder as a case, with the program's data
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Only save; `zediff DIR --device recorded` judges the launches on any machine
    #[arg(long, requires = "save")]
    pub capture_only: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub program: Vec<OsString>,
}

#[derive(Args)]
pub struct Fuzz {
    /// The same seed gives the same kernels [default: from the clock]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How many kernels to try, in all shards together [default: 100, unless --time is given]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub count: Option<u64>,
    /// How long to go on
    #[arg(long, value_name = "SECONDS", value_parser = timeout)]
    pub time: Option<Duration>,
    /// Only write the cases, into this folder
    #[arg(long, value_name = "DIR")]
    pub emit: Option<PathBuf>,
    /// Do not look again for the bugs that these cases show; may be repeated
    #[arg(long, value_name = "CASE_OR_FOLDER")]
    pub known: Vec<PathBuf>,
    /// The version of the generator
    #[arg(long, value_name = "N", default_value = "2", conflicts_with = "from")]
    pub generator: Version,
    /// Set one of the generator's chances, such as calls=80; may be repeated
    #[arg(long = "knob", value_name = "NAME=PERCENT", conflicts_with = "from")]
    pub knobs: Vec<KnobSetting>,
    /// Mutate these cases, and generate no kernels; may be repeated
    #[arg(long, value_name = "CASE_OR_FOLDER", num_args = 1..)]
    pub from: Vec<PathBuf>,
    /// How many launches, each with other inputs, share one build [default: 3, or 1 with
    /// --generator 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000))]
    pub inputs: Option<u32>,
}

#[derive(Args)]
pub struct Options {
    /// The time for one build or launch, on the device or the reference
    #[arg(long, global = true, value_name = "SECONDS", value_parser = timeout)]
    #[arg(default_value = "60")]
    pub timeout: Duration,
    /// Use at most N cores in all [default: every core]
    #[arg(long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The instructions of one work-group after which the reference gives up [default: 50 million]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub step_limit: Option<u64>,
    /// Launch and compare in spite of this undefined behaviour; a failure is then inconclusive
    #[arg(long, global = true, value_name = "KINDS", value_delimiter = ',')]
    pub allow: Vec<Allowance>,

    /// Where reports go
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        default_value = "reports",
        help_heading = "Findings"
    )]
    pub out: PathBuf,
    /// Report findings without shrinking them
    #[arg(long, global = true, help_heading = "Findings")]
    pub no_shrink: bool,
    /// The budget for shrinking one finding; the best so far is reported [default: 60, or 40 for
    /// `fuzz`]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    #[arg(help_heading = "Findings")]
    pub shrink_time: Option<Duration>,
    /// Shrink hangs on real hardware too; each try resets the GPU
    #[arg(long, global = true, help_heading = "Findings")]
    pub shrink_hangs: bool,

    /// Run only the K-th of N parts; `auto` or `auto/N` takes K from a job array or a CI service
    #[arg(long, global = true, value_name = "K/N", help_heading = "Suites")]
    pub shard: Option<Shard>,
    /// List every result on a terminal too, where passes are otherwise only counted
    #[arg(long, short, global = true, help_heading = "Suites")]
    pub verbose: bool,
    /// Compare with an earlier summary: only what has changed counts, and is shrunk
    #[arg(long, global = true, value_name = "SUMMARY", help_heading = "Suites")]
    pub baseline: Option<PathBuf>,
    /// Write a JSON summary; `-` is standard output, which then holds nothing else
    #[arg(long, global = true, value_name = "FILE", help_heading = "Suites")]
    pub json: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, global = true, value_name = "FILE", help_heading = "Suites")]
    pub junit: Option<PathBuf>,
    /// Write one page with the changes, every case, and each finding's picture and report
    #[arg(long, global = true, value_name = "FILE", help_heading = "Suites")]
    pub html: Option<PathBuf>,
    /// Write the changes as Markdown, for a CI job's summary
    #[arg(long, global = true, value_name = "FILE", help_heading = "Suites")]
    pub markdown: Option<PathBuf>,
}

impl Options {
    pub fn cores(&self) -> usize {
        self.jobs
            .or_else(|| thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }
}

/// Returns the completion script for a shell. It is made from a copy of the grammar without the
/// hidden commands, which it would otherwise offer.
pub fn completions(shell: clap_complete::Shell) -> String {
    let whole = CommandLine::command();
    let shown = whole
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .cloned();
    let mut public = clap::Command::new("zediff")
        .args(whole.get_arguments().cloned())
        .subcommands(shown)
        .version(env!("CARGO_PKG_VERSION"))
        .disable_help_subcommand(true);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public, "zediff", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Ok(Duration::from_secs_f64(seconds.min(MAX_SECONDS))),
        _ => Err("give a number of seconds, such as 30 or 0.5"),
    }
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let time = seconds(text)?;
    if time.is_zero() {
        // With no time at all, every driver would seem to hang.
        return Err("give more than 0 seconds");
    }
    Ok(time)
}

fn launch_range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if (1..=last).contains(&first) => Ok(first..=last),
        _ => Err("give a number from 1 on, or a range such as 10-20"),
    }
}

fn global_id(text: &str) -> Result<[u64; 3], &'static str> {
    const REMEDY: &str = "give one to three integers with commas between them, such as 17 or 3,4";
    let mut id = [0; 3];
    for (axis, part) in text.split(',').enumerate() {
        let coordinate = id.get_mut(axis).ok_or(REMEDY)?;
        *coordinate = part.trim().parse().map_err(|_| REMEDY)?;
    }
    Ok(id)
}
