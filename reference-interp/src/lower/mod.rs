//! Validates SPIR-V and lowers it to a register [`Program`](crate::program::Program).
//!
//! Validation and lowering are one walk, so nothing runs that was not checked. An invalid
//! instruction is recorded and skipped, which lets one pass list every error.
//!
//! A module goes through three stages:
//!
//! 1. [`Declarations::new`] reads its types and constants, and gives each variable an address.
//! 2. [`check_module`] checks the module-wide rules, and lowers every function only to validate it.
//! 3. [`lower_kernel`] lowers one entry point and the functions that it calls.
//!
//! # Adding an opcode
//!
//! [`Lowerer::lower_instruction`] offers each instruction to the families below. Each family is a
//! single `match` on the opcode, in a function named `lower_*` at the top of its file.
//!
//! | file | instructions |
//! | --- | --- |
//! | [`arithmetic`] | integer, bit and logical operations |
//! | [`memory`] | variables, loads, stores, copies and pointer arithmetic |
//! | [`floats`] | float arithmetic and comparisons |
//! | [`composites`] | building, taking apart and selecting vectors, arrays and structs |
//! | [`conversions`] | numeric conversions, bitcasts and pointer casts |
//! | [`std_integer`], [`std_float`], [`std_memory`] | the extended set OpenCL.std |
//! | [`calls`] | function calls; [`imports`] has the functions that a driver supplies |
//! | [`atomics`] | atomics, fences and barriers |
//! | [`groups`] | work-group and sub-group instructions, with [`matrices`] and [`blocks_2d`] |
//! | [`images`] | reads, writes and queries of images |
//!
//! 1. Add an arm to the family's `match`. Fetch and check the operands with the methods in
//!    [`operands`], emit steps with the [`Builder`], and return one slot for each scalar of the
//!    result. If existing steps can express the instruction, the machine needs no change.
//! 2. Guard what SPIR-V leaves undefined: [`Builder::trap`] reports undefined behaviour, and
//!    [`Builder::make_undefined`] gives an undefined result. [`Builder::make_open`] gives one that
//!    is implementation-defined.
//! 3. If a new primitive is needed, add a variant to one of these:
//!    - [`IntOp`](crate::integer::IntOp), computed in `integer.rs`. `machine/integer_rules.rs` says
//!      which bits of its result depend on undefined bits.
//!    - [`FloatOp`](crate::float::FloatOp) or [`Maths`](crate::float::Maths), computed in
//!      `float/exact.rs` and `float/maths.rs`. `float/bounds/` says what else a device may give.
//!    - [`Op`](crate::program::Op), for a step with effects, run from `machine/scheduler.rs`.
//!      [`last_uses`] must list every slot that it reads.
//! 4. Add a line to `tests/data/instructions` or a kernel to `tests/data/kernels`, and remove the
//!    opcode from the table "Not supported" in `docs/reference.md`. A test checks both.
//!
//! Four kinds of instruction belong to no family: see [`terminators`], [`phis`],
//! [`type_declarations`] and [`constants`]. The assembler and the binary reader need no change
//! for an opcode that is in rspirv's grammar.

mod arithmetic;
mod atomics;
mod ballots;
mod bits;
mod block_shapes;
mod blocks_2d;
mod builder;
mod built_ins;
mod calls;
mod cfg;
mod composites;
mod constants;
mod conversions;
mod declarations;
mod diagnostics;
mod entry;
mod floats;
mod functions;
mod group_memory;
mod groups;
mod images;
mod imports;
mod last_uses;
mod matrices;
mod memory;
mod operands;
mod parameters;
mod phis;
mod promises;
mod provenance;
mod rules;
mod shuffles;
mod std_float;
mod std_integer;
mod std_memory;
mod terminators;
mod type_declarations;
mod types;
mod variables;

use std::rc::Rc;

use rspirv::spirv::{Op as Opcode, OpenclStd100Op};
use rustc_hash::{FxHashMap, FxHashSet};

use builder::Builder;
pub(crate) use constants::spec_constants;
pub(crate) use declarations::Declarations;
pub(crate) use diagnostics::Diagnostics;
use diagnostics::{
    LowerError, LowerResult, forbidden, forbidden_with_remedy, invalid, invalid_with_remedy,
    unsupported,
};
pub(crate) use entry::{LoweredKernel, lower_kernel};
pub(crate) use provenance::track_provenance;
pub(crate) use rules::check_module;
use types::Ty;

use crate::program::{FunctionId, Slot};
use crate::signature::Needs;
use crate::spirv::{Decorations, Id, IndexedModule, Operand, Operands, Site};

/// The most scalars that a kernel's instructions may define in all.
const MAX_KERNEL_SCALARS: usize = 1 << 22;

/// The slots of an instruction's result, or `None` if the instruction is of another family.
type FamilyResult = LowerResult<Option<Vec<Slot>>>;

/// An instruction whose result type and decorations have been looked up.
struct Inst<'a> {
    op: Opcode,
    /// The result id.
    id: Option<Id>,
    /// The result type, which is void for an instruction with no result.
    ty: Ty,
    /// The operands that follow the result type and the result id.
    operands: &'a [Operand],
    decorations: Decorations<'a>,
}

/// A lowered SPIR-V value, with one slot for each of its scalars.
#[derive(Clone)]
struct Value {
    ty: Ty,
    slots: Rc<[Slot]>,
}

/// What a module is being lowered for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Only the diagnostics are wanted. The functions need not be reachable from any kernel, so an
    /// import that they call need not be resolved.
    Validate,
    /// The program will be run.
    Run,
    /// The program will be run, with a step after each instruction that shows its value.
    Trace,
}

