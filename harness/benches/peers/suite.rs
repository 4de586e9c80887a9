//! How time and memory grow with the number of cases.

use std::fs;
use std::path::Path;

use crate::cases::zediff;
use crate::measure::{Output, least_cost};

const RUNS: usize = 3;
const KERNEL: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../cases/kernels/store_through_address.spvasm"
);
const CASE: &str = "kernel = { file = '../kernel.spvasm', entry = 'by_pointer', args = ['out'] }
launch = { groups = 1, group_size = 1 }
buffers.out = { type = 'i32', len = 1 }";

pub fn scaling() {
    println!("| cases | seconds | MB | with `--baseline` | MB |");
    println!("|{}", " --- |".repeat(5));
    for cases in [3_000, 30_000] {
        let folder = tempfile::tempdir().unwrap();
        write_suite(folder.path(), cases);

        let mut row = format!("| {cases} |");
        for baseline in ["", " --baseline a.json"] {
            let mut command = zediff(&format!(
                "suite --device virtual --json a.json --junit a.xml{baseline}"
            ));
            let cost = least_cost(command.current_dir(&folder), RUNS, Output::Allowed);
            let megabytes = cost.peak_bytes / 1e6;
            row += &format!(" {:.2} | {megabytes:.0} |", cost.wall_seconds);
        }
        println!("{row}");
    }
}

/// Writes a folder `suite` of cases that all share one kernel.
fn write_suite(folder: &Path, cases: usize) {
    fs::copy(KERNEL, folder.join("kernel.spvasm")).unwrap();
    fs::create_dir(folder.join("suite")).unwrap();
    for number in 0..cases {
        fs::write(folder.join(format!("suite/{number}.toml")), CASE).unwrap();
    }
}
