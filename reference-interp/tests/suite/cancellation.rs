//! Checks that a run can be cancelled, whether it is long within one group or over many.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use zediff_reference::{Call, Cancellation, DiagnosisKind, Launch, Module, Options};

/// Returns a module whose kernel ends with the instruction `ending`, in the block `%again`.
fn module(ending: &str) -> Module {
    let text = format!(
        "OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k \"k\"
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %k = OpFunction %void None %signature
        %start = OpLabel
        OpBranch %again
        %again = OpLabel
        {ending}
        OpFunctionEnd"
    );
    Module::from_assembly(&text).unwrap()
}

/// Returns options that cancel a run at its third poll, by which time it must have started.
fn options(threads: usize) -> Options {
    let polls = AtomicUsize::new(0);
    let mut options = Options::default();
    options.threads = threads;
    options.step_limit = u64::MAX;
    options.cancellation = Some(Cancellation::new(move || polls.fetch_add(1, Relaxed) >= 2));
    options
}

#[test]
fn both_kinds_of_run_end_when_cancelled() {
    for (ending, groups) in [("OpBranch %again", 1), ("OpReturn", 10_000_000)] {
        let kernel = module(ending).kernel("k", &[]).unwrap();
        let calls = [Call {
            kernel: &kernel,
            launch: Launch::linear(groups, 4),
            arguments: &[],
        }];
        for threads in [1, 3] {
            let exact = zediff_reference::run(&calls, &[], &options(threads)).err();
            let with_intervals = zediff_reference::allowed(&calls, &[], &options(threads)).err();
            for diagnosis in [exact, with_intervals] {
                assert_eq!(diagnosis.unwrap().kind(), DiagnosisKind::Cancelled);
            }
        }
    }
}
