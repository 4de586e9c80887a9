//! Atomics, fences, barriers and the functions of groups.

use rspirv::spirv::{GroupOperation, MemorySemantics, Scope, StorageClass};

use super::types::Sign::{Signed, Unsigned};
use super::types::{native, with_sign};
use super::{Feature, Printed, Printer, refuse, unknown};
use crate::ir::{Id, Instruction, InstructionExt, Op, Operand, Scalar};

const BOTH_SPACES: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

impl Printer<'_> {
    pub(super) fn sub_groups(&mut self) {
        self.features.insert(Feature::Version2);
        self.extension("cl_khr_subgroups");
    }

    fn scope(&self, id: Id) -> Scope {
        self.types
            .constant(id)
            .and_then(|scope| Scope::from_u32(scope as u32))
            .unwrap_or(Scope::Device)
    }

    fn semantics(&self, id: Id) -> MemorySemantics {
        self.types
            .constant(id)
            .map_or(MemorySemantics::all(), |bits| {
                MemorySemantics::from_bits_truncate(bits as u32)
            })
    }

    fn spaces(&self, semantics: Id) -> &'static str {
        let names = |space| self.semantics(semantics).contains(space);
        match (
            names(MemorySemantics::WORKGROUP_MEMORY),
            names(MemorySemantics::CROSS_WORKGROUP_MEMORY),
        ) {
            (true, true) => BOTH_SPACES,
            (true, false) => "CLK_LOCAL_MEM_FENCE",
            (false, true) => "CLK_GLOBAL_MEM_FENCE",
            (false, false) => "0",
        }
    }

    /// OpenCL 1.2's fence need not reach beyond a work-group.
    fn fence(&mut self, scope: Id, spaces: &str) -> String {
        if matches!(self.scope(scope), Scope::Device | Scope::CrossDevice)
            && spaces.contains("GLOBAL")
        {
            self.features.insert(Feature::Version2);
            return format!(
                "atomic_work_item_fence({spaces}, memory_order_seq_cst, memory_scope_device);"
            );
        }
        format!("mem_fence({spaces});")
    }

    pub(super) fn barrier(&mut self, it: &Instruction) -> String {
        if it.op() == Op::MemoryBarrier {
            return self.fence(it.id_at(0), self.spaces(it.id_at(1)));
        }
        let spaces = self.spaces(it.id_at(2));
        let fence = Some(self.fence(it.id_at(1), spaces))
            .filter(|fence| !fence.starts_with("mem_fence"))
            .unwrap_or_default();
        if self.scope(it.id_at(0)) == Scope::Subgroup {
            self.sub_groups();
            return format!("{fence}sub_group_barrier({spaces});{fence}");
        }
        format!("{fence}barrier({spaces});{fence}")
    }

    /// One or more statements.
    pub(super) fn atomic(&mut self, it: &Instruction) -> Printed {
        use Op::*;
        let pointer = it.id_at(0);
        let shape = self.shape(self.pointee(pointer)?)?;
        let bits = Scalar::Int(shape.scalar.bits()).times(1);
        if !matches!(
            self.class(pointer),
            Some(StorageClass::CrossWorkgroup | StorageClass::Workgroup)
        ) || bits.scalar.bits() < 32
        {
            return refuse("an atomic through a generic pointer, or on fewer than 32 bits");
        }
        let prefix = if bits.scalar.bits() == 64 {
            "atom"
        } else {
            "atomic"
        };
        if prefix == "atom" {
            ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]
                .into_iter()
                .for_each(|name| self.extension(name));
        }
        let sign = if matches!(it.op(), AtomicSMin | AtomicSMax) {
            Signed
        } else {
            Unsigned
        };
        let (integer, own) = (native(bits, sign), native(shape, Unsigned));
        let target = format!(
            "({}){}",
            self.pointer_like(pointer, &format!("volatile {integer}"))?,
            self.value(pointer)?
        );
        let mut operand =
            |position| Ok(format!("as_{integer}({})", self.value(it.id_at(position))?));
        let (function, operands) = match it.op() {
            AtomicLoad => ("or", "0".to_owned()),
            AtomicStore | AtomicExchange => ("xchg", operand(3)?),
            AtomicFlagTestAndSet => ("xchg", "1".to_owned()),
            AtomicFlagClear => ("xchg", "0".to_owned()),
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                ("cmpxchg", format!("{}, {}", operand(5)?, operand(4)?))
            }
            AtomicIIncrement => ("add", "1".to_owned()),
            AtomicIDecrement => ("sub", "1".to_owned()),
            AtomicIAdd => ("add", operand(3)?),
            AtomicISub => ("sub", operand(3)?),
            AtomicSMin | AtomicUMin => ("min", operand(3)?),
            AtomicSMax | AtomicUMax => ("max", operand(3)?),
            AtomicAnd => ("and", operand(3)?),
            AtomicOr => ("or", operand(3)?),
            AtomicXor => ("xor", operand(3)?),
            AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT => ("cmpxchg", Default::default()),
            _ => return unknown(it),
        };
        let (call, name) = (
            format!("{prefix}_{function}({target}, "),
            self.name(it.id()),
        );
        let text = match it.op() {
            AtomicStore | AtomicFlagClear => format!("{call}{operands});"),
            AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT => {
                let (value, old) = (self.value(it.id_at(3))?, format!("as_{integer}({name})"));
                let new = match it.op() {
                    AtomicFAddEXT => format!("{name} + {value}"),
                    AtomicFMinEXT => format!("fmin({name}, {value})"),
                    _ => format!("fmax({name}, {value})"),
                };
                let declaration = self.typed_name(it.id())?;
                format!(
                    "{declaration} = 0; for ({integer} seen; (seen = {call}{old}, as_{integer}({new}))) != {old};) {name} = as_{own}(seen);"
                )
            }
            _ => format!(
                "{} = as_{own}({call}{operands}));",
                self.typed_name(it.id())?
            ),
        };
        let ordering = MemorySemantics::ACQUIRE
            | MemorySemantics::RELEASE
            | MemorySemantics::ACQUIRE_RELEASE
            | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        if !self.semantics(it.id_at(2)).intersects(ordering) {
            return Ok(text);
        }
        let fence = self.fence(it.id_at(1), BOTH_SPACES);
        Ok(format!("{fence} {text} {fence}"))
    }

    pub(super) fn collective(&mut self, it: &Instruction) -> Printed {
        use Op::*;
        let (function, sign) = match it.op() {
            GroupAll => ("all", Unsigned),
            GroupAny => ("any", Unsigned),
            GroupBroadcast => ("broadcast", Unsigned),
            GroupIAdd | GroupFAdd => ("add", Unsigned),
            GroupUMin | GroupFMin => ("min", Unsigned),
            GroupUMax | GroupFMax => ("max", Unsigned),
            GroupSMin => ("min", Signed),
            GroupSMax => ("max", Signed),
            _ => return unknown(it),
        };
        let (shape, is_sub_group) = (
            self.shape(it.ty())?,
            self.scope(it.id_at(0)) == Scope::Subgroup,
        );
        self.features.insert(Feature::Version2);
        if is_sub_group {
            self.sub_groups();
        }
        let form = match it.operands[1] {
            _ if shape.lanes > 1 => return refuse("a function of a group on a vector"),
            Operand::GroupOperation(GroupOperation::Reduce) => "reduce_",
            Operand::GroupOperation(GroupOperation::InclusiveScan) => "scan_inclusive_",
            Operand::GroupOperation(GroupOperation::ExclusiveScan) => "scan_exclusive_",
            _ => "",
        };
        let arguments = it.ids().skip(1).map(|id| {
            if sign == Signed {
                self.signed(id)
            } else {
                self.value(id)
            }
        });
        let arguments = arguments.collect::<Printed<Vec<_>>>()?.join(", ");
        let call = format!(
            "{}_group_{form}{function}({arguments})",
            if is_sub_group { "sub" } else { "work" }
        );
        Ok(with_sign(shape, Unsigned, &call))
    }
}
