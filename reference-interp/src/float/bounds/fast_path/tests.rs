//! Holds the short cut against the general method.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::float::{FloatBounds, Relations};

const LANES: usize = 6000;

/// Few digits make exact results and ties common.
fn end(format: Format) -> impl Strategy<Value = f64> {
    let near_one = (any::<u64>(), 0..53_u32, 1016..1031_u64).prop_map(|(bits, cut, exponent)| {
        let sign_and_fraction = (bits >> cut << cut) & !f64::INFINITY.to_bits();
        f64::from_bits(sign_and_fraction | (exponent << 52))
    });
    let anywhere = any::<u64>().prop_map(move |bits| format.decode(bits));
    let special = prop::sample::select(vec![0.0, -0.0, 0.0, 1.0, -1.0, std::f64::consts::PI]);
    prop_oneof![7 => near_one, 2 => anywhere, 2 => special].prop_map(move |end| round(format, end))
}

fn operand(format: Format) -> impl Strategy<Value = Ends> {
    (end(format), end(format), 0..6_usize, any::<bool>()).prop_map(move |(a, b, width, fusable)| {
        let near = |steps: u64| format.decode(format.encode(a) + steps);
        let mut interval = Interval::point(a);
        interval.include([a, a, near(1), near(9), -a, b][width]);
        interval.fusable = fusable;
        match Ends::of_uncertain(interval) {
            Some(ends) => ends,
            None => Ends::point(a).only_if(!interval.nan),
        }
    })
}

fn random_row(runner: &mut TestRunner, format: Format) -> IntervalRow {
    let mut row = IntervalRow::new(LANES);
    let strategy = operand(format);
    for lane in 0..LANES {
        row.set(lane, strategy.new_tree(runner).unwrap().current());
    }
    row
}

/// Each operation, with its number of operands.
fn operations() -> Vec<(FloatOp, usize)> {
    use self::Maths::*;
    use FloatOp::*;

    let mut all = vec![
        (Add, 2),
        (Sub, 2),
        (Mul, 2),
        (Div, 2),
        (Fma, 3),
        (Mad, 3),
        (Negate, 1),
        (Abs, 1),
    ];
    all.extend([Relations::LESS, Relations::EQUAL.not()].map(|it| (Compare(it), 2)));
    all.extend([Fmin, Fmax].map(|it| (Maths(it, Precision::Full), 2)));
    let functions = [
        Sqrt, Rsqrt, Cbrt, Floor, Sin, Cos, Exp, Exp2, Exp10, Expm1, Log, Log2, Log10, Log1p, Tanh,
        Sinh, Asinh, Atan, Asin, Acos, Erf,
    ];
    all.extend(functions.map(|it| (Maths(it, Precision::Full), 1)));
    let rounding = Rounding::Nearest;
    all.extend([Format::F32, Format::F64].map(|to| (Convert { to, rounding }, 1)));
    let integer = Integer {
        bits: 8,
        signed: true,
        rounding: Rounding::TowardZero,
    };
    all.extend([(ToInt(integer), 1), (Exceeds(integer), 1)]);
    all
}

/// The general method's result in the form of the short cut's.
fn general_ends(path: FastPath, rules: &FloatRules, operands: &[Ends]) -> Option<Ends> {
    let FastPath { op, format, .. } = path;
    let intervals = Vec::from_iter(operands.iter().map(|ends| ends.to_interval()));
    let bits = Vec::from_iter(operands.iter().map(|ends| format.encode(ends.low)));
    match (
        op.bounds(format, FloatFlags::default(), rules, &intervals),
        op.result_format(format),
    ) {
        (FloatBounds::Exact, Some(result)) => {
            Some(Ends::point(result.decode(op.scalar(format, &bits))))
        }
        (FloatBounds::Exact, None) => Some(Ends::point(0.0)),
        (FloatBounds::Within(interval), _) => Ends::of_uncertain(interval),
        (FloatBounds::Open, _) => None,
    }
}

fn assert_agreement(path: FastPath, rules: &FloatRules, rows: &[IntervalRow; 3], count: usize) {
    let mut out = IntervalRow::new(LANES);
    path.apply(
        Simd::choose(rules.fuses),
        &mut out,
        0..LANES,
        rows.each_ref(),
    );

    let mut identical = 0;
    let mut wider = 0;
    for lane in (0..LANES).filter(|&lane| !out.get(lane).is_unknown()) {
        let operands = Vec::from_iter(rows[..count].iter().map(|row| row.get(lane)));
        let fast = out.get(lane);
        let general = general_ends(path, rules, &operands);
        let context = || {
            format!(
                "{:?} {:?} {operands:?}: {fast:?}, {general:?}",
                path.op, path.format
            )
        };
        let general = general.unwrap_or_else(|| panic!("{}", context()));
        if format!("{fast:?}") == format!("{general:?}") {
            identical += 1;
            continue;
        }
        // An approximation must allow for its own error, which now and then adds a few floats.
        let slack =
            2.0 * path.ulps.unwrap_or(0.0) * path.format.ulp(general.to_interval().magnitude());
        let is_slightly_wider = (0.0..=slack).contains(&(general.low - fast.low))
            && (0.0..=slack).contains(&(fast.high - general.high));
        let is_approximate = matches!(path.op, FloatOp::Maths(..)) && path.format == Format::F32;
        assert!(
            is_approximate && slack > 0.0 && is_slightly_wider,
            "{}",
            context()
        );
        wider += 1;
    }
    assert!(
        identical > LANES / 6 && wider < identical / 25,
        "{:?}: {identical}, {wider}",
        path.op
    );
}

#[test]
fn the_fast_path_agrees_with_the_general_method() {
    let mut runner = TestRunner::deterministic();
    let all_options = [
        "",
        "-cl-mad-enable",
        "-cl-mad-enable -cl-denorms-are-zero",
        "-cl-denorms-are-zero -cl-fp32-correctly-rounded-divide-sqrt",
    ];
    for format in [Format::F32, Format::F64] {
        for options in all_options {
            let rules = FloatRules::default().with_build_options(options);
            let rows = [(); 3].map(|()| random_row(&mut runner, format));
            for (op, count) in operations() {
                let path = FastPath::new(op, format, FloatFlags::default(), &rules).unwrap();
                assert_agreement(path, &rules, &rows, count);
            }
        }
    }
}
