//! One work-item: its call stack, and the execution of each instruction.

mod accesses;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::instruction::{Function, Instruction, Op, Operand, Source};
use super::run::Run;
use super::sub_group::Exchange;
use super::trace::{Event, Trace};
use super::value::Value;
use super::{arithmetic, intrinsics, names};
use crate::memory;
use crate::stop::{OrUnmodelled, Result, Stop, unmodelled};
use crate::workload::Position;

/// Kernels may not recurse, so a deeper stack is a fault of the code.
const MAX_CALL_DEPTH: usize = 256;
/// Each call gets this much of its thread's scratch space for `StackAlloca`.
const STACK_FRAME_BYTES: u64 = 1 << 20;

pub enum Status {
    Running,
    AtBarrier,
    /// It waits for its sub-group at this call, with these arguments.
    Exchanging(Exchange, Rc<Instruction>, Vec<Value>),
    Done,
}

pub struct WorkItem {
    position: Position,
    pub status: Status,
    frame: Frame,
    /// The frames of the callers, each of which is at its call.
    callers: Vec<Frame>,
    pub trace: Option<Trace>,
}

struct Frame {
    name: Rc<str>,
    function: Rc<Function>,
    built_in: Option<Rc<str>>,
    /// Each value by its name, with the event that made it.
    values: HashMap<String, (Value, Option<usize>)>,
    /// The indices of the next instruction, and of the first of its block.
    next: usize,
    block: usize,
    /// The event of the last conditional jump, which decides what a phi takes.
    last_branch: Option<usize>,
}

/// What an instruction has done.
struct Effect {
    value: Value,
    read: Range<u64>,
    written: Range<u64>,
    /// The events that it depends on, beside those of its operands.
    inputs: Vec<usize>,
}

impl From<Value> for Effect {
    fn from(value: Value) -> Self {
        Self {
            value,
            read: 0..0,
            written: 0..0,
            inputs: Vec::new(),
        }
    }
}

impl Frame {
    fn new(name: &str, function: Rc<Function>, values: Vec<(Value, Option<usize>)>) -> Self {
        let names = function.parameters.iter().map(|it| it.name.clone());
        Self {
            name: name.into(),
            values: names.zip(values).collect(),
            built_in: names::built_in(name).map(Rc::from),
            function,
            next: 0,
            block: 0,
            last_branch: None,
        }
    }

    fn event_of(&self, operand: &Operand) -> Option<usize> {
        match &operand.source {
            Source::Local(name) => self.values.get(name)?.1,
            _ => None,
        }
    }

    fn evaluate(&self, operands: &[Operand], run: &mut Run) -> Result<Vec<Value>> {
        let local = |name: &str| Some(self.values.get(name)?.0.clone());
        run.variables.evaluate_all(operands, run.memory, &local)
    }

    fn next_instruction(&self) -> Result<Rc<Instruction>> {
        let instruction = self.function.code.get(self.next).cloned();
        instruction.or_unmodelled("a block with no terminator")
    }
}

impl WorkItem {
    pub fn new(position: Position, name: &str, kernel: Rc<Function>, values: Vec<Value>) -> Self {
        let values = values.into_iter().map(|value| (value, None)).collect();
        Self {
            position,
            status: Status::Running,
            frame: Frame::new(name, kernel, values),
            callers: Vec::new(),
            trace: None,
        }
    }

