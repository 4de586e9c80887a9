//! Trying the kernels of a [`Batch`] in shared modules.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rspirv::spirv::ExecutionMode;

use super::{Runner, agreement_of};
use crate::case::Case;
use crate::device::{Device, DeviceOutcome, DeviceSpec, InSharedModule, Job, can_share_module};
use crate::diagnostic::Rejection;
use crate::generate::KERNEL_NAME;
use crate::interrupt;
use crate::ir::{InstructionExt, Ir, Op};
use crate::oracle::Assessment;
use crate::results::CaseResult;
use crate::signature::{Operation, operations};
use crate::suite::device_pool::DeviceHandle;
use crate::suite::recipe::FuzzKernel;
use crate::suite::{Batch, CasePath, Target, Trial};
use crate::verdict::{Status, Verdict};

/// A larger kernel takes so long to compile that sharing a module gains nothing.
const MAX_SHARED_INSTRUCTIONS: usize = 1000;
/// With more kernels in a module, hardly any more time is saved.
const MAX_MODULE_SIZE: usize = 24;
/// A build of a shared module gets this long, and [`TIME_PER_KERNEL`] more for each kernel. Then it
/// is given up, and its kernels are tried in smaller modules.
const TIME_TO_START: Duration = Duration::from_secs(2);
const TIME_PER_KERNEL: Duration = Duration::from_millis(300);

/// A kernel of the batch.
struct Member {
    number: u64,
    path: CasePath,
    kernel: FuzzKernel,
    ir: Ir,
    operations: BTreeSet<Operation>,
    /// The result on each target so far. A member that lacks one is tried on no further target.
    results: Vec<CaseResult>,
    failed_among: Option<Vec<u64>>,
}

/// What the kernels of one module must agree in, because a compiler applies it to all of them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ModuleKind {
    build_options: String,
    version: u32,
    forbids_contraction: bool,
}

impl Member {
    fn module_kind(&self) -> ModuleKind {
        let mut modes = self.ir.globals_with(Op::ExecutionMode);
        ModuleKind {
            build_options: self.kernel.cases[0].kernel.build_options.clone(),
            version: self.ir.version,
            forbids_contraction: modes
                .any(|it| it.operands[1] == ExecutionMode::ContractionOff.into()),
        }
    }
}

pub fn entry_name(number: u64) -> String {
    format!("{KERNEL_NAME}_{number}")
}

/// Copies generated kernels, each with its number, into one module.
pub fn shared_module<'a>(kernels: impl Iterator<Item = (u64, &'a Ir)>) -> Ir {
    let mut module = Ir::new(0);
    for (number, ir) in kernels {
        if module.globals.is_empty() {
            let header = ir.globals.iter();
            let header = header.filter(|it| matches!(it.op(), Op::MemoryModel | Op::Source));
            module.globals.extend(header.cloned());
        }
        let entry_point = ir
            .entry_point(KERNEL_NAME)
            .expect("the generator names its kernel");
        module.add_entry_point_of(ir, entry_point, &entry_name(number));
    }
    module
}

impl Runner {
    /// Returns one trial for each of the batch's numbers, with that number.
    pub fn run_batch(&self, batch: &Batch) -> Vec<(u64, Trial)> {
        let deadline = batch.time_left.map(|time| Instant::now() + time);
        let mut trials = Vec::new();
        let mut members = Vec::new();
        for &number in &batch.numbers {
            match self.member(batch, number) {
                Ok(member) => members.push(member),
                Err(_) => trials.push((number, Trial::Unsettled)),
            }
        }

        for (index, target) in self.plan.targets.iter().enumerate() {
            let Some(mut device) = self.device_for_batch(target) else {
                break;
            };
            let mut kinds = BTreeMap::<ModuleKind, Vec<&mut Member>>::new();
            for member in &mut members {
                if member.results.len() == index && self.may_share(member, &device) {
                    kinds.entry(member.module_kind()).or_default().push(member);
                }
            }
            for alike in kinds.values_mut() {
                let modules = alike.len().div_ceil(MAX_MODULE_SIZE);
                let size = alike.len().div_ceil(modules);
                for module in alike.chunks_mut(size) {
                    if deadline.is_none_or(|deadline| Instant::now() < deadline) {
                        self.try_module(module, &mut device);
                    }
                }
            }
        }
        trials.extend(
            members
                .into_iter()
                .map(|member| (member.number, self.trial_of(member))),
        );
        trials
    }

    fn member(&self, batch: &Batch, number: u64) -> Result<Member, Rejection> {
        let kernel = batch.recipe.make(number, &self.oracle)?;
        let ir = self.ir_of(&kernel.cases[0])?;
        Ok(Member {
            number,
            path: batch.recipe.path(number),
            operations: operations(&ir),
            ir,
            kernel,
            results: Vec::new(),
            failed_among: None,
        })
    }

