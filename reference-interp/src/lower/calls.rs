//! Calls, parameters, and imports.

use rspirv::spirv::{BuiltIn, FunctionParameterAttribute, Op as Spv};

use super::types::{Kind, Ty};
use super::{Attempt, Inst, Lowered, Lowerer, Stop, invalid};
use crate::program::{Access, CopyMemory, FunctionId, Op, Slot};
use crate::spirv::{self, Id};

/// OpenCL C's work-item functions, with the mangling of their parameters.
const WORK_ITEM_FUNCTIONS: [(&str, &str); 17] = [
    ("get_global_id", "j"),
    ("get_local_id", "j"),
    ("get_group_id", "j"),
    ("get_global_size", "j"),
    ("get_local_size", "j"),
    ("get_enqueued_local_size", "j"),
    ("get_num_groups", "j"),
    ("get_global_offset", "j"),
    ("get_work_dim", "v"),
    ("get_global_linear_id", "v"),
    ("get_local_linear_id", "v"),
    ("get_sub_group_id", "v"),
    ("get_sub_group_local_id", "v"),
    ("get_sub_group_size", "v"),
    ("get_num_sub_groups", "v"),
    ("barrier", "j"),
    ("mem_fence", "j"),
];

/// How the names start that compilers' own libraries define.
const DRIVER_PREFIXES: [&str; 8] =
    ["_Z", "__spirv_", "__devicelib_", "__builtin_", "__imf_", "__itt_", "llvm.", "intel_"];

impl Lowerer<'_> {
    pub(super) fn calls(&mut self, inst: &Inst) -> Attempt {
        if inst.op != Spv::FunctionCall {
            return Ok(None);
        }
        let id = inst.operand_id(0)?;
        let callee = self.source.index.function(id);
        let callee = callee.ok_or_else(|| invalid(format!("{} is not a function", self.source.code.name(id))))?;
        let site = self.b.site;
        let signature = self.signature(callee);
        self.b.site = site;
        let (result, parameters) = signature?;
        if parameters.len() != inst.operands.len() - 1 {
            return Err(invalid(format!("the function takes {} arguments", parameters.len())));
        }
        if !self.declarations.same(&result, &inst.ty) {
            return Err(invalid("its result type is not the function's"));
        }
        let mut arguments = Vec::new();
        for (position, ty) in (1..).zip(&parameters) {
            arguments.extend_from_slice(&self.typed(inst, position, ty)?);
            self.spend(ty.width()?)?;
        }
        if callee.blocks.is_empty() {
            return self.import(inst, id, &arguments).map(Some);
        }
        let results = self.b.slots(result.width()?);
        let function = self.function_id(id);
        self.b.push(Op::Call { function, arguments, results: results.clone() });
        Ok(Some(results))
    }

    /// The function's number in the program. It will be lowered in its turn.
    pub(super) fn function_id(&mut self, id: Id) -> FunctionId {
        *self.function_ids.entry(id).or_insert_with(|| {
            self.callees.push(id);
            FunctionId(self.callees.len())
        })
    }

    /// The result type and the parameter types.
    pub(super) fn signature(&mut self, function: &spirv::Function) -> Lowered<(Ty, Vec<Ty>)> {
        let inst = self.inst(function.site())?;
        let ty = self.declarations.ty(self.source, Some(inst.operand_id(1)?))?;
        ty.supported()?;
        match &ty.kind {
            Kind::Function { result, parameters }
                if parameters.len() == function.parameters.len() && self.declarations.same(result, &inst.ty) =>
            {
                Ok((result.clone(), parameters.clone()))
            }
            _ => Err(invalid("the function's type does not match its result and its parameters")),
        }
    }

    pub(super) fn parameter(&mut self, inst: &Inst, ty: &Ty) -> Lowered<Vec<Slot>> {
        if !self.declarations.same(&inst.ty, ty) {
            return Err(invalid("the function's type gives this parameter another type"));
        }
        let slots = self.b.slots(ty.width()?);
        self.frame.function.parameters.extend(&slots);
        if !inst.decorations.has_attribute(FunctionParameterAttribute::ByVal) || ty.class().is_none() {
            return Ok(slots);
        }
        let pointee = self.declarations.pointee(ty)?;
        let copy = self.private_variable(inst, &pointee)?;
        let access = |address| Access { address, offset: 0, size: 1, alignment: 1, space: None, pointer: false };
        let bytes = self.b.constant(pointee.size);
        self.b.push(Op::CopyMemory(Box::new(CopyMemory {
            target: access(copy),
            source: access(slots[0]),
            bytes,
            strided: None,
        })));
        Ok(vec![copy])
    }

    fn import(&mut self, inst: &Inst, id: Id, arguments: &[Slot]) -> Lowered<Vec<Slot>> {
        let name = self.source.index.decorations(self.source.code, id).import();
        let name = name.ok_or_else(|| invalid("the function has no body, and is not imported"))?;
        if let Some(built_in) = built_in_named(name) {
            return self.built_in_call(inst, built_in);
        }
        match (name, arguments) {
            ("__devicelib_assert_fail" | "__assert_fail", &[text, file, line, ..]) => {
                self.b.push(Op::AssertFailed { text, file, line });
                self.undefined(&inst.ty)
            }
            _ if self.checks_only || DRIVER_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
                Err(Stop::Unsupported(format!(
                    "the imported function `{name}`, which a driver or another module must supply"
                )))
            }
            _ => Err(unresolved(name)),
        }
    }
}

/// For a function such as `_Z33__spirv_BuiltInGlobalInvocationIdi`.
pub(super) fn built_in_named(name: &str) -> Option<BuiltIn> {
    let (prefix, rest) = name.split_once("__spirv_BuiltIn")?;
    let rest = if prefix.is_empty() { rest } else { rest.strip_suffix(['i', 'j', 'v'])? };
    rest.parse().ok()
}

fn unresolved(name: &str) -> Stop {
    let message = format!(
        "nothing defines the imported function `{name}`, so a driver would answer ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED \
         (0x78000018: the module has unresolved imports)"
    );
    let remedy = match WORK_ITEM_FUNCTIONS.iter().find(|(plain, _)| *plain == name) {
        Some((_, parameters)) => {
            format!("OpenCL's built-ins have mangled names: declare it as `_Z{}{name}{parameters}`", name.len())
        }
        None => "define it in the module or, for one of OpenCL's built-ins, declare it under its mangled name".into(),
    };
    Stop::remedy(message, remedy)
}