    pub fn run(&mut self, run: &mut Run) -> Result<()> {
        while let Status::Running = self.status {
            run.fuel.take_step()?;
            let instruction = self.frame.next_instruction()?;
            let values = self.frame.evaluate(&instruction.operands, run)?;
            let effect = match &instruction.op {
                Op::Jump(labels) => {
                    self.jump(&instruction, labels, values, run)?;
                    continue;
                }
                Op::Return => {
                    self.leave_function(&instruction, values, run)?;
                    continue;
                }
                Op::Call(callee) => match self.call(&instruction, callee, &values, run)? {
                    Some(effect) => effect,
                    None => continue,
                },
                Op::Unreachable => return Err(Stop::Undefined),
                // A pass may put a phi behind other code, where the code generator never sets it.
                Op::Phi(_) => run.variables.rules.undef(&instruction.ty).into(),
                Op::Nothing => Value::VOID.into(),
                Op::Alloca(ty) => {
                    let count = values.first().map_or(Ok(1), Value::defined_bits)?;
                    let bytes = ty.size().saturating_mul(count as u64);
                    Value::Bits(run.variables.allocate(bytes)?.into()).into()
                }
                Op::Load | Op::Store => self.load_or_store(&instruction, &values, run)?,
                _ => arithmetic::evaluate(&instruction, &values, run.variables.rules)?.into(),
            };
            self.finish(&instruction, values, effect);
        }
        Ok(())
    }

    pub fn finish_exchange(
        &mut self,
        call: &Rc<Instruction>,
        arguments: Vec<Value>,
        result: Value,
    ) {
        self.status = Status::Running;
        self.finish(call, arguments, result.into());
    }

    /// Records an instruction's result, and moves on to the next.
    fn finish(&mut self, instruction: &Rc<Instruction>, operands: Vec<Value>, mut effect: Effect) {
        let made_operands = instruction.operands.iter();
        effect
            .inputs
            .extend(made_operands.filter_map(|it| self.frame.event_of(it)));
        let event = self.record(instruction, operands, &effect);
        self.define(instruction, effect.value, event);
    }

    fn define(&mut self, instruction: &Instruction, value: Value, event: Option<usize>) {
        if let Some(name) = &instruction.result {
            self.frame.values.insert(name.clone(), (value, event));
        }
        self.frame.next += 1;
    }

    fn record(
        &mut self,
        instruction: &Rc<Instruction>,
        operands: Vec<Value>,
        effect: &Effect,
    ) -> Option<usize> {
        let trace = self.trace.as_mut()?;
        let event = trace.push(Event {
            instruction: instruction.clone(),
            function: self.frame.name.clone(),
            value: effect.value.clone(),
            operands,
            inputs: [effect.inputs.clone(), trace.stores_to(effect.read.clone())].concat(),
            built_in: self.frame.built_in.clone(),
        })?;
        trace.note_store(effect.written.clone(), event);
        Some(event)
    }

    fn jump(
        &mut self,
        instruction: &Rc<Instruction>,
        labels: &[String],
        values: Vec<Value>,
        run: &mut Run,
    ) -> Result<()> {
        let mut label = &labels[0];
        if let Some(selector) = values.first() {
            let mut effect = Effect::from(selector.clone());
            effect
                .inputs
                .extend(self.frame.event_of(&instruction.operands[0]));
            effect.inputs.extend(self.frame.last_branch);
            self.frame.last_branch = self.record(instruction, values.clone(), &effect);
            selector.defined_bits()?;
            if let Some(case) = (1..values.len()).find(|&case| values[case] == *selector) {
                label = &labels[case];
            }
        }
        let target = *self.frame.function.blocks.get(label).or_unmodelled(label)?;
        let previous = std::mem::replace(&mut self.frame.block, target);
        self.frame.next = target;
        self.run_phis(previous, run)
    }

    /// All the phis of a block read their operands before any of them has its result.
    fn run_phis(&mut self, previous_block: usize, run: &mut Run) -> Result<()> {
        let function = self.frame.function.clone();
        let mut results = Vec::new();
        for phi in &function.code[self.frame.next..] {
            let Op::Phi(labels) = &phi.op else { break };
            let index = labels
                .iter()
                .position(|label| function.blocks.get(label) == Some(&previous_block))
                .or_unmodelled(&phi.text)?;
            let value = self.frame.evaluate(&phi.operands[index..=index], run)?;
            let mut effect = Effect::from(value[0].clone());
            effect
                .inputs
                .extend(self.frame.event_of(&phi.operands[index]));
            effect.inputs.extend(self.frame.last_branch);
            let event = self.record(phi, value, &effect);
            results.push((phi, effect.value, event));
        }
        for (phi, value, event) in results {
            self.define(phi, value, event);
        }
        Ok(())
    }

