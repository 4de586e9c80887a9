//! An earlier summary, and how results compare with it. Results are matched by case and device.
//! A program's launches come and go, so theirs are matched by kernel, device, verdict and cause.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{fmt, mem};

use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};

use crate::device::DeviceSpec;
use crate::diagnostic::Rejection;
use crate::results::{Change, Summary, SummaryEntry, VersionChange};
use crate::signature::Bug;
use crate::verdict::{Status, Verdict};

/// The parts of a summary that a comparison needs. A summary can be large, so the rest is dropped
/// as it is read.
#[derive(Default)]
pub struct Baseline {
    cases: BTreeMap<PathBuf, Box<[EarlierResult]>>,
    kernels: BTreeMap<KernelOnDevice, BTreeSet<(Verdict, Option<Bug>)>>,
    devices: Vec<EarlierDevice>,
    /// The bugs of all its findings, and those that its campaigns knew from the start.
    pub bugs: BTreeSet<Bug>,
    /// The baseline's run did not come to its end.
    pub is_unfinished: bool,
}

/// A kernel's name, and a device's id.
type KernelOnDevice = (String, Option<String>);

struct EarlierResult {
    /// An index into [`Baseline::devices`].
    device: usize,
    verdict: Verdict,
    /// For a case that did not run, its verdict in the baseline's own baseline.
    carried_over: Option<Verdict>,
    bug: Option<Box<Bug>>,
}

#[derive(PartialEq)]
struct EarlierDevice {
    id: Option<String>,
    description: Option<String>,
    versions: Vec<(String, String)>,
}

/// The results of one case in this run, paired with those in the baseline.
struct Matching<'a> {
    /// For each result of this run, the earlier one on the same device.
    partners: Vec<Option<&'a EarlierResult>>,
    /// The earlier results that have no partner.
    unmatched: Vec<&'a EarlierResult>,
}

/// Returns the path by which a case is matched, so that `./a` and `a` are one case.
pub fn case_key(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref()
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect()
}

/// Returns the part of a device's id before any colon, such as `level-zero` of `level-zero:0`.
pub fn device_family(device_id: Option<&str>) -> &str {
    device_id
        .and_then(|id| id.split(':').next())
        .unwrap_or_default()
}

fn change_between(earlier: Option<Verdict>, now: Verdict) -> Change {
    let Some(earlier) = earlier else {
        return Change::New;
    };
    if earlier == now {
        return Change::Same;
    }
    match (earlier.status(), now.status()) {
        (Status::Incomplete, _) => Change::New,
        (_, Status::Incomplete) => Change::Lost,
        (Status::Finding | Status::UserError, Status::Clean) => Change::Fixed,
        _ => Change::New,
    }
}

