//! Which verdict each behaviour of a scripted device gets.

use super::*;
use crate::case::Case;
use crate::device::{DeviceOutcome, Execution, Job, Stage, StrayWrite};
use crate::testing::{Scripted, case, copy, copy_case, oracle};

fn four_items(dest: &str) -> Case {
    copy_case("groups = 1\ngroup_size = 4", dest, "data = [1, 2, 3, 4]")
}

fn evaluate(case: &Case, script: impl FnMut(&Job) -> DeviceOutcome + Send) -> Assessment {
    oracle().evaluate(case, &mut Scripted::new(script))
}

/// Returns the verdict on a device that only builds, and the stage of each job that it was given.
fn verdict_and_stages(case: &Case) -> (Verdict, Vec<Stage>) {
    let mut device = Scripted::new(builds_only);
    let assessment = oracle().evaluate(case, &mut device);
    (assessment.verdict, device.stages)
}

fn builds_only(_: &Job) -> DeviceOutcome {
    DeviceOutcome::Built {
        sub_group_size: None,
    }
}

fn corrupts_third(job: &Job) -> DeviceOutcome {
    DeviceOutcome::Ran(copy(job, |id, value| if id == 2 { -1 } else { value }))
}

#[test]
fn one_wrong_element_is_the_difference_between_pass_and_diverged() {
    let case = four_items("len = 4");
    let correct = evaluate(&case, |job| DeviceOutcome::Ran(copy(job, |_, value| value)));
    assert_eq!(correct.verdict, Verdict::Pass);

    let wrong = evaluate(&case, corrupts_third);
    assert_eq!(wrong.verdict, Verdict::Diverged);
    assert_eq!(wrong.mismatches[0].indices, [2]);
}

#[test]
fn any_skips_its_own_element_only() {
    let skips_third = four_items("len = 4\nexpect = [1, 2, 'any', 4]");
    assert_eq!(
        evaluate(&skips_third, corrupts_third).verdict,
        Verdict::Pass
    );

    let skips_second = four_items("len = 4\nexpect = [1, 'any', 3, 4]");
    assert_eq!(
        evaluate(&skips_second, corrupts_third).verdict,
        Verdict::Diverged
    );
}

#[test]
fn a_changed_input_and_a_stray_write_are_diverged() {
    let case = four_items("len = 4");
    let changed_input = evaluate(&case, |job| {
        let mut execution = copy(job, |_, value| value);
        execution.buffers[1][0] ^= 1;
        DeviceOutcome::Ran(execution)
    });
    assert_eq!(changed_input.mismatches[0].name, "src");

    let stray_write = evaluate(&case, |job| {
        let mut execution = copy(job, |_, value| value);
        execution.stray_writes.push(StrayWrite::Guard {
            buffer: 0,
            offset: 16,
            bytes: 4,
        });
        DeviceOutcome::Ran(execution)
    });
    assert_eq!(stray_write.verdict, Verdict::Diverged);
    let message = &stray_write.diagnostics[0].message;
    assert!(message.contains("past the end of `dest`"));
}

#[test]
fn what_did_not_run_does_not_pass() {
    let returns_nothing = |job: &Job| {
        let mut execution = copy(job, |_, value| value);
        execution.buffers.clear();
        DeviceOutcome::Ran(execution)
    };
    let is_slow = |_: &Job| DeviceOutcome::OutOfTime("slow".into());
    let case = four_items("len = 4");
    assert_eq!(evaluate(&case, returns_nothing).verdict, Verdict::NotRun);
    assert_eq!(evaluate(&case, builds_only).verdict, Verdict::Built);
    assert_eq!(evaluate(&case, is_slow).verdict, Verdict::Inconclusive);
}

#[test]
fn an_undefined_kernel_is_built_and_never_launched() {
    let case = four_items("len = 3");
    assert_eq!(
        verdict_and_stages(&case),
        (Verdict::Undefined, vec![Stage::Build])
    );

    let crashed_build = evaluate(&case, |_| DeviceOutcome::Crashed {
        during: Stage::Build,
        message: "SIGSEGV".into(),
    });
    assert_eq!(crashed_build.verdict, Verdict::Crashed);
}

#[test]
fn a_device_is_not_blamed_where_the_case_and_the_reference_disagree() {
    let case = four_items("len = 4\nexpect = 1");
    assert_eq!(
        verdict_and_stages(&case),
        (Verdict::Unexpected, vec![Stage::Build])
    );
}

/// Returns the verdict on a device that gives `result` for a kernel of four float parameters.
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
    evaluate(&case, |_| {
        DeviceOutcome::Ran(Box::new(Execution {
            buffers: buffers(),
            ..Execution::default()
        }))
    })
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

#[test]
fn a_pass_that_compared_nothing_says_so() {
    for (expect, compares_nothing) in [("'any'", true), ("['any', 2, 'any', 'any']", false)] {
        let case = four_items(&format!("len = 4\nexpect = {expect}"));
        let assessment = evaluate(&case, corrupts_third);
        assert_eq!(assessment.verdict, Verdict::Pass);
        let warnings = assessment.evidence.all_warnings().concat();
        assert_eq!(warnings.contains("nothing was compared"), compares_nothing);
    }
}

#[test]
fn only_a_promise_of_the_device_tightens_the_accuracy_of_division() {
    const OPTION: &str = "-cl-fp32-correctly-rounded-divide-sqrt";
    let mut device = Scripted::new(builds_only).info().clone();
    let mut for_driver = four_items("len = 4");
    for_driver.kernel.build_options = OPTION.to_owned();
    let mut for_front_end = four_items("len = 4");
    for_front_end.kernel.code.value.compile_options = vec![OPTION.to_owned()];

    let loose = FloatRules::default();
    assert_eq!(float_rules(&for_driver, Some(&device)), loose);
    device.capabilities.rounds_divide_correctly = true;
    assert_eq!(float_rules(&for_front_end, Some(&device)), loose);
    assert_ne!(float_rules(&for_driver, Some(&device)), loose);
}