    fn leave_function(
        &mut self,
        ret: &Instruction,
        values: Vec<Value>,
        run: &mut Run,
    ) -> Result<()> {
        let Some(caller) = self.callers.pop() else {
            self.status = Status::Done;
            return Ok(());
        };
        let callee = std::mem::replace(&mut self.frame, caller);
        let mut effect = Effect::from(values.into_iter().next().unwrap_or(Value::VOID));
        let returned = ret.operands.first();
        effect
            .inputs
            .extend(returned.and_then(|it| callee.event_of(it)));
        effect.inputs.extend(callee.last_branch);

        let call = self.frame.next_instruction()?;
        let arguments = self.frame.evaluate(&call.operands, run)?;
        self.finish(&call, arguments, effect);
        Ok(())
    }

    /// Returns `None` if the call has no result yet.
    fn call(
        &mut self,
        call: &Rc<Instruction>,
        callee: &str,
        arguments: &[Value],
        run: &mut Run,
    ) -> Result<Option<Effect>> {
        if let Some(function) = run.variables.function(callee)? {
            self.enter_function(call, callee, function, arguments, run)?;
            return Ok(None);
        }
        let name = names::without_prefix(&call.operation);
        if let Some(exchange) = Exchange::of(name, arguments) {
            self.status = Status::Exchanging(exchange, call.clone(), arguments.to_vec());
            return Ok(None);
        }
        if let Some(answer) = run.query(name, arguments, self.position) {
            return Ok(Some(Value::filled(&call.ty, Some(answer.into())).into()));
        }
        if let Some(effect) = self.access_by_call(name, call, arguments, run)? {
            return Ok(Some(effect));
        }

        let value = match (name, arguments) {
            ("thread_group_barrier" | "threadgroupbarrier", _) => {
                self.status = Status::AtBarrier;
                Value::VOID
            }
            ("sub_group_barrier" | "wavebarrier", _) => {
                self.status = Status::Exchanging(Exchange::Barrier, call.clone(), Vec::new());
                return Ok(None);
            }
            ("memfence" | "memoryfence" | "typedmemfence" | "typedmemoryfence", _)
            | ("LSCFence" | "lsc_fence_global_untyped" | "lsc_fence_local", _) => Value::VOID,
            ("AllocLocalMemPool", _) => Value::Bits(run.variables.local_pool()?.into()),
            ("StackAlloca", [offset]) => {
                let frame = (self.callers.len() as u64 + 1) * STACK_FRAME_BYTES;
                let offset = frame + offset.defined_bits()? as u64;
                Value::Bits(memory::scratch_address(run.thread_of(self.position), offset).into())
            }
            _ => intrinsics::evaluate(name, call, arguments, run.variables.rules)
                .or_unmodelled(format_args!("the function `{}`", call.operation))?,
        };
        Ok(Some(value.into()))
    }

    fn enter_function(
        &mut self,
        call: &Instruction,
        name: &str,
        function: Rc<Function>,
        arguments: &[Value],
        run: &mut Run,
    ) -> Result<()> {
        if self.callers.len() >= MAX_CALL_DEPTH || arguments.len() != function.parameters.len() {
            return unmodelled(format_args!("this call of `{name}`"));
        }
        let mut values = Vec::new();
        for (index, parameter) in function.parameters.iter().enumerate() {
            let operand = &call.operands[index];
            let mut value = arguments[index].clone();
            if let Some(ty) = &parameter.copied_type {
                let original = self.address(operand, &value, run)?;
                let copy = run.variables.allocate(ty.size())?;
                Value::load(ty, run.memory, original).store(ty, run.memory, copy);
                value = Value::Bits(copy.into());
            }
            values.push((value, self.frame.event_of(operand)));
        }

        let mut frame = Frame::new(name, function, values);
        frame.built_in = self.frame.built_in.clone().or(frame.built_in);
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        Ok(())
    }
}
