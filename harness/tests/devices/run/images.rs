//! Programs whose kernels take images and samplers.

use super::{level_zero, opencl};
use crate::images::{FOR_LEVEL_ZERO, image_driver_in};
use crate::support::Runtime::*;
use crate::support::lacks;

#[test]
fn every_form_of_opencl_image_is_checked_and_can_be_saved() {
    let Some(folder) = opencl::building("opencl_images", IntelCpu) else {
        return;
    };
    let verdicts = "pass pass pass pass pass";
    let run = folder.run_both_ways("--save saved", "./opencl_images every_form");
    run.assert(verdicts, 0);
    for command in [
        "check saved",
        "saved --device recorded",
        "saved --device opencl",
    ] {
        folder.zediff(command).assert(verdicts, 0);
    }
}

#[test]
fn an_image_that_no_case_can_hold_is_unsupported_by_name() {
    let Some(folder) = opencl::building("opencl_images", IntelCpu) else {
        return;
    };
    let run = folder.run_both_ways("", "./opencl_images beyond_limits");
    run.results
        .assert_verdict("reverse#1", "unsupported", "overlaps another");
    run.results
        .assert_verdict("shift#1", "unsupported", "the channel order 0x10b1");
}

#[test]
fn a_read_outside_a_programs_image_names_the_pixel() {
    let Some(folder) = opencl::building("opencl_images", DebianPocl) else {
        return;
    };
    let run = folder.zediff("run -- ./opencl_images out_of_range");
    let words = "reads pixel (-1, 0) of the image `arg2_image`";
    run.assert("undefined", 2)
        .assert_verdict("shift#1", "undefined", words);
}

#[test]
fn images_of_level_zero_are_checked_and_a_wrong_sampler_is_found() {
    if lacks(&FOR_LEVEL_ZERO) {
        return;
    }
    let Some(mut folder) = level_zero::building("level_zero_images") else {
        return;
    };
    folder.compile_as("images", "CL1.2");
    for (name, value) in image_driver_in(&folder.path("")) {
        folder = folder.env(name, value);
    }
    folder
        .run_both_ways("", "./level_zero_images")
        .assert("pass pass", 0);

    let faulty = folder.env("DRIVER_SWAPS_CLAMPING", "1");
    let run = faulty.run_both_ways("--no-shrink", "./level_zero_images");
    run.assert("pass diverged", 1)
        .assert_verdict("shift#1", "diverged", "red of pixel (4, 0)");
}
