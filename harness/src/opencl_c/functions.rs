//! Functions, their blocks, and the statements in them.

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::spirv::{
    Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, StorageClass,
};

use super::types::Sign::Unsigned;
use super::types::native;
use super::{Printed, Printer, refuse, unknown};
use crate::ir::{Block, Function, Id, Instruction, InstructionExt, Op, Operand};
use crate::text;

impl Printer<'_> {
    pub(super) fn is_by_value(&self, parameter: Id) -> bool {
        self.decorations(parameter, Decoration::FuncParamAttr)
            .any(|it| it == [FunctionParameterAttribute::ByVal.into()])
    }

    /// Its callees must have been printed.
    pub(super) fn function(&mut self, function: &Function, is_kernel: bool) -> Printed {
        let (id, locals) = (function.head.id(), self.locals_of(function));
        let mut parameters = Vec::new();
        for parameter in function.parameters.iter().map(InstructionExt::id) {
            parameters.push(match self.is_by_value(parameter) {
                true => format!(
                    "{} {}",
                    self.stored(self.pointee(parameter)?)?,
                    self.name(parameter)
                ),
                false => self.typed_name(parameter)?,
            });
        }
        let mut lines = Vec::new();
        for &variable in &locals {
            let (pointer, name) = (self.typed_name(variable)?, self.name(variable));
            if is_kernel {
                lines.push(format!(
                    "local {} {name}_data{};",
                    self.stored(self.pointee(variable)?)?,
                    self.alignment(variable)
                ));
                lines.push(format!(
                    "{pointer} = ({})&{name}_data;",
                    self.type_of(variable)?
                ));
            } else {
                parameters.push(pointer);
            }
        }
        self.locals.insert(id, locals);
        for phi in function.instructions().filter(|it| it.op() == Op::Phi) {
            lines.push(self.typed_name(phi.id())? + ";");
        }
        let body = Body {
            blocks: function
                .blocks
                .iter()
                .map(|block| (block.label, block))
                .collect(),
            used_whole: function
                .instructions()
                .filter(|it| it.op() != Op::CompositeExtract)
                .flat_map(InstructionExt::ids)
                .collect(),
        };
        for (index, block) in function.blocks.iter().enumerate() {
            lines.extend((index > 0).then(|| format!("{}:;", self.name(block.label))));
            for instruction in &block.body {
                lines.extend(self.statement(instruction, block.label, &body)?);
            }
        }
        lines.pop_if(|last| last == "return;");
        let lines = lines
            .iter()
            .map(|line| format!("{}{line}\n", if line.ends_with(":;") { "" } else { "    " }));
        let start = if is_kernel {
            self.kernel_start(id)
        } else {
            "static".to_owned()
        };
        let parameters = if parameters.is_empty() {
            "void".to_owned()
        } else {
            parameters.join(", ")
        };
        Ok(format!(
            "\n{start} {}({parameters}) {{\n{}}}\n",
            self.typed_name(id)?,
            lines.collect::<String>()
        ))
    }

    fn kernel_start(&mut self, kernel: Id) -> String {
        let mut start = String::new();
        if let Some(size) = self.mode(kernel, ExecutionMode::LocalSize) {
            start += &format!(
                "__attribute__((reqd_work_group_size({})))\n",
                text::joined((2..5).map(|at| size.literal_at(at)), ", ")
            );
        }
        if let Some(size) = self.mode(kernel, ExecutionMode::SubgroupSize) {
            start += &format!(
                "__attribute__((intel_reqd_sub_group_size({})))\n",
                size.literal_at(2)
            );
        }
        start + "kernel"
    }

    fn locals_of(&self, function: &Function) -> BTreeSet<Id> {
        let (mut pending, mut seen): (Vec<Id>, _) = (
            function
                .instructions()
                .flat_map(InstructionExt::ids)
                .collect(),
            HashSet::new(),
        );
        let mut locals = BTreeSet::new();
        while let Some(id) = pending.pop() {
            let Some(definition) = self.types.definition(id).filter(|_| seen.insert(id)) else {
                continue;
            };
            match definition.op() {
                Op::Variable if self.class(id) == Some(StorageClass::Workgroup) => {
                    drop(locals.insert(id))
                }
                Op::Function => locals.extend(self.locals.get(&id).into_iter().flatten()),
                Op::SpecConstantOp => pending.extend(definition.ids()),
                _ => {}
            }
        }
        locals
    }

    fn statement(&mut self, it: &Instruction, block: Id, body: &Body) -> Printed<Option<String>> {
        use Op::*;
        let has_value = it.result_id.is_some() && self.definition(it.ty())?.op() != TypeVoid;
        let value = match it.op() {
            Phi | Undef | Nop | Line | NoLine | LoopMerge | SelectionMerge | LoopControlINTEL
            | LifetimeStart | LifetimeStop | AssumeTrueKHR => return Ok(None),
            ExtInst if !has_value && self.ir.library_call(it).is_none() => return Ok(None),
            _ if self.built_in_at(it.id()).is_some() => return Ok(None),
            Load if self.loaded_built_in(it.id()).is_some()
                && !body.used_whole.contains(&it.id()) =>
            {
                return Ok(None);
            }
            FunctionCall => self.call(it)?,
            _ if it.result_id.is_none()
                || matches!(it.op(), Variable | CompositeInsert)
                || it.class.opname.starts_with("Atomic") =>
            {
                return self.effect(it, block, body).map(Some);
            }
            _ => self.expression(it)?,
        };
        Ok(Some(if has_value {
            format!("{} = {value};", self.typed_name(it.id())?)
        } else {
            value + ";"
        }))
    }

    fn effect(&mut self, it: &Instruction, block: Id, body: &Body) -> Printed {
        use Op::*;
        let mut edge = |position| self.edge(block, it.id_at(position), body);
        match it.op() {
            Branch => edge(0),
            BranchConditional => {
                let (yes, no) = (edge(1)?, edge(2)?);
                Ok(format!("if ({}) {yes} else {no}", self.value(it.id_at(0))?))
            }
            Switch => {
                let cases = (2..it.operands.len())
                    .step_by(2)
                    .map(|at| Ok((it.literal_at(at), edge(at + 1)?)));
                let (cases, default) = (cases.collect::<Printed<Vec<_>>>()?, edge(1)?);
                let shape = self.shape_of(it.id_at(0))?;
                let ty = native(shape, Unsigned);
                let cases: std::string::String = cases
                    .iter()
                    .map(|(value, edge)| format!("    case ({ty}){value}ul: {edge}\n"))
                    .collect();
                Ok(format!(
                    "switch ({}) {{\n{cases}    default: {default}\n    }}",
                    self.value(it.id_at(0))?
                ))
            }
            Return => Ok("return;".to_owned()),
            ReturnValue => Ok(format!("return {};", self.value(it.id_at(0))?)),
            Unreachable => Ok("__builtin_unreachable();".to_owned()),
            Store => self.store(it),
            CopyMemory | CopyMemorySized => self.copy(it),
            ControlBarrier | MemoryBarrier => Ok(self.barrier(it)),
            Variable => {
                let start = it
                    .ids()
                    .next()
                    .map(|start| self.storable(start))
                    .transpose()?
                    .map(|start| format!(" = {start}"));
                let (ty, id) = (self.stored(self.pointee(it.id())?)?, it.id());
                Ok(format!(
                    "{ty} {}{}{};",
                    self.name(id),
                    self.alignment(id),
                    start.unwrap_or_default()
                ))
            }
            CompositeInsert => {
                let (path, outer) = self.path(it.ty(), it, 2)?;
                let (whole, part) = (
                    self.value(it.id_at(1))?,
                    self.member_value(outer, it.id_at(0))?,
                );
                Ok(format!(
                    "{} = {whole}; {}{path} = {part};",
                    self.typed_name(it.id())?,
                    self.name(it.id())
                ))
            }
            _ if it.class.opname.starts_with("Atomic") => self.atomic(it),
            _ => unknown(it),
        }
    }

    /// Sets the target's phis, all at once, and goes there.
    fn edge(&mut self, from: Id, to: Id, body: &Body) -> Printed {
        let phis: Vec<_> = body.blocks[&to]
            .body
            .iter()
            .filter(|it| it.op() == Op::Phi)
            .collect();
        let (mut saves, mut copies) = (String::new(), String::new());
        for phi in &phis {
            let Some(source) = phi
                .operands
                .chunks(2)
                .find(|pair| pair[1].id_ref_any() == Some(from))
                .and_then(|pair| pair[0].id_ref_any())
            else {
                continue;
            };
            let (name, mut value) = (self.name(phi.id()), self.value(source)?);
            if phis.iter().any(|other| other.id() == source) {
                saves += &format!("{}_next = {value}; ", self.typed_name(phi.id())?);
                value = format!("{name}_next");
            }
            copies += &format!("{name} = {value}; ");
        }
        let jump = format!("goto {};", self.name(to));
        Ok(if copies.is_empty() {
            jump
        } else {
            format!("{{ {saves}{copies}{jump} }}")
        })
    }

    fn call(&mut self, it: &Instruction) -> Printed {
        let callee = it.id_at(0);
        let (Some(function), Some(locals)) = (self.ir.function(callee), self.locals.get(&callee))
        else {
            return match self
                .decorations(callee, Decoration::LinkageAttributes)
                .next()
            {
                Some(
                    [
                        Operand::LiteralString(name),
                        Operand::LinkageType(LinkageType::Import),
                    ],
                ) => self.import(it, name),
                _ => refuse("recursion"),
            };
        };
        let locals: Vec<_> = locals.iter().map(|&variable| self.name(variable)).collect();
        let arguments = it
            .ids()
            .skip(1)
            .zip(&function.parameters)
            .map(|(argument, parameter)| {
                Ok(format!(
                    "{}{}",
                    if self.is_by_value(parameter.id()) {
                        "*"
                    } else {
                        ""
                    },
                    self.value(argument)?
                ))
            });
        let arguments = arguments.collect::<Printed<Vec<_>>>()?;
        Ok(format!(
            "{}({})",
            self.name(callee),
            text::joined(arguments.into_iter().chain(locals), ", ")
        ))
    }
}

struct Body<'f> {
    blocks: HashMap<Id, &'f Block>,
    /// Values that are used for more than to take a part of them.
    used_whole: HashSet<Id>,
}
