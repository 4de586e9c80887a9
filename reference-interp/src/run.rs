//! Runs launches, as often as it takes to be sure of the result.
//!
//! The first pass is built for speed. It starts again if a buffer that it took for read-only is written, if the race
//! screen has suspects, or if it meets a fault while several groups share a batch. A fault is therefore always the first
//! that groups meet when they run in turn, whatever the width of a batch or the number of threads.

use std::borrow::Cow;
use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::launch::{Address, Argument, Buffer, Launch};
use crate::machine::{
    Allocation, Contention, Fault, Halt, Layout, Machine, Memory, Role, Shared, Simd, Task,
    Transcript, Wording, run_shared,
};
use crate::module::Kernel;
use crate::options::Options;
use crate::outcome::{Allowed, AllowedBuffer, Diagnosis, DiagnosisKind, Outcome, Output};
use crate::program::Program;
use crate::race::Suspects;

/// After this many interval runs that each found more contention, all atomics count as contended.
const MAX_INTERVAL_RUNS: usize = 4;
/// The private and local memory of a batch, in bytes, beyond which more lanes no longer pay.
const BATCH_BYTES: u64 = 1 << 20;

/// One launch of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The calls of one run take their kernels from one module, specialized alike.
    pub kernel: &'a Kernel,
    /// Its work-items.
    pub launch: Launch,
    /// One for each of its parameters.
    pub arguments: &'a [Argument],
}

/// Runs the calls in order on the same buffers, with every float operation correctly rounded.
pub fn run(calls: &[Call], buffers: &[Buffer], options: &Options) -> Result<Outcome, Diagnosis> {
    let traced = calls
        .last()
        .filter(|call| options.trace.is_some() && call.kernel.program().is_ok())
        .map(|call| call.kernel.traced_program());
    let mut run = Run::new(calls, buffers, options)?;
    if let Some((program, traced)) = run.programs.last_mut().zip(traced.as_ref()) {
        *program = traced;
    }
    let outcome = run.exactly(&mut vec![Plan::default(); calls.len()])?;
    run.check_aliasing()?;
    Ok(outcome)
}

/// Works out what else a conforming device may give. Only for calls for which [`run`] has given an [`Outcome`].
pub fn allowed(
    calls: &[Call],
    buffers: &[Buffer],
    options: &Options,
) -> Result<Allowed, Diagnosis> {
    let options = &Options {
        trace: None,
        record_writers: false,
        ..options.clone()
    };
    let run = Run::new(calls, buffers, options)?;
    let mut plans = vec![Plan::default(); calls.len()];
    if run
        .programs
        .iter()
        .any(|program| program.effects.synchronises)
    {
        run.exactly(&mut plans)?;
    }
    run.with_intervals(&plans)
}

/// What earlier passes have taught about one call. Allocations are named by address.
#[derive(Clone, Default)]
struct Plan {
    screened: FxHashSet<u64>,
    watched: FxHashMap<u64, Suspects>,
    in_turn: bool,
    on_one_thread: bool,
}

struct Run<'a> {
    calls: &'a [Call<'a>],
    programs: Vec<&'a Program>,
    buffers: &'a [Buffer<'a>],
    options: &'a Options,
}