    pub(super) fn ir_of(&self, case: &Case) -> Result<Ir, Rejection> {
        Ok(Ir::of(&self.oracle.program(case)?.module))
    }

    fn device_for_batch(&self, target: &Target) -> Option<DeviceHandle> {
        match target {
            Target::Device(DeviceSpec::Recorded | DeviceSpec::Replay(_)) => None,
            Target::Device(spec) => self.devices.take(spec).ok(),
            Target::DefaultDevice => {
                let mut defaults = DeviceSpec::DEFAULTS.into_iter();
                defaults.find_map(|spec| self.devices.take(&spec).ok())
            }
            Target::Reference | Target::InProgram(_) => None,
        }
    }

    fn may_share(&self, member: &Member, device: &DeviceHandle) -> bool {
        let case = &member.kernel.cases[0];
        let suits_device = |jobs: Vec<Job>| can_share_module(&jobs[0], device.info());
        member.kernel.ingredients.instructions <= MAX_SHARED_INSTRUCTIONS
            && !self.track_record.is_likely_to_fail(&member.operations)
            && self.oracle.with_build_jobs(&[case], suits_device) == Some(true)
    }

    /// Builds the members as one module and runs them, or else tries each half of them. Returns
    /// whether the whole module was built.
    fn try_module(&self, members: &mut [&mut Member], device: &mut DeviceHandle) -> bool {
        if members.len() < 2 || interrupt::must_stop() {
            return false;
        }
        let numbers = Vec::from_iter(members.iter().map(|member| member.number));
        let names = Vec::from_iter(numbers.iter().copied().map(entry_name));
        let spirv =
            shared_module(members.iter().map(|member| (member.number, &member.ir))).to_binary();
        let build_time = TIME_TO_START + TIME_PER_KERNEL * members.len() as u32;
        let mut shared = InSharedModule {
            device,
            spirv: &spirv,
            entry: &names[0],
            build_timeout: self.plan.settings.timeout.min(build_time),
        };

        let cases = Vec::from_iter(members.iter().map(|member| &member.kernel.cases[0]));
        let build = self.oracle.with_build_jobs(&cases, |jobs| {
            shared.build(&Vec::from_iter(names.iter().map(String::as_str).zip(jobs)))
        });
        if !matches!(build, Some(DeviceOutcome::Built { .. })) {
            let (front, back) = members.split_at_mut(members.len() / 2);
            let is_front_built = self.try_module(front, device);
            let is_back_built = self.try_module(back, device);
            let has_died = matches!(build, Some(DeviceOutcome::Crashed { .. }));
            if has_died && is_front_built && is_back_built {
                members[0].results.pop();
                members[0].failed_among = Some(numbers);
            }
            return false;
        }

        for (member, name) in members.iter_mut().zip(&names) {
            shared.entry = name;
            match self.run_member(member, &mut shared) {
                Ok(result) => member.results.push(result),
                Err(Status::Finding) => member.failed_among = Some(numbers.clone()),
                Err(_) => {}
            }
        }
        true
    }

    /// Returns the result on the member's first case, unless some case needs a closer look.
    fn run_member(&self, member: &Member, device: &mut dyn Device) -> Result<CaseResult, Status> {
        let mut first: Option<Assessment> = None;
        for case in &member.kernel.cases {
            let assessment = self.oracle.evaluate(case, device);
            let verdict = assessment.verdict;
            // What the emulator cannot run in this module, it cannot run in any.
            let is_settled = verdict.status() == Status::Clean
                || verdict == Verdict::Inconclusive
                || (verdict == Verdict::Unsupported && device.info().makes_recordings());
            if !is_settled {
                return Err(verdict.status());
            }
            first.get_or_insert(assessment);
        }
        let assessment = first.expect("a kernel has at least one case");
        let mut result = CaseResult::new(&member.path.path, false, assessment);
        result.device = Some(device.info().clone());
        Ok(result)
    }

    fn trial_of(&self, mut member: Member) -> Trial {
        if let Some(numbers) = member.failed_among {
            return Trial::FailedAmong(numbers);
        }
        if member.results.len() < self.plan.targets.len() {
            return Trial::Unsettled;
        }

        self.track_record.add(&member.operations, false);
        let agreement = agreement_of(member.results.iter());
        let mut records = Vec::new();
        for (result, target) in member.results.iter_mut().zip(&self.plan.targets) {
            result.wanted_device = target.device_id();
            result.agreement.clone_from(&agreement);
            records.push(self.record(result));
        }
        let launches = member.kernel.cases.len() as u64;
        records[0].count_kernel(member.kernel.ingredients, launches);
        Trial::Settled(records)
    }
}
