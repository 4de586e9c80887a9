//! How many generated kernels a second a campaign tests, beside the last release.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const KERNELS: u32 = 600;

/// Without shrinking, a campaign learns nothing from its findings. So both releases get the same
/// kernels.
pub fn beside_last_release() {
    let last_release = build_last_release();
    let known_faults = format!("{ROOT}/.ci/known-faults.json");
    let settings: [(&str, &[&str]); 2] = [
        ("avoided", &["--baseline", &known_faults]),
        ("not avoided", &[]),
    ];

    println!("| known bugs | the last release | this one |");
    println!("|{}", " --- |".repeat(3));
    for (name, arguments) in settings {
        let before = kernels_per_second(&last_release, arguments);
        let arguments = [arguments, &["--generator", "1"]].concat();
        let now = kernels_per_second(Path::new(env!("CARGO_BIN_EXE_zediff")), &arguments);
        println!("| {name} | {before:.1} | {now:.1} ({:.2}x) |", now / before);
    }
}

fn build_last_release() -> PathBuf {
    let output = Command::new(format!("{ROOT}/scripts/build-last-release"))
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "the last release did not build");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn kernels_per_second(zediff: &Path, arguments: &[&str]) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let campaign = format!("fuzz --seed 7 --count {KERNELS} --device virtual --jobs 2 --no-shrink");
    let mut command = Command::new(zediff);
    command
        .args(campaign.split(' '))
        .args(arguments)
        .env("ZEDIFF_CACHE", folder.path().join("cache"))
        .current_dir(&folder);

    let started = Instant::now();
    let output = command.output().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    // A campaign that has findings exits with 1.
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    f64::from(KERNELS) / seconds
}
