//! The thread dispatcher: runs the threads of a work-group in turn, and shares the groups out over the host's cores.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use crate::eu::{Fault, Observations, Spaces, Status, Thread};
use crate::extension::{Limits, Mishap, Notes};
use crate::memory::{AddressSpace, Block, Mapping, layout};
use crate::payload::Launch;
use crate::zeinfo::MemoryPlace;

/// The local memory of one work-group.
pub const MAX_LOCAL_BYTES: u32 = 64 << 10;
/// Local memory and scratch space come in these units.
const GRANULE: u64 = 1 << 10;
/// A thread gives way after this many instructions, so that one which waits for another does not stall its group.
const TURN: u64 = 1 << 12;
/// Instructions between looks at the clock.
const CLOCK_INTERVAL: u64 = 1 << 16;

/// Groups are shared out in at most this many stints, of at least this many groups. Each starts with fresh junk, so
/// that no result depends on which core took it.
const MAX_STINTS: u64 = 64;
const MIN_STINT: u64 = 8;

/// Runs a launch to its end, and adds what it saw to `notes`.
pub fn run(
    launch: &Launch,
    memory: AddressSpace,
    limits: Limits,
    notes: &mut Notes,
) -> Result<(), Mishap> {
    let kernel = launch.kernel;
    if let Some(obstacle) = &kernel.obstacle {
        return Err(Fault::Unmodelled(obstacle.clone()).into());
    }
    let driver_blocks = launch.driver_blocks();
    let mut memory: AddressSpace = memory;
    for (address, block) in &driver_blocks {
        memory.map(Mapping {
            address: *address,
            surface: block.whole(),
            resident: true,
        });
    }
    launch
        .image
        .sections()
        .for_each(|(_, mapping)| memory.map(mapping));

    let groups = launch
        .groups
        .into_iter()
        .map(u64::from)
        .fold(1, u64::saturating_mul);
    let dispatch = Dispatch {
        launch,
        memory,
        groups,
        stint: groups.div_ceil(MAX_STINTS).max(MIN_STINT),
        next: AtomicU64::new(0),
        has_failed: AtomicBool::new(false),
        meter: Meter {
            limits,
            started: Instant::now(),
            steps: AtomicU64::new(0),
        },
    };
    // Atomics show the order of groups, which must be the same in every run.
    let cores = if kernel.program.may_order_groups() {
        1
    } else {
        limits.cores.min(groups / dispatch.stint)
    };
    let mut stints = thread::scope(|scope| {
        let helpers = (1..cores)
            .flat_map(|_| thread::Builder::new().spawn_scoped(scope, || dispatch.serve()));
        let helpers: Vec<_> = helpers.collect();
        let own = dispatch.serve();
        let others = helpers.into_iter().map(|helper| {
            helper
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        others
            .chain([own])
            .collect::<Result<Vec<_>, _>>()
            .map(|lists| lists.concat())
    })?;
    stints.sort_by_key(|(first, _)| *first);
    let seen = stints
        .into_iter()
        .map(|(_, seen)| seen)
        .collect::<Result<Vec<_>, _>>()?;

    let text = |index: usize| kernel.program.texts[index].clone();
    let unmapped_store = seen.iter().find_map(|seen| seen.unmapped_store);
    notes
        .unmapped_stores
        .extend(unmapped_store.map(|(address, index)| (address, text(index))));
    notes.caveats.extend(seen.iter().find_map(|seen| seen.narrow_negation).map(|index| {
        format!(
            "this rests on a rule of the hardware that is only inferred: that `{}` widens its source before negating it",
            text(index)
        )
    }));
    Ok(())
}

impl From<Fault> for Mishap {
    fn from(fault: Fault) -> Self {
        Self::Unsupported(fault.to_string())
    }
}

/// What the cores share.
struct Dispatch<'a> {
    launch: &'a Launch<'a>,
    memory: AddressSpace<'a>,
    groups: u64,
    stint: u64,
    /// The first group that no core has taken.
    next: AtomicU64,
    has_failed: AtomicBool,
    meter: Meter,
}

/// The first group of a stint, and how that went.
type Stint = (u64, Result<Observations, Mishap>);

impl Dispatch<'_> {
    /// Runs stints until none is left.
    fn serve(&self) -> Result<Vec<Stint>, Mishap> {
        let (launch, kernel) = (self.launch, self.launch.kernel);
        let (width, items) = (
            kernel.info.execution_env.simd_size,
            launch.group_size.iter().product::<u32>(),
        );
        let thread_count = u64::from(items.div_ceil(width));

        let [scratch_bytes, private_bytes] = [MemoryPlace::Scratch, MemoryPlace::Global]
            .map(|place| kernel.info.thread_memory(place).next_multiple_of(GRANULE));
        let scratch = block(
            "scratch space",
            scratch_bytes * thread_count,
            layout::MAX_DATA_BYTES,
        )?;
        let private = block(
            "private memory",
            private_bytes * thread_count,
            layout::MAX_DATA_BYTES,
        )?;
        let local = block(
            "local memory",
            launch.local_memory().1,
            MAX_LOCAL_BYTES.into(),
        )?;
        let mut spaces = Spaces {
            bound: launch.binding_table(&self.memory)?,
            local: local.whole(),
            flat: self.memory.clone(),
        };
        for (address, block) in [(layout::SCRATCH, &scratch), (layout::PRIVATE, &private)] {
            spaces.flat.map(Mapping {
                address,
                surface: block.whole(),
                resident: true,
            });
        }

        // Code finds its private memory from its hardware thread's id. Here that is always 0, and the base differs instead.
        let slots = (0..thread_count).map(|index| {
            let first = index as u32 * width;
            let channels = width.min(items - first);
            let payload = launch.registers(
                first..first + channels,
                layout::PRIVATE + index * private_bytes,
                &spaces.flat,
            )?;
            let scratch = (layout::SCRATCH + index * scratch_bytes) as u32;
            Ok(Slot {
                thread: Thread::new(&kernel.program),
                payload,
                channels,
                scratch,
            })
        });
        let slots = slots.collect::<Result<_, Fault>>()?;
        let mut group = Group {
            slots,
            texts: &kernel.program.texts,
            spaces,
            meter: &self.meter,
            uncharged: 0,
        };

        let [across, down, _] = launch.groups.map(u64::from);
        let take =
            || Some(self.next.fetch_add(self.stint, Relaxed)).filter(|&first| first < self.groups);
        let mut stints = Vec::new();
        while let Some(first) = (!self.has_failed.load(Relaxed)).then(take).flatten() {
            if !stints.is_empty() {
                [&scratch, &private]
                    .into_iter()
                    .for_each(Block::fill_with_junk);
            }
            let mut seen = Observations::default();
            let ended = (first..self.groups.min(first + self.stint)).try_for_each(|number| {
                local.fill_with_junk();
                group.run(
                    [
                        number % across,
                        number / across % down,
                        number / across / down,
                    ]
                    .map(|id| id as u32),
                    &mut seen,
                )
            });
            self.has_failed.fetch_or(ended.is_err(), Relaxed);
            stints.push((first, ended.map(|()| seen)));
        }
        Ok(stints)
    }
}