impl<'a> Run<'a> {
    fn new(
        calls: &'a [Call],
        buffers: &'a [Buffer],
        options: &'a Options,
    ) -> Result<Self, Diagnosis> {
        for call in calls {
            check_launch(call, options)?;
            if !call.kernel.shares_variables_with(calls[0].kernel) {
                return Err(Diagnosis::invalid_call(
                    "the calls of one run must share a module and its specialization".into(),
                ));
            }
        }
        let programs = calls
            .iter()
            .map(|call| call.kernel.program().map_err(Diagnosis::unsupported))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            calls,
            programs,
            buffers,
            options,
        })
    }

    /// Puts a call's variables and arguments into memory.
    fn enter(
        &self,
        layout: &Layout,
        memory: &mut Memory<'a>,
        number: usize,
        plan: &Plan,
    ) -> Result<Task<'a>, Diagnosis> {
        let (
            Call {
                kernel,
                launch,
                arguments,
            },
            program,
        ) = (self.calls[number], self.programs[number]);
        let group_size = launch.items_per_group();
        let traced = self
            .options
            .trace
            .filter(|_| number + 1 == self.calls.len());
        let absent = || {
            Diagnosis::invalid_call(
                "the launch has no work-item with the global id that is to be traced".into(),
            )
        };
        let traced = traced
            .map(|global| launch.number(global).ok_or_else(absent))
            .transpose()?;
        let fitting = (self.options.tuning.lanes / group_size)
            .min(BATCH_BYTES / Layout::bytes_per_group(program, arguments, group_size).max(1));
        let groups_per_batch = if plan.in_turn || program.effects.order_is_observable {
            1
        } else {
            fitting.clamp(1, launch.group_count()) as usize
        };
        layout.enter(
            memory,
            program,
            kernel.parameters(),
            arguments,
            (groups_per_batch, group_size as usize),
        )?;
        for allocation in &mut memory.allocations {
            allocation.screen.is_on |= plan.screened.contains(&allocation.address);
            allocation.screen.watched = plan
                .watched
                .get(&allocation.address)
                .cloned()
                .unwrap_or_default();
            allocation.writers = Vec::new();
        }
        let sub_group_size = kernel
            .needs()
            .sub_group_size
            .unwrap_or(self.options.sub_group_size) as usize;
        Ok(Task {
            program,
            launch,
            options: self.options,
            call: number,
            sub_group_size,
            groups_per_batch,
            simd: Simd::choose(self.options.tuning.vectors),
            traced,
        })
    }

    fn exactly(&self, plans: &mut [Plan]) -> Result<Outcome, Diagnosis> {
        let layout = Layout::new(&self.programs, self.buffers, false)?;
        loop {
            let (mut memory, mut transcript) = (layout.memory(self.buffers), Transcript::default());
            let result = self
                .pass(&layout, &mut memory, &mut transcript, plans)
                .and_then(|outcome| {
                    outcome
                        .map(|outcome| self.collect(memory, outcome))
                        .transpose()
                });
            let trace = self.show_trace(&transcript);
            match result {
                Ok(None) => {}
                Ok(Some(outcome)) => {
                    let Transcript {
                        printed,
                        observations,
                        ..
                    } = transcript;
                    return Ok(Outcome {
                        trace,
                        printed,
                        observations,
                        ..outcome
                    });
                }
                Err(diagnosis) => return Err(Diagnosis { trace, ..diagnosis }),
            }
        }
    }

    /// Runs every call. Gives `None` if a plan has changed, and the run must start again.
    fn pass(
        &self,
        layout: &Layout,
        memory: &mut Memory<'a>,
        transcript: &mut Transcript,
        plans: &mut [Plan],
    ) -> Result<Option<Outcome>, Diagnosis> {
        let mut outcome = Outcome::default();
        for (number, plan) in plans.iter_mut().enumerate() {
            let task = self.enter(layout, memory, number, plan)?;
            if let threads @ 2.. = self.threads(&task, plan) {
                match run_shared(task, memory, threads) {
                    Shared::Done(steps) => {
                        (outcome.steps, outcome.launch) =
                            (outcome.steps + steps, Some(task.launch));
                        continue;
                    }
                    Shared::Unscreened(addresses) => {
                        plan.screened.extend(addresses);
                        return Ok(None);
                    }
                    Shared::NeedsOneThread => plan.on_one_thread = true,
                }
            }
            let mut machine = Machine::new(task, memory, transcript, None);
            let halt = machine
                .run(0..task.launch.group_count())
                .err()
                .map(|halt| *halt);
            let same_value = machine.watch.as_ref().and_then(|watch| watch.same_value);
            (outcome.steps, outcome.launch) = (outcome.steps + machine.steps, Some(task.launch));

            let mut has_suspects = false;
            for allocation in memory
                .allocations
                .iter_mut()
                .filter(|allocation| allocation.screen.is_on)
            {
                plan.screened.insert(allocation.address);
                if !allocation.screen.suspects.is_empty() {
                    plan.watched.insert(
                        allocation.address,
                        mem::take(&mut allocation.screen.suspects),
                    );
                    has_suspects = true;
                }
            }
            match halt {
                Some(Halt::Unscreened(address)) => drop(plan.screened.insert(address)),
                Some(halt @ Halt::Cancelled) => return Err(self.diagnose(number, memory, halt)),
                _ if has_suspects => {}
                Some(_) if task.groups_per_batch > 1 => plan.in_turn = true,
                Some(halt) => return Err(self.diagnose(number, memory, halt)),
                None => {
                    outcome
                        .warnings
                        .extend(same_value.map(|(address, earlier, later)| {
                            self.wording(number, memory)
                                .same_value(address, &earlier, &later)
                        }));
                    continue;
                }
            }
            plan.in_turn |= has_suspects;
            return Ok(None);
        }
        Ok(Some(outcome))
    }

    fn threads(&self, task: &Task, plan: &Plan) -> usize {
        let needs_records =
            self.options.record_writers || task.traced.is_some() || !plan.watched.is_empty();
        let needs_order =
            task.program.effects.order_is_observable || plan.in_turn || plan.on_one_thread;
        let batches = task
            .launch
            .group_count()
            .div_ceil(task.groups_per_batch as u64);
        if needs_records || needs_order {
            1
        } else {
            self.options.threads.min(batches as usize)
        }
    }

    fn with_intervals(&self, plans: &[Plan]) -> Result<Allowed, Diagnosis> {
        let layout = Layout::new(&self.programs, self.buffers, true)?;
        let mut contentions: Vec<_> = plans.iter().map(|_| Contention::default()).collect();
        let mut runs = 0;
        let memory = loop {
            let mut memory = layout.memory(self.buffers);
            for (number, (plan, contention)) in plans.iter().zip(&mut contentions).enumerate() {
                let (task, mut transcript) = (
                    self.enter(&layout, &mut memory, number, plan)?,
                    Transcript::default(),
                );
                (contention.has_grown, contention.assumes_worst) =
                    (false, runs >= MAX_INTERVAL_RUNS);
                let mut machine = Machine::new(
                    task,
                    &mut memory,
                    &mut transcript,
                    Some(mem::take(contention)),
                );
                let result = machine.run(0..task.launch.group_count());
                *contention = machine.contention.unwrap_or_default();
                result.map_err(|halt| self.diagnose(number, &memory, *halt))?;
            }
            if !contentions.iter().any(|contention| contention.has_grown) {
                break memory;
            }
            runs += 1;
        };
        let each = |buffer: Allocation| AllowedBuffer {
            opened: buffer.openness(0),
            bytes: buffer.bytes.into_owned(),
            shadow: buffer.shadow,
        };
        Ok(Allowed {
            buffers: memory
                .allocations
                .into_iter()
                .filter(is_buffer)
                .map(each)
                .collect(),
        })
    }

    /// Takes the buffers out of memory, unless an undefined value has reached one.
    fn collect(&self, mut memory: Memory, mut outcome: Outcome) -> Result<Outcome, Diagnosis> {
        let take = |buffer: &mut Allocation| {
            let bytes = if let Cow::Owned(bytes) = &mut buffer.bytes {
                Some(mem::take(bytes))
            } else {
                None
            };
            (
                buffer.address,
                Output {
                    bytes,
                    shadow: mem::take(&mut buffer.shadow),
                    writers: mem::take(&mut buffer.writers),
                },
            )
        };
        let outputs: Vec<_> = memory
            .allocations
            .iter_mut()
            .filter(|allocation| is_buffer(allocation))
            .map(take)
            .collect();
        for (index, (start, output)) in outputs.into_iter().enumerate() {
            let parameters = self
                .calls
                .iter()
                .zip(&self.programs)
                .flat_map(|(call, program)| call.arguments.iter().zip(&program.arguments));
            let strides =
                parameters.filter_map(|(argument, block)| match (argument, &block.pointee) {
                    (&Argument::Pointer(Address { buffer, offset }), Some((size, gaps)))
                        if buffer == index =>
                    {
                        Some((offset as usize, *size, &gaps[..]))
                    }
                    _ => None,
                });
            if let Some(offset) = output.first_undefined(&strides.collect::<Vec<_>>()) {
                let address = start + offset as u64;
                return Err(match output.shadow.stored(offset) {
                    Some(stored) => {
                        let fault = Fault::Output {
                            address,
                            origin: stored.origin,
                        };
                        self.diagnose(
                            stored.by.call,
                            &memory,
                            Halt::Undefined {
                                site: stored.by.site,
                                item: stored.by.item,
                                fault,
                            },
                        )
                    }
                    None => Diagnosis::undefined(format!(
                        "an undefined value reaches an output, at {}",
                        self.wording(0, &memory).place(address)
                    )),
                });
            }
            outcome.buffers.push(output);
        }
        Ok(outcome)
    }

    /// Where a `restrict` parameter shares its buffer, runs the kernel with a copy in its place, and looks for bytes that
    /// were reached both ways and written.
    fn check_aliasing(&self) -> Result<(), Diagnosis> {
        let ([call], [program]) = (self.calls, &self.programs[..]) else {
            return Ok(());
        };
        for (position, (argument, block)) in
            call.arguments.iter().zip(&program.arguments).enumerate()
        {
            let &Argument::Pointer(address) = argument else {
                continue;
            };
            let is_alias = |other: &&Argument| matches!(other, Argument::Pointer(other) if other.buffer == address.buffer);
            // A kernel that compares its pointers could tell the copy from the original.
            if !block.attributes.unaliased
                || program.effects.observes_addresses
                || call.arguments.iter().filter(is_alias).count() < 2
            {
                continue;
            }
            let buffers = [self.buffers, &[self.buffers[address.buffer]]].concat();
            let mut arguments = call.arguments.to_vec();
            arguments[position] = Argument::Pointer(Address {
                buffer: self.buffers.len(),
                ..address
            });
            let apart = Run {
                calls: &[Call {
                    arguments: &arguments,
                    ..*call
                }],
                buffers: &buffers,
                programs: vec![program],
                ..*self
            };
            let layout = Layout::new(&apart.programs, &buffers, false)?;
            let both = [address.buffer, self.buffers.len()].map(|buffer| layout.buffers[buffer]);
            let mut plans = [Plan {
                screened: both.into_iter().collect(),
                on_one_thread: true,
                ..Plan::default()
            }];
            let mut memory = layout.memory(&buffers);
            loop {
                match apart.pass(&layout, &mut memory, &mut Transcript::default(), &mut plans) {
                    Ok(None) => memory = layout.memory(&buffers),
                    Err(diagnosis) if diagnosis.kind == DiagnosisKind::Cancelled => {
                        return Err(diagnosis);
                    }
                    _ => break,
                }
            }
            let [Some(original), Some(copy)] =
                both.map(|address| memory.at(address).map(|index| &memory.allocations[index]))
            else {
                continue;
            };
            if let Some(offset) = original.screen.first_clash(&copy.screen) {
                return Err(Diagnosis::undefined(format!(
                    "a broken restrict promise: {} is written, and is reached both through parameter {}, which is marked NoAlias or Restrict, and through another; pass separate buffers, or remove the mark",
                    original.place(original.address + offset as u64),
                    position + 1
                )));
            }
        }
        Ok(())
    }

    fn wording<'w>(&'w self, call: usize, memory: &'w Memory) -> Wording<'w> {
        Wording {
            code: self.calls[call].kernel.code(),
            launch: &self.calls[call].launch,
            memory,
        }
    }

    fn diagnose(&self, call: usize, memory: &Memory, halt: Halt) -> Diagnosis {
        let wording = self.wording(call, memory);
        let mut diagnosis = match halt {
            Halt::Undefined { site, item, fault } => {
                Diagnosis::undefined(wording.undefined(site, item, &fault))
            }
            Halt::StepLimit { site, item } => Diagnosis::new(
                DiagnosisKind::StepLimit,
                format!(
                    "{} is still running at {} after its work-group has executed {} instructions",
                    wording.launch.item(item),
                    wording.code.quote(site),
                    self.options.step_limit
                ),
            ),
            Halt::Cancelled => {
                Diagnosis::new(DiagnosisKind::Cancelled, "the run was cancelled".into())
            }
            Halt::CallDepth | Halt::Unscreened(_) => Diagnosis::unsupported(
                "the reference does not support calls nested more than 256 deep".into(),
            ),
        };
        if self.calls.len() > 1 {
            diagnosis.message += &format!(
                " (in launch {} of {}, `{}`)",
                call + 1,
                self.calls.len(),
                self.calls[call].kernel.name()
            );
        }
        diagnosis
    }

    fn show_trace(&self, transcript: &Transcript) -> Vec<String> {
        let Some(call) = self.calls.last().filter(|_| !transcript.trace.is_empty()) else {
            return Vec::new();
        };
        let show = call.kernel.code().shower();
        let lines = transcript.trace.iter().map(|(site, value)| {
            value.as_ref().map_or_else(
                || show(*site),
                |value| format!("{}  ; {value}", show(*site)),
            )
        });
        lines
            .chain(transcript.trace_is_cut.then(|| {
                format!(
                    "; the trace is cut after {} instructions",
                    transcript.trace.len()
                )
            }))
            .collect()
    }
}

