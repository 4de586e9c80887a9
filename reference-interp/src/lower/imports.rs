//! Calls to functions that the module imports, and that drivers supply.

use rspirv::spirv::{BuiltIn, Op as Spv};

use super::atomics::AtomicForm;
use super::operands::Pointer;
use super::types::Shape;
use super::{Inst, Lowered, Lowerer, Stop, invalid};
use crate::integer::IntOp;
use crate::program::{Op, Scope, Semantics, Slot};
use crate::spirv::Id;

/// What one of OpenCL C's functions does.
#[derive(Clone, Copy)]
enum Meaning {
    /// A component of the built-in, or this value for a dimension past the third.
    PerAxis(BuiltIn, u64),
    Whole(BuiltIn),
    Barrier,
    Fence,
}

/// Translators leave these as calls in a module that is not marked as OpenCL C.
const OPENCL_FUNCTIONS: [(&str, Meaning); 19] = [
    (
        "get_global_id",
        Meaning::PerAxis(BuiltIn::GlobalInvocationId, 0),
    ),
    (
        "get_local_id",
        Meaning::PerAxis(BuiltIn::LocalInvocationId, 0),
    ),
    ("get_group_id", Meaning::PerAxis(BuiltIn::WorkgroupId, 0)),
    ("get_global_size", Meaning::PerAxis(BuiltIn::GlobalSize, 1)),
    (
        "get_local_size",
        Meaning::PerAxis(BuiltIn::WorkgroupSize, 1),
    ),
    (
        "get_enqueued_local_size",
        Meaning::PerAxis(BuiltIn::EnqueuedWorkgroupSize, 1),
    ),
    (
        "get_num_groups",
        Meaning::PerAxis(BuiltIn::NumWorkgroups, 1),
    ),
    (
        "get_global_offset",
        Meaning::PerAxis(BuiltIn::GlobalOffset, 0),
    ),
    ("get_work_dim", Meaning::Whole(BuiltIn::WorkDim)),
    (
        "get_global_linear_id",
        Meaning::Whole(BuiltIn::GlobalLinearId),
    ),
    (
        "get_local_linear_id",
        Meaning::Whole(BuiltIn::LocalInvocationIndex),
    ),
    ("get_sub_group_id", Meaning::Whole(BuiltIn::SubgroupId)),
    (
        "get_sub_group_local_id",
        Meaning::Whole(BuiltIn::SubgroupLocalInvocationId),
    ),
    ("get_sub_group_size", Meaning::Whole(BuiltIn::SubgroupSize)),
    (
        "get_max_sub_group_size",
        Meaning::Whole(BuiltIn::SubgroupMaxSize),
    ),
    ("get_num_sub_groups", Meaning::Whole(BuiltIn::NumSubgroups)),
    ("barrier", Meaning::Barrier),
    ("work_group_barrier", Meaning::Barrier),
    ("mem_fence", Meaning::Fence),
];

/// How the names start that compilers' own libraries define.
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

fn mangled(&(name, meaning): &(&str, Meaning)) -> String {
    format!(
        "_Z{}{name}{}",
        name.len(),
        if matches!(meaning, Meaning::Whole(_)) {
            'v'
        } else {
            'j'
        }
    )
}

