//! The thread dispatcher: runs work-groups one after another, and the threads of each in turn.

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

/// Runs a launch to its end, and adds what it saw to `notes`.
pub fn run<'a>(launch: &Launch<'a>, memory: AddressSpace<'a>, limits: Limits, notes: &mut Notes) -> Result<(), Mishap> {
    let (kernel, unsupported) = (launch.kernel, |fault: Fault| Mishap::Unsupported(fault.to_string()));
    if let Some(obstacle) = &kernel.obstacle {
        return Err(unsupported(Fault::Unmodelled(obstacle.clone())));
    }
    let (width, items) = (kernel.info.execution_env.simd_size, launch.group_size.iter().product::<u32>());
    let thread_count = u64::from(items.div_ceil(width));

    let [scratch_bytes, private_bytes] = [MemoryPlace::Scratch, MemoryPlace::Global]
        .map(|place| kernel.info.thread_memory(place).next_multiple_of(GRANULE));
    let block = |what: &str, bytes: u64, limit: u64| {
        let refusal =
            || Mishap::Unsupported(format!("a work-group needs {bytes} bytes of {what}, and has at most {limit}"));
        (bytes <= limit).then(|| Block::new(bytes.next_multiple_of(GRANULE) as usize)).flatten().ok_or_else(refusal)
    };
    let scratch = block("scratch space", scratch_bytes * thread_count, layout::MAX_DATA_BYTES)?;
    let private = block("private memory", private_bytes * thread_count, layout::MAX_DATA_BYTES)?;
    let local = block("local memory", launch.local_memory().1, MAX_LOCAL_BYTES.into())?;

    let mut spaces =
        Spaces { bound: launch.binding_table(&memory).map_err(unsupported)?, local: local.whole(), flat: memory };
    for (address, block) in [(layout::SCRATCH, &scratch), (layout::PRIVATE, &private)] {
        spaces.flat.map(Mapping { address, surface: block.whole(), resident: true });
    }
    launch.image.sections().for_each(|(_, mapping)| spaces.flat.map(mapping));

    // Code finds its private memory from its hardware thread's id. Here that is always 0, and the base differs instead.
    let slots = (0..thread_count).map(|index| {
        let first = index as u32 * width;
        let channels = width.min(items - first);
        let payload =
            launch.registers(first..first + channels, layout::PRIVATE + index * private_bytes, &spaces.flat)?;
        let scratch = (layout::SCRATCH + index * scratch_bytes) as u32;
        Ok(Slot { thread: Thread::new(&kernel.program), payload, channels, scratch })
    });
    let mut group = Group {
        slots: slots.collect::<Result<_, Fault>>().map_err(unsupported)?,
        texts: &kernel.program.texts,
        spaces,
        seen: Observations::default(),
        meter: Meter { limits, started: Instant::now(), steps: 0, next_look: 0 },
    };
    let [width, height, depth] = launch.groups;
    for id in (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))) {
        local.fill_with_junk();
        group.run(id)?;
    }

    let text = |index: usize| kernel.program.texts[index].clone();
    notes.unmapped_stores.extend(group.seen.unmapped_store.map(|(address, index)| (address, text(index))));
    notes.caveats.extend(group.seen.narrow_negation.map(|index| {
        format!(
            "this rests on a rule of the hardware that is only inferred: that `{}` widens its source before negating it",
            text(index)
        )
    }));
    Ok(())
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
    seen: Observations,
    meter: Meter,
}

impl Group<'_> {
    fn run(&mut self, [x, y, z]: [u32; 3]) -> Result<(), Mishap> {
        for Slot { thread, payload, channels, scratch } in &mut self.slots {
            thread.start([0, x, 0, 0, 0, *scratch, y, z], payload, *channels);
        }
        while self.any(Status::Running) {
            for Slot { thread, .. } in self.slots.iter_mut().filter(|slot| slot.thread.status == Status::Running) {
                let before = thread.steps;
                let result = thread.run(TURN, &self.spaces, &mut self.seen);
                let place = &self.texts[thread.position()];
                result.map_err(|fault| Mishap::Unsupported(format!("{fault}, at `{place}`")))?;
                self.meter.charge(thread.steps - before)?;
            }
            if !self.any(Status::Running) {
                let waiting = self.slots.iter_mut().filter(|slot| slot.thread.status == Status::AtBarrier);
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
    steps: u64,
    next_look: u64,
}

impl Meter {
    fn charge(&mut self, steps: u64) -> Result<(), Mishap> {
        self.steps += steps;
        if self.steps > self.limits.instructions {
            return Err(Mishap::TooManyInstructions(self.limits.instructions));
        }
        if self.steps >= self.next_look {
            self.next_look = self.steps + CLOCK_INTERVAL;
            if self.started.elapsed() > self.limits.time {
                return Err(Mishap::OutOfTime(self.limits.time));
            }
        }
        Ok(())
    }
}
