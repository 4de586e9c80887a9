//! Calls to the functions that a module imports, and that a driver would supply.

use rspirv::spirv::{BuiltIn, Op as Opcode, Scope as SpirvScope};

use super::atomics::AtomicForm;
use super::block_shapes::BlockShape;
use super::blocks_2d::IGC_BLOCK_WRITE;
use super::builder::SLOT_BITS;
use super::built_ins::{AXES, built_in_named};
use super::matrices::MatrixForm;
use super::operands::Pointer;
use super::{
    FamilyResult, Inst, LowerError, LowerResult, Lowerer, Purpose, forbidden_with_remedy, invalid,
    unsupported,
};
use crate::integer::IntOp;
use crate::program::{Op, Scope, Semantics, Slot};
use crate::spirv::Id;

/// What one of OpenCL C's functions does.
#[derive(Clone, Copy)]
enum Intrinsic {
    /// Returns a component of the built-in, or 0 for a dimension past the third.
    IdOnAxis(BuiltIn),
    /// Returns a component of the built-in, or 1 for a dimension past the third.
    SizeOnAxis(BuiltIn),
    /// Takes no argument, and returns the built-in.
    Query(BuiltIn),
    Barrier,
    Fence,
}

/// The functions of OpenCL C that translators leave as calls, in a module that is not marked as
/// OpenCL C.
const INTRINSICS: [(&str, Intrinsic); 19] = {
    use BuiltIn::*;
    use Intrinsic::{Barrier, Fence, IdOnAxis, Query, SizeOnAxis};
    [
        ("get_global_id", IdOnAxis(GlobalInvocationId)),
        ("get_local_id", IdOnAxis(LocalInvocationId)),
        ("get_group_id", IdOnAxis(WorkgroupId)),
        ("get_global_size", SizeOnAxis(GlobalSize)),
        ("get_local_size", SizeOnAxis(WorkgroupSize)),
        ("get_enqueued_local_size", SizeOnAxis(EnqueuedWorkgroupSize)),
        ("get_num_groups", SizeOnAxis(NumWorkgroups)),
        ("get_global_offset", IdOnAxis(GlobalOffset)),
        ("get_work_dim", Query(WorkDim)),
        ("get_global_linear_id", Query(GlobalLinearId)),
        ("get_local_linear_id", Query(LocalInvocationIndex)),
        ("get_sub_group_id", Query(SubgroupId)),
        ("get_sub_group_local_id", Query(SubgroupLocalInvocationId)),
        ("get_sub_group_size", Query(SubgroupSize)),
        ("get_max_sub_group_size", Query(SubgroupMaxSize)),
        ("get_num_sub_groups", Query(NumSubgroups)),
        ("barrier", Barrier),
        ("work_group_barrier", Barrier),
        ("mem_fence", Fence),
    ]
};

/// The prefixes of the names that compilers' own libraries define.
const DRIVER_PREFIXES: [&str; 8] = [
    "_Z",
    "__spirv_",
    "__devicelib_",
    "__builtin_",
    "__imf_",
    "__itt_",
    "llvm.",
    "intel_",
];