/// Returns a device's place in the order in which the default devices are tried.
fn default_rank(device_id: Option<&str>) -> Option<usize> {
    DeviceSpec::DEFAULTS
        .iter()
        .position(|spec| spec.to_string() == device_family(device_id))
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Rejection> {
        let summary = Summary::<Self>::read(path)?;
        let mut baseline = summary.results;
        baseline.bugs.extend(summary.run.known_bugs());
        baseline.is_unfinished = summary.run.unfinished;
        if baseline.is_unfinished {
            for earlier in baseline.cases.values_mut().flatten() {
                earlier.verdict = earlier.carried_over.unwrap_or(earlier.verdict);
            }
        }
        Ok(baseline)
    }

    /// Lists the baseline's cases, except for generated ones.
    pub fn cases(&self) -> impl Iterator<Item = &Path> {
        self.cases.keys().map(PathBuf::as_path)
    }

    /// Sets `change` in the results of one case, and returns what has changed in their devices.
    pub fn compare(&self, entries: &mut [SummaryEntry]) -> Vec<VersionChange> {
        let Some(first) = entries.first() else {
            return Vec::new();
        };
        if first.in_program.kernel().is_some() {
            return entries
                .iter_mut()
                .flat_map(|it| self.compare_launch(it))
                .collect();
        }
        let partners = self.match_results(first.case.as_ref(), entries).partners;
        let mut version_changes = Vec::new();
        for (entry, earlier) in entries.iter_mut().zip(partners) {
            let earlier_verdict = earlier.map(|earlier| earlier.verdict);
            entry.change = Some(change_between(earlier_verdict, entry.verdict));
            entry.was = earlier_verdict.filter(|&verdict| verdict != entry.verdict);
            if self.knows_generated_finding(entry) {
                entry.change = Some(Change::Same);
            }
            let Some(earlier) = earlier else { continue };

            // A case that never reached a device hands on what was known of it.
            let device = self.device_of(earlier);
            let is_unreached = entry.verdict == Verdict::NotRun && entry.device.is_none();
            if is_unreached {
                entry.device_id = device.id.clone();
            }
            if (entry.was.is_none() || is_unreached) && entry.signature.is_none() {
                entry.set_bug(earlier.bug.as_deref().cloned());
            }
            version_changes.extend(device.changes_in(entry));
        }
        version_changes
    }

    /// Whether the baseline tells the causes of this kernel's failures apart, so that a finding
    /// must be shrunk before it is known to be an old one.
    pub fn needs_cause(&self, entry: &SummaryEntry) -> bool {
        self.outcomes_of_kernel(entry)
            .any(|(verdict, bug)| *verdict == entry.verdict && bug.is_some())
    }

    fn outcomes_of_kernel(
        &self,
        entry: &SummaryEntry,
    ) -> impl Iterator<Item = &(Verdict, Option<Bug>)> + Clone + use<'_> {
        let kernel = entry.in_program.kernel().unwrap_or_default();
        let key = (kernel.to_owned(), entry.device_id.clone());
        self.kernels.get(&key).into_iter().flatten()
    }

    fn compare_launch(&self, entry: &mut SummaryEntry) -> Vec<VersionChange> {
        let mut outcomes = self.outcomes_of_kernel(entry);
        let is_same = outcomes.clone().any(|(verdict, earlier)| {
            let both = earlier.as_ref().zip(entry.bug());
            let differs = both.is_some_and(|(earlier, bug)| !earlier.is_shown_by(&bug));
            *verdict == entry.verdict && !differs
        });
        let failure = outcomes.find(|(verdict, _)| verdict.status() > Status::Incomplete);
        (entry.change, entry.was) = match failure {
            _ if is_same => (Some(Change::Same), None),
            Some((verdict, _)) if entry.verdict.status() == Status::Clean => {
                (Some(Change::Fixed), Some(*verdict))
            }
            _ => (Some(Change::New), None),
        };

        let mut devices = self.devices.iter();
        if devices
            .clone()
            .any(|device| device.has_same_description(entry))
        {
            return Vec::new();
        }
        let device = devices.find(|device| device.has_same_id(entry));
        device
            .map(|device| device.changes_in(entry))
            .unwrap_or_default()
    }

    /// Returns a lost result if a case on the default devices ran on a better one in the baseline.
    pub fn lost_by_fallback(&self, entries: &[SummaryEntry]) -> Option<SummaryEntry> {
        let entry = entries.first()?;
        let case = Path::new(&entry.case);
        let matching = self.match_results(case, entries);
        if matching.partners[0].is_some() {
            return None;
        }
        let rank_now = default_rank(entry.device_id.as_deref())?;
        let was_better = |earlier: &&EarlierResult| {
            let rank = default_rank(self.device_of(earlier).id.as_deref());
            rank.is_some_and(|rank| rank < rank_now)
        };
        let reason =
            "the case ran on this device in the baseline, but had to use another in this run";
        matching
            .unmatched
            .into_iter()
            .filter(was_better)
            .find_map(|earlier| self.lost(case, earlier, reason))
    }

    /// Returns a lost result for each earlier one of `case` that has no partner among `entries`.
    /// Only the devices whose ids `is_requested` count.
    pub fn missing(
        &self,
        case: &Path,
        entries: &[SummaryEntry],
        is_requested: impl Fn(Option<&str>) -> bool,
    ) -> Vec<SummaryEntry> {
        let reason = "the baseline has this result, and this run has none";
        self.match_results(case, entries)
            .unmatched
            .into_iter()
            .filter(|earlier| is_requested(self.device_of(earlier).id.as_deref()))
            .filter_map(|earlier| self.lost(case, earlier, reason))
            .collect()
    }

    /// Returns what stands for `case` in a summary until the run reaches it, so that a run that is
    /// killed loses no earlier result.
    pub fn carried_over(
        &self,
        case: &Path,
        is_requested: impl Fn(Option<&str>) -> bool,
    ) -> Vec<SummaryEntry> {
        let mut entries = Vec::new();
        for earlier in self.results_of(case) {
            let device_id = &self.device_of(earlier).id;
            if is_requested(device_id.as_deref()) {
                let reason = "the run has not reached this case";
                entries.push(SummaryEntry::not_run(case, device_id.clone(), reason));
            }
        }
        self.compare(&mut entries);
        entries
    }

    /// Generated kernels differ from run to run, so their findings are matched by cause.
    fn knows_generated_finding(&self, entry: &SummaryEntry) -> bool {
        let bug = entry.bug().filter(|_| entry.generated.is_some());
        bug.is_some_and(|bug| self.bugs.iter().any(|known| known.is_shown_by(&bug)))
    }

    /// Returns the entry for a result that this run lacks, unless it did not run before either.
    fn lost(&self, case: &Path, earlier: &EarlierResult, reason: &str) -> Option<SummaryEntry> {
        if earlier.verdict.status() == Status::Incomplete {
            return None;
        }
        let mut entry = SummaryEntry::not_run(case, self.device_of(earlier).id.clone(), reason);
        entry.change = Some(Change::Lost);
        entry.was = Some(earlier.verdict);
        Some(entry)
    }

    /// Pairs results by each rule in turn, from the strictest to the loosest.
    fn match_results(&self, case: &Path, entries: &[SummaryEntry]) -> Matching<'_> {
        let rules = [
            EarlierDevice::has_same_description,
            EarlierDevice::has_same_id,
            EarlierDevice::may_be_the_unopened_device,
        ];
        let mut partners = vec![None; entries.len()];
        let mut unmatched = Vec::from_iter(self.results_of(case));
        for matches in rules {
            for (partner, entry) in partners.iter_mut().zip(entries) {
                if partner.is_some() {
                    continue;
                }
                let found = unmatched
                    .iter()
                    .position(|earlier| matches(self.device_of(earlier), entry));
                if let Some(index) = found {
                    *partner = Some(unmatched.remove(index));
                }
            }
        }
        Matching {
            partners,
            unmatched,
        }
    }

    fn results_of(&self, case: &Path) -> &[EarlierResult] {
        self.cases
            .get(&case_key(case))
            .map_or(&[], |results| results)
    }

    fn device_of(&self, earlier: &EarlierResult) -> &EarlierDevice {
        &self.devices[earlier.device]
    }

    fn add(&mut self, entry: SummaryEntry) {
        let bug = entry.bug();
        self.bugs.extend(bug.clone());
        // No later run has these cases again.
        if entry.generated.is_some() || entry.found_in.is_some() {
            return;
        }
        let device = self.intern(EarlierDevice {
            id: entry.device_id.clone(),
            description: entry.device,
            versions: entry.versions,
        });
        if let Some(kernel) = entry.in_program.kernel() {
            let outcomes = self.kernels.entry((kernel.to_owned(), entry.device_id));
            outcomes.or_default().insert((entry.verdict, bug));
            return;
        }
        let did_not_run = entry.verdict == Verdict::NotRun;
        let earlier = EarlierResult {
            device,
            verdict: entry.verdict,
            carried_over: if did_not_run { entry.was } else { None },
            bug: bug.map(Box::new),
        };

        // A boxed slice holds no spare capacity, which adds up over a large suite.
        let results = self.cases.entry(case_key(entry.case)).or_default();
        *results = mem::take(results).into_iter().chain([earlier]).collect();
    }

    /// Returns the device's index in `devices`, and adds it there if it is new.
    fn intern(&mut self, device: EarlierDevice) -> usize {
        if let Some(index) = self.devices.iter().position(|known| *known == device) {
            return index;
        }
        self.devices.push(device);
        self.devices.len() - 1
    }
}

