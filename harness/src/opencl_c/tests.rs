//! Tests the printer by a round trip: the printed C, compiled by clang and run on the reference,
//! must give what the module gives.

use std::env;
use std::path::{Path, PathBuf};

use zediff_reference::Outcome;

use super::{Printable, Printed, Rendering};
use crate::case::{Case, CaseFile, Language};
use crate::generate::{Avoid, Generator, Version};
use crate::oracle::{Assessment, Oracle};
use crate::suite::{find_cases, in_parallel};
use crate::testing::{lacks_front_end, oracle};
use crate::text;
use crate::verdict::Verdict;

const THREADS: usize = 2;

#[derive(Debug, PartialEq)]
enum RoundTrip {
    Same,
    /// The printer refused the module.
    Refused,
    Failed(String),
}

/// How a round trip runs the printed case on the reference.
type Check = fn(&Oracle, &Case) -> Assessment;

/// Checks as the command does: optimised code that seems undefined is judged again unoptimised.
fn check_as_source(oracle: &Oracle, case: &Case) -> Assessment {
    oracle.judge_on_reference(case).assessment
}

fn render(oracle: &Oracle, case: &Case) -> Printed<Rendering> {
    let module = &oracle.program(case).unwrap().module;
    let constants = case.kernel.bind_spec_constants(module).unwrap();
    let printable = Printable::new(module.binary(), &constants).unwrap();
    printable.render(&module.entry_points())
}

/// Returns the case with its kernel printed as OpenCL C, unless the printer refuses it.
fn printed_case(oracle: &Oracle, case: &Case, optimisation: &str) -> Option<Case> {
    let rendering = render(oracle, case).ok()?;
    let module = &oracle.program(case).unwrap().module;
    let entry = rendering.kernels[case.kernel.entry_point(module).unwrap()].clone();

    let mut printed = case
        .clone()
        .with_text(Language::OpenClC, rendering.text.clone());
    printed.kernel.entry = Some(case.args.span.of(entry));
    printed.kernel.code.value.compile_options =
        vec![rendering.standard().into(), optimisation.into()];
    printed.kernel.spec_constants.clear();
    Some(printed)
}

/// Describes the first element, other than padding, in which two runs of a case differ.
fn first_difference(case: &Case, expected: &Outcome, actual: &Outcome) -> Option<String> {
    let inputs = case.inputs().unwrap();
    for (index, (buffer, input)) in case.buffers.iter().zip(inputs).enumerate() {
        // Where a buffer lies depends on the module's other objects.
        if !buffer.pointers.is_empty() {
            if expected.addresses_in(index) != actual.addresses_in(index) {
                return Some(format!("the pointers in {} differ", buffer.name));
            }
            continue;
        }
        let ty = buffer.ty;
        let a = expected.buffer(index).unwrap_or(&input);
        let b = actual.buffer(index).unwrap_or(&input);
        for element in 0..a.len() / ty.size() {
            let is_same = ty.same(ty.get(a, element), ty.get(b, element));
            if !is_same && !expected.is_padding(index, element * ty.size()) {
                return Some(format!("{}[{element}] differs", buffer.name));
            }
        }
    }
    None
}

fn round_trip(oracle: &Oracle, case: &Case, optimisation: &str, check: Check) -> RoundTrip {
    let Some(printed) = printed_case(oracle, case, optimisation) else {
        return RoundTrip::Refused;
    };
    let original = oracle.check(case);
    let again = check(oracle, &printed);

    if again.verdict == Verdict::Pass
        && let Some(expected) = &original.evidence.reference
        && let Some(actual) = &again.evidence.reference
    {
        return match first_difference(case, expected, actual) {
            Some(difference) => RoundTrip::Failed(difference),
            None => RoundTrip::Same,
        };
    }
    let diagnostics = text::joined(again.diagnostics, "\n");
    RoundTrip::Failed(format!("{}: {diagnostics}", again.verdict))
}

