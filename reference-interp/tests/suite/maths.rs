//! Measures the reference's own error against arbitrary precision. `--nocapture` shows the worst
//! error of each function.

use crate::build::OUT;
use crate::floats::{Format, draw_samples, kernel_for};
use crate::truth::{CORRECTLY_ROUNDED, Function};
use crate::{assert_all, truth, values};

const DEFAULT_SAMPLE_COUNT: usize = 40;

/// Returns the error in ULPs that the interval run assumes of the reference's own result.
fn own_error_bound(function: &Function, format: Format) -> f64 {
    match (format, function.name) {
        (Format::F64, "std.tgamma" | "std.degrees" | "std.radians" | "std.rootn") => 2.0,
        (Format::F64, _) if function.max_error(format) > CORRECTLY_ROUNDED => 1.0,
        _ => 0.500001,
    }
}

fn check_function(function: &Function, format: Format, sample_count: usize) -> Result<(), String> {
    let samples = draw_samples(function, format, sample_count);
    let outcome = kernel_for(function, format, &samples).run()?;

    let results = outcome.buffer(OUT).unwrap().chunks(format.size());
    let errors = results.zip(&samples).map(|(bytes, sample)| {
        let result = format.decode(values::bits_from_bytes(bytes));
        (format.error(result, &sample.truth), &sample.operands)
    });
    let (error, operands) = errors.max_by(|(a, _), (b, _)| a.total_cmp(b)).unwrap();

    let worst = format!(
        "{} {}: {error:.3} ULP at {operands:?}",
        function.name,
        format.name()
    );
    println!("{worst}");
    if error <= own_error_bound(function, format) {
        Ok(())
    } else {
        Err(worst)
    }
}

#[test]
fn each_function_is_within_the_error_that_the_intervals_allow_for() {
    let sample_count = match std::env::var("ZEDIFF_TEST_SAMPLES") {
        Ok(count) => count.parse().unwrap(),
        Err(_) => DEFAULT_SAMPLE_COUNT,
    };
    assert_all(truth::functions().iter().flat_map(|function| {
        Format::ALL.map(|format| check_function(function, format, sample_count))
    }));
}
