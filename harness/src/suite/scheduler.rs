//! Taking a run's shard from the variables that a cluster's scheduler or a CI service sets.

use super::Shard;

/// The variables of one scheduler's job arrays.
struct ArrayVariables {
    index: &'static str,
    /// The first index, unless the scheduler does not tell it.
    first: First,
    step: Option<&'static str>,
    last: Option<&'static str>,
    count: Option<&'static str>,
}

enum First {
    Fixed(u64),
    Variable(&'static str),
    Unknown,
}

impl ArrayVariables {
    const fn index_only(index: &'static str) -> Self {
        Self {
            index,
            first: First::Unknown,
            step: None,
            last: None,
            count: None,
        }
    }

    const fn counted(index: &'static str, first: u64, count: &'static str) -> Self {
        Self {
            first: First::Fixed(first),
            count: Some(count),
            ..Self::index_only(index)
        }
    }
}

/// A CI job may submit a job array, so the clusters come first.
const ARRAYS: [ArrayVariables; 8] = [
    ArrayVariables {
        index: "SLURM_ARRAY_TASK_ID",
        first: First::Variable("SLURM_ARRAY_TASK_MIN"),
        step: Some("SLURM_ARRAY_TASK_STEP"),
        last: Some("SLURM_ARRAY_TASK_MAX"),
        count: Some("SLURM_ARRAY_TASK_COUNT"),
    },
    // PBS Professional and OpenPBS.
    ArrayVariables::index_only("PBS_ARRAY_INDEX"),
    // Torque.
    ArrayVariables::index_only("PBS_ARRAYID"),
    // Grid Engine.
    ArrayVariables {
        index: "SGE_TASK_ID",
        first: First::Variable("SGE_TASK_FIRST"),
        step: Some("SGE_TASK_STEPSIZE"),
        last: Some("SGE_TASK_LAST"),
        count: None,
    },
    // GitLab, CircleCI, Buildkite and Azure Pipelines.
    ArrayVariables::counted("CI_NODE_INDEX", 1, "CI_NODE_TOTAL"),
    ArrayVariables::counted("CIRCLE_NODE_INDEX", 0, "CIRCLE_NODE_TOTAL"),
    ArrayVariables::counted("BUILDKITE_PARALLEL_JOB", 0, "BUILDKITE_PARALLEL_JOB_COUNT"),
    ArrayVariables::counted("SYSTEM_JOBPOSITIONINPHASE", 1, "SYSTEM_TOTALJOBSINPHASE"),
];

/// The tasks that `srun` starts. A batch script itself has no number of tasks in its step.
const SRUN: ArrayVariables = ArrayVariables::counted("SLURM_PROCID", 0, "SLURM_STEP_NUM_TASKS");

/// Looks up a variable that holds a number.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<u64>;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SchedulerError {
    #[error(
        "no variable names this job's part, as SLURM_ARRAY_TASK_ID, PBS_ARRAY_INDEX or \
         CI_NODE_INDEX would; run it in a job array, or give K/N"
    )]
    NoIndex,
    #[error(
        "{0} is set, but the number of jobs is not; give auto/N for N jobs, numbered from 0 or 1"
    )]
    NoCount(&'static str),
    #[error(
        "the values of {0} are not evenly spaced; give auto/N to take each for a shard's number"
    )]
    Uneven(&'static str),
    #[error("{name} is {index}, which is not among {count} jobs")]
    OutOfRange {
        name: &'static str,
        index: u64,
        count: u64,
    },
}

/// Finds this job's shard. `jobs` is the size of the job array, if the user has given it.
pub fn shard(jobs: Option<u64>, lookup: Lookup) -> Result<Shard, SchedulerError> {
    let of_array = match ARRAYS
        .iter()
        .find_map(|array| Some((array, lookup(array.index)?)))
    {
        Some((array, index)) => Some(array.shard(index, jobs, lookup)?),
        None => None,
    };
    let of_step = lookup(SRUN.index).and_then(|index| SRUN.shard(index, None, lookup).ok());
    match (of_array, of_step) {
        (Some(job), Some(task)) => Ok(Shard {
            part: (job.part - 1)
                .saturating_mul(task.of)
                .saturating_add(task.part),
            of: job.of.saturating_mul(task.of),
        }),
        (Some(only), None) | (None, Some(only)) => Ok(only),
        (None, None) => Err(SchedulerError::NoIndex),
    }
}

