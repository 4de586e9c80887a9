//! The reference's own error, against arbitrary precision. `--nocapture` shows the worst for each function.

use zediff_reference::Options;

use crate::floats::{Format, samples};
use crate::{assert_all, truth};

#[test]
fn each_function_is_within_the_error_that_the_intervals_allow_for() {
    let count = std::env::var("ZEDIFF_TEST_SAMPLES").map_or(40, |count| count.parse().unwrap());
    assert_all(truth::functions().iter().flat_map(|function| {
        Format::ALL.map(|format| {
            let (row, samples) = samples(function, format, count);
            let outcome = row
                .call(&row.kernel()?, &Options::default(), zediff_reference::run)
                .unwrap();
            let errors = outcome
                .buffer(0)
                .unwrap()
                .chunks(format.size())
                .zip(&samples)
                .map(|(bytes, sample)| {
                    let bits = bytes
                        .iter()
                        .rev()
                        .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    (
                        format.error(format.decode(bits), &sample.truth),
                        &sample.operands,
                    )
                });
            let (error, operands) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            let bound = match (format, function.name) {
                (Format::F64, "std.tgamma" | "std.degrees" | "std.radians" | "std.rootn") => 2.0,
                (Format::F64, _) if function.ulps[2] > 0.5 => 1.0,
                _ => 0.500001,
            };
            let found = format!(
                "{} {}: {error:.3} ULP at {operands:?}",
                function.name,
                format.name()
            );
            println!("{found}");
            if error <= bound { Ok(()) } else { Err(found) }
        })
    }));
}
