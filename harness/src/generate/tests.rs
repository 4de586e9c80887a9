//! Checks generated kernels against the reference and against signatures.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::mix::FAMILIES;
use super::production::Family;
use super::{Avoid, Generated, Generator, Version};
use crate::case::Case;
use crate::ir::{InstructionExt, Ir};
use crate::oracle::Oracle;
use crate::signature::tests::is_pinned;
use crate::signature::{Operation, Signature, operations};
use crate::testing::oracle;
use crate::text;
use crate::verdict::Verdict;

const VERSIONS: [Version; 2] = [Version::One, Version::Two];

fn signature(text: &str) -> Signature {
    text.to_owned().into()
}

fn generate(version: Version, seed: u64, number: u64, signatures: &[Signature]) -> Generated {
    let avoid = Avoid {
        signatures: signatures.to_vec(),
        triggers: Vec::new(),
    };
    let generator = Generator::new(version, &[]);
    generator.generate(seed, number, &avoid).unwrap()
}

fn with_knobs(settings: &[&str], number: u64) -> Generated {
    let settings = Vec::from_iter(settings.iter().map(|it| it.parse().unwrap()));
    let generator = Generator::new(Version::Two, &settings);
    generator.generate(4, number, &Avoid::default()).unwrap()
}

fn ir_of(oracle: &Oracle, case: &Case) -> Ir {
    Ir::of(&oracle.program(case).unwrap().module)
}

fn assert_is_defined(oracle: &Oracle, case: &Case) {
    let assessment = oracle.check(case);
    assert!(
        assessment.verdict == Verdict::Pass && assessment.evidence.warnings.is_empty(),
        "{:?}: {:?}",
        case.description,
        assessment.diagnostics
    );
}

#[test]
fn every_kernel_is_valid_and_defined_whatever_it_avoids() {
    let oracle = oracle();
    let avoid = [
        signature("diverged:iadd+select"),
        signature("crashed:call+variable"),
        signature("diverged:convertftos"),
    ];
    for version in VERSIONS {
        for number in 0..300 {
            let generated = generate(version, 3, number, &avoid[..number as usize % 4]);
            assert_is_defined(&oracle, &generated.case);
        }
    }
}

#[test]
fn a_variation_has_the_same_code_and_other_inputs_and_is_defined() {
    let oracle = oracle();
    for version in VERSIONS {
        for number in 0..100 {
            let mut generated = generate(version, 6, number, &[]);
            let variation = generated.vary();
            assert_is_defined(&oracle, &variation);

            let [first, second] = [&generated.case, &variation].map(|case| {
                let inputs = case.buffers.iter().map(|it| it.initial_bytes(&case.launch));
                let inputs = Vec::from_iter(inputs.map(Result::unwrap));
                (ir_of(&oracle, case).to_binary(), inputs)
            });
            assert!(first.0 == second.0 && first.1 != second.1, "{number}");
        }
    }
}

fn digest_of_kernels(version: Version, count: u64) -> String {
    let texts: String = (0..count)
        .map(|number| generate(version, 1, number, &[]).case.write().unwrap().toml)
        .collect();
    hex::encode(&Sha256::digest(texts)[..8])
}

#[test]
fn a_seed_gives_the_same_kernels_everywhere() {
    insta::assert_snapshot!(digest_of_kernels(Version::One, 20), @"4457dfcc1d8bb432");
    insta::assert_snapshot!(digest_of_kernels(Version::Two, 100), @"e6bf8d4867c657c8");
}

#[test]
fn a_knob_turns_its_family_on_and_off() {
    for family in FAMILIES {
        let Some(knob) = family.knob else { continue };
        let names = BTreeSet::from_iter(family.productions.iter().map(|it| it.name.to_owned()));
        let produced = |percent: u32, count: u64| {
            let mut found = BTreeSet::new();
            for number in 0..count {
                let setting = format!("{knob}={percent}");
                let generated = with_knobs(&[&setting, "large=0"], number);
                found.extend(&generated.ingredients.names & &names);
            }
            found
        };
        assert_eq!(produced(100, 60), names, "{knob}");
        for name in produced(0, 10) {
            let has_it = |family: &&Family| family.productions.iter().any(|it| it.name == name);
            assert!(FAMILIES.iter().filter(has_it).count() > 1, "{knob}: {name}");
        }
    }
}

#[test]
fn a_large_kernel_has_thousands_of_instructions() {
    let generated = with_knobs(&["large=100"], 0);
    assert!(ir_of(&oracle(), &generated.case).code().count() >= 1500);
}

#[test]
fn no_kernel_has_all_that_an_avoided_signature_names() {
    let oracle = oracle();
    let rotate = Operation::new("rotate");
    for version in VERSIONS {
        let count_with_both = |avoid: &[Signature]| {
            (0..150)
                .map(|number| {
                    operations(&ir_of(&oracle, &generate(version, 5, number, avoid).case))
                })
                .filter(|it| it.contains(&rotate) && it.contains(&Operation::SIGNED_CONVERT))
                .count()
        };
        assert!(count_with_both(&[]) > 2);
        assert_eq!(count_with_both(&[signature("diverged:rotate")]), 0);
    }
}

#[test]
fn the_name_of_every_generated_instruction_is_pinned() {
    let oracle = oracle();
    let mut others = BTreeSet::new();
    for version in VERSIONS {
        for number in 0..300 {
            let ir = ir_of(&oracle, &generate(version, 5, number, &[]).case);
            for instruction in ir.code() {
                if !is_pinned(instruction.op(), ir.library_call(instruction)) {
                    others.extend(crate::signature::operation(&ir, instruction, |_| false));
                }
            }
        }
    }
    insta::assert_snapshot!(
        "operations_that_the_tables_lack",
        text::joined(others, "\n")
    );
}
