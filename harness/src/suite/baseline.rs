//! An earlier summary, and how results stand to it. Results are matched by case and `device_id`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};

use crate::device::DeviceSpec;
use crate::diagnostic::Rejection;
use crate::results::{Change, Summary, SummaryEntry, VersionChange};
use crate::signature::Signature;
use crate::verdict::{Status, Verdict};

/// It keeps only what comparing needs.
#[derive(Default)]
pub struct Baseline {
    cases: BTreeMap<PathBuf, Box<[Earlier]>>,
    devices: Vec<Device>,
    /// Of all its findings, and of what its campaigns knew.
    pub signatures: BTreeSet<Signature>,
    /// Its run did not come to its end.
    pub is_unfinished: bool,
}

struct Earlier {
    device: usize,
    verdict: Verdict,
    /// For a case that did not run, its verdict in the baseline before.
    carried_over: Option<Verdict>,
    signature: Option<Box<Signature>>,
}

#[derive(PartialEq)]
struct Device {
    id: Option<String>,
    description: Option<String>,
    versions: Vec<(String, String)>,
}

/// `./a` and `a` are one case.
pub fn key(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref()
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}

/// `level-zero` of `level-zero:0`.
pub fn kind(device_id: Option<&str>) -> &str {
    device_id
        .and_then(|id| id.split(':').next())
        .unwrap_or_default()
}