/// Asserts that no case in the folders fails the round trip. Returns the names of the refused ones.
fn refused_among(folders: &[PathBuf]) -> Vec<String> {
    let oracle = oracle();
    let cases = find_cases(folders, Path::new("reports")).unwrap().cases;
    let mut refused = Vec::new();
    let mut failures = Vec::new();
    in_parallel(
        &cases,
        THREADS,
        |_, found| {
            let case = CaseFile::read(&found.path).case.unwrap();
            let result = round_trip(&oracle, &case, "-O0", Oracle::check);
            (found.path.clone(), result)
        },
        |(path, result)| match result {
            RoundTrip::Same => {}
            RoundTrip::Refused => refused.push(path.file_stem().unwrap().display().to_string()),
            RoundTrip::Failed(why) => failures.push(format!("{}: {why}", path.display())),
        },
    );
    assert!(
        failures.is_empty(),
        "{} failures:\n{}",
        failures.len(),
        failures.join("\n")
    );
    refused
}

/// Reads one of the cases beside this file.
fn own_case(name: &str) -> Case {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/opencl_c/cases");
    let path = folder.join(format!("{name}.toml"));
    CaseFile::read(&path).case.unwrap()
}

/// Returns the C for a case, to check what only a driver's own library or ABI would show.
fn text_of(name: &str) -> String {
    render(&oracle(), &own_case(name)).unwrap().text
}

fn assert_refused(name: &str, words: &str) {
    let Err(refusal) = render(&oracle(), &own_case(name)) else {
        panic!("{name} was printed");
    };
    assert!(refusal.to_string().contains(words), "{refusal}");
}

/// Makes the round trip with the optimiser too, since only that exploits undefined behaviour.
fn assert_keeps_its_meaning(name: &str) {
    if lacks_front_end() {
        return;
    }
    let oracle = oracle();
    let case = own_case(name);
    for optimisation in ["-O0", "-O2"] {
        let result = round_trip(&oracle, &case, optimisation, Oracle::check);
        assert_eq!(result, RoundTrip::Same, "{name} at {optimisation}");
    }
}

