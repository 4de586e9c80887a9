//! The reference's tests. Most are data files under `tests/data`, whose formats are described in
//! [`table`] and [`kernels`].

mod assembler;
mod build;
mod cancellation;
mod floats;
mod grammar;
mod images;
mod intervals;
mod kernels;
mod maths;
mod races;
mod table;
mod tools;
mod truth;
mod tuning;
mod values;

use std::fs;
use std::path::Path;

use proptest::test_runner::{Config, RngSeed};
use zediff_reference::{Address, Argument};

struct DataFile {
    name: String,
    text: String,
}

/// Reads each file in a folder of `tests/data`, in the order of their names.
fn data_files(folder: &str) -> Vec<DataFile> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data");
    let mut files = Vec::new();
    for entry in fs::read_dir(data.join(folder)).unwrap() {
        let entry = entry.unwrap();
        files.push(DataFile {
            name: entry.file_name().to_string_lossy().into_owned(),
            text: fs::read_to_string(entry.path()).unwrap(),
        });
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    files
}

/// Asserts that there are results and that all of them are `Ok`. Every failure is listed.
fn assert_all(results: impl IntoIterator<Item = Result<(), String>>) {
    let results: Vec<_> = results.into_iter().collect();
    let total = results.len();
    let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    assert!(total > 0, "nothing was tested");
    assert!(
        failures.is_empty(),
        "{} of {total} failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
}

/// Configures proptest to try the same `cases` in every run.
fn seeded(cases: u32) -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        cases,
        failure_persistence: None,
        ..Config::default()
    }
}

/// Returns the argument that points to the start of a buffer.
fn pointer_to(buffer: usize) -> Argument {
    Argument::Pointer(Address { buffer, offset: 0 })
}
