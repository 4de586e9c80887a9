//! Checks that the interval run allows every result that the specification does, and no other.

use std::f64::consts::{FRAC_PI_2, PI};

use proptest::prelude::*;
use zediff_reference::{Allowed, Call, Judgement, Launch, Module, Options};

use crate::build::{IN, OUT};
use crate::floats::{Format, draw_float, draw_samples, kernel_for, seeded_rng};
use crate::truth::{self, CORRECTLY_ROUNDED, Domain, Function, real};
use crate::{assert_all, build, pointer_to, seeded};

/// Returns by how many ULPs an interval may exceed the specification's `bound`.
fn slack(format: Format, bound: f64) -> f64 {
    match format {
        // A half may be rounded toward zero.
        Format::F16 if bound == CORRECTLY_ROUNDED => 0.5,
        // A double's bound is measured from the reference's own result, which has an error too.
        Format::F64 if bound != CORRECTLY_ROUNDED => 4.5,
        _ => 1e-6,
    }
}

fn is_near_power_of_two(value: f64) -> bool {
    let exponent = |value: f64| value.to_bits() >> 52;
    exponent(value * (1.0 - 1e-14)) != exponent(value * (1.0 + 1e-14))
}

/// Checks which of the floats around a function's true results are allowed.
fn check_bound(function: &Function, format: Format) -> Result<(), String> {
    let samples = draw_samples(function, format, 24);
    let allowed = kernel_for(function, format, &samples).allowed()?;
    let bound = function.max_error(format);

    for (lane, sample) in samples.iter().enumerate() {
        // At a power of two the reference takes the larger of the two sizes of ULP.
        if is_near_power_of_two(sample.truth.to_f64()) {
            continue;
        }
        for value in format.around(sample.truth.to_f64(), 2 * bound as u64 + 7) {
            let error = format.error(value, &sample.truth);
            let judgement = allowed.judge(OUT, lane * format.size(), &format.bytes(value));
            let is_allowed = judgement == Judgement::Allowed;
            let is_misjudged = if is_allowed {
                error > bound + slack(format, bound)
            } else {
                // Of two nearest floats, correct rounding gives only the even one.
                error <= bound && error != 0.5
            };
            if is_misjudged {
                return Err(format!(
                    "{} {format:?} {:?}: {error} ULP, allowed: {is_allowed}",
                    function.name, sample.operands
                ));
            }
        }
    }
    Ok(())
}

#[test]
fn one_operation_allows_exactly_the_floats_within_its_bound() {
    assert_all(
        truth::functions()
            .iter()
            .flat_map(|function| Format::ALL.map(|format| check_bound(function, format))),
    );
}

/// Makes the interval run of `lines`, which compute `%result` from the `f32` inputs `%x0`, `%x1`
/// and so on.
fn interval_run(lines: &str, inputs: &[f32], options: &Options) -> Allowed {
    let mut text = String::new();
    for i in 0..inputs.len() {
        text += &format!("%at{i} = OpPtrAccessChain %global_f32 %in %i64_{i}\n");
        text += &format!("%x{i} = OpLoad %f32 %at{i}\n");
    }
    text += &format!("{lines}\nOpStore %mine %result");
    let module = Module::from_assembly(&build::module(&text, "f32", "f32", 64)).unwrap();
    let kernel = module.kernel("k", &[]).unwrap();

    let input: Vec<_> = inputs.iter().flat_map(|x| x.to_le_bytes()).collect();
    let buffers = build::buffers(&[0; 4], &input);
    let calls = [Call {
        kernel: &kernel,
        launch: Launch::linear(1, 1),
        arguments: &[OUT, IN].map(pointer_to),
    }];
    zediff_reference::run(&calls, &buffers, options).unwrap();
    zediff_reference::allowed(&calls, &buffers, options).unwrap()
}

fn is_allowed(allowed: &Allowed, value: f32) -> bool {
    allowed.judge(OUT, 0, &value.to_le_bytes()) == Judgement::Allowed
}

