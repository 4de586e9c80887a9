//! The virtual GPU as a library, behind the real loaders with their validation layer on.

use crate::support::Need::*;
use crate::support::{
    Zediff, assert_contains, conformance_cases, lacks, new_loader, repository, store_seven,
    virtual_gpu_library,
};

fn assert_runs_every_case(zediff: Zediff) {
    let results = zediff
        .with_driver(&virtual_gpu_library())
        .args([conformance_cases(), repository("cases")])
        .run();
    results.assert_conformance_on("level-zero: an emulated Tiger Lake");

    let early_exit = results.assert_verdict("early_exit.toml", "pass", "");
    assert_eq!(early_exit["device_id"], "level-zero:0");
    results.assert_verdict("address_as_i64.toml", "pass", "");
    results.assert_verdict(
        "struct_parameter.toml",
        "kernel-missing",
        "it lists no kernels",
    );
    assert_eq!(results.status, 0, "{results:#?}");
}

#[test]
fn the_systems_loader_runs_every_case() {
    if lacks(&[Loader, Igc, FrontEnd]) {
        return;
    }
    assert_runs_every_case(Zediff::on("level-zero"));
}

#[test]
fn a_loader_with_the_new_initialisation_runs_every_case() {
    if lacks(&[NewLoader, Igc, FrontEnd]) {
        return;
    }
    assert_runs_every_case(Zediff::on("level-zero").env("LD_LIBRARY_PATH", new_loader().unwrap()));
}

#[test]
fn printed_text_and_stored_addresses_come_through_the_loader() {
    if lacks(&[Loader, Igc, FrontEnd]) {
        return;
    }
    let cases = ["print_formats", "print_wrong_value", "table_of_rows"]
        .map(|name| repository(&format!("harness/tests/devices/sources/{name}.toml")));
    let results = Zediff::on("level-zero")
        .with_driver(&virtual_gpu_library())
        .args(cases)
        .run();
    let formats = results.assert_verdict("print_formats.toml", "pass", "");
    assert_contains(
        formats["printed"].as_str().unwrap(),
        "item 3:   200|cb  |-03|0310|d|text|%\n",
    );
    results.assert_verdict("print_wrong_value.toml", "diverged", "turned 2688");
    results.assert_verdict("table_of_rows.toml", "pass", "");
}

#[test]
fn a_device_is_chosen_by_index_or_by_name() {
    if lacks(&[Loader, Igc]) {
        return;
    }
    let run = |device| {
        Zediff::on(device)
            .with_driver(&virtual_gpu_library())
            .case("case.toml", &store_seven("store"))
            .run()
    };
    for device in ["level-zero:0", "level-zero:tIGER"] {
        run(device).assert_verdict("case.toml", "pass", "");
    }
    for device in ["level-zero:1", "level-zero:arc"] {
        run(device).assert_verdict(
            "case.toml",
            "unsupported",
            "choose from level-zero:0 (Virtual Tiger Lake)",
        );
    }
}

#[test]
fn the_list_of_devices_has_a_remedy_for_each_that_is_missing() {
    let zediff = Zediff::new().arg("devices").env("PATH", "");
    let absent_driver = zediff.path("no_driver.so");
    let list = zediff.with_driver(&absent_driver).stdout();
    for words in [
        "level-zero",
        "ocloc, which runs Intel's compiler, is not on PATH",
        "apt install",
        "recorded machine code",
    ] {
        assert_contains(&list, words);
    }
}
