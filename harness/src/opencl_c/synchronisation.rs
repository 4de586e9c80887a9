//! Printing atomics, fences, barriers, and the functions of work-groups and sub-groups.

use rspirv::spirv::{AccessQualifier, GroupOperation, MemorySemantics, Scope, StorageClass};

use super::Printed;
use super::printer::{Printer, operand, refuse, refuse_opcode, result};
use super::types::Sign::{self, Signed, Unsigned};
use super::types::{c_type, with_sign};
use crate::ir::{Instruction, InstructionExt, Op, Operand, Scalar};

const BOTH_FENCE_FLAGS: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

/// This is the only fence that OpenCL C has for images.
const IMAGE_FENCE: &str =
    " atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);";

/// The semantics under which an atomic orders other accesses.
const ORDERED: MemorySemantics = MemorySemantics::ACQUIRE
    .union(MemorySemantics::RELEASE)
    .union(MemorySemantics::ACQUIRE_RELEASE)
    .union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

/// The memory that an atomic works on, as OpenCL C 1.2's integer atomics see it.
struct AtomicTarget {
    /// What the names of the functions for this width start with.
    prefix: &'static str,
    /// The pointer, cast to point to a volatile `integer_type`.
    pointer: String,
    integer_type: String,
    /// The type that the module gives the memory, which may be a float.
    value_type: String,
}

impl AtomicTarget {
    fn call(&self, function: &str, arguments: &str) -> String {
        format!("{}_{function}({}, {arguments})", self.prefix, self.pointer)
    }

    fn as_integer(&self, value: &str) -> String {
        format!("as_{}({value})", self.integer_type)
    }

    fn as_value(&self, integer: &str) -> String {
        format!("as_{}({integer})", self.value_type)
    }
}

