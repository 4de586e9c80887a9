//! The round trip: the printed C, compiled by clang and run on the reference, must give what the module gives.

use std::env;
use std::path::{Path, PathBuf};

use super::Printable;
use crate::case::{Case, CaseFile, Language};
use crate::oracle::Oracle;
use crate::source::Spanned;
use crate::suite::{find_cases, in_parallel};
use crate::testing::{lacks_front_end, oracle};
use crate::verdict::Verdict;

/// `Ok(false)` if the printer refuses the module.
pub fn round_trip(oracle: &Oracle, case: &Case) -> Result<bool, String> {
    let (module, original) = (&oracle.program(case).unwrap().module, oracle.check(case));
    let constants = case.kernel.bind_spec_constants(module).unwrap();
    let Ok(rendering) = Printable::new(module.binary(), &constants)
        .unwrap()
        .render(&module.entry_points())
    else {
        return Ok(false);
    };
    let mut printed = case
        .clone()
        .with_text(Language::OpenClC, rendering.text.clone());
    let entry = rendering.kernels[case.kernel.entry_point(module).unwrap()].clone();
    printed.kernel.entry = Some(Spanned {
        value: entry,
        span: case.args.span.clone(),
    });
    printed.kernel.code.value.compile_options = vec![rendering.standard().into(), "-O0".into()];
    printed.kernel.spec_constants.clear();
    let again = oracle.check(&printed);
    let (Verdict::Pass, Some(first), Some(second)) = (
        again.verdict,
        original.evidence.reference,
        again.evidence.reference,
    ) else {
        return Err(format!(
            "{}: {}",
            again.verdict,
            crate::text::joined(again.diagnostics, "\n")
        ));
    };
    for (index, (buffer, input)) in case.buffers.iter().zip(case.inputs().unwrap()).enumerate() {
        let (ty, [a, b]) = (
            buffer.ty,
            [&first, &second].map(|outcome| outcome.buffer(index).unwrap_or(&input)),
        );
        let differs = |&at: &usize| {
            !ty.same(ty.get(a, at), ty.get(b, at)) && !first.is_padding(index, at * ty.size())
        };
        if let Some(at) = (0..a.len() / ty.size()).find(differs) {
            return Err(format!("{}[{at}] differs", buffer.name));
        }
    }
    Ok(true)
}

/// The names of the cases that were refused.
fn refused_among(folders: &[PathBuf]) -> Vec<String> {
    let (oracle, members, mut refused, mut failures) = (
        oracle(),
        find_cases(folders, Path::new("reports")).unwrap().cases,
        Vec::new(),
        Vec::new(),
    );
    let work = |path: &Path| {
        (
            path.to_owned(),
            round_trip(&oracle, &CaseFile::read(path).case.unwrap()),
        )
    };
    in_parallel(
        &members,
        2,
        |_, member| work(&member.path),
        |(path, result)| match result {
            Ok(true) => {}
            Ok(false) => refused.push(path.file_stem().unwrap().display().to_string()),
            Err(why) => failures.push(format!("{}: {why}", path.display())),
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
            "sub_groups_8"
        ]
    );
}

#[test]
fn the_round_trip_keeps_the_meaning_of_generated_kernels() {
    if lacks_front_end() {
        return;
    }
    let oracle = oracle();
    for number in 0..100 {
        assert_eq!(
            round_trip(&oracle, &crate::generate::generate(9, number, &[]).unwrap()),
            Ok(true),
            "{number}"
        );
    }
}

#[test]
#[ignore = "takes the folder of cases that ZEDIFF_TEST_MODULES names"]
fn the_round_trip_keeps_the_meaning_on_a_corpus() {
    assert_eq!(
        refused_among(&[env::var_os("ZEDIFF_TEST_MODULES").unwrap().into()]),
        [""; 0]
    );
}
