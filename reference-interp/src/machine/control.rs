//! The scheduler: always the earliest block at which lanes wait.

use smallvec::SmallVec;

use super::fault::Use;
use super::mask::{Active, Mask};
use super::{Fault, Halt, Machine, Step};
use crate::program::{Block, BlockId, Edge, Exit, Function, FunctionId, Op, Slot, SlotCopy};

const MAX_CALL_DEPTH: usize = 256;

/// One call of a function.
pub(super) struct Frame {
    /// The earliest block comes last.
    waiting: SmallVec<[(BlockId, Mask); 4]>,
    returned: Mask,
    /// How many lanes made the call.
    callers: usize,
}

impl Machine<'_, '_> {
    /// Runs a function whose parameters have been set. Returns the lanes that came back.
    pub(super) fn call(&mut self, id: FunctionId, callers: Active, depth: usize) -> Step<Mask> {
        if depth > MAX_CALL_DEPTH {
            return Err(Box::new(Halt::CallDepth));
        }
        let function = &self.task.program.functions[id.0];
        function
            .variables
            .iter()
            .for_each(|&address| self.start_lifetime(address, &callers));
        let mut frame = Frame {
            waiting: SmallVec::new(),
            returned: Mask::empty(self.width),
            callers: callers.count,
        };
        let mut next = Some((BlockId(0), callers));
        self.task.simd.run(
            #[inline(always)]
            || -> Step {
                while let Some((block, active)) = next.take() {
                    next = self.block(function, block, active, &mut frame, depth)?;
                    if next.is_none() {
                        next = frame
                            .waiting
                            .pop()
                            .and_then(|(block, mask)| Some((block, Active::new(mask)?)));
                    }
                }
                Ok(())
            },
        )?;
        function
            .variables
            .iter()
            .for_each(|&address| self.end_lifetime(address, &frame.returned));
        Ok(frame.returned)
    }

    /// Returns the next block to run, where that is plain without the list of those waiting.
    #[inline(always)]
    fn block(
        &mut self,
        function: &Function,
        id: BlockId,
        mut active: Active,
        frame: &mut Frame,
        depth: usize,
    ) -> Step<Option<(BlockId, Active)>> {
        let block = &function.blocks[id.0];
        self.steps += block.cost * active.count as u64;
        if self.steps >= self.next_poll {
            self.poll_cancellation()?;
        }
        let out_of_fuel = || {
            Box::new(Halt::StepLimit {
                site: block.site,
                item: self.geometry.item(active.span.start),
            })
        };
        self.fuel = self.fuel.checked_sub(block.cost).ok_or_else(out_of_fuel)?;
        for step in &block.steps {
            self.site = step.site;
            match &step.op {
                Op::Call {
                    function,
                    arguments,
                    results,
                } => match self.call_step(*function, arguments, results, &active, depth)? {
                    Some(returned) => active = returned,
                    None => return Ok(None),
                },
                Op::SaveLiveOut(copy) => self.keep(*copy, &active, frame.callers),
                op => self.step(op, &active)?,
            }
        }
        self.site = block.site;
        self.leave(function, id, block, active, frame)
    }

