//! The benchmark kernels, the commands that run them, and the table of their times.

use std::array;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Output, least_cost};

/// Kernels that each have one simple kind of work.
const SIMPLE: &[&str] = &[
    "collatz",
    "hash64",
    "histogram",
    "matmul",
    "reduce",
    "saxpy",
];

/// Kernels that are full of floats, roots, local memory and barriers, as real programs are.
const NUMERIC: &[&str] = &["cholesky", "fft", "heat", "nbody", "options", "softmax"];

pub const ALL: &[&[&str]] = &[SIMPLE, NUMERIC, &["smooth"]];

/// The emulator is not timed on the numeric kernels, since Tiger Lake lacks the doubles of three.
pub const FOR_EMULATOR: &[&[&str]] = &[SIMPLE, &["smooth"]];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers/cases")
}

/// Returns the path of one of a kernel's files.
pub fn case_file(name: &str, extension: &str) -> PathBuf {
    folder().join(format!("{name}.{extension}"))
}

/// Removes every `expect` from a case, so that its kernel or its launch may be changed.
pub fn remove_expectations(case: &mut toml::Table) {
    for (_, buffer) in case["buffers"].as_table_mut().unwrap().iter_mut() {
        buffer.as_table_mut().unwrap().remove("expect");
    }
}

/// Prepares to run zediff in the folder of the kernels. Spaces separate the arguments.
pub fn zediff(arguments: &str) -> Command {
    command(env!("CARGO_BIN_EXE_zediff"), arguments)
}

/// Returns the processor time that Oclgrind takes for a kernel on one thread.
pub fn oclgrind_seconds(name: &str, options: &[&str]) -> f64 {
    let mut oclgrind = command("oclgrind-kernel", "--num-threads 1");
    oclgrind.args(options).arg(format!("{name}.sim"));
    // Oclgrind exits with 0 whatever it finds, so only its silence shows that all went well.
    least_cost(&mut oclgrind, 1, Output::Forbidden).cpu_seconds
}

pub fn command(program: &str, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(folder());
    command
}

/// Prints a row of times for each kernel, and one of the geometric means of each set. `measure`
/// gives the seconds under each heading for one kernel.
pub fn print_table<const N: usize>(
    sets: &[&[&str]],
    headings: [&str; N],
    measure: impl Fn(&str) -> [f64; N],
) {
    println!("| case | {} |", headings.join(" | "));
    println!("|{}", " --- |".repeat(N + 1));

    for &names in sets {
        let mut rows = Vec::new();
        for name in names {
            let seconds = measure(name);
            print_row(name, &seconds);
            rows.push(seconds);
        }
        if rows.len() > 1 {
            print_row("geometric mean", &geometric_means(&rows));
        }
    }
}

fn geometric_means<const N: usize>(rows: &[[f64; N]]) -> [f64; N] {
    array::from_fn(|column| {
        let product: f64 = rows.iter().map(|row| row[column]).product();
        product.powf(1.0 / rows.len() as f64)
    })
}

/// Prints times, each but the first also as a multiple of the first.
fn print_row(name: &str, seconds: &[f64]) {
    let first = seconds[0];
    let mut row = format!("| {name} | {first:.4} |");
    for other in &seconds[1..] {
        row += &format!(" {other:.4} ({:.2}x) |", other / first);
    }
    println!("{row}");
}
