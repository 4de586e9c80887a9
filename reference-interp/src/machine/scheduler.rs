//! The main loop, which always runs the earliest block at which lanes wait, and dispatches its
//! steps.
//!
//! The loop is compiled for each instruction set, with arithmetic and branches inlined, as a call
//! for each would slow down kernels that have few lanes active. Every other step is compiled once,
//! and chooses the instruction set for its own loops over lanes.

use smallvec::SmallVec;

use super::mask::{Active, Mask};
use super::{Halt, InterpResult, Machine};
use crate::program::{BlockId, Function, FunctionId, Op, Slot, SlotCopy};

const MAX_CALL_DEPTH: usize = 256;

/// One call of a function.
pub(super) struct Frame {
    /// The blocks at which lanes wait, sorted so that the earliest comes last.
    pub waiting: SmallVec<[Waiting; 4]>,
    pub returned: Mask,
    /// How many lanes made the call.
    caller_count: usize,
    /// How many calls enclose this one.
    depth: usize,
}

/// Lanes that wait at the start of a block.
pub(super) struct Waiting {
    pub block: BlockId,
    pub lanes: Mask,
}

/// Lanes that run a block next.
struct Ready {
    block: BlockId,
    active: Active,
}

/// What runs after a block.
pub(super) enum Next {
    /// The lanes that ran it, or some of them, go straight on to this block.
    Block(BlockId),
    /// The earliest block at which lanes wait.
    Earliest,
}

impl Frame {
    #[inline(always)]
    fn pop_earliest(&mut self) -> Option<Ready> {
        let Waiting { block, lanes } = self.waiting.pop()?;
        let active = Active::new(lanes)?;
        Some(Ready { block, active })
    }
}

impl Machine<'_, '_> {
    /// Runs a function whose parameters have been set. Returns the lanes that came back.
    pub(super) fn run_function(
        &mut self,
        id: FunctionId,
        callers: Active,
        depth: usize,
    ) -> InterpResult<Mask> {
        if depth > MAX_CALL_DEPTH {
            return Err(Box::new(Halt::CallDepth));
        }

        let function = &self.task.program.functions[id.0];
        for &address in &function.variables {
            self.start_lifetime(address, &callers);
        }

        let mut frame = Frame {
            waiting: SmallVec::new(),
            returned: Mask::empty(self.width),
            caller_count: callers.count,
            depth,
        };
        let mut current = Ready {
            block: BlockId(0),
            active: callers,
        };
        self.task.simd.run(
            #[inline(always)]
            || -> InterpResult {
                loop {
                    let Ready { block, active } = &mut current;
                    match self.run_block(function, *block, active, &mut frame)? {
                        Next::Block(next) => *block = next,
                        Next::Earliest => match frame.pop_earliest() {
                            Some(earliest) => current = earliest,
                            None => return Ok(()),
                        },
                    }
                }
            },
        )?;

        for &address in &function.variables {
            self.end_lifetime(address, &frame.returned);
        }
        Ok(frame.returned)
    }

    /// Runs one block, and leaves in `active` the lanes that go straight on.
    #[inline(always)]
    fn run_block(
        &mut self,
        function: &Function,
        id: BlockId,
        active: &mut Active,
        frame: &mut Frame,
    ) -> InterpResult<Next> {
        let block = &function.blocks[id.0];
        self.steps += block.cost * active.count as u64;
        if self.steps >= self.next_poll {
            self.poll_cancellation()?;
        }
        self.consume_fuel(block.cost, block.site, active)?;

        for step in &block.steps {
            self.site = step.site;
            match &step.op {
                Op::Call {
                    function,
                    arguments,
                    results,
                } => match self.call(*function, arguments, results, active, frame.depth)? {
                    Some(returned) => *active = returned,
                    None => return Ok(Next::Earliest),
                },
                Op::SaveLiveOut(copy) => self.save_live_out(*copy, active, frame.caller_count),
                op => self.execute(op, active)?,
            }
            for &slot in &step.last_uses {
                self.registers.release(slot);
            }
        }

        self.site = block.site;
        self.take_exit(function, id, active, frame)
    }