fn is_buffer(allocation: &Allocation) -> bool {
    matches!(allocation.role, Role::Buffer(_))
}

fn check_launch(call: &Call, options: &Options) -> Result<(), Diagnosis> {
    let (launch, needs) = (&call.launch, call.kernel.needs());
    let sub_group_size = needs.sub_group_size.unwrap_or(options.sub_group_size);
    if launch.items() == 0 || !(1..=3).contains(&launch.dimensions) {
        Err(Diagnosis::invalid_call(
            "a launch has 1 to 3 dimensions, and at least one work-item".into(),
        ))
    } else if let Some([x, y, z]) = needs
        .group_size
        .filter(|&required| required != launch.group_size)
    {
        Err(Diagnosis::invalid_call(format!(
            "the kernel requires work-groups of {x} x {y} x {z}"
        )))
    } else if launch.items() > Launch::MAX_ITEMS
        || launch.items_per_group() > Launch::MAX_GROUP_SIZE
    {
        Err(Diagnosis::unsupported(format!(
            "the reference runs at most {} work-items, and {} in a group",
            Launch::MAX_ITEMS,
            Launch::MAX_GROUP_SIZE
        )))
    } else if !(1..=64).contains(&sub_group_size) {
        Err(Diagnosis::unsupported(format!(
            "the reference runs sub-groups of 1 to 64 work-items, not of {sub_group_size}"
        )))
    } else {
        Ok(())
    }
}
