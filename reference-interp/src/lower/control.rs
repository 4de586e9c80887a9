//! Functions: their blocks, phis and terminators.

use std::mem;

use rspirv::spirv::Op as Spv;
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{Flow, Place};
use super::types::{Kind, Ty};
use super::{Inst, Lowered, Lowerer, Stop, Value, invalid};
use crate::program::{self, BlockId, Edge, Exit, Op, PrintedValue, Scalar, Slot, SlotCopy};
use crate::spirv::{self, Id, Operand, Operands, Site};

/// The function being lowered. Blocks are numbered as they stand in the module.
#[derive(Default)]
pub(super) struct Frame {
    pub function: program::Function,
    flow: Flow,
    labels: Vec<Id>,
    numbers: FxHashMap<Id, usize>,
    current: usize,
    /// With the block that defines it. A value is missing where its instruction was refused.
    values: FxHashMap<Id, (Option<Value>, usize)>,
    kept: FxHashMap<Id, Value>,
    phis: Vec<Vec<Phi>>,
    /// Every id that is an operand.
    pub used: FxHashSet<Id>,
}

#[derive(Clone)]
struct Phi {
    site: Site,
    value: Value,
    /// For the head of a loop: where edges back to it put the value.
    in_latch: Vec<Slot>,
    /// By parent.
    incoming: std::rc::Rc<FxHashMap<Id, Id>>,
}

impl Frame {
    fn position(&self, block: usize) -> BlockId {
        self.flow.position[block].unwrap_or(BlockId(0))
    }

