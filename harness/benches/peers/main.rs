//! zediff beside its peers, in one run. `docs/speed.md` explains the figures. An argument chooses sections by name.
//!
//! In `cases`, `NAME.toml` and `NAME.spv` state what `NAME.sim` and `NAME.cl` state for Oclgrind: change them together.

mod process;
mod reduction;
mod reference;
mod suite;
mod workload;

use std::path::PathBuf;
use std::process::Command;

use process::cost;

const NAMES: [&str; 6] = [
    "collatz",
    "hash64",
    "histogram",
    "matmul",
    "reduce",
    "saxpy",
];
const RUNS: usize = 5;

fn cases() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "benches/peers/cases"]
        .into_iter()
        .collect()
}

fn command(program: &str, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(cases());
    command
}

fn zediff(arguments: &str) -> Command {
    command(env!("CARGO_BIN_EXE_zediff"), arguments)
}

fn oclgrind(name: &str, checks: &str) -> f64 {
    cost(
        &mut command(
            "oclgrind-kernel",
            &format!("--num-threads 1 {checks}{name}.sim"),
        ),
        1,
        true,
    )
    .cpu
}

/// A row for each case and one of geometric means, in Markdown. The first column is divided into each of the others.
fn table<const N: usize>(headings: [&str; N], seconds: impl Fn(&str) -> [f64; N]) {
    let show = |name: &str, times: [f64; N]| {
        let others = times[1..]
            .iter()
            .map(|time| format!(" {time:.4} ({:.2}x) |", time / times[0]));
        println!("| {name} | {:.4} |{}", times[0], others.collect::<String>());
    };
    println!(
        "| case | {} |\n|{}",
        headings.join(" | "),
        " --- |".repeat(N + 1)
    );
    let rows = NAMES.map(|name| {
        let times = seconds(name);
        show(name, times);
        times
    });
    let mean = |column: usize| {
        rows.iter()
            .map(|row| row[column])
            .product::<f64>()
            .powf(1.0 / rows.len() as f64)
    };
    show("geometric mean", std::array::from_fn(mean));
}

/// Wall time, since the emulator is in a worker: the whole command, with its machine code cached.
fn emulator() {
    table(["`--device virtual`", "Oclgrind"], |name| {
        [
            cost(
                &mut zediff(&format!("--jobs 1 --device virtual {name}.toml")),
                RUNS,
                false,
            )
            .wall,
            oclgrind(name, ""),
        ]
    });
}

fn main() {
    for limit in ["POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"] {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var(limit, "1") };
    }
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let sections: [(&str, fn()); 6] = [
        ("peers", reference::beside_peers),
        ("scaling", reference::scaling),
        ("intervals", reference::intervals),
        ("emulator", emulator),
        ("reduction", reduction::compare),
        ("suites", suite::scaling),
    ];
    for (name, run) in sections
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_string()))
    {
        println!("\n{name}\n");
        run();
    }
}
