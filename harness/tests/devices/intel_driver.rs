//! Intel's own driver, in a mode that needs no GPU. It really compiles, but executes nothing.

use crate::support::Need::*;
use crate::support::{INTEL_DRIVER_WITHOUT_GPU, Zediff, lacks, shipped_case, store_seven};

#[test]
fn it_gives_build_verdicts_and_neither_passes_nor_diverges() {
    if lacks(&[Loader, IntelDriver]) {
        return;
    }
    let mut zediff = Zediff::on("level-zero").with_validation();
    for (name, value) in INTEL_DRIVER_WITHOUT_GPU {
        zediff = zediff.env(name, value);
    }
    // This case's buffer is right even if nothing runs, and yet the case must not pass.
    let changes_nothing = store_seven("store").replace("len = 1", "len = 1, fill = 7");
    let results = zediff
        .args(["early_exit", "struct_parameter"].map(shipped_case))
        .case("changes_nothing.toml", &changes_nothing)
        .run();

    let missing = results.assert_verdict(
        "struct_parameter.toml",
        "kernel-missing",
        "ZE_RESULT_ERROR_INVALID_KERNEL_NAME",
    );
    insta::assert_snapshot!(
        missing["device"].as_str().unwrap(),
        @"level-zero: Intel(R) Graphics [0xff20], through its real driver, version 1.3.24595; the driver accepts launches and executes nothing, so it only builds"
    );
    for case in ["early_exit.toml", "changes_nothing.toml"] {
        results.assert_verdict(case, "unsupported", "the kernel was built and did not run");
    }
}
