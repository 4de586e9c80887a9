//! Generated kernels against the reference, the validator and the printer.

use sha2::{Digest, Sha256};

use super::generate;
use crate::ir::Ir;
use crate::shrink::operations;
use crate::testing::judge;
use crate::verdict::Verdict;

#[test]
fn every_kernel_is_valid_and_defined_whatever_it_avoids() {
    let (judge, avoid) = (
        judge(),
        [
            "diverged:iadd+select",
            "crashed:call+variable",
            "diverged:convertftos",
        ]
        .map(String::from),
    );
    for number in 0..400 {
        let ruling = judge.check(&generate(3, number, &avoid[..number as usize % 4]).unwrap());
        assert!(
            ruling.verdict == Verdict::Pass && ruling.remarks.warnings.is_empty(),
            "{number}: {:?}",
            ruling.faults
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
    let judge = judge();
    let with_both = |avoid: &[String]| {
        let found = (0..150).map(|number| {
            operations(&Ir::of(
                &judge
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
    assert!(with_both(&["diverged:rotate".to_owned()]) == 0);
}