fn is_wrong(allowed: &Allowed, value: f32) -> bool {
    let judgement = allowed.judge(OUT, 0, &value.to_le_bytes());
    matches!(judgement, Judgement::Wrong { .. })
}

#[test]
fn only_a_signalling_nan_may_pass_through_a_function_that_ignores_nans() {
    let signalling = f32::from_bits(0x7f80_0001);
    for (function, other, result) in [
        ("fmax", 2.0, 2.0),
        ("minmag", 2.0, 2.0),
        ("pow", 0.0, 1.0),
        ("hypot", f32::INFINITY, f32::INFINITY),
    ] {
        let lines = format!("%result = OpExtInst %f32 %std {function} %x0 %x1");
        let allowed = interval_run(&lines, &[signalling, other], &Options::default());
        assert!(is_allowed(&allowed, result), "{function}");
        assert!(is_allowed(&allowed, f32::NAN), "{function}");
        assert!(is_wrong(&allowed, 3.0), "{function}");

        let allowed = interval_run(&lines, &[f32::NAN, other], &Options::default());
        assert!(is_wrong(&allowed, f32::NAN), "{function}");
    }
}

#[test]
fn a_tiny_addend_may_break_the_tie_of_a_fused_product() {
    let mut options = Options::default();
    options.float_rules = options.float_rules.with_build_options("-cl-mad-enable");
    let lines = "%product = OpFMul %f32 %x0 %x1\n%result = OpFAdd %f32 %product %x2";
    for last_bits in [1, 3] {
        let a = f32::from_bits(2f32.powi(70).to_bits() + last_bits);
        for c in [1.0, -1.0] {
            let allowed = interval_run(lines, &[a, 1.5, c], &options);
            assert!(is_allowed(&allowed, a.mul_add(1.5, c)), "{a} {c}");
            assert!(is_allowed(&allowed, a * 1.5 + c), "{a} {c}");
        }
    }
}

#[test]
fn a_multiply_add_of_zero_may_be_fused_with_the_next_sum() {
    let (a, b) = (2.5_f32, -75_377_910_000.0_f32);
    let lines = "%product = OpExtInst %f32 %std fma %x0 %x1 %x2\n\
                 %result = OpFAdd %f32 %product %x1";
    let allowed = interval_run(lines, &[a, b, -0.0], &Options::default());
    assert_ne!(a.mul_add(b, b), a * b + b);
    assert!(is_allowed(&allowed, a.mul_add(b, b)));
    assert!(is_allowed(&allowed, a * b + b));
}

/// The error that `half_divide` may have, which makes it a source of inexact operands.
const HALF_DIVIDE_ULPS: i32 = 8192;

/// Operands at which some function turns or has a pole. 1.4616 is the minimum of gamma.
const SPECIAL_OPERANDS: [f64; 5] = [0.5, 1.0, 1.4616, FRAC_PI_2, PI];

/// Checks that `function(half_divide(x, 1))` allows each legal result for each legal quotient.
fn check_inexact_operand(function: &Function, x: f32) -> Result<(), String> {
    let format = Format::F32;
    let name = function.name.strip_prefix("std.").unwrap();
    let lines = format!(
        "%rough = OpExtInst %f32 %std half_divide %x0 %x1\n\
         %result = OpExtInst %f32 %std {name} %rough"
    );
    let allowed = interval_run(&lines, &[x, 1.0], &Options::default());

    for steps in [-HALF_DIVIDE_ULPS, -4000, -1, 1, 4000, HALF_DIVIDE_ULPS] {
        let operand = f32::from_bits(x.to_bits().wrapping_add_signed(steps));
        if format.error(operand.into(), &real(x.into())) > HALF_DIVIDE_ULPS.into() {
            continue;
        }
        let truth = (function.truth)(real(operand.into()), real(0.0));
        for value in format.around(truth.to_f64(), 33) {
            let is_legal = format.error(value, &truth) <= function.max_error(format);
            if is_legal && is_wrong(&allowed, value as f32) {
                return Err(format!(
                    "{} of about {x}: {value} is refused",
                    function.name
                ));
            }
        }
    }
    Ok(())
}