impl ArrayVariables {
    fn shard(
        &self,
        index: u64,
        jobs: Option<u64>,
        lookup: Lookup,
    ) -> Result<Shard, SchedulerError> {
        let (part, of) = match (jobs, &self.first) {
            (Some(jobs), First::Fixed(first)) => (index.saturating_add(1) - first, jobs),
            // This gives each of 0 to N - 1 a shard of its own, and each of 1 to N too.
            (Some(jobs), _) if index == 0 => (jobs, jobs),
            (Some(jobs), _) => (index, jobs),
            (None, _) => self.position(index, lookup)?,
        };
        if !(1..=of).contains(&part) {
            return Err(SchedulerError::OutOfRange {
                name: self.index,
                index,
                count: of,
            });
        }
        Ok(Shard { part, of })
    }

    /// Returns the position of a job among all, counted from 1, and their number.
    fn position(&self, index: u64, lookup: Lookup) -> Result<(u64, u64), SchedulerError> {
        let no_count = SchedulerError::NoCount(self.index);
        let first = match self.first {
            First::Fixed(first) => Some(first),
            First::Variable(name) => lookup(name),
            First::Unknown => None,
        };
        let Some(first) = first else {
            return Err(no_count);
        };
        let step = self.step.and_then(lookup).unwrap_or(1).max(1);
        let position_of = |index: u64| {
            let steps = index.checked_sub(first).map(|distance| distance / step);
            steps.map_or(0, |steps| steps.saturating_add(1))
        };

        let spanned = self.last.and_then(lookup).map(position_of);
        let count = self.count.and_then(lookup).or(spanned).ok_or(no_count)?;
        if spanned.is_some_and(|spanned| spanned != count) {
            return Err(SchedulerError::Uneven(self.index));
        }
        Ok((position_of(index), count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shard_in(
        jobs: Option<u64>,
        variables: &[(&str, u64)],
    ) -> Result<(u64, u64), SchedulerError> {
        let lookup = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1);
        shard(jobs, &lookup).map(|shard| (shard.part, shard.of))
    }

    fn slurm_array(id: u64, [min, max, step, count]: [u64; 4]) -> Vec<(&'static str, u64)> {
        vec![
            ("SLURM_ARRAY_TASK_ID", id),
            ("SLURM_ARRAY_TASK_MIN", min),
            ("SLURM_ARRAY_TASK_MAX", max),
            ("SLURM_ARRAY_TASK_STEP", step),
            ("SLURM_ARRAY_TASK_COUNT", count),
            ("SLURM_PROCID", 0),
        ]
    }

    #[test]
    fn an_array_may_start_anywhere_and_have_a_step() {
        assert_eq!(shard_in(None, &slurm_array(0, [0, 3, 1, 4])), Ok((1, 4)));
        assert_eq!(shard_in(None, &slurm_array(4, [1, 4, 1, 4])), Ok((4, 4)));
        assert_eq!(
            shard_in(None, &slurm_array(20, [10, 30, 10, 3])),
            Ok((2, 3))
        );
    }

    #[test]
    fn an_array_with_gaps_needs_its_size() {
        let variables = slurm_array(7, [3, 8, 1, 3]);
        let uneven = SchedulerError::Uneven("SLURM_ARRAY_TASK_ID");
        assert_eq!(shard_in(None, &variables), Err(uneven));
        assert_eq!(shard_in(Some(16), &variables), Ok((7, 16)));
    }

    #[test]
    fn the_tasks_of_srun_divide_their_job() {
        let step = [("SLURM_STEP_NUM_TASKS", 2), ("SLURM_PROCID", 1)];
        assert_eq!(shard_in(None, &step), Ok((2, 2)));
        let both = [&step[..], &slurm_array(3, [1, 4, 1, 4])].concat();
        assert_eq!(shard_in(None, &both), Ok((6, 8)));
        assert_eq!(shard_in(None, &step[1..]), Err(SchedulerError::NoIndex));
    }

    #[test]
    fn pbs_needs_the_size_and_may_count_from_0_or_1() {
        let part = |index| {
            shard_in(Some(3), &[("PBS_ARRAY_INDEX", index)])
                .map(|it| it.0)
                .ok()
        };
        assert_eq!(
            [0, 1, 2, 3, 4].map(part),
            [Some(3), Some(1), Some(2), Some(3), None]
        );
        let no_count = SchedulerError::NoCount("PBS_ARRAY_INDEX");
        assert_eq!(shard_in(None, &[("PBS_ARRAY_INDEX", 1)]), Err(no_count));
    }

    #[test]
    fn each_service_counts_from_its_own_first_index() {
        assert_eq!(
            shard_in(None, &[("CI_NODE_INDEX", 1), ("CI_NODE_TOTAL", 3)]),
            Ok((1, 3))
        );
        assert_eq!(
            shard_in(None, &[("CIRCLE_NODE_INDEX", 1), ("CIRCLE_NODE_TOTAL", 3)]),
            Ok((2, 3))
        );
        assert!(shard_in(None, &[("CI_NODE_INDEX", 0), ("CI_NODE_TOTAL", 3)]).is_err());
    }
}
