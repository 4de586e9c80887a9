//! The interval run holds every result that the specification allows, and nothing beyond.

use proptest::prelude::*;
use zediff_reference::{
    Address, Allowed, Argument, Buffer, Call, Judgement, Launch, Module, Options,
};

use crate::floats::{Format, draw, random, samples};
use crate::truth::{self, real};
use crate::{assert_all, build, seeded};

#[test]
fn one_operation_allows_exactly_the_floats_within_its_bound() {
    assert_all(truth::functions().iter().flat_map(|function| {
        Format::ALL.map(|format| {
            let (row, samples) = samples(function, format, 24);
            let allowed = row
                .call(
                    &row.kernel()?,
                    &Options::default(),
                    zediff_reference::allowed,
                )
                .unwrap();
            let bound = function.ulps[format as usize];
            // A half may be rounded toward zero, and a double's bound is measured from the reference's own result.
            let slack = if bound == 0.5 {
                [0.5, 1e-6, 1e-6]
            } else {
                [1e-6, 1e-6, 4.5]
            }[format as usize];
            // At a power of two the reference takes the larger of the two sizes of ULP.
            let is_inside_a_binade = |truth: f64| {
                (truth * (1.0 - 1e-14)).to_bits() >> 52 == (truth * (1.0 + 1e-14)).to_bits() >> 52
            };
            for (lane, sample) in samples
                .iter()
                .enumerate()
                .filter(|(_, sample)| is_inside_a_binade(sample.truth.roughly()))
            {
                for value in format.around(sample.truth.roughly(), 2 * bound as u64 + 7) {
                    let error = format.error(value, &sample.truth);
                    let is_allowed = allowed.judge(0, lane * format.size(), &format.bytes(value))
                        == Judgement::Allowed;
                    // Of two nearest floats, correct rounding gives only the even one.
                    if is_allowed && error > bound + slack
                        || !is_allowed && error <= bound && error != 0.5
                    {
                        let (name, operands) = (function.name, &sample.operands);
                        return Err(format!(
                            "{name} {format:?} {operands:?}: {error} ULP, allowed: {is_allowed}"
                        ));
                    }
                }
            }
            Ok(())
        })
    }));
}

/// `lines` make `%result` of `%x0`, `%x1` and so on, which hold the `f32` inputs.
fn allowed(lines: &str, inputs: &[f32], options: &Options) -> Allowed {
    let load = |n| {
        format!("%at{n} = OpPtrAccessChain %global_f32 %in %i64_{n}\n%x{n} = OpLoad %f32 %at{n}\n")
    };
    let text = format!(
        "{}{lines}\nOpStore %mine %result",
        (0..inputs.len()).map(load).collect::<String>()
    );
    let kernel = Module::from_assembly(&build::module(&text, "f32", "f32", 64))
        .unwrap()
        .kernel("k", &[])
        .unwrap();
    let bytes: Vec<_> = inputs
        .iter()
        .flat_map(|input| input.to_le_bytes())
        .collect();
    let buffers = [
        Buffer {
            name: "out",
            bytes: &[0; 4],
        },
        Buffer {
            name: "in",
            bytes: &bytes,
        },
    ];
    let arguments = &[0, 1].map(|buffer| Argument::Pointer(Address { buffer, offset: 0 }));
    let calls = [Call {
        kernel: &kernel,
        launch: Launch::linear(1, 1),
        arguments,
    }];
    zediff_reference::run(&calls, &buffers, options).unwrap();
    zediff_reference::allowed(&calls, &buffers, options).unwrap()
}

fn holds(allowed: &Allowed, value: f32) -> bool {
    allowed.judge(0, 0, &value.to_le_bytes()) == Judgement::Allowed
}

fn is_wrong(allowed: &Allowed, value: f32) -> bool {
    matches!(
        allowed.judge(0, 0, &value.to_le_bytes()),
        Judgement::Wrong { .. }
    )
}

