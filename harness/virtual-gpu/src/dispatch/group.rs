//! Runs work-groups on one core.
//!
//! The hardware threads of a group take turns. A barrier opens when no thread is still running.

use std::ops::Range;

use super::{Dispatcher, Traced, Watchdog};
use crate::eu::{MemorySpaces, Observations, Scratch, Status, Thread};
use crate::extension::Mishap;
use crate::memory::{AddressSpace, Block, Mapping, layout};
use crate::payload::Launch;
use crate::zeinfo::MemoryPlace;

/// Shared local memory, scratch space and private memory come in multiples of this size.
const GRANULE_BYTES: u64 = 1 << 10;
/// A thread gives way after this many instructions, so that one which waits for another does not
/// stall its group.
const TIME_SLICE_STEPS: u64 = 1 << 12;
/// The launch's limits are checked after this many instructions.
const WATCHDOG_INTERVAL_STEPS: u64 = 1 << 16;
/// The room for what one thread loads as its payload.
const PAYLOAD_STRIDE: u64 = 1 << 19;

/// The memory that belongs to one work-group. Each core has one set, which all its groups reuse.
pub struct GroupMemory {
    scratch: Block,
    /// The bytes that one thread has in each slot of the scratch space.
    scratch_slot_bytes: [u64; 2],
    private: Block,
    shared_local: Block,
    /// What each thread is given.
    payloads: Vec<Payload>,
}

struct Payload {
    registers: Vec<u8>,
    indirect_data: Block,
}

impl GroupMemory {
    pub fn allocate(launch: &Launch, flat: &AddressSpace) -> Result<Self, Mishap> {
        let info = &launch.kernel.info;
        let max_slm_bytes = launch.kernel.program.hardware.architecture.max_slm_bytes;
        let scratch_slot_bytes = [0, 1].map(|slot| {
            info.scratch_slot_bytes(slot)
                .next_multiple_of(GRANULE_BYTES)
        });
        let private_bytes_per_thread = info
            .thread_memory(MemoryPlace::Global)
            .next_multiple_of(GRANULE_BYTES);

        let ids_of_group = launch.ids_of_group();
        let mut payloads = Vec::new();
        for index in 0..launch.threads_per_group() {
            // Code finds its private memory from its hardware thread's id. Here that id is always
            // 0, and each thread has its own base instead.
            let private_base = layout::PRIVATE + u64::from(index) * private_bytes_per_thread;
            let payload = launch.thread_payload(index, private_base, &ids_of_group, flat)?;
            let indirect_data = allocate_block(
                "payload",
                payload.indirect_data.len() as u64,
                PAYLOAD_STRIDE,
            )?;
            indirect_data.surface().write(&payload.indirect_data);
            payloads.push(Payload {
                registers: payload.registers,
                indirect_data,
            });
        }

        let threads = u64::from(launch.threads_per_group());
        let scratch_bytes = scratch_slot_bytes.iter().sum::<u64>() * threads;
        let private_bytes = private_bytes_per_thread * threads;
        let slm_bytes = launch.slm_layout().total_bytes;
        Ok(Self {
            scratch: allocate_block("scratch space", scratch_bytes, layout::MAX_DATA_BYTES)?,
            scratch_slot_bytes,
            private: allocate_block("private memory", private_bytes, layout::MAX_DATA_BYTES)?,
            shared_local: allocate_block("local memory", slm_bytes, max_slm_bytes.into())?,
            payloads,
        })
    }

    /// Fills the scratch space and the private memory with junk again.
    pub fn forget_thread_memory(&self) {
        self.scratch.fill_with_junk();
        self.private.fill_with_junk();
    }

    fn scratch_of_thread(&self, index: u32) -> Scratch<'_> {
        let [first_bytes, second_bytes] = self.scratch_slot_bytes;
        let start = u64::from(index) * (first_bytes + second_bytes);
        let all = self.scratch.surface();
        Scratch {
            base: (layout::SCRATCH + start) as u32,
            slots: [
                all.slice(start, first_bytes),
                all.slice(start + first_bytes, second_bytes),
            ],
        }
    }
}

fn allocate_block(kind: &str, bytes: u64, limit: u64) -> Result<Block, Mishap> {
    if bytes <= limit
        && let Some(block) = Block::new(bytes.next_multiple_of(GRANULE_BYTES) as usize)
    {
        return Ok(block);
    }
    Err(Mishap::Unsupported(format!(
        "a work-group needs {bytes} bytes of {kind}, and has at most {limit}"
    )))
}

/// One of a group's hardware threads, and the state that it starts with in every group.
struct ThreadSlot<'a> {
    thread: Thread<'a>,
    /// r0, but for the group's id.
    header: [u32; 8],
    payload: &'a [u8],
    channels: u32,
}

impl ThreadSlot<'_> {
    fn start(&mut self, [x, y, z]: [u32; 3]) {
        let mut header = self.header;
        (header[1], header[6], header[7]) = (x, y, z);
        self.thread.start(header, self.payload, self.channels);
    }
}