fn change(then: Option<Verdict>, now: Verdict) -> Change {
    let Some(then) = then else { return Change::New };
    match (then.status(), now.status()) {
        _ if then == now => Change::Same,
        (Status::Incomplete, _) => Change::New,
        (_, Status::Incomplete) => Change::Lost,
        (Status::Finding | Status::UserError, Status::Clean) => Change::Fixed,
        _ => Change::New,
    }
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Rejection> {
        let Summary::<Self> {
            mut results, run, ..
        } = Summary::read(path)?;
        results.signatures.extend(run.known_signatures);
        results.is_unfinished = run.unfinished;
        if run.unfinished {
            for earlier in results.cases.values_mut().flatten() {
                earlier.verdict = earlier.carried_over.unwrap_or(earlier.verdict);
            }
        }
        Ok(results)
    }

    /// Gives the results of one case their `change`, and returns what has changed in their devices.
    pub fn compare(&self, entries: &mut [SummaryEntry]) -> Vec<VersionChange> {
        let (partners, mut changes) = (self.partners(entries).0, Vec::new());
        for (entry, earlier) in entries.iter_mut().zip(partners) {
            let then = earlier.map(|earlier| earlier.verdict);
            (entry.change, entry.was) = (
                Some(change(then, entry.verdict)),
                then.filter(|then| *then != entry.verdict),
            );
            if entry.generated.is_some()
                && entry
                    .signature
                    .as_ref()
                    .is_some_and(|it| self.signatures.contains(it))
            {
                entry.change = Some(Change::Same);
            }
            let Some(earlier) = earlier else { continue };
            // A case that never reached a device hands on what was known of it.
            let is_unreached = entry.verdict == Verdict::NotRun && entry.device.is_none();
            if is_unreached {
                entry.device_id = self.devices[earlier.device].id.clone();
            }
            if (entry.was.is_none() || is_unreached) && entry.signature.is_none() {
                entry.signature = earlier.signature.as_deref().cloned();
            }
            changes.extend(self.devices[earlier.device].changes(entry));
        }
        changes
    }

    /// For a case that chose its own device: a lost result, if it has fallen back from the one that it had.
    pub fn fallen_back(&self, entries: &[SummaryEntry]) -> Option<SummaryEntry> {
        let rank = |id| {
            DeviceSpec::DEFAULTS
                .iter()
                .position(|spec| spec.to_string() == kind(id))
        };
        let (entry, (partners, unmatched)) = (entries.first()?, self.partners(entries));
        let now = rank(entry.device_id.as_deref()).filter(|_| partners[0].is_none())?;
        let is_better = |earlier: &&Earlier| {
            rank(self.devices[earlier.device].id.as_deref()).is_some_and(|it| it < now)
        };
        let why = "the case ran on this device in the baseline, and has now had to take another";
        unmatched
            .into_iter()
            .filter(is_better)
            .find_map(|earlier| self.lost(entry.case.as_ref(), earlier, why))
    }

    /// The cases that it has, generated ones aside.
    pub fn cases(&self) -> impl Iterator<Item = &Path> {
        self.cases.keys().map(PathBuf::as_path)
    }

    /// A lost result for each that `case` had on a device that `is_asked` for, and that is not among `entries`.
    pub fn missing(
        &self,
        case: &Path,
        entries: &[SummaryEntry],
        is_asked: impl Fn(Option<&str>) -> bool,
    ) -> Vec<SummaryEntry> {
        let unmatched = self.match_up(case, entries).1.into_iter();
        let unmatched =
            unmatched.filter(|earlier| is_asked(self.devices[earlier.device].id.as_deref()));
        unmatched
            .filter_map(|earlier| {
                self.lost(
                    case,
                    earlier,
                    "the baseline has this result, and this run has none",
                )
            })
            .collect()
    }

    /// What stands for `case` in a summary until the run has reached it, so that a killed run loses no earlier result.
    pub fn carried_over(
        &self,
        case: &Path,
        is_asked: impl Fn(Option<&str>) -> bool,
    ) -> Vec<SummaryEntry> {
        let mut entries = Vec::new();
        for earlier in self.cases.get(&key(case)).into_iter().flatten() {
            let device_id = &self.devices[earlier.device].id;
            if is_asked(device_id.as_deref()) {
                entries.push(SummaryEntry::not_run(
                    case,
                    device_id.clone(),
                    "the run has not reached this case",
                ));
            }
        }
        self.compare(&mut entries);
        entries
    }

    fn lost(&self, case: &Path, earlier: &Earlier, why: &str) -> Option<SummaryEntry> {
        let mut entry = SummaryEntry::not_run(case, self.devices[earlier.device].id.clone(), why);
        (entry.change, entry.was) = (Some(Change::Lost), Some(earlier.verdict));
        (earlier.verdict.status() != Status::Incomplete).then_some(entry)
    }

    fn partners(&self, entries: &[SummaryEntry]) -> (Vec<Option<&Earlier>>, Vec<&Earlier>) {
        self.match_up(
            entries.first().map_or("", |entry| &entry.case).as_ref(),
            entries,
        )
    }

    /// The earlier result for each entry, and those that are left.
    fn match_up(
        &self,
        case: &Path,
        entries: &[SummaryEntry],
    ) -> (Vec<Option<&Earlier>>, Vec<&Earlier>) {
        let rules: [fn(&Device, &SummaryEntry) -> bool; 3] = [
            |then, now| then.id == now.device_id && then.description == now.device,
            |then, now| then.id == now.device_id,
            // A device that could not be opened has only the name that was asked for, if any.
            |then, now| {
                let kinds = [&then.id, &now.device_id].map(|id| kind(id.as_deref()));
                now.device.is_none()
                    && now.verdict.status() != Status::Clean
                    && ["", kinds[0]].contains(&kinds[1])
            },
        ];
        let mut left: Vec<_> = self.cases.get(&key(case)).into_iter().flatten().collect();
        let mut partners = vec![None; entries.len()];
        for fits in rules {
            for (partner, entry) in partners
                .iter_mut()
                .zip(entries)
                .filter(|(partner, _)| partner.is_none())
            {
                let found = left
                    .iter()
                    .position(|earlier| fits(&self.devices[earlier.device], entry));
                *partner = found.map(|index| left.remove(index));
            }
        }
        (partners, left)
    }

    fn add(&mut self, entry: SummaryEntry) {
        self.signatures.extend(entry.signature.clone());
        if entry.generated.is_some() {
            return;
        }
        let device = Device {
            id: entry.device_id,
            description: entry.device,
            versions: entry.versions,
        };
        let device = self
            .devices
            .iter()
            .position(|known| *known == device)
            .unwrap_or_else(|| {
                self.devices.push(device);
                self.devices.len() - 1
            });
        let carried_over = entry.was.filter(|_| entry.verdict == Verdict::NotRun);
        let earlier = Earlier {
            device,
            verdict: entry.verdict,
            carried_over,
            signature: entry.signature.map(Into::into),
        };
        let all = self.cases.entry(key(entry.case)).or_default();
        *all = std::mem::take(all).into_iter().chain([earlier]).collect();
    }
}

impl Device {
    fn changes(&self, now: &SummaryEntry) -> Vec<VersionChange> {
        let change = |name: &str, from: &String, to: &String| {
            let device_id = now.device_id.clone().unwrap_or_default();
            (from != to).then(|| VersionChange {
                device_id,
                name: name.into(),
                from: from.clone(),
                to: to.clone(),
            })
        };
        let pairs = self.versions.iter().filter_map(|(name, from)| {
            change(
                name,
                from,
                &now.versions.iter().find(|(other, _)| other == name)?.1,
            )
        });
        match pairs.collect::<Vec<_>>() {
            changes if !changes.is_empty() => changes,
            _ => Vec::from_iter(
                self.description
                    .as_ref()
                    .zip(now.device.as_ref())
                    .and_then(|(from, to)| change("the device", from, to)),
            ),
        }
    }
}

impl<'de> Deserialize<'de> for Baseline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Baseline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of results")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_element()? {
            self.add(entry);
        }
        Ok(self)
    }
}
