//! Measures zediff beside its peers, and prints the figures as Markdown. `docs/speed.md` explains
//! them. Arguments choose sections by name; with none, every section runs.
//!
//! In `cases/`, `NAME.toml` and `NAME.spv` describe the same launch for zediff as `NAME.sim` and
//! `NAME.cl` do for Oclgrind, so they must be changed together.

mod cases;
mod emulator;
mod measure;
mod pocl;
mod reduction;
mod reference;
mod suite;
mod workload;

use std::env;

/// Linux counts this process's memory in the peak of each program that it starts. So `suites`,
/// which measures small peaks, comes before `peers` loads PoCL.
const SECTIONS: [(&str, fn()); 6] = [
    ("suites", suite::scaling),
    ("peers", reference::beside_peers),
    ("scaling", reference::scaling),
    ("intervals", reference::intervals),
    ("emulator", emulator::beside_oclgrind),
    ("reduction", reduction::beside_spirv_reduce),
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
        if wanted.is_empty() || wanted.iter().any(|arg| arg == name) {
            println!("\n{name}\n");
            run_section();
        }
    }
}
