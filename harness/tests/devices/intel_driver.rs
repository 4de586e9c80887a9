//! Intel's own driver, in the mode in which it needs no GPU: it really compiles, and executes nothing.

use crate::support::Need::*;
use crate::support::{Zediff, lacks, repository, store_seven};

#[test]
fn it_gives_build_verdicts_and_neither_passes_nor_diverges() {
    if lacks(&[Loader, IntelDriver]) {
        return;
    }
    // The receivers 2 and 4 would open a socket.
    let without_gpu = [
        ("NEOReadDebugKeys", "1"),
        ("SetCommandStreamReceiver", "1"),
        ("ProductFamilyOverride", "tgllp"),
        ("AUBDumpSubCaptureMode", "1"),
        ("AUBDumpFilterKernelName", "none"),
    ];
    let zediff = without_gpu.iter().fold(
        Zediff::on("level-zero").validated(),
        |zediff, (name, value)| zediff.env(name, value),
    );
    let results = zediff
        .args(["cases/early_exit.toml", "cases/struct_parameter.toml"].map(repository))
        .case(
            "changes_nothing.toml",
            &store_seven("store").replace("len = 1", "len = 1, fill = 7"),
        )
        .run();

    let missing = results.expect(
        "struct_parameter.toml",
        "kernel-missing",
        "ZE_RESULT_ERROR_INVALID_KERNEL_NAME",
    );
    insta::assert_snapshot!(
        missing["device"].as_str().unwrap(),
        @"level-zero: Intel(R) Graphics [0xff20], through its real driver, version 1.3.24595; the driver accepts launches and executes nothing, so it only builds"
    );
    for case in ["early_exit.toml", "changes_nothing.toml"] {
        results.expect(case, "unsupported", "the kernel was built and did not run");
    }
}
