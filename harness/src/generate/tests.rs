//! Checks generated kernels against the reference and against signatures.

use sha2::{Digest, Sha256};

use super::{Avoid, generate};
use crate::ir::{InstructionExt, Ir};
use crate::oracle::Oracle;
use crate::signature::tests::is_pinned;
use crate::signature::{Operation, Signature, operations};
use crate::testing::oracle;
use crate::verdict::Verdict;

fn signature(text: &str) -> Signature {
    text.to_owned().into()
}

fn avoiding(signatures: &[Signature]) -> Avoid {
    Avoid {
        signatures: signatures.to_vec(),
        triggers: Vec::new(),
    }
}

fn generated_ir(oracle: &Oracle, seed: u64, number: u64, avoid: &[Signature]) -> Ir {
    let case = generate(seed, number, &avoiding(avoid)).unwrap();
    Ir::of(&oracle.program(&case).unwrap().module)
}

#[test]
fn every_kernel_is_valid_and_defined_whatever_it_avoids() {
    let oracle = oracle();
    let avoid = [
        signature("diverged:iadd+select"),
        signature("crashed:call+variable"),
        signature("diverged:convertftos"),
    ];
    for number in 0..400 {
        let case = generate(3, number, &avoiding(&avoid[..number as usize % 4])).unwrap();
        let assessment = oracle.check(&case);
        assert!(
            assessment.verdict == Verdict::Pass && assessment.evidence.warnings.is_empty(),
            "{number}: {:?}",
            assessment.diagnostics
        );
    }
}

#[test]
fn a_seed_gives_the_same_kernels_everywhere() {
    let texts: String = (0..20)
        .map(|number| {
            generate(1, number, &Avoid::default())
                .unwrap()
                .write()
                .unwrap()
                .toml
        })
        .collect();
    insta::assert_snapshot!(hex::encode(&Sha256::digest(texts)[..8]), @"4457dfcc1d8bb432");
}

#[test]
fn no_kernel_has_all_that_an_avoided_signature_names() {
    let oracle = oracle();
    let rotate = Operation::new("rotate");
    let count_with_both = |avoid: &[Signature]| {
        (0..150)
            .map(|number| operations(&generated_ir(&oracle, 5, number, avoid)))
            .filter(|found| found.contains(&rotate) && found.contains(&Operation::SIGNED_CONVERT))
            .count()
    };
    assert!(count_with_both(&[]) > 5);
    assert_eq!(count_with_both(&[signature("diverged:rotate")]), 0);
}

#[test]
fn the_name_of_every_generated_instruction_is_pinned() {
    let oracle = oracle();
    for number in 0..150 {
        let ir = generated_ir(&oracle, 5, number, &[]);
        for instruction in ir.code() {
            assert!(
                is_pinned(instruction.op(), ir.library_call(instruction)),
                "signature/tests.rs lacks {instruction:?}"
            );
        }
    }
}