    /// Executes a step that does not need the frame.
    #[inline(always)]
    fn execute(&mut self, op: &Op, active: &Active) -> InterpResult {
        match *op {
            Op::Pure { op, to, ref from } => self.compute(op, to, from, active),
            Op::Trap { when, trap } => self.trap(when, trap, active)?,
            Op::MakeUndefined {
                to,
                value,
                when,
                bits,
                why,
            } => self.make_undefined(SlotCopy { to, from: value }, when, bits, why, active),
            Op::MakeOpen {
                to,
                value,
                when,
                bits,
            } => {
                self.make_open(SlotCopy { to, from: value }, when, bits, active);
            }
            Op::RequireInBounds { to, value, base } => {
                self.require_in_bounds(SlotCopy { to, from: value }, base, active);
            }
            Op::CheckVectorEnd { address, size } => self.check_vector_end(address, size, active),
            Op::Load { to, ref access } => self.load(to, access, active)?,
            Op::Store {
                value,
                ref access,
                is_fourth_component,
            } => self.store(value, access, is_fourth_component, active)?,
            Op::StorePadding { address, ref bytes } => self.store_padding(address, bytes, active),
            Op::CopyMemory(ref copy) => self.copy_memory(copy, active)?,
            Op::AsyncCopy(ref copy) => self.start_async_copy(copy, active)?,
            Op::WaitEvents { count, ref events } => self.wait_for_events(count, events, active)?,
            Op::BeginPureCall(function) => self.begin_pure_call(function),
            Op::Provenance(ref step) => self.track_provenance(step, active),
            Op::Lifetime { address, starts } => self.mark_lifetime(address, starts, active),
            Op::IsInSpace { to, address, space } => self.test_space(to, address, space, active),
            Op::Atomic(ref atomic) => self.atomic(atomic, active)?,
            Op::RequireConvergence(scope) => self.require_convergence(scope, active)?,
            Op::Fence {
                execution_scope,
                scope,
                semantics,
            } => self.fence(execution_scope, scope, semantics, active),
            Op::Reduce {
                to,
                value,
                scope,
                combine,
                identity,
                over,
            } => {
                let slots = SlotCopy { to, from: value };
                self.reduce(slots, scope, combine, identity, over, active);
            }
            Op::Shuffle {
                to,
                value,
                source,
                scope,
                bits,
            } => self.shuffle(SlotCopy { to, from: value }, source, scope, bits, active),
            Op::MatrixProduct(ref product) => self.multiply_matrices(product, active),
            Op::ReadImage(ref read) => self.read_image(read, active)?,
            Op::WriteImage(ref write) => self.write_image(write, active)?,
            Op::QueryImage {
                to,
                image,
                property,
            } => self.query_image(to, image, property, active)?,
            Op::Print {
                format,
                ref arguments,
            } => self.printf(format, arguments, active)?,
            Op::AssertFailed { text, file, line } => self.fail_assert(text, file, line, active)?,
            Op::Observe(ref result) => self.trace(result.as_ref(), active),
            Op::Call { .. } | Op::SaveLiveOut(_) => {}
        }
        Ok(())
    }

    /// Executes a call step. Returns the lanes that came back, if any did.
    #[inline(never)]
    fn call(
        &mut self,
        id: FunctionId,
        arguments: &[Slot],
        results: &[Slot],
        active: &Active,
        depth: usize,
    ) -> InterpResult<Option<Active>> {
        let callee = &self.task.program.functions[id.0];
        for (&parameter, &argument) in callee.parameters.iter().zip(arguments) {
            self.registers.overwrite(parameter, argument, active);
        }
        let outer = self.pure_call.take();
        self.pure_call = outer
            .as_ref()
            .map(|call| call.with_variables(&callee.variables));
        let returned = self.run_function(id, active.clone(), depth + 1)?;
        self.pure_call = outer;

        for (&to, &from) in results.iter().zip(&callee.results) {
            self.registers.swap(to, from);
        }
        Ok(Active::new(returned))
    }

    #[inline(always)]
    fn save_live_out(&mut self, copy: SlotCopy, active: &Active, caller_count: usize) {
        if self.forked.any() {
            self.merge_forked(copy, active, &self.forked.among(&active.mask));
        } else if active.count == caller_count {
            self.registers.overwrite(copy.to, copy.from, active);
        } else {
            self.registers.merge(copy.to, copy.from, active);
        }
    }
}