#[test]
fn a_function_of_an_inexact_operand_allows_its_bound_around_every_value_of_that() {
    let mut rng = seeded_rng();
    let mut results = Vec::new();
    for function in truth::functions() {
        let &[Domain::Floats(low, high)] = function.domains else {
            continue;
        };
        let mut operands = Vec::new();
        for _ in 0..3 {
            operands.push(draw_float(
                &mut rng,
                Format::F32,
                low.max(-30.0),
                high.min(30.0),
            ));
        }
        operands.extend(SPECIAL_OPERANDS);

        for x in operands {
            if low + 0.01 < x && x < high - 0.01 {
                results.push(check_inexact_operand(&function, x as f32));
            }
        }
    }
    assert_all(results);
}

/// A dot product of three terms.
const DOT: &str = "%p0 = OpFMul %f32 %x0 %x1
    %p1 = OpFMul %f32 %x2 %x3
    %p2 = OpFMul %f32 %x4 %x5
    %sum = OpFAdd %f32 %p0 %p1
    %result = OpFAdd %f32 %sum %p2";

fn factors() -> impl Strategy<Value = [f32; 6]> {
    prop::array::uniform6(prop_oneof![0.1_f32..10.0, -10.0_f32..-0.1])
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_dot_product_may_be_fused_or_not_but_may_not_lose_a_term(x in factors()) {
        let [a, b, c, d, e, f] = x;
        let allowed = interval_run(DOT, &x, &Options::default());
        for sum in [a * b + c * d, a.mul_add(b, c * d), c.mul_add(d, a * b)] {
            prop_assert!(is_allowed(&allowed, sum + e * f));
            prop_assert!(is_allowed(&allowed, e.mul_add(f, sum)));
            prop_assert!(is_wrong(&allowed, sum));
        }
    }

    #[test]
    fn without_contraction_only_the_unfused_result_is_right(x in factors()) {
        let [a, b, c, d, e, f] = x;
        let lines = format!("head OpExecutionMode %kernel ContractionOff\n{DOT}");
        let allowed = interval_run(&lines, &x, &Options::default());
        let result = a * b + c * d + e * f;
        prop_assert!(is_allowed(&allowed, result));
        prop_assert!(is_wrong(&allowed, result.next_up()));
        prop_assert!(is_wrong(&allowed, result.next_down()));
    }

    #[test]
    fn relaxed_maths_may_add_in_any_order_but_may_not_lose_a_term(x in factors()) {
        let [a, b, c, d, e, f] = x;
        let mut options = Options::default();
        options.float_rules = options.float_rules.with_build_options("-cl-fast-relaxed-math");
        let allowed = interval_run(DOT, &x, &options);
        for result in [
            a * b + (c * d + e * f),
            c * d + (a * b + e * f),
            a.mul_add(b, c.mul_add(d, e * f)),
        ] {
            prop_assert!(is_allowed(&allowed, result));
        }
        prop_assert!(is_wrong(&allowed, a * b + c * d));
    }

    #[test]
    fn a_denormal_may_be_flushed_only_where_the_device_says_so(
        bits in 1_u32..1 << 23,
        flushes: bool,
    ) {
        let mut options = Options::default();
        options.float_rules.flushes_f32 = flushes;
        let denormal = f32::from_bits(bits);
        let factor = 2f32.powi(40);
        let allowed = interval_run("%result = OpFMul %f32 %x0 %x1", &[denormal, factor], &options);
        prop_assert!(is_allowed(&allowed, denormal * factor));
        prop_assert!(is_wrong(&allowed, denormal * factor * 2.0));
        prop_assert_eq!(is_allowed(&allowed, 0.0), flushes);
    }
}