fn block(what: &str, bytes: u64, limit: u64) -> Result<Block, Mishap> {
    let refusal = || {
        Mishap::Unsupported(format!(
            "a work-group needs {bytes} bytes of {what}, and has at most {limit}"
        ))
    };
    (bytes <= limit)
        .then(|| Block::new(bytes.next_multiple_of(GRANULE) as usize))
        .flatten()
        .ok_or_else(refusal)
}

/// One of a group's threads, and what it starts with in every group.
struct Slot<'a> {
    thread: Thread<'a>,
    payload: Vec<u8>,
    channels: u32,
    scratch: u32,
}

struct Group<'a> {
    slots: Vec<Slot<'a>>,
    texts: &'a [String],
    spaces: Spaces<'a>,
    meter: &'a Meter,
    /// Instructions that the meter has not been told of.
    uncharged: u64,
}

impl Group<'_> {
    fn run(&mut self, [x, y, z]: [u32; 3], seen: &mut Observations) -> Result<(), Mishap> {
        for Slot {
            thread,
            payload,
            channels,
            scratch,
        } in &mut self.slots
        {
            thread.start([0, x, 0, 0, 0, *scratch, y, z], payload, *channels);
        }
        while self.any(Status::Running) {
            for Slot { thread, .. } in self
                .slots
                .iter_mut()
                .filter(|slot| slot.thread.status == Status::Running)
            {
                let before = thread.steps;
                let result = thread.run(TURN, &self.spaces, seen);
                let place = &self.texts[thread.position()];
                result.map_err(|fault| Mishap::Unsupported(format!("{fault}, at `{place}`")))?;
                self.uncharged += thread.steps - before;
                if self.uncharged >= CLOCK_INTERVAL {
                    self.meter.charge(std::mem::take(&mut self.uncharged))?;
                }
            }
            if !self.any(Status::Running) {
                let waiting = self
                    .slots
                    .iter_mut()
                    .filter(|slot| slot.thread.status == Status::AtBarrier);
                waiting.for_each(|slot| slot.thread.status = Status::Running);
            }
        }
        Ok(())
    }

    fn any(&self, status: Status) -> bool {
        self.slots.iter().any(|slot| slot.thread.status == status)
    }
}

/// Holds a launch to its limits.
struct Meter {
    limits: Limits,
    started: Instant,
    steps: AtomicU64,
}

impl Meter {
    fn charge(&self, steps: u64) -> Result<(), Mishap> {
        if self.steps.fetch_add(steps, Relaxed) + steps > self.limits.instructions {
            Err(Mishap::TooManyInstructions(self.limits.instructions))
        } else if self.started.elapsed() > self.limits.time {
            Err(Mishap::OutOfTime(self.limits.time))
        } else {
            Ok(())
        }
    }
}