#[test]
fn the_round_trip_keeps_the_meaning() {
    if lacks_front_end() {
        return;
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["tests/devices/cases", "benches/peers/cases", "../cases/igc"]
        .map(|folder| root.join(folder));
    assert_eq!(
        refused_among(&folders),
        [
            "sub_group_blocks",
            "sub_groups_16",
            "sub_groups_32",
            "sub_groups_8",
            "shuffle_of_long_in_32_lanes",
        ]
    );
}

/// Asserts that generated kernels survive the round trip, and returns how many the printer refused.
fn refused_among_generated(
    generator: &Generator,
    count: u64,
    optimisation: &str,
    check: Check,
) -> u64 {
    let oracle = oracle();
    let numbers: Vec<u64> = (0..count).collect();
    let mut failures = Vec::new();
    let mut refused = 0;
    in_parallel(
        &numbers,
        THREADS,
        |_, &number| {
            let case = generator
                .generate(9, number, &Avoid::default())
                .unwrap()
                .case;
            (number, round_trip(&oracle, &case, optimisation, check))
        },
        |(number, result)| match result {
            RoundTrip::Same => {}
            RoundTrip::Refused => refused += 1,
            RoundTrip::Failed(why) => failures.push(format!("{number}: {why}")),
        },
    );
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    refused
}

#[test]
fn the_round_trip_keeps_the_meaning_of_generated_kernels() {
    if lacks_front_end() {
        return;
    }
    assert_generated_kernels_keep_their_meaning(50, "-O0", Oracle::check);
    assert_generated_kernels_keep_their_meaning(50, "-O2", check_as_source);
}

/// The printer takes every kernel of the first generator, and nearly every one of the second.
fn assert_generated_kernels_keep_their_meaning(count: u64, optimisation: &str, check: Check) {
    let first = Generator::new(Version::One, &[]);
    assert_eq!(
        refused_among_generated(&first, count, optimisation, check),
        0
    );

    let settings =
        ["blocks=0", "matrices=0", "non-uniform=0", "sub-groups=0"].map(|it| it.parse().unwrap());
    let second = Generator::new(Version::Two, &settings);
    let refused = refused_among_generated(&second, count, optimisation, check);
    assert!(refused <= count / 25, "{refused} kernels were refused");
}

#[test]
#[ignore = "takes several minutes"]
fn two_thousand_generated_kernels_run_as_source() {
    assert_generated_kernels_keep_their_meaning(1000, "-O2", check_as_source);
}

#[test]
#[ignore = "takes the folder of cases that ZEDIFF_TEST_MODULES names"]
fn the_round_trip_keeps_the_meaning_on_a_corpus() {
    let folder = env::var_os("ZEDIFF_TEST_MODULES").unwrap();
    assert_eq!(refused_among(&[folder.into()]), [""; 0]);
}

#[test]
fn the_library_is_given_no_pointer_from_the_module() {
    let text = text_of("library_aliasing");
    let functions = ["vload", "vstore", "modf(", "frexp("];
    let calls: Vec<&str> = text
        .split(';')
        .filter(|statement| functions.iter().any(|name| statement.contains(name)))
        .collect();
    assert_eq!(calls.len(), 5, "{text}");
    assert!(
        calls.iter().all(|call| call.ends_with("_staged)")),
        "{text}"
    );
    assert_keeps_its_meaning("library_aliasing");
}

#[test]
fn a_vector_of_three_is_reached_lane_by_lane() {
    let text = text_of("three_lanes");
    assert!(
        !text.contains("vload") && !text.contains("vstore"),
        "{text}"
    );
    assert!(text.contains("volatile u32 *"), "{text}");
    assert_keeps_its_meaning("three_lanes");
}

#[test]
fn a_chain_that_is_not_in_bounds_may_wrap() {
    assert_keeps_its_meaning("index_wraps");
}

#[test]
fn a_variable_that_was_never_written_may_be_passed_on() {
    assert_keeps_its_meaning("unwritten_argument");
}

#[test]
fn a_by_value_parameter_keeps_the_bytes_in_its_padding() {
    let text = text_of("by_value_padding");
    assert!(text.contains("_argument)[i];"), "{text}");
    assert_keeps_its_meaning("by_value_padding");
}

#[test]
fn a_by_value_parameter_and_a_variable_keep_their_stated_alignments() {
    let text = text_of("stated_alignments");
    assert_eq!(text.matches("aligned(256)").count(), 2, "{text}");
}

#[test]
fn a_by_value_parameter_in_another_address_space_is_refused() {
    assert_refused("generic_by_value", "ByVal");
}

#[test]
fn a_built_in_is_never_printed_as_a_variable_of_zeros() {
    assert_refused("cast_built_in", "a built-in variable's address");
    assert_refused("imported_built_in", "`__spirv_BuiltInGlobalSize`");
}

#[test]
fn a_computed_execution_scope_is_refused() {
    assert_refused("computed_scope", "execution scope");
}

#[test]
fn a_scan_that_would_start_from_a_wider_identity_is_refused() {
    assert_refused("narrow_exclusive_scan", "exclusive scan");
}

#[test]
fn a_barrier_of_a_sub_group_keeps_its_memory_scope() {
    let text = text_of("sub_group_barrier_scope");
    assert_eq!(text.matches("memory_scope_work_group").count(), 2, "{text}");
}

#[test]
fn a_nan_whose_bits_would_be_lost_is_refused() {
    assert_refused("nans_in_an_initializer", "starts with a NaN");
}

#[test]
fn a_signed_modulo_adds_its_divisor_only_where_that_cannot_overflow() {
    let text = text_of("large_modulo");
    assert!(text.contains("? (int4)0 : "), "{text}");
    assert_keeps_its_meaning("large_modulo");
}
