//! A run on generated kernels, which learns what it has found and looks for something else.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;

use parking_lot::Mutex;

use super::{Examiner, Member};
use crate::case::CaseFile;
use crate::fault::Fault;
use crate::generate::generate;
use crate::interrupt;
use crate::report::CaseResult;
use crate::verdict::Verdict;

const MAX_WEIGHT: usize = 6;

pub struct Campaign {
    seed: u64,
    pub deadline: Option<Instant>,
    causes: Mutex<BTreeMap<String, Cause>>,
}

/// The findings with one signature.
#[derive(Clone, Default)]
pub struct Cause {
    pub findings: usize,
    /// It was understood before this campaign.
    pub is_known: bool,
    pub report: Option<PathBuf>,
}

impl Campaign {
    pub fn new(seed: u64) -> Self {
        Self { seed, deadline: None, causes: Mutex::default() }
    }

    pub fn know(&self, signature: &str) {
        self.causes.lock().insert(signature.to_owned(), Cause { is_known: true, ..Cause::default() });
    }

    /// By signature.
    pub fn causes(&self) -> BTreeMap<String, Cause> {
        self.causes.lock().clone()
    }

    pub fn is_over(&self) -> bool {
        interrupt::is_asked() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Kernel `number`, as far as it is known what to avoid.
    pub fn kernel(&self, number: u64) -> (Member, CaseFile) {
        // A fault that comes again despite the lack of one of its operations loses more of them.
        let times = |(signature, cause): (String, Cause)| vec![signature; cause.findings.clamp(1, MAX_WEIGHT)];
        let (name, avoid) =
            (format!("fuzz-{}-{number}", self.seed), Vec::from_iter(self.causes().into_iter().flat_map(times)));
        let case = generate(self.seed, number, &avoid)
            .map_err(|error| Fault::new(format!("the generator made no module: {error}")).is(Verdict::InvalidKernel));
        (Member { path: name.clone().into(), is_named: false, report_name: name }, CaseFile { case, known: Vec::new() })
    }

    /// Only the first finding with each signature gets a report.
    pub fn try_kernel(&self, number: u64, examiner: &Examiner) -> Vec<CaseResult> {
        let (member, file) = self.kernel(number);
        let is_news = |result: &CaseResult| {
            let mut causes = self.causes.lock();
            let cause = causes.entry(result.signature().unwrap_or_default().to_owned()).or_default();
            cause.findings += 1;
            cause.findings == 1 && !cause.is_known
        };
        let results = examiner.examine(&member, &file, &is_news);
        for result in &results {
            if let (Some(signature), Some(Ok(report))) = (result.signature(), &result.report) {
                self.causes.lock().entry(signature.to_owned()).or_default().report = Some(report.clone());
            }
        }
        results
    }
}