    pub fn is_in_first_block(&self) -> bool {
        self.current == 0
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn function(&mut self, function: &'a spirv::Function) -> program::Function {
        self.frame = Frame::default();
        self.b.steps.clear();
        if let Err(stop) = self.body(function) {
            self.findings.record(self.source, self.b.site, stop);
        }
        mem::take(&mut self.frame.function)
    }

    fn body(&mut self, function: &'a spirv::Function) -> Lowered<()> {
        let (result, parameters) = self.signature(function)?;
        let instructions = function
            .extent
            .clone()
            .map(|site| self.source.code.at(Site(site)));
        let meaningful = instructions.filter(|instruction| instruction.class.opcode != Spv::Line);
        self.frame.used = meaningful
            .flat_map(|instruction| &instruction.operands)
            .filter_map(Operand::id_ref_any)
            .collect();
        self.frame.labels = function.blocks.iter().map(|block| block.label).collect();
        self.frame.numbers = self.frame.labels.iter().copied().zip(0..).collect();
        let successors = function
            .blocks
            .iter()
            .map(|block| self.successors(block))
            .collect::<Lowered<Vec<_>>>()?;
        self.frame.flow = Flow::new(&successors)?;
        if self.frame.flow.misordered {
            self.findings
                .warn("a block stands before one that dominates it");
        }
        self.frame.function.results = self.b.slots(result.width()?);
        for (&site, ty) in function.parameters.iter().zip(&parameters) {
            let value = self.attempt(site, |this, inst| this.parameter(inst, ty));
            self.observe(site, value);
        }
        for (number, block) in function.blocks.iter().enumerate() {
            let phis = self.phis(number, block);
            self.frame.phis.push(phis);
        }
        for place in self.frame.flow.order.clone() {
            let block = match place {
                Place::Block(number) => self.block(number, &function.blocks[number], &result),
                Place::Latch { head } => self.latch(head, &function.blocks[head]),
            };
            self.frame.function.blocks.push(block);
        }
        Ok(())
    }

    fn successors(&mut self, block: &spirv::Block) -> Lowered<Vec<usize>> {
        self.b.site = block.terminator();
        let terminator = self.source.code.at(block.terminator());
        let first = match terminator.class.opcode {
            Spv::Branch => 0,
            Spv::BranchConditional | Spv::Switch => 1,
            _ => return Ok(Vec::new()),
        };
        terminator.operands[first..]
            .iter()
            .filter_map(Operand::id_ref_any)
            .map(|label| self.target(label))
            .collect()
    }

    fn target(&self, label: Id) -> Lowered<usize> {
        match self.frame.numbers.get(&label) {
            Some(0) => Err(Stop::remedy(
                "no branch may lead to a function's first block",
                "put an empty block before it",
            )),
            Some(&number) => Ok(number),
            None => Err(invalid(format!(
                "{} is no block of this function",
                self.source.code.name(label)
            ))),
        }
    }

    /// Lowers one instruction and defines its result, or records why that cannot be done.
    fn attempt(
        &mut self,
        site: Site,
        lower: impl FnOnce(&mut Self, &Inst<'a>) -> Lowered<Vec<Slot>>,
    ) -> Option<Value> {
        let lowered = self.inst(site).and_then(|inst| {
            self.spend(inst.ty.width()?)?;
            let slots = lower(self, &inst)?;
            if slots.len() != inst.ty.width()? {
                return Err(invalid("its result type does not fit the operation"));
            }
            Ok(Value {
                ty: inst.ty,
                slots: slots.into(),
            })
        });
        let value = lowered
            .map_err(|stop| self.findings.record(self.source, site, stop))
            .ok();
        if let Some(id) = self.source.code.at(site).result_id {
            // A stand-in lets the uses of a refused instruction be checked too.
            let defined = value.clone().or_else(|| self.stand_in(site));
            self.frame.values.insert(id, (defined, self.frame.current));
        }
        value
    }

    fn stand_in(&mut self, site: Site) -> Option<Value> {
        let ty = self.inst(site).ok()?.ty;
        let width = ty.width().ok()?;
        self.spend(width).ok()?;
        Some(Value {
            ty,
            slots: self.b.slots(width).into(),
        })
    }

    /// A value of this function, as the current block sees it.
    pub(super) fn local(&mut self, id: Id) -> Lowered<Option<Value>> {
        let Some((value, block)) = self.frame.values.get(&id).cloned() else {
            return Ok(None);
        };
        if !self.frame.flow.dominates(block, self.frame.current) {
            return Err(invalid(format!(
                "{} is not defined on every path to this use",
                self.source.code.name(id)
            )));
        }
        let value = value.ok_or_else(|| {
            Stop::Unsupported("the result of an instruction that was refused".into())
        })?;
        let home = self.frame.position(block);
        if !self
            .frame
            .flow
            .is_overwritten(home, self.frame.position(self.frame.current))
        {
            return Ok(Some(value));
        }
        if !self.frame.kept.contains_key(&id) {
            let copies: Vec<_> = value
                .slots
                .iter()
                .map(|&from| SlotCopy {
                    to: self.b.slot(),
                    from,
                })
                .collect();
            let site = self.source.index.definitions[&id];
            let steps = copies.iter().map(|&copy| program::Step {
                op: Op::SaveLiveOut(copy),
                site,
            });
            self.frame.function.blocks[home.0].steps.extend(steps);
            self.frame.kept.insert(
                id,
                Value {
                    slots: copies.iter().map(|copy| copy.to).collect(),
                    ..value
                },
            );
        }
        Ok(self.frame.kept.get(&id).cloned())
    }

    fn phis(&mut self, number: usize, block: &spirv::Block) -> Vec<Phi> {
        self.frame.current = number;
        let code = self.source.code;
        let sites = block
            .body
            .clone()
            .map(Site)
            .filter(|&site| code.at(site).class.opcode == Spv::Phi);
        let mut phis = Vec::new();
        for site in sites {
            let mut incoming = FxHashMap::default();
            let defined = self.attempt(site, |this, inst| {
                for (value, parent) in inst
                    .operands
                    .chunks(2)
                    .filter_map(|pair| pair.id(0).zip(pair.id(1)))
                {
                    match incoming.insert(parent, value) {
                        Some(earlier) if earlier != value => {
                            return Err(invalid("it gives two values for one parent"));
                        }
                        Some(_) => this.findings.warn("an OpPhi repeats a parent"),
                        None if this.frame.numbers.contains_key(&parent) => {}
                        None => {
                            return Err(invalid(format!(
                                "{} is no block of this function",
                                code.name(parent)
                            )));
                        }
                    }
                }
                if number == 0 {
                    return Err(invalid("a function's first block has no parents"));
                }
                Ok(this.b.slots(inst.ty.width()?))
            });
            if let Some(value) = defined {
                let in_latch = self
                    .b
                    .slots(self.frame.flow.latch[number].map_or(0, |_| value.slots.len()));
                phis.push(Phi {
                    site,
                    value,
                    in_latch,
                    incoming: incoming.into(),
                });
            }
        }
        phis
    }

    fn block(&mut self, number: usize, block: &spirv::Block, result: &Ty) -> program::Block {
        self.frame.current = number;
        for site in block.body.clone().map(Site) {
            let instruction = self.source.code.at(site);
            let value = match instruction.class.opcode {
                Spv::Line
                | Spv::NoLine
                | Spv::Nop
                | Spv::LoopMerge
                | Spv::SelectionMerge
                | Spv::LoopControlINTEL => {
                    continue;
                }
                Spv::Phi => instruction
                    .result_id
                    .and_then(|id| self.local(id).ok().flatten()),
                _ => self.attempt(site, Self::lower),
            };
            self.observe(site, value);
        }
        let site = block.terminator();
        self.observe(site, None);
        let exit = self
            .inst(site)
            .and_then(|inst| self.exit(&inst, result))
            .unwrap_or_else(|stop| {
                self.findings.record(self.source, site, stop);
                Exit::Unreachable
            });
        program::Block {
            steps: mem::take(&mut self.b.steps),
            exit,
            site,
            cost: block.body.len() as u64 + 1,
        }
    }

    fn observe(&mut self, site: Site, value: Option<Value>) {
        if self.tracing {
            self.b.site = site;
            self.b.push(Op::Observe(
                value
                    .filter(|value| !value.slots.is_empty())
                    .as_ref()
                    .map(PrintedValue::from),
            ));
        }
    }

    fn latch(&self, head: usize, block: &spirv::Block) -> program::Block {
        let pairs = self.frame.phis[head]
            .iter()
            .flat_map(|phi| phi.value.slots.iter().zip(&phi.in_latch));
        let copies = pairs.map(|(&to, &from)| SlotCopy { to, from }).collect();
        let exit = Exit::BackEdge(Edge {
            target: self.frame.position(head),
            copies,
        });
        program::Block {
            steps: Vec::new(),
            exit,
            site: block.terminator(),
            cost: 0,
        }
    }

    fn exit(&mut self, inst: &Inst, result: &Ty) -> Lowered<Exit> {
        Ok(match inst.op {
            Spv::Branch => Exit::Jump(self.edge(inst.operand_id(0)?)?),
            Spv::BranchConditional => Exit::Branch {
                condition: self.scalar(inst, 0, Scalar::Bool)?,
                then: self.edge(inst.operand_id(1)?)?,
                otherwise: self.edge(inst.operand_id(2)?)?,
            },
            Spv::Switch => self.switch(inst)?,
            Spv::Return if matches!(result.kind, Kind::Void) => Exit::Return(Vec::new()),
            Spv::Return => {
                return Err(Stop::remedy(
                    "this function has a result",
                    "use OpReturnValue",
                ));
            }
            Spv::ReturnValue => Exit::Return(self.typed(inst, 0, result)?.to_vec()),
            Spv::Unreachable => Exit::Unreachable,
            op => return Err(Stop::Unsupported(format!("Op{op:?}"))),
        })
    }

    fn switch(&mut self, inst: &Inst) -> Lowered<Exit> {
        let (selector, _) = self.integer(inst, 0)?;
        let default = inst.operand_id(1)?;
        let mut edges = vec![self.edge(default)?];
        let mut edge_to = FxHashMap::from_iter([(default, 0)]);
        let mut cases = Vec::new();
        for (value, label) in inst.operands[2..]
            .chunks(2)
            .filter_map(|pair| pair.literal(0).zip(pair.id(1)))
        {
            let edge = *edge_to.entry(label).or_insert(edges.len());
            if edge == edges.len() {
                edges.push(self.edge(label)?);
            }
            cases.push((value, edge));
        }
        cases.sort_unstable();
        if cases.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(invalid("two cases have the same value"));
        }
        Ok(Exit::Switch {
            selector,
            cases,
            edges,
        })
    }

    fn edge(&mut self, label: Id) -> Lowered<Edge> {
        let (from, to) = (self.frame.current, self.target(label)?);
        let latch = self.frame.flow.latch[to]
            .filter(|_| self.frame.flow.loop_holds(to, self.frame.position(from)));
        let parent = self.frame.labels[from];
        let mut copies = Vec::new();
        for phi in self.frame.phis[to].clone() {
            let missing = || {
                invalid(format!(
                    "it has no value for its parent {}",
                    self.source.code.name(parent)
                ))
            };
            let id = phi.incoming.get(&parent).copied().ok_or_else(missing);
            match id.and_then(|id| self.of_type(id, &phi.value.ty)) {
                Ok(sources) => {
                    let targets = if latch.is_some() {
                        &phi.in_latch[..]
                    } else {
                        &phi.value.slots[..]
                    };
                    copies.extend(
                        targets
                            .iter()
                            .zip(sources.iter())
                            .map(|(&to, &from)| SlotCopy { to, from }),
                    );
                }
                Err(stop) => self.findings.record(self.source, phi.site, stop),
            }
        }
        self.spend(copies.len())?;
        Ok(Edge {
            target: latch.unwrap_or(self.frame.position(to)),
            copies,
        })
    }
}

impl From<&Value> for PrintedValue {
    fn from(value: &Value) -> Self {
        Self(
            value
                .slots
                .iter()
                .copied()
                .zip(value.ty.leaves().into_iter().map(|(_, scalar)| scalar))
                .collect(),
        )
    }
}
