//! The emulator of the virtual GPU, beside Oclgrind, and one GPU beside another.

use crate::cases::{FOR_EMULATOR, oclgrind_seconds, print_table, zediff};
use crate::measure::{Output, RUNS, least_cost};

/// The emulator runs in a worker process, so this takes the wall time of the whole command. The
/// machine code is cached after the first run.
pub fn beside_oclgrind() {
    let headings = ["`--device virtual`", "Oclgrind"];
    print_table(FOR_EMULATOR, headings, |name| {
        let mut command = zediff(&format!("--jobs 1 --device virtual {name}.toml"));
        let emulator = least_cost(&mut command, RUNS, Output::Allowed);
        [emulator.wall_seconds, oclgrind_seconds(name, &[])]
    });
}

/// Both GPUs run the code of the IGC that `just newer-igc` unpacks.
pub fn battlemage_beside_tiger_lake() {
    let igc = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools/newer-igc");
    let headings = ["`virtual:tgllp`", "`virtual:bmg`"];
    print_table(FOR_EMULATOR, headings, |name| {
        ["tgllp", "bmg"].map(|target| {
            let mut command = zediff(&format!("--jobs 1 {name}.toml --device"));
            command.arg(format!("virtual:{target}@{igc}"));
            least_cost(&mut command, RUNS, Output::Allowed).wall_seconds
        })
    });
}