impl Lowerer<'_> {
    /// Lowers a call to the function `callee`, which has no body.
    pub(super) fn call_import(
        &mut self,
        inst: &Inst,
        callee: Id,
        arguments: &[Slot],
    ) -> LowerResult<Vec<Slot>> {
        let Some(name) = self.module.decorations_of(callee).import_name() else {
            return Err(invalid("the function has no body, and is not imported"));
        };
        if let Some(built_in) = built_in_named(name) {
            return self.call_built_in(inst, built_in);
        }
        if let Some(intrinsic) = intrinsic_named(name) {
            return self.call_intrinsic(inst, intrinsic);
        }
        if let Some(op) = atomic_named(name) {
            return self.call_atomic(inst, op);
        }
        if let Some(results) = self.call_matrix_function(inst, name)? {
            return Ok(results);
        }
        if matches!(name, "__devicelib_assert_fail" | "__assert_fail")
            && let &[text, file, line, ..] = arguments
        {
            self.builder.push(Op::AssertFailed { text, file, line });
            return self.undefined_value(&inst.ty);
        }

        let driver_may_define = DRIVER_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix));
        if driver_may_define || self.purpose == Purpose::Validate {
            return Err(unsupported(format!(
                "the imported function `{name}`, which a driver or another module must supply"
            )));
        }
        Err(unresolved_import_error(name))
    }

    /// Lowers the call if it is to one of Intel's functions for matrices and 2-D blocks.
    fn call_matrix_function(&mut self, inst: &Inst, name: &str) -> FamilyResult {
        let plain_name = without_mangling(name).unwrap_or(name);
        if let Some(form) = MatrixForm::of_function(plain_name) {
            return self.matrix_product(inst, form).map(Some);
        }
        if plain_name.starts_with("intel_convert_tfloat32") {
            return self.round_to_tensor_floats(inst, 1).map(Some);
        }

        if let Some(shape) = BlockShape::of_function(plain_name) {
            self.call_block_2d(inst, shape)?;
        } else if name.starts_with(IGC_BLOCK_WRITE) {
            self.call_igc_block_write(inst)?;
        } else {
            return Ok(None);
        }
        self.undefined_value(&inst.ty).map(Some)
    }

    fn call_intrinsic(&mut self, inst: &Inst, intrinsic: Intrinsic) -> LowerResult<Vec<Slot>> {
        match intrinsic {
            Intrinsic::IdOnAxis(built_in) => self.query_axis(inst, built_in, 0),
            Intrinsic::SizeOnAxis(built_in) => self.query_axis(inst, built_in, 1),
            Intrinsic::Query(built_in) => self.built_in(built_in, inst.ty.shape()?),
            Intrinsic::Barrier => self.call_fence(inst, Some(Scope::Group)),
            Intrinsic::Fence => self.call_fence(inst, None),
        }
    }

    /// Lowers a call that returns one component of a built-in, or `default` if there is no such
    /// axis.
    fn query_axis(
        &mut self,
        inst: &Inst,
        built_in: BuiltIn,
        default: u64,
    ) -> LowerResult<Vec<Slot>> {
        let shape = inst.ty.shape()?;
        let axis = self.int_operand(inst, 1)?.slot;
        let components = self.built_in(built_in, shape.with_len(AXES))?;

        let bits = shape.scalar.bits();
        let mut chosen = self.builder.constant(default);
        for (i, component) in (0..).zip(components) {
            let is_chosen = self.builder.int_imm(IntOp::Eq, SLOT_BITS, axis, i);
            chosen = self.builder.select(bits, is_chosen, component, chosen);
        }
        Ok(vec![chosen])
    }

    fn call_fence(
        &mut self,
        inst: &Inst,
        execution_scope: Option<Scope>,
    ) -> LowerResult<Vec<Slot>> {
        // OpenCL C's flags for local, global and image memory are 1, 2 and 4.
        let flags = self.int_operand(inst, 1)?.slot;
        let mut semantics = self.builder.constant(0);
        for (flag, bit) in [
            (1, Semantics::LOCAL),
            (2, Semantics::GLOBAL),
            (4, Semantics::IMAGE),
        ] {
            let given = self.builder.int_imm(IntOp::And, 32, flags, flag);
            let moved = self.builder.int_imm(IntOp::Mul, 32, given, bit / flag);
            semantics = self.builder.int(IntOp::Or, 32, &[semantics, moved]);
        }
        let scope = self.builder.constant(SpirvScope::Workgroup as u64);
        self.fence(execution_scope, scope, semantics);
        Ok(Vec::new())
    }

    /// Lowers a call to one of OpenCL C 1.2's atomics, which are relaxed and have device scope.
    fn call_atomic(&mut self, inst: &Inst, op: Opcode) -> LowerResult<Vec<Slot>> {
        let form = AtomicForm {
            op,
            value_position: 2,
            scope: self.builder.constant(SpirvScope::Device as u64),
            semantics: self.builder.constant(0),
        };
        // LLVM's back end types an import's opaque pointer as a pointer to bytes, so the width must
        // be taken from the result.
        let pointer = Pointer {
            pointee: inst.ty.clone(),
            ..self.pointer_operand(inst, 1)?
        };
        self.atomic(inst, pointer, form)
    }
}

/// Returns the Itanium-mangled name of an intrinsic, which takes either nothing or one `uint`.
fn mangle(name: &str, intrinsic: Intrinsic) -> String {
    let parameter = match intrinsic {
        Intrinsic::Query(_) => 'v',
        _ => 'j',
    };
    format!("_Z{}{name}{parameter}", name.len())
}

/// Returns the name in an Itanium-mangled one, without the types of the parameters.
fn without_mangling(mangled: &str) -> Option<&str> {
    let rest = mangled.strip_prefix("_Z")?;
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    rest.get(..length.parse().ok()?)
}

fn intrinsic_named(mangled: &str) -> Option<Intrinsic> {
    let (_, intrinsic) = INTRINSICS
        .into_iter()
        .find(|&(name, intrinsic)| mangle(name, intrinsic) == mangled)?;
    Some(intrinsic)
}

/// Returns the opcode for one of the atomics of OpenCL C 1.2 that LLVM's back end leaves as calls,
/// such as `_Z10atomic_minPU3AS1Vjj`.
fn atomic_named(mangled: &str) -> Option<Opcode> {
    let name = mangled
        .strip_prefix("_Z")?
        .trim_start_matches(|c: char| c.is_ascii_digit());
    let name = name
        .strip_prefix("atomic_")
        .or(name.strip_prefix("atom_"))?;
    // The parameters start with a pointer into a numbered address space, and end with the value.
    let (operation, parameters) = name.split_once("PU3AS")?;
    let is_signed = parameters.ends_with(['i', 'l']);

    Some(match operation {
        "inc" => Opcode::AtomicIIncrement,
        "dec" => Opcode::AtomicIDecrement,
        "xchg" => Opcode::AtomicExchange,
        "min" if is_signed => Opcode::AtomicSMin,
        "max" if is_signed => Opcode::AtomicSMax,
        "min" => Opcode::AtomicUMin,
        "max" => Opcode::AtomicUMax,
        _ => return None,
    })
}

fn unresolved_import_error(name: &str) -> LowerError {
    let message = format!(
        "nothing defines the imported function `{name}`, so a driver would answer \
         ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED (0x78000018: the module has unresolved imports)"
    );
    match INTRINSICS.into_iter().find(|&(plain, _)| plain == name) {
        Some((_, intrinsic)) => {
            let mangled = mangle(name, intrinsic);
            forbidden_with_remedy(
                message,
                format!("OpenCL's built-ins have mangled names: declare it as `{mangled}`"),
            )
        }
        None => forbidden_with_remedy(
            message,
            "define it in the module or, for one of OpenCL's built-ins, \
             declare it under its mangled name",
        ),
    }
}