/// Runs work-groups one after another, on one core.
pub struct GroupRunner<'a> {
    launch: &'a Launch<'a>,
    slots: Vec<ThreadSlot<'a>>,
    shared_local: &'a Block,
    spaces: MemorySpaces<'a>,
    watchdog: &'a Watchdog,
    traced: Option<&'a Traced>,
    /// The instructions that have run since the watchdog was last told.
    unreported_steps: u64,
}

impl<'a> GroupRunner<'a> {
    pub(super) fn new(
        dispatcher: &'a Dispatcher<'a>,
        memory: &'a GroupMemory,
    ) -> Result<Self, Mishap> {
        let launch = dispatcher.launch;
        let program = &launch.kernel.program;
        let architecture = program.hardware.architecture;
        let mut flat = dispatcher.memory.clone();
        flat.map(Mapping::resident(layout::SCRATCH, &memory.scratch));
        flat.map(Mapping::resident(layout::PRIVATE, &memory.private));

        let mut slots = Vec::new();
        for (index, payload) in (0..).zip(&memory.payloads) {
            let scratch = memory.scratch_of_thread(index);
            let mut header = [0; 8];
            header[5] = scratch.base;
            if architecture.loads_own_payload {
                let address = layout::PAYLOAD + u64::from(index) * PAYLOAD_STRIDE;
                flat.map(Mapping::resident(address, &payload.indirect_data));
                header[0] = address as u32;
                // The top byte is the number of threads that a barrier waits for.
                header[2] = (launch.threads_per_group() << 24) | index;
            }
            slots.push(ThreadSlot {
                thread: Thread::new(program, scratch),
                header,
                payload: &payload.registers,
                channels: launch.work_items_of_thread(index).len() as u32,
            });
        }

        Ok(Self {
            launch,
            slots,
            shared_local: &memory.shared_local,
            spaces: MemorySpaces {
                flat,
                shared_local: memory.shared_local.surface(),
                slm_address_mask: architecture.slm_address_mask,
                binding_table: launch.binding_table(&dispatcher.memory)?,
                bindless: launch.bindless_surfaces(&dispatcher.memory)?,
            },
            watchdog: &dispatcher.watchdog,
            traced: dispatcher.traced,
            unreported_steps: 0,
        })
    }

    pub fn run_groups(&mut self, groups: Range<u64>) -> Result<Observations, Mishap> {
        let [count_x, count_y, _] = self.launch.group_count.map(u64::from);
        let mut observations = Observations::default();
        for group in groups {
            let x = group % count_x;
            let y = group / count_x % count_y;
            let z = group / count_x / count_y;
            self.run_group([x as u32, y as u32, z as u32], &mut observations)?;
        }
        Ok(observations)
    }

    fn run_group(&mut self, id: [u32; 3], observations: &mut Observations) -> Result<(), Mishap> {
        self.shared_local.fill_with_junk();
        for slot in &mut self.slots {
            slot.start(id);
        }
        while self.is_any_running() {
            self.run_each_thread(self.traced.filter(|it| it.group == id), observations)?;
            if !self.is_any_running() {
                self.open_barrier();
            }
        }
        Ok(())
    }

    /// Gives each running thread one time slice.
    fn run_each_thread(
        &mut self,
        traced: Option<&Traced>,
        observations: &mut Observations,
    ) -> Result<(), Mishap> {
        let program = &self.launch.kernel.program;
        for (index, ThreadSlot { thread, .. }) in (0..).zip(&mut self.slots) {
            if thread.status != Status::Running {
                continue;
            }
            let steps_before = thread.steps;
            let items = self.launch.work_items_of_thread(index);
            let result = match traced.filter(|traced| items.contains(&traced.index)) {
                None => thread.run(TIME_SLICE_STEPS, &self.spaces, observations),
                Some(traced) => thread
                    .run_observed(
                        program,
                        traced.index - items.start,
                        &self.spaces,
                        observations,
                    )
                    .map(|step| traced.record(step)),
            };
            if let Err(error) = result {
                let text = &program.texts[thread.current];
                return Err(Mishap::Unsupported(format!("{error}, at `{text}`")));
            }

            self.unreported_steps += thread.steps - steps_before;
            if self.unreported_steps >= WATCHDOG_INTERVAL_STEPS {
                let steps = std::mem::take(&mut self.unreported_steps);
                self.watchdog.add_steps(steps)?;
            }
        }
        Ok(())
    }

    fn open_barrier(&mut self) {
        for ThreadSlot { thread, .. } in &mut self.slots {
            if thread.status == Status::AtBarrier {
                thread.status = Status::Running;
            }
        }
    }

    fn is_any_running(&self) -> bool {
        self.slots
            .iter()
            .any(|slot| slot.thread.status == Status::Running)
    }
}
