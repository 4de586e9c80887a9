//! The reference interpreter: beside its peers, in its interval run, and on more threads and work.

use std::fs;
use std::hint::black_box;

use zediff_reference::{Launch, allowed, run};

use crate::cases::{ALL, case_file, oclgrind_seconds, print_table, remove_expectations, zediff};
use crate::measure::{Cost, Output, RUNS, least_cost, least_seconds};
use crate::pocl;
use crate::workload::Workload;

/// Replacements in the text of a case, as pairs of the old and the new text.
type Edits<'a> = &'a [(&'a str, &'a str)];

pub fn beside_peers() {
    let headings = [
        "`zediff check`",
        "Oclgrind, checking",
        "Oclgrind, not checking",
        "PoCL, one launch",
    ];
    print_table(ALL, headings, |name| {
        let mut check = zediff(&format!("check --jobs 1 {name}.toml"));
        [
            least_cost(&mut check, RUNS, Output::Allowed).cpu_seconds,
            oclgrind_seconds(name, &["--data-races", "--uninitialized"]),
            oclgrind_seconds(name, &[]),
            pocl::launch_seconds(&Workload::read(name)),
        ]
    });
}

/// Compares the run that finds one result with the run that finds every allowed result.
pub fn intervals() {
    print_table(ALL, ["exact run", "interval run"], |name| {
        let workload = Workload::read(name);
        [
            least_seconds(|| drop(workload.run_with(run))),
            least_seconds(|| drop(workload.run_with(allowed))),
        ]
    });
}

pub fn scaling() {
    println!("| measure | figure |\n| --- | --- |");
    print_speedup_from_threads();
    print_growth_with_work();
    print_rate_of_small_runs();
}

fn print_speedup_from_threads() {
    let larger_cases: [(&str, Edits); 3] = [
        ("hash64", &[("u32 = 80", "u32 = 16000")]),
        (
            "matmul",
            &[("16384", "409600"), ("128", "640"), ("[8, 8]", "[40, 40]")],
        ),
        ("reduce", &[("896", "71680"), ("229376", "18350080")]),
    ];
    for (name, edits) in larger_cases {
        let one = cost_of_edited(name, edits, 1).wall_seconds;
        let two = cost_of_edited(name, edits, 2).wall_seconds;
        println!(
            "| a larger {name} on one thread and on two | {one:.2} s, {two:.2} s ({:.2}x) |",
            one / two
        );
    }
}

fn print_growth_with_work() {
    const WORK_ITEMS: usize = 16_384_000;
    // saxpy has two buffers, each with a float for every work-item.
    const BUFFER_BYTES: f64 = (2 * size_of::<f32>() * WORK_ITEMS) as f64;

    let tenth = cost_of_saxpy(WORK_ITEMS / 10, 1);
    let whole = cost_of_saxpy(WORK_ITEMS, 1);
    let on_two_threads = cost_of_saxpy(WORK_ITEMS, 2);
    println!(
        "| saxpy on 1.6 and on 16 million work-items | {:.3} s, {:.3} s ({:.1}x) |",
        tenth.wall_seconds,
        whole.wall_seconds,
        whole.wall_seconds / tenth.wall_seconds
    );
    println!(
        "| its peak memory over its buffers' size, on one thread and on two | {:.1}x, {:.1}x |",
        whole.peak_bytes / BUFFER_BYTES,
        on_two_threads.peak_bytes / BUFFER_BYTES
    );
}

/// Measures the fixed cost of a run, which is what limits the speed of shrinking.
fn print_rate_of_small_runs() {
    const REPEATS: u32 = 10_000;

    let mut small = Workload::read("saxpy");
    small.launch = Launch::linear(2, 9);
    for bytes in &mut small.buffers {
        bytes.truncate(2 * 9 * size_of::<f32>());
    }
    let seconds = least_seconds(|| {
        for _ in 0..REPEATS {
            black_box(small.run_with(run));
        }
    });
    println!(
        "| runs of saxpy on 2 groups of 9, already lowered | {:.0} a second |",
        f64::from(REPEATS) / seconds
    );
}

fn cost_of_saxpy(work_items: usize, jobs: usize) -> Cost {
    const GROUP_SIZE: usize = 256;

    let len = work_items.to_string();
    let groups = (work_items / GROUP_SIZE).to_string();
    cost_of_edited("saxpy", &[("1048576", &len), ("4096", &groups)], jobs)
}

/// Measures `zediff check` on an edited copy of a case, which has no `expect`.
fn cost_of_edited(name: &str, edits: Edits, jobs: usize) -> Cost {
    let mut text = fs::read_to_string(case_file(name, "toml")).unwrap();
    for (old, new) in edits {
        text = text.replace(old, new);
    }
    let mut case: toml::Table = text.parse().unwrap();
    case["kernel"]["file"] = case_file(name, "spv").to_str().unwrap().into();
    remove_expectations(&mut case);

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, case.to_string()).unwrap();
    let mut check = zediff(&format!("check --jobs {jobs}"));
    least_cost(check.arg(file.path()), RUNS, Output::Allowed)
}