impl Printer<'_> {
    /// Reads a scope operand. One that is not constant is taken as the whole device.
    fn scope_at(&self, instruction: &Instruction, position: usize) -> Printed<Scope> {
        let constant = self.types.constant(operand(instruction, position)?);
        let scope = constant.and_then(|scope| Scope::from_u32(scope as u32));
        Ok(scope.unwrap_or(Scope::Device))
    }

    /// Reads the execution scope that is an instruction's first operand. No other can stand in for
    /// it, so it must be a plain constant.
    fn execution_scope(&self, instruction: &Instruction) -> Printed<Scope> {
        if self.types.constant(operand(instruction, 0)?).is_none() {
            return refuse("a computed execution scope");
        }
        self.scope_at(instruction, 0)
    }

    /// Reads a memory-semantics operand. One that is not constant is taken to have every flag.
    fn semantics_at(&self, instruction: &Instruction, position: usize) -> Printed<MemorySemantics> {
        Ok(match self.types.constant(operand(instruction, position)?) {
            Some(bits) => MemorySemantics::from_bits_truncate(bits as u32),
            None => MemorySemantics::all(),
        })
    }

    /// Prints a fence for the whole device, if one is needed. OpenCL 1.2's fences and barriers need
    /// not reach beyond a work-group.
    fn device_fence(&mut self, scope: Scope, flags: &str) -> Option<String> {
        if !matches!(scope, Scope::Device | Scope::CrossDevice) || !flags.contains("GLOBAL") {
            return None;
        }
        self.require_version_2();
        Some(format!(
            "atomic_work_item_fence({flags}, memory_order_seq_cst, memory_scope_device);"
        ))
    }

    fn fence(&mut self, scope: Scope, flags: &str) -> String {
        self.device_fence(scope, flags)
            .unwrap_or_else(|| format!("mem_fence({flags});"))
    }

    /// Whether these semantics order accesses to images, which takes OpenCL C 2.0.
    fn orders_images(&mut self, semantics: MemorySemantics) -> bool {
        let is_written =
            |image: &Instruction| !image.operands.contains(&AccessQualifier::ReadOnly.into());
        let orders_images = semantics.contains(MemorySemantics::IMAGE_MEMORY)
            && self.ir.globals_with(Op::TypeImage).any(is_written);
        if orders_images {
            self.require_version_2();
        }
        orders_images
    }

    pub fn memory_barrier(&mut self, barrier: &Instruction) -> Printed {
        let scope = self.scope_at(barrier, 0)?;
        let semantics = self.semantics_at(barrier, 1)?;
        let mut fence = self.fence(scope, fence_flags(semantics));
        if self.orders_images(semantics) {
            fence += IMAGE_FENCE;
        }
        Ok(fence)
    }

    pub fn control_barrier(&mut self, barrier: &Instruction) -> Printed {
        let execution_scope = self.execution_scope(barrier)?;
        let memory_scope = self.scope_at(barrier, 1)?;
        let semantics = self.semantics_at(barrier, 2)?;
        let mut flags = fence_flags(semantics).to_owned();

        let fence = self.device_fence(memory_scope, &flags).unwrap_or_default();
        if self.orders_images(semantics) {
            flags += " | CLK_IMAGE_MEM_FENCE";
        }
        if execution_scope == Scope::Subgroup {
            self.require_sub_groups();
            // Unless it is given a scope, this barrier orders memory only within the sub-group.
            let scope = match memory_scope {
                Scope::Subgroup | Scope::Invocation => "",
                _ => ", memory_scope_work_group",
            };
            Ok(format!("{fence}sub_group_barrier({flags}{scope});{fence}"))
        } else {
            Ok(format!("{fence}barrier({flags});{fence}"))
        }
    }

    /// Prints an atomic as one or more statements. C's atomics are relaxed, so an ordered one
    /// stands between two fences.
    pub fn atomic(&mut self, atomic: &Instruction) -> Printed {
        let target = self.atomic_target(atomic)?;
        let statements = match atomic.op() {
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => {
                self.float_atomic(atomic, &target)?
            }
            _ => self.integer_atomic(atomic, &target)?,
        };

        if !self.semantics_at(atomic, 2)?.intersects(ORDERED) {
            return Ok(statements);
        }
        let fence = self.fence(self.scope_at(atomic, 1)?, BOTH_FENCE_FLAGS);
        Ok(format!("{fence} {statements} {fence}"))
    }

    fn atomic_target(&mut self, atomic: &Instruction) -> Printed<AtomicTarget> {
        let pointer = operand(atomic, 0)?;
        let shape = self.shape(self.pointee(pointer)?)?;
        let width = shape.scalar.bits();
        let is_global_or_local = matches!(
            self.storage_class(pointer),
            Some(StorageClass::CrossWorkgroup | StorageClass::Workgroup)
        );
        if !is_global_or_local || width < 32 {
            return refuse("an atomic through a generic pointer, or on fewer than 32 bits");
        }

        let prefix = if width == 64 {
            self.require_extension("cl_khr_int64_base_atomics");
            self.require_extension("cl_khr_int64_extended_atomics");
            "atom"
        } else {
            "atomic"
        };
        let sign = match atomic.op() {
            Op::AtomicSMin | Op::AtomicSMax => Signed,
            _ => Unsigned,
        };
        let integer_type = c_type(Scalar::Int(width).with_lanes(1), sign);
        Ok(AtomicTarget {
            prefix,
            pointer: self.cast_pointer(pointer, &format!("volatile {integer_type}"))?,
            integer_type,
            value_type: c_type(shape, Unsigned),
        })
    }

    /// Prints an atomic that one of C's functions can do on the value's bits.
    fn integer_atomic(&mut self, atomic: &Instruction, target: &AtomicTarget) -> Printed {
        use Op::*;
        let mut argument = |position| Ok(target.as_integer(&self.operand_value(atomic, position)?));
        let call = match atomic.op() {
            AtomicLoad => target.call("or", "0"),
            AtomicStore | AtomicExchange => target.call("xchg", &argument(3)?),
            AtomicFlagTestAndSet => target.call("xchg", "1"),
            AtomicFlagClear => target.call("xchg", "0"),
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                let expected = argument(5)?;
                let new = argument(4)?;
                target.call("cmpxchg", &format!("{expected}, {new}"))
            }
            AtomicIIncrement => target.call("add", "1"),
            AtomicIDecrement => target.call("sub", "1"),
            AtomicIAdd => target.call("add", &argument(3)?),
            AtomicISub => target.call("sub", &argument(3)?),
            AtomicSMin | AtomicUMin => target.call("min", &argument(3)?),
            AtomicSMax | AtomicUMax => target.call("max", &argument(3)?),
            AtomicAnd => target.call("and", &argument(3)?),
            AtomicOr => target.call("or", &argument(3)?),
            AtomicXor => target.call("xor", &argument(3)?),
            _ => return refuse_opcode(atomic),
        };

        match atomic.id() {
            Some(id) => {
                let declaration = self.typed_name(id)?;
                Ok(format!("{declaration} = {};", target.as_value(&call)))
            }
            None => Ok(call + ";"),
        }
    }

    /// Prints arithmetic on a float as a compare-and-exchange loop, which starts from a guess of 0.
    fn float_atomic(&mut self, atomic: &Instruction, target: &AtomicTarget) -> Printed {
        let id = result(atomic)?;
        let name = self.name(id);
        let value = self.operand_value(atomic, 3)?;
        let new = match atomic.op() {
            Op::AtomicFAddEXT => format!("{name} + {value}"),
            Op::AtomicFMinEXT => format!("fmin({name}, {value})"),
            _ => format!("fmax({name}, {value})"),
        };

        let old = target.as_integer(&name);
        let exchange = target.call("cmpxchg", &format!("{old}, {}", target.as_integer(&new)));
        let declaration = self.typed_name(id)?;
        let integer_type = &target.integer_type;
        let seen = target.as_value("seen");
        Ok(format!(
            "{declaration} = 0; \
             for ({integer_type} seen; (seen = {exchange}) != {old};) {name} = {seen};"
        ))
    }

    /// Prints a call such as `sub_group_scan_inclusive_add`, where `function` is the last part.
    pub fn group_function(
        &mut self,
        instruction: &Instruction,
        function: &str,
        sign: Sign,
    ) -> Printed {
        let shape = self.result_shape(instruction)?;
        if shape.lanes > 1 {
            return refuse("a function of a group on a vector");
        }
        self.require_version_2();
        let group = if self.execution_scope(instruction)? == Scope::Subgroup {
            self.require_sub_groups();
            "sub_group"
        } else {
            "work_group"
        };
        // C may promote a narrow integer, and the scan would then start from the identity of `int`.
        let is_exclusive_scan = instruction.operands[1] == GroupOperation::ExclusiveScan.into();
        if is_exclusive_scan && sign == Signed && shape.scalar.bits() < 32 {
            return refuse("a signed exclusive scan on fewer than 32 bits");
        }
        let operation = match instruction.operands[1] {
            Operand::GroupOperation(GroupOperation::Reduce) => "reduce_",
            Operand::GroupOperation(GroupOperation::InclusiveScan) => "scan_inclusive_",
            Operand::GroupOperation(GroupOperation::ExclusiveScan) => "scan_exclusive_",
            _ => "",
        };

        let mut arguments = Vec::new();
        for id in instruction.ids().skip(1) {
            arguments.push(self.value_with_sign(id, sign)?);
        }
        let call = format!("{group}_{operation}{function}({})", arguments.join(", "));
        Ok(with_sign(shape, Unsigned, &call))
    }
}

/// Returns C's flags for the address spaces that a fence or a barrier orders.
fn fence_flags(semantics: MemorySemantics) -> &'static str {
    let orders_local = semantics.contains(MemorySemantics::WORKGROUP_MEMORY);
    let orders_global = semantics.contains(MemorySemantics::CROSS_WORKGROUP_MEMORY);
    match (orders_local, orders_global) {
        (true, true) => BOTH_FENCE_FLAGS,
        (true, false) => "CLK_LOCAL_MEM_FENCE",
        (false, true) => "CLK_GLOBAL_MEM_FENCE",
        (false, false) => "0",
    }
}
