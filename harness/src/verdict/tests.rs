//! Who is blamed for what, against a device that a test scripts.

use super::*;
use crate::case::Case;
use crate::device::{DeviceOutcome, Execution, Job, StrayWrite};
use crate::testing::{Scripted, case, copy, copy_case, judge};

fn four_items(dest: &str) -> Case {
    copy_case("groups = 1\ngroup_size = 4", dest, "data = [1, 2, 3, 4]")
}

fn rule(case: &Case, script: impl FnMut(&Job) -> DeviceOutcome + Send) -> (Ruling, Vec<Stage>) {
    let mut device = Scripted::new(script);
    (judge().rule(case, &mut device), device.asked)
}

fn spoils_third(job: &Job) -> DeviceOutcome {
    DeviceOutcome::Ran(copy(job, |id, value| if id == 2 { -1 } else { value }))
}

#[test]
fn the_table_is_in_the_order_of_the_variants() {
    assert!(
        Verdict::all()
            .enumerate()
            .all(|(index, verdict)| verdict as usize == index)
    );
}

#[test]
fn one_wrong_element_is_the_difference_between_pass_and_diverged() {
    let case = four_items("len = 4");
    assert_eq!(
        rule(&case, |job| DeviceOutcome::Ran(copy(job, |_, value| value)))
            .0
            .verdict,
        Verdict::Pass
    );
    let (ruling, _) = rule(&case, spoils_third);
    assert_eq!(
        (ruling.verdict, &ruling.mismatches[0].indices[..]),
        (Verdict::Diverged, &[2][..])
    );
}

#[test]
fn any_skips_its_own_element_only() {
    assert_eq!(
        rule(
            &four_items("len = 4\nexpect = [1, 2, 'any', 4]"),
            spoils_third
        )
        .0
        .verdict,
        Verdict::Pass
    );
    assert_eq!(
        rule(
            &four_items("len = 4\nexpect = [1, 'any', 3, 4]"),
            spoils_third
        )
        .0
        .verdict,
        Verdict::Diverged
    );
}

#[test]
fn a_changed_input_and_a_stray_write_are_diverged() {
    let changes_input = |job: &Job| {
        let mut execution = copy(job, |_, value| value);
        execution.buffers[1][0] ^= 1;
        DeviceOutcome::Ran(execution)
    };
    assert_eq!(
        rule(&four_items("len = 4"), changes_input).0.mismatches[0].name,
        "src"
    );
    let (ruling, _) = rule(&four_items("len = 4"), |job| {
        let mut execution = copy(job, |_, value| value);
        execution.stray_writes.push(StrayWrite::Guard {
            buffer: 0,
            offset: 16,
            bytes: 4,
        });
        DeviceOutcome::Ran(execution)
    });
    assert_eq!(ruling.verdict, Verdict::Diverged);
    assert!(ruling.faults[0].message.contains("past the end of `dest`"));
}

#[test]
fn what_did_not_run_does_not_pass() {
    let returns_nothing = |job: &Job| {
        let mut execution = copy(job, |_, value| value);
        execution.buffers.clear();
        DeviceOutcome::Ran(execution)
    };
    let case = four_items("len = 4");
    assert_eq!(rule(&case, returns_nothing).0.verdict, Verdict::NotRun);
    assert_eq!(
        rule(&case, |_| DeviceOutcome::Built {
            sub_group_size: None
        })
        .0
        .verdict,
        Verdict::Built
    );
    assert_eq!(
        rule(&case, |_| DeviceOutcome::OutOfTime("slow".into()))
            .0
            .verdict,
        Verdict::Inconclusive
    );
}

#[test]
fn an_undefined_kernel_is_built_and_never_launched() {
    let case = four_items("len = 3");
    let (ruling, asked) = rule(&case, |_| DeviceOutcome::Built {
        sub_group_size: None,
    });
    assert_eq!(
        (ruling.verdict, asked),
        (Verdict::Undefined, vec![Stage::Build])
    );
    let (ruling, _) = rule(&case, |_| DeviceOutcome::Crashed {
        during: Stage::Build,
        message: "SIGSEGV".into(),
    });
    assert_eq!(ruling.verdict, Verdict::Crashed);
}

#[test]
fn a_device_is_not_blamed_where_the_case_and_the_reference_disagree() {
    let (ruling, asked) = rule(&four_items("len = 4\nexpect = 1"), |_| {
        DeviceOutcome::Built {
            sub_group_size: None,
        }
    });
    assert_eq!(
        (ruling.verdict, asked),
        (Verdict::Unexpected, vec![Stage::Build])
    );
}

/// The verdict on a device that leaves `result` in the one element that a kernel computes from four floats.
fn verdict_on(result: f32, inputs: [f32; 4], body: &str) -> Verdict {
    let inputs = inputs
        .map(|input| format!("{{ f32 = {input:?} }}"))
        .join(", ");
    let case = case(format!(
        "launch = {{ groups = 1, group_size = 1 }}
         buffers.out = {{ type = 'f32', len = 1 }}
         kernel.args = ['out', {inputs}]
         kernel.spirv = '''
         OpCapability Addresses
         OpCapability Kernel
         OpMemoryModel Physical64 OpenCL
         OpEntryPoint Kernel %k \"k\"
         %void = OpTypeVoid
         %uint = OpTypeInt 32 0
         %float = OpTypeFloat 32
         %pointer = OpTypePointer CrossWorkgroup %float
         %signature = OpTypeFunction %void %pointer %float %float %float %float
         %k = OpFunction %void None %signature
         %out = OpFunctionParameter %pointer
         %a = OpFunctionParameter %float
         %b = OpFunctionParameter %float
         %c = OpFunctionParameter %float
         %d = OpFunctionParameter %float
         %start = OpLabel
         {body}
         OpStore %out %result
         OpReturn
         OpFunctionEnd'''"
    ));
    let buffers = || vec![result.to_le_bytes().to_vec().into()];
    rule(&case, |_| {
        DeviceOutcome::Ran(Execution {
            buffers: buffers(),
            ..Execution::default()
        })
    })
    .0
    .verdict
}

#[test]
fn a_dot_product_passes_fused_or_not_and_diverges_without_a_term() {
    let body = "%p = OpFMul %float %a %b\n%q = OpFMul %float %c %d\n%result = OpFAdd %float %p %q";
    let inputs @ [a, b, c, d] = [1.1_f32, 3.3, -0.7, 5.1];
    assert_ne!(a * b + c * d, a.mul_add(b, c * d));
    let verdicts =
        [a * b + c * d, a.mul_add(b, c * d), a * b].map(|result| verdict_on(result, inputs, body));
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Pass, Verdict::Diverged]);
}

#[test]
fn a_quotient_diverges_just_outside_its_bound() {
    let off_by = |steps| f32::from_bits(1.5_f32.to_bits() + steps);
    let verdicts = [2, 3].map(|steps| {
        verdict_on(
            off_by(steps),
            [3.0, 2.0, 0.0, 0.0],
            "%result = OpFDiv %float %a %b",
        )
    });
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Diverged]);
}

#[test]
fn a_conversion_that_may_go_either_way_is_inconclusive() {
    let body =
        "%q = OpFDiv %float %a %b\n%n = OpConvertFToU %uint %q\n%result = OpConvertUToF %float %n";
    assert_eq!(
        verdict_on(0.0, [41.0, 41.0, 0.0, 0.0], body),
        Verdict::Inconclusive
    );
    assert_eq!(
        verdict_on(0.0, [42.0, 41.0, 0.0, 0.0], body),
        Verdict::Diverged
    );
}
