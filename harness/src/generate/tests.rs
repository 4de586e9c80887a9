//! Generated kernels against the reference, the validator and the printer.

use sha2::{Digest, Sha256};

use super::generate;
use crate::ir::Ir;
use crate::shrink::operations;
use crate::testing::oracle;
use crate::verdict::Verdict;

#[test]
fn every_kernel_is_valid_and_defined_whatever_it_avoids() {
    let (oracle, avoid) = (
        oracle(),
        [
            "diverged:iadd+select",
            "crashed:call+variable",
            "diverged:convertftos",
        ]
        .map(|text| text.to_owned().into()),
    );
    for number in 0..400 {
        let assessment = oracle.check(&generate(3, number, &avoid[..number as usize % 4]).unwrap());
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
        .map(|number| generate(1, number, &[]).unwrap().write().unwrap().toml)
        .collect();
    insta::assert_snapshot!(hex::encode(&Sha256::digest(texts)[..8]), @"4457dfcc1d8bb432");
}

#[test]
fn no_kernel_has_all_that_an_avoided_signature_names() {
    let oracle = oracle();
    let with_both = |avoid: &[crate::signature::Signature]| {
        let found = (0..150).map(|number| {
            operations(&Ir::of(
                &oracle
                    .program(&generate(5, number, avoid).unwrap())
                    .unwrap()
                    .module,
            ))
        });
        found
            .filter(|found| found.contains("rotate") && found.contains("sconvert"))
            .count()
    };
    assert!(with_both(&[]) > 5);
    assert!(with_both(&["diverged:rotate".to_owned().into()]) == 0);
}