    #[inline(always)]
    fn step(&mut self, op: &Op, active: &Active) -> Step {
        match op {
            Op::Pure { op, to, from } => self.pure(*op, *to, from, active),
            Op::Trap { when, trap } => self.trap(*when, *trap, active)?,
            Op::MakeUndefined {
                to,
                value,
                when,
                bits,
                why,
            } => self.make_undefined(
                SlotCopy {
                    to: *to,
                    from: *value,
                },
                *when,
                *bits,
                *why,
                active,
            ),
            Op::Load { to, access } => self.load(*to, access, active)?,
            Op::Store {
                value,
                access,
                fourth_lane,
            } => self.store(*value, access, *fourth_lane, active)?,
            Op::StorePadding { address, bytes } => self.pad(*address, bytes, active),
            Op::CopyMemory(copy) => self.copy_memory(copy, active)?,
            Op::Lifetime { address, starts } => self.lifetime(*address, *starts, active),
            Op::IsInSpace { to, address, space } => self.is_in(*to, *address, *space, active),
            Op::Atomic(atomic) => self.atomic(atomic, active)?,
            Op::RequireConvergence(scope) => self.converge(*scope, active)?,
            Op::Fence {
                execution_scope,
                scope,
                semantics,
            } => self.fence(*execution_scope, *scope, *semantics, active),
            Op::Reduce {
                to,
                value,
                scope,
                combine,
                identity,
                over,
            } => self.reduce(
                SlotCopy {
                    to: *to,
                    from: *value,
                },
                *scope,
                *combine,
                *identity,
                *over,
                active,
            ),
            Op::Shuffle {
                to,
                value,
                source,
                scope,
                bits,
            } => self.shuffle(
                SlotCopy {
                    to: *to,
                    from: *value,
                },
                *source,
                *scope,
                *bits,
                active,
            ),
            Op::Print { format, arguments } => self.print(*format, arguments, active)?,
            Op::AssertFailed { text, file, line } => {
                self.assert_failed(*text, *file, *line, active)?
            }
            Op::Observe(shown) => self.observe(shown.as_ref(), active),
            Op::Call { .. } | Op::SaveLiveOut(_) => {}
        }
        Ok(())
    }

    fn call_step(
        &mut self,
        id: FunctionId,
        arguments: &[Slot],
        results: &[Slot],
        active: &Active,
        depth: usize,
    ) -> Step<Option<Active>> {
        let callee = &self.task.program.functions[id.0];
        callee
            .parameters
            .iter()
            .zip(arguments)
            .for_each(|(&to, &from)| self.registers.overwrite(to, from, active));
        let returned = self.call(id, active.clone(), depth + 1)?;
        results
            .iter()
            .zip(&callee.results)
            .for_each(|(&to, &from)| self.registers.swap(to, from));
        Ok(Active::new(returned))
    }

    #[inline(always)]
    fn keep(&mut self, copy: SlotCopy, active: &Active, callers: usize) {
        if self.ghosts.any() {
            self.merge_with_ghosts(copy, active, &self.ghosts.among(&active.mask));
        } else if active.count == callers {
            self.registers.overwrite(copy.to, copy.from, active);
        } else {
            self.registers.merge(copy.to, copy.from, active);
        }
    }

    #[inline(always)]
    fn leave(
        &mut self,
        function: &Function,
        id: BlockId,
        block: &Block,
        active: Active,
        frame: &mut Frame,
    ) -> Step<Option<(BlockId, Active)>> {
        match &block.exit {
            Exit::Jump(edge) => return Ok(self.go_together(edge, active, frame)),
            Exit::Branch {
                condition,
                then,
                otherwise,
            } => {
                if self.registers.is_doubted(*condition) {
                    let undecided = self.undecided(*condition, &active, 2)?;
                    let mut taken = active
                        .mask
                        .filter(|lane| self.registers.get(*condition, lane) != 0);
                    let mut rest = active.mask;
                    rest.subtract(&taken);
                    [&mut taken, &mut rest]
                        .into_iter()
                        .for_each(|side| side.add(&undecided));
                    self.go(then, taken, frame);
                    self.go(otherwise, rest, frame);
                } else if let Some(value) = self.registers.uniform(*condition) {
                    return Ok(self.go_together(
                        if value != 0 { then } else { otherwise },
                        active,
                        frame,
                    ));
                } else {
                    let taken = active.mask.where_set(self.registers.values(*condition));
                    if taken == active.mask || taken.is_empty() {
                        return Ok(self.go_together(
                            if taken.is_empty() { otherwise } else { then },
                            active,
                            frame,
                        ));
                    }
                    let mut rest = active.mask;
                    rest.subtract(&taken);
                    self.go(then, taken, frame);
                    self.go(otherwise, rest, frame);
                }
            }
            Exit::Switch {
                selector,
                cases,
                edges,
            } => self.switch(*selector, cases, edges, &active, frame)?,
            Exit::BackEdge(edge) if self.ghosts.any() => {
                return Ok(self
                    .repeat_with_ghosts(id, edge, active)
                    .map(|active| (edge.target, active)));
            }
            Exit::BackEdge(edge) => {
                edge.copies
                    .iter()
                    .for_each(|copy| self.registers.swap(copy.to, copy.from));
                return Ok(Some((edge.target, active)));
            }
            Exit::Return(values) => {
                let copies = function
                    .results
                    .iter()
                    .zip(values)
                    .map(|(&to, &from)| SlotCopy { to, from });
                self.arrive(copies, &active, &mut frame.returned);
            }
            Exit::Unreachable if self.is_interval_run() => {
                active.each(|lane| self.ghosts.retire(lane))
            }
            Exit::Unreachable => return self.fail(active.span.start, Fault::Unreachable),
        }
        Ok(None)
    }