impl Lowerer<'_> {
    pub(super) fn import(&mut self, inst: &Inst, id: Id, arguments: &[Slot]) -> Lowered<Vec<Slot>> {
        let name = self.source.index.decorations(self.source.code, id).import();
        let name = name.ok_or_else(|| invalid("the function has no body, and is not imported"))?;
        if let Some(built_in) = built_in_named(name) {
            return self.built_in_call(inst, built_in);
        }
        if let Some(&(_, meaning)) = OPENCL_FUNCTIONS
            .iter()
            .find(|function| mangled(function) == name)
        {
            return self.opencl_function(inst, meaning);
        }
        if let Some(op) = atomic_named(name) {
            const DEVICE: u64 = 1;
            // OpenCL C 1.2's atomics are relaxed.
            let (scope, semantics) = (self.b.constant(DEVICE), self.b.constant(0));
            // LLVM's back end types an import's opaque pointer as one to bytes, so the result gives the width.
            let pointer = Pointer {
                pointee: inst.ty.clone(),
                ..self.pointer(inst, 1)?
            };
            return self.atomic(
                inst,
                pointer,
                AtomicForm {
                    op,
                    value: 2,
                    scope,
                    semantics,
                },
            );
        }
        match (name, arguments) {
            ("__devicelib_assert_fail" | "__assert_fail", &[text, file, line, ..]) => {
                self.b.push(Op::AssertFailed { text, file, line });
                self.undefined(&inst.ty)
            }
            _ if self.checks_only
                || DRIVER_PREFIXES
                    .iter()
                    .any(|prefix| name.starts_with(prefix)) =>
            {
                Err(Stop::Unsupported(format!(
                    "the imported function `{name}`, which a driver or another module must supply"
                )))
            }
            _ => Err(unresolved(name)),
        }
    }

    fn opencl_function(&mut self, inst: &Inst, meaning: Meaning) -> Lowered<Vec<Slot>> {
        match meaning {
            Meaning::Whole(built_in) => self.built_in(built_in, inst.ty.numeric()?),
            Meaning::PerAxis(built_in, beyond) => {
                let (shape, (axis, _)) = (inst.ty.numeric()?, self.integer(inst, 1)?);
                let components = self.built_in(built_in, Shape { len: 3, ..shape })?;
                let beyond = self.b.constant(beyond);
                Ok(vec![(0..).zip(components).fold(
                    beyond,
                    |chosen, (number, component)| {
                        let is_chosen = self.b.with(IntOp::Eq, 64, axis, number);
                        self.b
                            .select(shape.scalar.bits(), is_chosen, component, chosen)
                    },
                )])
            }
            Meaning::Barrier | Meaning::Fence => {
                const WORKGROUP: u64 = 2;
                // CLK_LOCAL_MEM_FENCE and CLK_GLOBAL_MEM_FENCE are 1 and 2.
                let (flags, _) = self.integer(inst, 1)?;
                let semantics = self.b.with(IntOp::Mul, 32, flags, Semantics::LOCAL);
                let scope = self.b.constant(WORKGROUP);
                self.push_fence(
                    matches!(meaning, Meaning::Barrier).then_some(Scope::Group),
                    scope,
                    semantics,
                );
                Ok(Vec::new())
            }
        }
    }
}

/// For a function such as `_Z33__spirv_BuiltInGlobalInvocationIdi`.
pub(super) fn built_in_named(name: &str) -> Option<BuiltIn> {
    let (prefix, rest) = name.split_once("__spirv_BuiltIn")?;
    let rest = if prefix.is_empty() {
        rest
    } else {
        rest.strip_suffix(['i', 'j', 'v'])?
    };
    rest.parse().ok()
}

/// For the atomics of OpenCL C 1.2 that LLVM's back end leaves as calls, such as `_Z10atomic_minPU3AS1Vjj`.
fn atomic_named(name: &str) -> Option<Spv> {
    let name = name
        .strip_prefix("_Z")?
        .trim_start_matches(|c: char| c.is_ascii_digit());
    let (operation, parameters) = name
        .strip_prefix("atomic_")
        .or(name.strip_prefix("atom_"))?
        .split_once("PU3AS")?;
    let is_signed = parameters.ends_with(['i', 'l']);
    Some(match operation {
        "inc" => Spv::AtomicIIncrement,
        "dec" => Spv::AtomicIDecrement,
        "xchg" => Spv::AtomicExchange,
        "min" if is_signed => Spv::AtomicSMin,
        "max" if is_signed => Spv::AtomicSMax,
        "min" => Spv::AtomicUMin,
        "max" => Spv::AtomicUMax,
        _ => return None,
    })
}

fn unresolved(name: &str) -> Stop {
    let message = format!(
        "nothing defines the imported function `{name}`, so a driver would answer ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED \
         (0x78000018: the module has unresolved imports)"
    );
    let remedy = match OPENCL_FUNCTIONS.iter().find(|(plain, _)| *plain == name) {
        Some(function) => format!("OpenCL's built-ins have mangled names: declare it as `{}`", mangled(function)),
        None => "define it in the module or, for one of OpenCL's built-ins, declare it under its mangled name".into(),
    };
    Stop::remedy(message, remedy)
}
