//! Runs the dumps of kernels that IGC compiles rightly. A dump that is judged wrong there, or an
//! instruction that is blamed, would be a false accusation somewhere else.

use std::path::{Path, PathBuf};
use std::time::Duration;

use zediff_dumps::{Build, Dumps, Fault, Symptom, Verdict, WrongElement, buffer_address};
use zediff_virtual_gpu::compiler::{Compiler, Sections};

use super::workload::workload;
use crate::case::Case;
use crate::generate::{Avoid, Generator, Version};
use crate::oracle::Assessment;
use crate::testing::{self, Scripted, oracle};

/// Generated kernels leave out these operations, which some release of IGC gets wrong.
const FAULTY_OPERATIONS: &str = include_str!("../../tests/faulty_operations.txt");

/// Returns the verdict on each dump, or `None` if the kernel cannot be built for this GPU.
fn verdicts(compiler: &Compiler, case: &Case) -> Option<Vec<(String, Verdict)>> {
    let oracle = oracle();
    let assessment = oracle.check(case);
    let device = Scripted::new(|_| unreachable!("nothing runs"));
    let info = crate::device::Device::info(&device);
    let reproducer = oracle.reproducer(case, &assessment, info).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let options = format!(
        "-igc_opts 'ShaderDumpEnableAll=1,DumpToCustomDir={}'",
        folder.path().display()
    );
    let compiled = compiler.compile(
        reproducer.program.module.binary(),
        &options,
        Duration::from_secs(60),
    );
    let sections = Sections::of(&compiled.ok()?.zebin?).unwrap();
    // The reference has not asked the compiler for its sub-group size, which is at least 8.
    if reproducer.program.module.to_assembly().contains("OpGroup")
        && case.launch.items_per_group() > 8
    {
        return None;
    }

    let symptom = Symptom {
        fault: Fault::Values(integer_outputs(case, &assessment)),
        work_item: [0; 3],
        observed: Default::default(),
        run_machine_code: &|| None,
    };
    let dumps = Dumps::open(folder.path()).unwrap();
    let build = Build::new(&sections.ze_info, sections.constants).unwrap();
    let workload = workload(&reproducer, &assessment).unwrap();
    Some(zediff_dumps::judge_every_dump(&dumps, &build, &workload, &symptom).unwrap())
}

/// The first element has no bytes, so that every instruction counts as leading to it.
fn integer_outputs(case: &Case, assessment: &Assessment) -> Vec<WrongElement<'static>> {
    let element = |bytes, expected: u64| WrongElement {
        bytes,
        is_allowed: Box::new(move |bits| bits == expected),
        is_actual: Box::new(|_| false),
    };
    let outcome = assessment.evidence.reference.as_ref().unwrap();
    let mut elements = vec![element(0..0, 0)];
    for (index, buffer) in case.buffers.iter().enumerate() {
        let Some(bytes) = outcome.buffer(index).filter(|_| !buffer.ty.is_float()) else {
            continue;
        };
        let size = buffer.ty.size();
        for offset in (0..bytes.len()).step_by(size) {
            if !outcome.is_padding(index, offset) {
                let start = buffer_address(index) + offset as u64;
                elements.push(element(
                    start..start + size as u64,
                    buffer.ty.get(bytes, offset / size),
                ));
            }
        }
    }
    elements
}

fn assert_every_dump_is_right(prefix: Option<&Path>, target: &str) {
    let Ok(compiler) = Compiler::open(prefix, target) else {
        return testing::skip("IGC, or the newer one that `just newer-igc` unpacks");
    };
    let avoid = Avoid::operations(FAULTY_OPERATIONS.lines().chain(["call"]));

    let mut judged = 0;
    let mut complaints = Vec::new();
    let generator = Generator::new(Version::One, &[]);
    let cases = (0..).map(|number| (number, generator.generate(20, number, &avoid).unwrap().case));
    // Every work-item runs in every dump, so large launches would take minutes.
    let is_small = |(_, case): &(u64, Case)| case.launch.items() <= 18 && case.buffers.len() <= 24;
    for (number, case) in cases.filter(is_small).take(6) {
        let Some(verdicts) = verdicts(&compiler, &case) else {
            continue;
        };
        judged += 1;
        if let Some((pass, verdict)) = verdicts.iter().find(|(_, it)| *it != Verdict::Right) {
            complaints.push(format!("kernel {number} after {pass}: {verdict:?}"));
        }
    }
    assert!(judged >= 4, "only {judged} kernels were built");
    assert!(complaints.is_empty(), "{complaints:#?}");
}

fn newer_igc() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools");
    let tools = std::env::var_os("ZEDIFF_TOOLS").map_or_else(default, PathBuf::from);
    tools.join("newer-igc")
}

#[test]
fn the_dumps_of_debians_igc_are_right_on_tiger_lake() {
    assert_every_dump_is_right(None, "tgllp");
}

#[test]
fn the_dumps_of_the_newer_igc_are_right_on_battlemage() {
    assert_every_dump_is_right(Some(&newer_igc()), "bmg");
}

#[test]
fn the_dumps_of_the_newer_igc_are_right_with_bindless_surfaces() {
    assert_every_dump_is_right(Some(&newer_igc()), "mtl");
}