impl EarlierDevice {
    fn has_same_id(&self, entry: &SummaryEntry) -> bool {
        self.id == entry.device_id
    }

    fn has_same_description(&self, entry: &SummaryEntry) -> bool {
        self.has_same_id(entry) && self.description == entry.device
    }

    /// A device that could not be opened has only the name that the user asked for, if any.
    fn may_be_the_unopened_device(&self, entry: &SummaryEntry) -> bool {
        let is_unopened = entry.device.is_none() && entry.verdict.status() != Status::Clean;
        let family = device_family(entry.device_id.as_deref());
        is_unopened && (family.is_empty() || family == device_family(self.id.as_deref()))
    }

    /// Lists the versions that differ in this result's device, or else its changed description.
    fn changes_in(&self, entry: &SummaryEntry) -> Vec<VersionChange> {
        let change = |name: &str, from: &str, to: &str| VersionChange {
            device_id: entry.device_id.clone().unwrap_or_default(),
            name: name.to_owned(),
            from: from.to_owned(),
            to: to.to_owned(),
        };
        let mut changes = Vec::new();
        for (name, from) in &self.versions {
            if let Some((_, to)) = entry.versions.iter().find(|(other, _)| other == name)
                && from != to
            {
                changes.push(change(name, from, to));
            }
        }
        if changes.is_empty()
            && let (Some(from), Some(to)) = (&self.description, &entry.device)
            && from != to
        {
            changes.push(change("the device", from, to));
        }
        changes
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
