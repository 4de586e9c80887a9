//! The process that runs the cases, apart from the one that keeps their results.
//!
//! ```text
//! zediff ═══ sockets ═══► zediff executor ═══ sockets ═══► zediff worker
//! results, outputs        front ends, reference,           one driver
//!                         shrinking, reports
//! ```
//!
//! A Rust program that runs out of memory or stack cannot go on, and not all work can be told to
//! stop. So the cases run in a process that may die or be killed. After a death, each case that was
//! under way gets a fresh process to itself, which shows which of them caused it.

mod process;
mod protocol;
mod server;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use zediff_host::scratch::Scratch;

pub use self::server::executor_main;

use self::process::{Failure, Process};
use self::protocol::{Answer, Request, Setup};
use super::task::Unobserved;
use super::{Batch, Observer, Plan, ResultRecord, Task, Trial};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::internal_error::InternalError;
use crate::interrupt;
use crate::oracle::Assessment;
use crate::signature::Bug;
use crate::verdict::Verdict;

/// How often a case is tried when its process is killed from outside, which says nothing of the
/// case.
const TRIES: usize = 20;

/// Runs tasks for any number of threads at once.
pub struct Executor {
    setup: Setup,
    process: Mutex<Option<Arc<Process>>>,
    /// Each task holds this lock: for reading, or for writing if it must run alone.
    exclusion: RwLock<()>,
    /// This field comes last, so that the folder is removed only after the process has ended.
    _scratch: Option<Scratch>,
}

impl Executor {
    /// The command `executable executor` must call [`executor_main`]. If no scratch folder can be
    /// made, the cases that need no temporary file still run.
    pub fn new(executable: PathBuf, plan: Plan) -> Self {
        let scratch = Scratch::create();
        let folder = scratch
            .as_ref()
            .map(|scratch| scratch.path().into())
            .map_err(Clone::clone);
        Self {
            setup: Setup {
                plan,
                executable: executable.into(),
                scratch: folder,
            },
            process: Mutex::default(),
            exclusion: RwLock::default(),
            _scratch: scratch.ok(),
        }
    }

    /// Returns one result for each target, whatever happens to the process.
    pub fn run_task(&self, task: &Task, observer: &dyn Observer) -> Vec<ResultRecord> {
        let progress = Progress {
            observer,
            records: RefCell::default(),
            report_answers: RefCell::default(),
        };
        let among_others = {
            let _guard = self.exclusion.read();
            self.try_once(task, &progress)
        };
        let result = match among_others {
            Ok(records) => return records,
            Err(Failure::Interrupted) => Err(Failure::Interrupted),
            Err(failure) => {
                let case = task.case.path.display();
                tracing::debug!(%case, %failure, "trying the case alone");
                self.try_alone(task, &progress)
            }
        };
        result.unwrap_or_else(|failure| self.salvage(task, progress.records.into_inner(), &failure))
    }

    /// Returns a trial for each kernel. If anything goes wrong, all of them are unsettled, and the
    /// task of the kernel that is to blame meets the same trouble.
    pub fn run_batch(&self, batch: &Batch) -> Vec<(u64, Trial)> {
        let _guard = self.exclusion.read();
        match self.ask(&Request::Batch(Cow::Borrowed(batch)), &Unobserved) {
            Ok(Answer::Batch(trials)) => trials,
            _ => batch
                .numbers
                .iter()
                .map(|&number| (number, Trial::Unsettled))
                .collect(),
        }
    }

    fn try_once(&self, task: &Task, observer: &dyn Observer) -> Result<Vec<ResultRecord>, Failure> {
        match self.ask(&Request::Task(Cow::Borrowed(task)), observer)? {
            Answer::Task(records) => Ok(records),
            Answer::Batch(_) => unreachable!("an answer is of its request's kind"),
        }
    }

    fn ask(&self, request: &Request, observer: &dyn Observer) -> Result<Answer, Failure> {
        if interrupt::is_asked() {
            return Err(Failure::Interrupted);
        }
        self.running_process()?.ask(request, observer)
    }

    /// Returns the current process, or starts another if that one has ended.
    fn running_process(&self) -> Result<Arc<Process>, Failure> {
        let mut current = self.process.lock();
        current.take_if(|process| process.has_ended());
        if let Some(process) = &*current {
            return Ok(Arc::clone(process));
        }
        let process = Arc::new(Process::start(&self.setup)?);
        *current = Some(Arc::clone(&process));
        Ok(process)
    }

    fn try_alone(
        &self,
        task: &Task,
        observer: &dyn Observer,
    ) -> Result<Vec<ResultRecord>, Failure> {
        let _guard = self.exclusion.write();
        // A fresh process is started, because the modules of other cases take memory too.
        self.process.lock().take();
        for _ in 1..TRIES {
            match self.try_once(task, observer) {
                Err(Failure::Stopped(_) | Failure::Died(_)) => {}
                result => return result,
            }
        }
        self.try_once(task, observer)
            .map_err(|failure| match failure {
                Failure::Died(_) => Failure::Internal(InternalError(failure.to_string())),
                other => other,
            })
    }

    /// Returns the results that were known before the failure, and the failure for the other
    /// targets.
    fn salvage(
        &self,
        task: &Task,
        known: Vec<ResultRecord>,
        failure: &Failure,
    ) -> Vec<ResultRecord> {
        let assessment = || match failure {
            Failure::Interrupted => Rejection::interrupted().into(),
            Failure::Internal(error) => Assessment::of_internal_error(error.to_diagnostic()),
            _ => Diagnostic::new(failure)
                .with_verdict(Verdict::Unsupported)
                .into(),
        };
        let mut known = known.into_iter();
        let record = |target| match (known.next(), failure) {
            (None, _) => ResultRecord::without_device(&task.case, target, assessment()),
            (Some(record), _) if !record.is_preliminary => record,
            (Some(record), Failure::Internal(error)) => {
                record.after_internal_error(&task.case, target, error)
            }
            (Some(record), _) => record.unshrunk(&failure.to_string()),
        };
        task.targets(&self.setup.plan).iter().map(record).collect()
    }
}

/// Passes each call on to an observer, and remembers the task's latest results over all its tries.
struct Progress<'a> {
    observer: &'a dyn Observer,
    records: RefCell<Vec<ResultRecord>>,
    /// The answer of [`Observer::wants_report`] for each target. If it were asked on a second try
    /// too, a campaign would take the finding for a repeat of itself.
    report_answers: RefCell<HashMap<usize, bool>>,
}

impl Observer for Progress<'_> {
    fn show_activity(&self, activity: &str) {
        self.observer.show_activity(activity);
    }

    fn match_baseline(&self, records: &[ResultRecord]) -> Vec<bool> {
        self.observer.match_baseline(records)
    }

    fn update(&self, records: &[ResultRecord]) {
        self.records.replace(records.to_vec());
        self.observer.update(records);
    }

    fn save(&self, records: &[ResultRecord]) {
        self.records.replace(records.to_vec());
        self.observer.save(records);
    }

    fn wants_report(&self, target: usize, bug: &Bug) -> bool {
        *self
            .report_answers
            .borrow_mut()
            .entry(target)
            .or_insert_with(|| self.observer.wants_report(target, bug))
    }
}
