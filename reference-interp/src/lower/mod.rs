//! From SPIR-V to a [`Program`], checking the rules on the way.
//!
//! Validation and lowering are one walk, so nothing runs that was not checked. A faulty instruction is recorded and
//! skipped, which lets one pass list every fault.

mod arithmetic;
mod atomics;
mod builder;
mod calls;
mod composites;
mod control;
mod conversions;
mod declarations;
mod entry;
mod findings;
mod floats;
mod flow;
mod groups;
mod imports;
mod memory;
mod operands;
mod rules;
mod std_float;
mod std_integer;
mod std_memory;
mod types;
mod variables;

use std::rc::Rc;

use rspirv::spirv::{Op, OpenclStd100Op};
use rustc_hash::{FxHashMap, FxHashSet};

use builder::Builder;
pub(crate) use declarations::Declarations;
pub(crate) use entry::{Lowering, lower_kernel, spec_constants};
pub(crate) use findings::Findings;
use findings::{Lowered, Stop, invalid};
pub(crate) use rules::check_module;
use types::Ty;

use crate::program::{FunctionId, Slot};
use crate::signature::Needs;
use crate::spirv::{Code, Decorations, Id, Index, Instruction, Operand, Operands, Site};

/// The most scalars that a kernel's instructions may define in all.
const MAX_SCALARS: usize = 1 << 22;

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub code: &'a Code,
    pub index: &'a Index,
}

impl<'a> Source<'a> {
    fn decorations(self, instruction: &Instruction) -> Decorations<'a> {
        self.index
            .decorations(self.code, instruction.result_id.unwrap_or(0))
    }

    fn definition(self, id: Id) -> Option<&'a Instruction> {
        self.index
            .definitions
            .get(&id)
            .map(|&site| self.code.at(site))
    }
}

/// An instruction whose result type has been looked up.
struct Inst<'a> {
    op: Op,
    id: Option<Id>,
    ty: Ty,
    operands: &'a [Operand],
    decorations: Decorations<'a>,
}

#[derive(Clone)]
struct Value {
    ty: Ty,
    slots: Rc<[Slot]>,
}

/// The slots of an instruction's result; `None` if the instruction is of another family.
type Attempt = Lowered<Option<Vec<Slot>>>;

struct Lowerer<'a> {
    source: Source<'a>,
    declarations: &'a Declarations,
    b: Builder,
    findings: Findings,
    needs: Needs,
    tracing: bool,
    /// The functions need not be reached by any kernel, so an import that they call need not be resolved.
    checks_only: bool,
    /// The entry point lets multiplications fuse with additions.
    contracts: bool,
    frame: control::Frame,
    /// Constants and variables that have been used so far.
    globals: FxHashMap<Id, Value>,
    reached: FxHashSet<Id>,
    /// Built-ins that are reached through a pointer, and so must be put in memory.
    stored_built_ins: Vec<Id>,
    function_ids: FxHashMap<Id, FunctionId>,
    /// Every function called so far, in the order of their numbers.
    callees: Vec<Id>,
    atomics: atomics::Census,
    scalars: usize,
}

impl<'a> Lowerer<'a> {
    fn new(source: Source<'a>, declarations: &'a Declarations, tracing: bool) -> Self {
        Self {
            source,
            declarations,
            b: Builder::default(),
            findings: Findings::default(),
            needs: Needs::default(),
            tracing,
            checks_only: false,
            contracts: true,
            frame: control::Frame::default(),
            globals: FxHashMap::default(),
            reached: FxHashSet::default(),
            stored_built_ins: Vec::new(),
            function_ids: FxHashMap::default(),
            callees: Vec::new(),
            atomics: atomics::Census::default(),
            scalars: 0,
        }
    }

    fn inst(&mut self, site: Site) -> Lowered<Inst<'a>> {
        self.b.site = site;
        let instruction = self.source.code.at(site);
        Ok(Inst {
            op: instruction.class.opcode,
            id: instruction.result_id,
            ty: self.declarations.ty(self.source, instruction.result_type)?,
            operands: &instruction.operands,
            decorations: self.source.decorations(instruction),
        })
    }

    /// Lowers an instruction that is neither a phi nor a terminator.
    fn lower(&mut self, inst: &Inst<'a>) -> Lowered<Vec<Slot>> {
        let families = [
            Self::arithmetic,
            Self::memory,
            Self::floats,
            Self::composites,
            Self::conversions,
            Self::extended,
            Self::calls,
            Self::atomics,
            Self::groups,
        ];
        for family in families {
            if let Some(slots) = family(self, inst)? {
                return Ok(slots);
            }
        }
        if inst.op.is_type() || inst.op.is_constant() || inst.op.is_annotation() {
            return Err(invalid("this instruction belongs before the functions"));
        }
        Err(Stop::Unsupported(format!("Op{:?}", inst.op)))
    }

    fn extended(&mut self, inst: &Inst) -> Attempt {
        if !matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            return Ok(None);
        }
        let import = inst
            .operands
            .id(0)
            .and_then(|id| self.source.definition(id));
        let set = import
            .filter(|import| import.class.opcode == Op::ExtInstImport)
            .and_then(|import| import.operands.text(0));
        let set = set.ok_or_else(|| invalid("its first operand must come from OpExtInstImport"))?;
        if set.starts_with("NonSemantic.")
            || matches!(set, "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug")
        {
            return Ok(Some(self.undefined(&inst.ty)?));
        }
        let number = inst.operands.literal(1).unwrap_or(0) as u32;
        if let Some(op) = OpenclStd100Op::from_u32(number).filter(|_| set == "OpenCL.std") {
            let inst = Inst {
                operands: &inst.operands[2..],
                ty: inst.ty.clone(),
                ..*inst
            };
            for family in [Self::std_integer, Self::std_float, Self::std_memory] {
                if let Some(slots) = family(self, op, &inst)? {
                    return Ok(Some(slots));
                }
            }
        }
        Err(Stop::Unsupported(format!(
            "instruction {number} of the extended set {set}"
        )))
    }

    /// The value of an OpSpecConstantOp.
    fn fold(mut self, site: Site) -> Lowered<Vec<Option<u64>>> {
        let inst = self.inst(site)?;
        let Some((&Operand::LiteralSpecConstantOpInteger(op), operands)) =
            inst.operands.split_first()
        else {
            return Err(invalid("it names no operation"));
        };
        self.b.folds_all = true;
        let slots = self.lower(&Inst {
            op,
            operands,
            ..inst
        })?;
        if !self.b.steps.is_empty() {
            return Err(Stop::Unsupported(format!(
                "a constant Op{op:?} that has no defined value before the run"
            )));
        }
        Ok(slots.iter().map(|&slot| self.b.known(slot)).collect())
    }

    /// Counts `scalars` against the limit on the size of a kernel.
    fn spend(&mut self, scalars: usize) -> Lowered<()> {
        self.scalars += scalars;
        if self.scalars.max(self.b.program.slots as usize) > MAX_SCALARS {
            return Err(Stop::Unsupported(format!(
                "a kernel that computes more than {MAX_SCALARS} different scalars"
            )));
        }
        Ok(())
    }
}
