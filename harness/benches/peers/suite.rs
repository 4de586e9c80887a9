//! How time and memory grow with the number of cases.

use std::fs;

use crate::process::cost;

const CASE: &str = "kernel = { file = '../kernel.spvasm', entry = 'by_pointer', args = ['out'] }
launch = { groups = 1, group_size = 1 }
buffers.out = { type = 'i32', len = 1 }";

pub fn scaling() {
    println!(
        "| cases | seconds | MB | with `--baseline` | MB |\n|{}",
        " --- |".repeat(5)
    );
    for cases in [3_000, 30_000] {
        let folder = tempfile::tempdir().unwrap();
        let kernel = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../cases/kernels/store_through_address.spvasm"
        );
        fs::copy(kernel, folder.path().join("kernel.spvasm")).unwrap();
        fs::create_dir(folder.path().join("suite")).unwrap();
        (0..cases).for_each(|number| {
            fs::write(folder.path().join(format!("suite/{number}.toml")), CASE).unwrap()
        });
        let costs = ["", " --baseline a.json"].map(|more| {
            let mut command = crate::zediff(&format!(
                "suite --device virtual --json a.json --junit a.xml{more}"
            ));
            let cost = cost(command.current_dir(&folder), 3, false);
            format!(" {:.2} | {:.0} |", cost.wall, cost.peak_bytes / 1e6)
        });
        println!("| {cases} |{}", costs.concat());
    }
}
