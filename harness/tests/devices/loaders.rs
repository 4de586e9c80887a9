//! The virtual GPU as a library, behind the real loaders with their validation layer on.

use crate::support::Need::*;
use crate::support::{
    Zediff, lacks, new_loader, own_cases, repository, store_seven, virtual_gpu_library,
};

fn runs_every_case(zediff: Zediff) {
    let results = zediff
        .driver(&virtual_gpu_library())
        .args([own_cases(), repository("cases")])
        .run();
    results.expect_passes_on("level-zero: an emulated Tiger Lake");
    assert_eq!(
        results.expect("early_exit.toml", "pass", "")["device_id"],
        "level-zero:0"
    );
    results.expect("address_as_i64.toml", "pass", "");
    results.expect(
        "struct_parameter.toml",
        "kernel-missing",
        "it lists no kernels",
    );
    assert_eq!(results.status, 0, "{results:#?}");
}

#[test]
fn the_systems_loader_runs_every_case() {
    if !lacks(&[Loader, Igc, FrontEnd]) {
        runs_every_case(Zediff::on("level-zero"));
    }
}

#[test]
fn a_loader_with_the_new_initialisation_runs_every_case() {
    if !lacks(&[NewLoader, Igc, FrontEnd]) {
        runs_every_case(Zediff::on("level-zero").env("LD_LIBRARY_PATH", new_loader().unwrap()));
    }
}

#[test]
fn a_device_is_chosen_by_index_or_by_name() {
    if lacks(&[Loader, Igc]) {
        return;
    }
    let run = |device| {
        Zediff::on(device)
            .driver(&virtual_gpu_library())
            .case("case.toml", &store_seven("store"))
            .run()
    };
    for device in ["level-zero:0", "level-zero:tIGER"] {
        run(device).expect("case.toml", "pass", "");
    }
    for device in ["level-zero:1", "level-zero:arc"] {
        run(device).expect(
            "case.toml",
            "unsupported",
            "choose from level-zero:0 (Virtual Tiger Lake)",
        );
    }
}

#[test]
fn the_list_of_devices_has_a_remedy_for_each_that_is_missing() {
    let zediff = Zediff::new().args(["devices"]).env("PATH", "");
    let nowhere = zediff.folder.path().join("no_driver.so");
    let list = zediff.driver(&nowhere).stdout();
    for words in [
        "level-zero",
        "ocloc, which runs Intel's compiler, is not on PATH",
        "apt install",
        "recorded machine code",
    ] {
        assert!(list.contains(words), "{list}");
    }
}
