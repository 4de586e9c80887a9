//! Executes the terminators of blocks, which send lanes on to other blocks or back to the caller.

use smallvec::SmallVec;

use super::halt::Use;
use super::hazards::HazardKind;
use super::mask::{Active, Mask};
use super::scheduler::{Frame, Next, Waiting};
use super::{InterpResult, Machine, UndefinedBehaviour};
use crate::program::{BlockId, Edge, Exit, Function, Slot, SlotCopy};

/// The index of a switch's default edge.
const DEFAULT_EDGE: usize = 0;

/// The lanes that take one edge of a switch.
struct SwitchArm {
    edge: usize,
    lanes: Mask,
}

impl Machine<'_, '_> {
    /// Leaves in `active` the lanes that go straight on.
    #[inline(always)]
    pub(super) fn take_exit(
        &mut self,
        function: &Function,
        block: BlockId,
        active: &mut Active,
        frame: &mut Frame,
    ) -> InterpResult<Next> {
        match &function.blocks[block.0].exit {
            Exit::Jump(edge) => Ok(self.jump(edge, active, frame)),
            Exit::Branch {
                condition,
                then,
                otherwise,
            } => self.branch(*condition, then, otherwise, active, frame),
            Exit::Switch {
                selector,
                cases,
                edges,
            } => {
                self.switch(*selector, cases, edges, active, frame)?;
                Ok(Next::Earliest)
            }
            Exit::BackEdge(edge) if self.forked.any() => {
                Ok(self.take_back_edge_forked(block, edge, active))
            }
            Exit::BackEdge(edge) => {
                for copy in &edge.copies {
                    self.registers.swap(copy.to, copy.from);
                }
                Ok(Next::Block(edge.target))
            }
            Exit::Return(values) => {
                let results = function.results.iter().zip(values);
                let copies = results.map(|(&to, &from)| SlotCopy { to, from });
                self.join_lanes(copies, active, &mut frame.returned);
                Ok(Next::Earliest)
            }
            // The exact run did not get here, so only a forked lane can have.
            Exit::Unreachable if self.is_interval_run() => {
                for lane in active.lanes() {
                    self.note_hazard_of_path(HazardKind::Unreachable, lane);
                    self.forked.end_path(lane);
                }
                Ok(Next::Earliest)
            }
            Exit::Unreachable => {
                Err(self.undefined(active.span.start, UndefinedBehaviour::Unreachable))
            }
        }
    }

    #[inline(always)]
    fn branch(
        &mut self,
        condition: Slot,
        then: &Edge,
        otherwise: &Edge,
        active: &Active,
        frame: &mut Frame,
    ) -> InterpResult<Next> {
        if self.registers.is_uncertain(condition) {
            self.branch_on_uncertain(condition, then, otherwise, active, frame)?;
            return Ok(Next::Earliest);
        }
        if let Some(value) = self.registers.uniform(condition) {
            let edge = if value != 0 { then } else { otherwise };
            return Ok(self.jump(edge, active, frame));
        }

        let taken = active.mask.where_nonzero(self.registers.values(condition));
        if taken == active.mask || taken.is_empty() {
            let edge = if taken.is_empty() { otherwise } else { then };
            return Ok(self.jump(edge, active, frame));
        }

        let mut not_taken = active.mask.clone();
        not_taken.subtract(&taken);
        self.enqueue(then, taken, frame);
        self.enqueue(otherwise, not_taken, frame);
        Ok(Next::Earliest)
    }

    #[inline(never)]
    fn branch_on_uncertain(
        &mut self,
        condition: Slot,
        then: &Edge,
        otherwise: &Edge,
        active: &Active,
        frame: &mut Frame,
    ) -> InterpResult {
        let forked = self.fork_uncertain_lanes(condition, active, 2)?;
        let is_true = |lane| self.registers.get(condition, lane) != 0;
        let mut taken = active.mask.filter(&is_true);
        let mut not_taken = active.mask.clone();
        not_taken.subtract(&taken);

        taken.add(&forked);
        not_taken.add(&forked);
        self.enqueue(then, taken, frame);
        self.enqueue(otherwise, not_taken, frame);
        Ok(())
    }