/// The state of one lowering. Each file of this folder adds the methods for its instructions.
struct Lowerer<'a> {
    module: IndexedModule<'a>,
    declarations: &'a Declarations,
    purpose: Purpose,
    builder: Builder,
    diagnostics: Diagnostics,
    needs: Needs,
    /// Whether the entry point lets multiplications fuse with additions.
    allows_contraction: bool,
    /// The function being lowered.
    frame: functions::Frame,
    /// The constants and program-scope variables that have been used so far.
    globals: FxHashMap<Id, Value>,
    /// The declarations that have been searched for the variables that they point to.
    visited_declarations: FxHashSet<Id>,
    /// The built-ins that are reached through a pointer, and so must be put in memory.
    stored_built_ins: Vec<Id>,
    function_ids: FxHashMap<Id, FunctionId>,
    /// Every function called so far, in the order of their [`FunctionId`]s.
    callees: Vec<Id>,
    atomic_usage: atomics::AtomicUsage,
    /// The scalars counted so far against [`MAX_KERNEL_SCALARS`].
    scalar_count: usize,
}

impl<'a> Lowerer<'a> {
    fn new(module: IndexedModule<'a>, declarations: &'a Declarations, purpose: Purpose) -> Self {
        Self {
            module,
            declarations,
            purpose,
            builder: Builder::default(),
            diagnostics: Diagnostics::default(),
            needs: Needs::default(),
            allows_contraction: true,
            frame: functions::Frame::default(),
            globals: FxHashMap::default(),
            visited_declarations: FxHashSet::default(),
            stored_built_ins: Vec::new(),
            function_ids: FxHashMap::default(),
            callees: Vec::new(),
            atomic_usage: atomics::AtomicUsage::default(),
            scalar_count: 0,
        }
    }

    /// Lowers an instruction that is neither a phi nor a terminator, and returns its result.
    fn lower_instruction(&mut self, inst: &Inst<'a>) -> LowerResult<Vec<Slot>> {
        let families = [
            Self::lower_arithmetic,
            Self::lower_memory,
            Self::lower_float,
            Self::lower_composite,
            Self::lower_conversion,
            Self::lower_extended,
            Self::lower_call,
            Self::lower_atomic,
            Self::lower_group,
            Self::lower_image,
        ];
        for family in families {
            if let Some(slots) = family(self, inst)? {
                return Ok(slots);
            }
        }

        if inst.op.is_type() || inst.op.is_constant() || inst.op.is_annotation() {
            return Err(invalid("this instruction belongs before the functions"));
        }
        Err(unsupported(format!("Op{:?}", inst.op)))
    }

    /// Lowers an OpExtInst. The OpenCL.std families see only the extended instruction's operands.
    fn lower_extended(&mut self, inst: &Inst) -> FamilyResult {
        if !matches!(inst.op, Opcode::ExtInst | Opcode::ExtInstWithForwardRefsKHR) {
            return Ok(None);
        }
        let import = inst
            .operands
            .id(0)
            .and_then(|id| self.module.definition(id));
        let set = import
            .filter(|import| import.class.opcode == Opcode::ExtInstImport)
            .and_then(|import| import.operands.text(0))
            .ok_or_else(|| invalid("its first operand must come from OpExtInstImport"))?;

        let is_debug_info = matches!(set, "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug");
        if is_debug_info || set.starts_with("NonSemantic.") {
            return Ok(Some(self.undefined_value(&inst.ty)?));
        }

        let number = inst.operands.literal(1).unwrap_or(0) as u32;
        if set == "OpenCL.std"
            && let Some(op) = OpenclStd100Op::from_u32(number)
        {
            let inst = Inst {
                operands: &inst.operands[2..],
                ty: inst.ty.clone(),
                ..*inst
            };
            let families = [
                Self::lower_std_integer,
                Self::lower_std_float,
                Self::lower_std_memory,
            ];
            for family in families {
                if let Some(slots) = family(self, op, &inst)? {
                    return Ok(Some(slots));
                }
            }
        }
        Err(unsupported(format!(
            "instruction {number} of the extended set {set}"
        )))
    }

    /// Looks up the instruction at `site`, and attributes the steps emitted from now on to it.
    fn begin_instruction(&mut self, site: Site) -> LowerResult<Inst<'a>> {
        self.builder.site = site;
        let instruction = self.module.code.at(site);
        Ok(Inst {
            op: instruction.class.opcode,
            id: instruction.result_id,
            ty: self.declarations.ty(self.module, instruction.result_type)?,
            operands: &instruction.operands,
            decorations: self.module.decorations(instruction),
        })
    }

    /// Calls `lower` on the instruction at `site`. An error is recorded there, and gives `None`.
    fn lower_or_record<T>(
        &mut self,
        site: Site,
        lower: impl FnOnce(&mut Self, &Inst<'a>) -> LowerResult<T>,
    ) -> Option<T> {
        match self
            .begin_instruction(site)
            .and_then(|inst| lower(self, &inst))
        {
            Ok(lowered) => Some(lowered),
            Err(error) => {
                self.diagnostics.record(self.module, site, error);
                None
            }
        }
    }

    /// Counts `scalars` against the limit on the size of a kernel.
    fn count_scalars(&mut self, scalars: usize) -> LowerResult<()> {
        self.scalar_count += scalars;
        let slot_count = self.builder.program.slots as usize;
        if self.scalar_count.max(slot_count) > MAX_KERNEL_SCALARS {
            return Err(unsupported(format!(
                "a kernel that computes more than {MAX_KERNEL_SCALARS} different scalars"
            )));
        }
        Ok(())
    }
}
