//! Measures zediff beside its peers, and prints the figures as Markdown. `docs/speed.md` explains
//! them. Arguments choose sections by name; with none, every section runs.
//!
//! In `cases/`, `NAME.toml` and `NAME.spv` describe the same launch for zediff as `NAME.sim` and
//! `NAME.cl` do for Oclgrind, so they must be changed together. The same holds for the
//! blur, whose launch for Oclgrind is in `blur.c`.

mod campaigns;
mod cases;
mod emulator;
mod images;
mod measure;
mod pocl;
mod programs;
mod reduction;
mod reference;
mod suite;
mod workload;

use std::env;
use std::process::Command;

const SECTIONS: [(&str, fn()); 11] = [
    ("peers", reference::beside_peers),
    ("scaling", reference::scaling),
    ("intervals", reference::intervals),
    ("images", images::beside_oclgrind),
    ("emulator", emulator::beside_oclgrind),
    ("targets", emulator::battlemage_beside_tiger_lake),
    ("reduction", reduction::beside_spirv_reduce),
    ("buried", reduction::buried_bugs),
    ("suites", suite::scaling),
    ("programs", programs::beside_oclgrind),
    ("campaigns", campaigns::beside_last_release),
];

fn main() {
    // PoCL gets one thread, like the programs that it is compared with.
    for limit in ["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"] {
        // SAFETY: there is no other thread yet.
        unsafe { env::set_var(limit, "1") };
    }

    // `cargo bench` adds the argument `--bench`.
    let wanted: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    for (name, run_section) in SECTIONS {
        // A section that is named alone runs here, which is how each new process runs its own.
        if wanted == [name] {
            println!("\n{name}\n");
            run_section();
        } else if wanted.is_empty() || wanted.iter().any(|arg| arg == name) {
            run_in_new_process(name);
        }
    }
}

/// Linux counts a process's memory in the peak of each program that it starts. In a shared process,
/// what one section loads, such as PoCL, would add to the peaks that later sections measure.
fn run_in_new_process(section: &str) {
    let benchmark = env::current_exe().unwrap();
    let status = Command::new(benchmark).arg(section).status().unwrap();
    assert!(status.success(), "the section {section} failed");
}
