//! Which devices agree with each other, when one case has run on several.

use std::fmt;

use super::Assessment;
use crate::text;
use crate::verdict::{Status, Verdict};

/// The devices, in groups with the same answer. The first group starts with the reference.
#[derive(Clone)]
pub struct Agreement(Vec<Group>);

#[derive(Clone)]
struct Group {
    answer: Answer,
    names: Vec<String>,
}

#[derive(Clone, PartialEq)]
enum Answer {
    AsReference,
    Wrong {
        values_hash: u64,
    },
    /// The device left nothing to compare, or nothing that could be decided.
    Other(Verdict),
}

impl Agreement {
    /// Groups the devices, each given by its name and its assessment. There is nothing to say
    /// unless there are several, and one of them has a finding.
    pub fn of(devices: &[(String, &Assessment)]) -> Option<Self> {
        let has_finding = devices
            .iter()
            .any(|(_, assessment)| assessment.verdict.status() == Status::Finding);
        if devices.len() < 2 || !has_finding {
            return None;
        }

        let mut groups = vec![Group {
            answer: Answer::AsReference,
            names: vec!["reference".to_owned()],
        }];
        for (name, assessment) in devices {
            let answer = match (assessment.verdict, assessment.evidence.wrong_values_hash) {
                (Verdict::Pass, _) => Answer::AsReference,
                (Verdict::Diverged, Some(values_hash)) => Answer::Wrong { values_hash },
                (verdict, _) => Answer::Other(verdict),
            };
            match groups.iter_mut().find(|group| group.answer == answer) {
                Some(group) => group.names.push(name.clone()),
                None => groups.push(Group {
                    answer,
                    names: vec![name.clone()],
                }),
            }
        }
        Some(Self(groups))
    }

    /// Returns the names of the devices that gave outputs, in groups with the same outputs.
    pub fn groups(&self) -> Vec<Vec<String>> {
        self.0
            .iter()
            .filter(|group| !matches!(group.answer, Answer::Other(_)))
            .map(|group| group.names.clone())
            .collect()
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::joined(&self.0, "\n"))
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.answer, &self.names[..]) {
            (Answer::AsReference, [_reference]) => write!(f, "no device agrees with the reference"),
            (Answer::AsReference, [_reference, devices @ ..]) => {
                write!(f, "with the reference: {}", devices.join(", "))
            }
            (Answer::Other(verdict), names) => write!(f, "{verdict}: {}", names.join(", ")),
            (_, [name]) => write!(f, "wrong, and alone in its result: {name}"),
            (_, names) => write!(f, "wrong, with the same result: {}", names.join(", ")),
        }
    }
}
