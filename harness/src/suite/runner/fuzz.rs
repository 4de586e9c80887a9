//! What the runner does only for the kernels of a campaign.

use super::Runner;
use super::batch::{entry_name, shared_module};
use crate::case::{Case, CaseFile};
use crate::diagnostic::Rejection;
use crate::oracle::with_module;
use crate::signature::operations;
use crate::suite::recipe::FuzzKernel;
use crate::suite::{FuzzTask, Observer, ResultRecord, Task};
use crate::verdict::{Status, Verdict};

impl Runner {
    /// Runs the kernel's cases until one fails. The result is on that case, or else on the first.
    pub(super) fn run_fuzz_kernel(
        &self,
        task: &Task,
        fuzz: &FuzzTask,
        observer: &dyn Observer,
    ) -> Vec<ResultRecord> {
        let run = |case| {
            let file = self.with_allowances(CaseFile {
                case,
                known: Vec::new(),
            });
            self.run_on(&self.plan.targets, task, &file, observer)
        };
        let FuzzKernel { cases, ingredients } = match self.make_kernel(fuzz) {
            Ok(kernel) => kernel,
            Err(rejection) => return run(Err(rejection)),
        };

        let ir = self.ir_of(&cases[0]).ok().filter(|_| fuzz.among.is_empty());
        let mut cases = cases.into_iter().map(Ok);
        let mut records = cases.next().map(run).unwrap_or_default();
        let mut launches = 1;
        let has_run = |record: &ResultRecord| {
            matches!(record.entry.verdict, Verdict::Pass | Verdict::Inconclusive)
        };
        if records.iter().any(has_run) && !records.iter().any(has_failed) {
            for further in cases.map(run) {
                launches += 1;
                if further.iter().any(has_failed) {
                    records = further;
                    break;
                }
            }
        }
        let has_failed = records.iter().any(has_failed);
        if let Some(ir) = ir
            && (has_failed || records.iter().any(has_run))
        {
            self.track_record.add(&operations(&ir), has_failed);
        }
        records[0].count_kernel(ingredients, launches);
        records
    }

    fn make_kernel(&self, fuzz: &FuzzTask) -> Result<FuzzKernel, Rejection> {
        let mut kernel = fuzz.recipe.make(fuzz.number, &self.oracle)?;
        if fuzz.among.is_empty() {
            return Ok(kernel);
        }

        let mut members = Vec::new();
        for &number in &fuzz.among {
            let member = fuzz.recipe.make(number, &self.oracle)?;
            members.push((number, self.ir_of(&member.cases[0])?));
        }
        let module = shared_module(members.iter().map(|(number, ir)| (*number, ir)));
        for case in &mut kernel.cases {
            let mut shared: Case = with_module(case, &module).unwrap_or_else(|| case.clone());
            shared.kernel.entry = Some(case.kernel.code.span.of(entry_name(fuzz.number)));
            if let Some(description) = &mut shared.description {
                *description += ", in one module with other kernels";
            }
            *case = shared;
        }
        Ok(kernel)
    }
}

fn has_failed(record: &ResultRecord) -> bool {
    record.entry.verdict.status() == Status::Finding || record.entry.internal_error
}
