//! Kernels as people write them, and bring them to a bug report.
//!
//! Each case in `sources/` begins with a [`Demand`].

use crate::opencl::on;
use crate::support::Need::*;
use crate::support::{Demand, Zediff, lacks, repository};

fn assert_demands(device: &str, zediff: Zediff) {
    let folder = repository("harness/tests/devices/sources");
    Demand::assert_all(&Demand::read_all(&folder, device), zediff);
}

#[test]
fn each_source_gets_its_verdict_from_the_reference() {
    if !lacks(&[FrontEnd, NewLlvm]) {
        assert_demands("check", Zediff::new().args(["check", "--json=-"]));
    }
}

#[test]
fn each_source_gets_its_verdict_from_intels_compiler() {
    if !lacks(&[FrontEnd, NewLlvm, Igc]) {
        assert_demands("virtual", Zediff::on("virtual"));
        assert_demands("compile", Zediff::on("compile:dg2"));
    }
}

#[test]
fn each_source_gets_its_verdict_on_the_cpu_runtimes() {
    for (device, runtime) in Demand::RUNTIMES {
        if !lacks(&[FrontEnd, OpenCl(runtime)]) {
            assert_demands(device, on(runtime, "opencl"));
        }
    }
}