    /// The lanes whose selector is open, each of which will go all `ways`.
    fn undecided(&mut self, selector: Slot, active: &Active, ways: usize) -> Step<Mask> {
        let undecided = active
            .mask
            .filter(|lane| !self.registers.doubt(selector, lane).is_none());
        for lane in undecided.lanes() {
            let doubt = self.registers.doubt(selector, lane);
            match doubt.origin() {
                Some(origin) if !self.is_interval_run() => {
                    return self.fail(lane, Fault::Use(Use::Branch, origin));
                }
                _ => self.ghosts.fork(lane, ways, doubt.openness(), self.width),
            }
        }
        Ok(undecided)
    }

    fn switch(
        &mut self,
        selector: Slot,
        cases: &[(u64, usize)],
        edges: &[Edge],
        active: &Active,
        frame: &mut Frame,
    ) -> Step {
        let undecided = self.undecided(selector, active, edges.len())?;
        let mut taken: SmallVec<[(usize, Mask); 4]> = SmallVec::new();
        if !undecided.is_empty() {
            taken.extend((0..edges.len()).map(|edge| (edge, undecided.clone())));
        }
        active.each(|lane| {
            let value = self.registers.get(selector, lane);
            let edge = cases
                .binary_search_by_key(&value, |case| case.0)
                .map_or(0, |found| cases[found].1);
            let at = taken
                .binary_search_by_key(&edge, |(edge, _)| *edge)
                .unwrap_or_else(|at| {
                    taken.insert(at, (edge, Mask::empty(self.width)));
                    at
                });
            taken[at].1.insert(lane);
        });
        taken
            .into_iter()
            .for_each(|(edge, lanes)| self.go(&edges[edge], lanes, frame));
        Ok(())
    }

    /// Sends all active lanes along one edge. They run on at once unless others are behind them.
    #[inline(always)]
    fn go_together(
        &mut self,
        edge: &Edge,
        active: Active,
        frame: &mut Frame,
    ) -> Option<(BlockId, Active)> {
        if frame
            .waiting
            .last()
            .is_some_and(|(earliest, _)| *earliest <= edge.target)
        {
            self.go(edge, active.mask, frame);
            return None;
        }
        edge.copies
            .iter()
            .for_each(|copy| self.registers.overwrite(copy.to, copy.from, &active));
        Some((edge.target, active))
    }

    fn go(&mut self, edge: &Edge, lanes: Mask, frame: &mut Frame) {
        let Some(active) = Active::new(lanes) else {
            return;
        };
        let at = frame
            .waiting
            .binary_search_by(|(block, _)| edge.target.cmp(block))
            .unwrap_or_else(|at| {
                frame
                    .waiting
                    .insert(at, (edge.target, Mask::empty(self.width)));
                at
            });
        self.arrive(
            edge.copies.iter().copied(),
            &active,
            &mut frame.waiting[at].1,
        );
    }

    /// Adds lanes, with their values, to those that are already somewhere.
    #[inline(always)]
    fn arrive(
        &mut self,
        copies: impl Iterator<Item = SlotCopy>,
        active: &Active,
        present: &mut Mask,
    ) {
        if present.is_empty() {
            copies.for_each(|copy| self.registers.overwrite(copy.to, copy.from, active));
        } else if present.meets(&active.mask) {
            let twice = active.mask.filter(|lane| present.contains(lane));
            copies.for_each(|copy| self.merge_with_ghosts(copy, active, &twice));
            twice.lanes().for_each(|lane| self.ghosts.retire(lane));
        } else {
            copies.for_each(|copy| self.registers.merge(copy.to, copy.from, active));
        }
        present.add(&active.mask);
    }
}