    /// Forks each lane whose selector is uncertain into this many paths, and returns those lanes.
    /// In the exact run, an undefined selector is undefined behaviour.
    fn fork_uncertain_lanes(
        &mut self,
        selector: Slot,
        active: &Active,
        paths: usize,
    ) -> InterpResult<Mask> {
        let is_uncertain = |lane| !self.registers.uncertainty(selector, lane).is_none();
        let uncertain = active.mask.filter(&is_uncertain);
        for lane in uncertain.lanes() {
            let uncertainty = self.registers.uncertainty(selector, lane);
            if let Some(origin) = uncertainty.origin()
                && !self.is_interval_run()
            {
                let behaviour = UndefinedBehaviour::UndefinedUse(Use::Branch, origin);
                return Err(self.undefined(lane, behaviour));
            }
            self.forked
                .fork(lane, paths, uncertainty.openness(), self.width);
        }
        Ok(uncertain)
    }

    #[inline(never)]
    fn switch(
        &mut self,
        selector: Slot,
        cases: &[(u64, usize)],
        edges: &[Edge],
        active: &Active,
        frame: &mut Frame,
    ) -> InterpResult {
        // The arms are sorted by edge.
        let mut arms = SmallVec::<[SwitchArm; 4]>::new();
        let forked = self.fork_uncertain_lanes(selector, active, edges.len())?;
        if !forked.is_empty() {
            for edge in 0..edges.len() {
                let lanes = forked.clone();
                arms.push(SwitchArm { edge, lanes });
            }
        }

        for lane in active.lanes() {
            let value = self.registers.get(selector, lane);
            let edge = match cases.binary_search_by_key(&value, |&(value, _)| value) {
                Ok(case) => cases[case].1,
                Err(_) => DEFAULT_EDGE,
            };
            let arm = match arms.binary_search_by_key(&edge, |arm| arm.edge) {
                Ok(arm) => arm,
                Err(arm) => {
                    let lanes = Mask::empty(self.width);
                    arms.insert(arm, SwitchArm { edge, lanes });
                    arm
                }
            };
            arms[arm].lanes.insert(lane);
        }

        for arm in arms {
            self.enqueue(&edges[arm.edge], arm.lanes, frame);
        }
        Ok(())
    }

    /// Sends all active lanes along one edge. They run on at once, unless other lanes wait at the
    /// target or before it.
    #[inline(always)]
    fn jump(&mut self, edge: &Edge, active: &Active, frame: &mut Frame) -> Next {
        let block = edge.target;
        if let Some(earliest) = frame.waiting.last()
            && earliest.block <= block
        {
            self.enqueue(edge, active.mask.clone(), frame);
            return Next::Earliest;
        }

        for copy in &edge.copies {
            self.registers.overwrite(copy.to, copy.from, active);
        }
        Next::Block(block)
    }

    /// Sends lanes along an edge, to wait at its target.
    #[inline(never)]
    fn enqueue(&mut self, edge: &Edge, lanes: Mask, frame: &mut Frame) {
        let Some(active) = Active::new(lanes) else {
            return;
        };

        let block = edge.target;
        let waiting = &mut frame.waiting;
        let position = match waiting.binary_search_by(|other| block.cmp(&other.block)) {
            Ok(position) => position,
            Err(position) => {
                let lanes = Mask::empty(self.width);
                waiting.insert(position, Waiting { block, lanes });
                position
            }
        };
        let copies = edge.copies.iter().copied();
        self.join_lanes(copies, &active, &mut waiting[position].lanes);
    }

    /// Adds the active lanes to those `present` at a block or a return, and copies their values.
    #[inline(always)]
    fn join_lanes(
        &mut self,
        copies: impl Iterator<Item = SlotCopy>,
        active: &Active,
        present: &mut Mask,
    ) {
        if present.is_empty() {
            for copy in copies {
                self.registers.overwrite(copy.to, copy.from, active);
            }
        } else if present.intersects(&active.mask) {
            // A lane that is here already is a forked lane, two of whose paths now meet.
            let rejoined = active.mask.filter(&|lane| present.contains(lane));
            for copy in copies {
                self.merge_forked(copy, active, &rejoined);
            }
            for lane in rejoined.lanes() {
                self.forked.end_path(lane);
            }
        } else {
            for copy in copies {
                self.registers.merge(copy.to, copy.from, active);
            }
        }
        present.add(&active.mask);
    }
}
