//! Who agrees with whom, where one case has run on several devices.

use std::fmt;

use super::{Ruling, Status, Verdict};
use crate::words;

#[derive(Clone, PartialEq)]
enum Answer {
    AsReference,
    /// With a digest of the outputs.
    Wrong(u64),
    Other(Verdict),
}

/// The devices that gave each answer, the reference's first.
#[derive(Clone)]
pub struct Agreement(Vec<(Answer, Vec<String>)>);

impl Agreement {
    /// From each device's name and ruling. `None` unless there are several, and a finding among them.
    pub fn of(rulings: &[(String, &Ruling)]) -> Option<Self> {
        let mut parties = vec![(Answer::AsReference, vec!["reference".to_owned()])];
        for (name, ruling) in rulings {
            let answer = match (ruling.verdict, ruling.remarks.outputs) {
                (Verdict::Pass, _) => Answer::AsReference,
                (Verdict::Diverged, Some(digest)) => Answer::Wrong(digest),
                (verdict, _) => Answer::Other(verdict),
            };
            match parties.iter_mut().find(|(given, _)| *given == answer) {
                Some((_, names)) => names.push(name.clone()),
                None => parties.push((answer, vec![name.clone()])),
            }
        }
        let has_finding = rulings
            .iter()
            .any(|(_, ruling)| ruling.verdict.status() == Status::Finding);
        (rulings.len() > 1 && has_finding).then_some(Self(parties))
    }

    /// Those that ran the case, in groups with the same result.
    pub fn groups(&self) -> Vec<Vec<String>> {
        self.0
            .iter()
            .filter(|(answer, _)| !matches!(answer, Answer::Other(_)))
            .map(|(_, names)| names.clone())
            .collect()
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self
            .0
            .iter()
            .map(|(answer, names)| match (answer, &names[..]) {
                (Answer::AsReference, [_]) => "no device agrees with the reference".to_owned(),
                (Answer::AsReference, [_, rest @ ..]) => {
                    format!("with the reference: {}", rest.join(", "))
                }
                (Answer::Other(verdict), _) => format!("{verdict}: {}", names.join(", ")),
                (_, [name]) => format!("wrong, and alone in its result: {name}"),
                _ => format!("wrong, with the same result: {}", names.join(", ")),
            });
        f.write_str(&words::joined(lines, "\n"))
    }
}