#[test]
fn a_function_of_an_inexact_operand_allows_its_bound_around_every_value_of_that() {
    let (format, mut random) = (Format::F32, random());
    let unary = truth::functions()
        .into_iter()
        .filter(|function| function.ranges.len() == 1);
    assert_all(unary.flat_map(|function| {
        // Beside random places, those at which functions turn or have a pole.
        let (low, high) = function.ranges[0];
        let drawn = [(); 3].map(|()| draw(&mut random, format, (low.max(-30.0), high.min(30.0))));
        let special = [0.5, 1.0, 1.4616, std::f64::consts::FRAC_PI_2, std::f64::consts::PI];
        let places = drawn.into_iter().chain(special).filter(move |&x| low + 0.01 < x && x < high - 0.01);
        places.map(|x| x as f32).map(move |x| {
            let lines = format!(
                "%rough = OpExtInst %f32 %std half_divide %x0 %x1\n%result = OpExtInst %f32 %std {} %rough",
                &function.name["std.".len()..]
            );
            let allowed = allowed(&lines, &[x, 1.0], &Options::default());
            for steps in [-8192, -4000, -1, 1, 4000, 8192] {
                let operand = f32::from_bits(x.to_bits().wrapping_add_signed(steps));
                if format.error(operand.into(), &real(x.into())) > 8192.0 {
                    continue;
                }
                let truth = (function.truth)(real(operand.into()), real(0.0));
                let legal = |&value: &f64| format.error(value, &truth) <= function.ulps[1];
                let missing = |&value: &f64| is_wrong(&allowed, value as f32);
                if let Some(value) = format.around(truth.roughly(), 33).filter(legal).find(missing) {
                    return Err(format!("{} of about {x}: {value} is refused", function.name));
                }
            }
            Ok(())
        })
    }));
}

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
        let allowed = allowed(DOT, &x, &Options::default());
        for sum in [a * b + c * d, a.mul_add(b, c * d), c.mul_add(d, a * b)] {
            prop_assert!(holds(&allowed, sum + e * f) && holds(&allowed, e.mul_add(f, sum)));
            prop_assert!(is_wrong(&allowed, sum));
        }
    }

    #[test]
    fn without_contraction_only_the_unfused_result_is_right(x in factors()) {
        let [a, b, c, d, e, f] = x;
        let allowed = allowed(&format!("head OpExecutionMode %kernel ContractionOff\n{DOT}"), &x, &Options::default());
        let result = a * b + c * d + e * f;
        prop_assert!(holds(&allowed, result) && is_wrong(&allowed, result.next_up()) && is_wrong(&allowed, result.next_down()));
    }

    #[test]
    fn relaxed_maths_may_add_in_any_order_but_may_not_lose_a_term(x in factors()) {
        let [a, b, c, d, e, f] = x;
        let mut options = Options::default();
        options.float_rules = options.float_rules.with_build_options("-cl-fast-relaxed-math");
        let allowed = allowed(DOT, &x, &options);
        for result in [a * b + (c * d + e * f), c * d + (a * b + e * f), a.mul_add(b, c.mul_add(d, e * f))] {
            prop_assert!(holds(&allowed, result));
        }
        prop_assert!(is_wrong(&allowed, a * b + c * d));
    }

    #[test]
    fn a_denormal_may_be_flushed_only_where_the_device_says_so(bits in 1_u32..1 << 23, flushes: bool) {
        let mut options = Options::default();
        options.float_rules.flushes_f32 = flushes;
        let (denormal, factor) = (f32::from_bits(bits), 2f32.powi(40));
        let allowed = allowed("%result = OpFMul %f32 %x0 %x1", &[denormal, factor], &options);
        prop_assert!(holds(&allowed, denormal * factor) && is_wrong(&allowed, denormal * factor * 2.0));
        prop_assert_eq!(holds(&allowed, 0.0), flushes);
    }
}
