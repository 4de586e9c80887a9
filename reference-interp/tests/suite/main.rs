//! The reference's tests. Most are data files under `tests/data`; `table` and `kernels` describe their formats.

mod assembler;
mod build;
mod cancellation;
mod floats;
mod grammar;
mod intervals;
mod kernels;
mod maths;
mod table;
mod tools;
mod truth;
mod tuning;
mod values;

use std::fs;
use std::path::Path;

/// The name and text of each file in a folder of `tests/data`.
fn data_files(folder: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/data")
            .join(folder),
    )
    .unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
        .iter()
        .map(|path| {
            (
                path.file_name().unwrap().to_string_lossy().into_owned(),
                fs::read_to_string(path).unwrap(),
            )
        })
        .collect()
}

/// Fails with every failure at once.
fn assert_all(results: impl IntoIterator<Item = Result<(), String>>) {
    let results: Vec<_> = results.into_iter().collect();
    let failures: Vec<_> = results
        .iter()
        .filter_map(|result| result.as_ref().err())
        .cloned()
        .collect();
    assert!(!results.is_empty(), "nothing was tested");
    assert!(
        failures.is_empty(),
        "{} of {} failed:\n{}",
        failures.len(),
        results.len(),
        failures.join("\n")
    );
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        cases,
        failure_persistence: None,
        ..Default::default()
    }
}
