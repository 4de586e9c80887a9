//! The process that runs the cases, apart from the one that keeps their results.
//!
//! ```text
//! zediff ═══ sockets ═══► zediff executor ═══ sockets ═══► zediff worker
//! results, outputs        front ends, reference,           one driver
//!                         shrinking, reports
//! ```
//!
//! A Rust program that runs out of memory or stack cannot go on, and not all work can be told to stop. So the cases
//! run in a process that may die or be killed. After a death, each case that was under way gets a fresh process to
//! itself, which shows whose fault it was.

mod process;
mod protocol;
mod server;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use zediff_host::scratch::Scratch;

pub use self::server::executor_main;

use self::process::{Failure, Process};
use self::protocol::Setup;
use super::{Observer, Plan, ResultRecord, Task};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::internal_error::InternalError;
use crate::interrupt;
use crate::oracle::Assessment;
use crate::signature::Signature;
use crate::verdict::Verdict;

/// For a process that is killed by others, which says nothing of the case that it had.
const TRIES: usize = 20;

/// Runs tasks for any number of threads at once.
pub struct Executor {
    setup: Setup,
    process: Mutex<Option<Arc<Process>>>,
    /// A task that is to run alone holds this for writing.
    turn: RwLock<()>,
    /// It comes last, so that it is removed after the process has ended.
    _scratch: Option<Scratch>,
}

impl Executor {
    /// `executable executor` must call [`executor_main`]. A case that needs no temporary file runs without a folder.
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
            turn: RwLock::default(),
            _scratch: scratch.ok(),
        }
    }

    /// One result for each target, whatever happens.
    pub fn examine(&self, task: &Task, observer: &dyn Observer) -> Vec<ResultRecord> {
        let progress = Progress {
            observer,
            records: RefCell::default(),
            news: RefCell::default(),
        };
        let among_others = {
            let _turn = self.turn.read();
            self.try_once(task, &progress)
        };
        let result = match among_others {
            Ok(records) => return records,
            Err(Failure::Interrupted) => Err(Failure::Interrupted),
            Err(_) => self.try_alone(task, &progress),
        };
        result.unwrap_or_else(|failure| self.salvage(task, progress.records.into_inner(), &failure))
    }

    fn try_once(&self, task: &Task, observer: &dyn Observer) -> Result<Vec<ResultRecord>, Failure> {
        if interrupt::is_asked() {
            return Err(Failure::Interrupted);
        }
        let process = {
            let mut current = self.process.lock();
            current.take_if(|process| process.has_ended());
            match &*current {
                Some(process) => Arc::clone(process),
                None => Arc::clone(current.insert(Arc::new(Process::start(&self.setup)?))),
            }
        };
        process.examine(task, observer)
    }

    fn try_alone(
        &self,
        task: &Task,
        observer: &dyn Observer,
    ) -> Result<Vec<ResultRecord>, Failure> {
        let _turn = self.turn.write();
        // The modules of other cases take memory too.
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

    /// The results that were known before the failure, and the failure for the other targets.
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
            (None, _) => ResultRecord::without_device(&task.member, target, assessment()),
            (Some(record), _) if !record.is_preliminary => record,
            (Some(record), Failure::Internal(error)) => {
                record.after_internal_error(&task.member, target, error)
            }
            (Some(record), _) => record.unshrunk(&failure.to_string()),
        };
        self.setup.plan.targets.iter().map(record).collect()
    }
}

/// Passes each call on to an observer, and remembers the task's latest results over all its tries.
struct Progress<'a> {
    observer: &'a dyn Observer,
    records: RefCell<Vec<ResultRecord>>,
    /// The answer for each target. Asked twice, a campaign would take a finding for a repeat of itself.
    news: RefCell<HashMap<usize, bool>>,
}

impl Observer for Progress<'_> {
    fn show_activity(&self, activity: &str) {
        self.observer.show_activity(activity);
    }

    fn match_baseline(&self, records: &[ResultRecord]) -> Vec<bool> {
        self.observer.match_baseline(records)
    }

    fn keep(&self, records: &[ResultRecord]) {
        self.records.replace(records.to_vec());
        self.observer.keep(records);
    }

    fn save(&self, records: &[ResultRecord]) {
        self.records.replace(records.to_vec());
        self.observer.save(records);
    }

    fn is_news(&self, target: usize, signature: &Signature) -> bool {
        *self
            .news
            .borrow_mut()
            .entry(target)
            .or_insert_with(|| self.observer.is_news(target, signature))
    }
}
