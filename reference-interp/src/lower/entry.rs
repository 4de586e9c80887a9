//! An entry point: its parameters, its execution modes, and the function that fetches its arguments.

use std::mem;

use rspirv::spirv::{
    Capability, Decoration, ExecutionMode, FunctionParameterAttribute as Attribute, Op as Spv,
    StorageClass,
};
use rustc_hash::FxHashSet;

use super::imports::built_in_named;
use super::operands::Pointer;
use super::types::{Kind, Ty, Type};
use super::{Declarations, Findings, Inst, Lowered, Lowerer, Source, Stop, invalid};
use crate::float::Format;
use crate::machine::AddressMap;
use crate::program::{
    self, Access, ArgumentBlock, Exit, Op, PointerAttributes, Program, Scalar, Slot,
};
use crate::signature::{self, AddressSpace, Needs, Parameter};
use crate::spirv::{self, EntryPoint, Operand, Operands, Site};

/// The largest argument, and the largest pointee whose padding is worked out, in bytes.
const MAX_ARGUMENT: u64 = 1 << 16;
/// The most parts in the description of one parameter.
const MAX_PARTS: u32 = 1 << 14;

const ARRAY_REMEDY: &str = "pass a vector, or a buffer, or put the array in a struct and pass that as clang does, \
    by a Function pointer marked ByVal";

pub(crate) struct Lowering {
    pub program: Program,
    /// `None` if one of them cannot be described.
    pub parameters: Option<Vec<Parameter>>,
    pub needs: Needs,
    pub findings: Findings,
}

pub(crate) fn lower_kernel(
    source: Source,
    declarations: &Declarations,
    entry: &EntryPoint,
    tracing: bool,
) -> Lowering {
    let mut lowerer = Lowerer::new(source, declarations, tracing);
    let function = source
        .index
        .function(entry.function)
        .filter(|function| !function.blocks.is_empty());
    let parameters = function.and_then(|function| lowerer.kernel(entry, function));
    let Lowerer {
        b, needs, findings, ..
    } = lowerer;
    Lowering {
        program: b.program,
        parameters,
        needs,
        findings,
    }
}

/// Each SpecId, with its constant's type.
pub(crate) fn spec_constants(
    source: Source,
    declarations: &Declarations,
) -> Vec<(u32, signature::Type)> {
    let describe = |&site: &Site| {
        let instruction = source.code.at(site);
        let id = source
            .decorations(instruction)
            .get(Decoration::SpecId)?
            .literal(0)?;
        let ty = declarations.ty(source, instruction.result_type).ok()?;
        Some((
            id as u32,
            describe(declarations, &ty, false, &mut { MAX_PARTS }).ok()?,
        ))
    };
    source
        .index
        .declarations
        .iter()
        .filter_map(describe)
        .collect()
}

impl<'a> Lowerer<'a> {
    fn kernel(
        &mut self,
        entry: &EntryPoint,
        function: &'a spirv::Function,
    ) -> Option<Vec<Parameter>> {
        for &site in self
            .source
            .index
            .execution_modes
            .get(&function.id)
            .into_iter()
            .flatten()
        {
            self.at(site, Self::execution_mode);
        }
        self.at(function.site(), |_, inst| match inst.ty.kind {
            Kind::Void => Ok(()),
            _ => Err(Stop::remedy(
                "an entry point returns void",
                "store the result through a pointer parameter",
            )),
        });

        let first = self.function_id(function.id);
        let mut functions = vec![program::Function::default()];
        while let Some(callee) = self
            .callees
            .get(functions.len() - 1)
            .and_then(|&id| self.source.index.function(id))
        {
            functions.push(self.function(callee));
        }

        self.b.steps.clear();
        let mut addresses = self.declarations.address_map.clone();
        let mut arguments = Vec::new();
        let fetch = |&site| {
            self.at(site, |this, inst| {
                this.fetch(inst, &mut addresses, &mut arguments)
            })
        };
        let parameters: Vec<_> = function.parameters.iter().map(fetch).collect();
        self.at(function.site(), |this, _| this.store_built_ins());
        self.b.push(Op::Call {
            function: first,
            arguments,
            results: Vec::new(),
        });
        let steps = mem::take(&mut self.b.steps);
        functions[0].blocks.push(program::Block {
            steps,
            exit: Exit::Return(Vec::new()),
            site: function.site(),
            cost: 0,
        });

        let program = &mut self.b.program;
        (
            program.functions,
            program.pointer_bits,
            program.free_addresses,
        ) = (functions, self.declarations.pointer_bits, addresses.next());
        self.note_module_needs();
        self.check_interface(entry);
        parameters.into_iter().collect()
    }

    fn at<T>(
        &mut self,
        site: Site,
        lower: impl FnOnce(&mut Self, &Inst<'a>) -> Lowered<T>,
    ) -> Option<T> {
        let lowered = self.inst(site).and_then(|inst| lower(self, &inst));
        lowered
            .map_err(|stop| self.findings.record(self.source, site, stop))
            .ok()
    }

    fn execution_mode(&mut self, inst: &Inst) -> Lowered<()> {
        use ExecutionMode::*;
        let number = |position| {
            let constant = || self.declarations.integer(inst.operands.id(position)?);
            let number = inst
                .operands
                .literal(position)
                .or_else(constant)
                .and_then(|number| u32::try_from(number).ok());
            number.ok_or_else(|| invalid("its operands are integer constants"))
        };
        match inst.operands.get(1) {
            Some(Operand::ExecutionMode(LocalSize | LocalSizeId)) => {
                self.needs.group_size = Some([number(2)?, number(3)?, number(4)?])
            }
            Some(Operand::ExecutionMode(SubgroupSize)) => {
                self.needs.sub_group_size = Some(number(2)?)
            }
            Some(Operand::ExecutionMode(ContractionOff)) => self.contracts = false,
            Some(Operand::ExecutionMode(
                mode @ (DenormFlushToZero
                | RoundingModeRTZ
                | RoundingModeRTPINTEL
                | RoundingModeRTNINTEL
                | FloatingPointModeALTINTEL
                | FPFastMathDefault),
            )) => return Err(Stop::Unsupported(format!("the execution mode {mode:?}"))),
            _ => {}
        }
        Ok(())
    }

    /// Appends a parameter's value to `arguments`.
    fn fetch(
        &mut self,
        inst: &Inst,
        addresses: &mut AddressMap,
        arguments: &mut Vec<Slot>,
    ) -> Lowered<Parameter> {
        let name = inst
            .id
            .and_then(|id| self.source.index.names.get(&id))
            .cloned();
        let is_copied =
            inst.ty.class().is_some() && inst.decorations.has_attribute(Attribute::ByVal);
        let ty = if is_copied {
            self.declarations.pointee(&inst.ty)?
        } else {
            inst.ty.clone()
        };
        ty.supported()?;
        check_parameter(&ty, inst.ty.class().filter(|_| is_copied))?;
        let address = addresses
            .reserve(ty.size)
            .filter(|_| ty.size <= MAX_ARGUMENT);
        let address = address.ok_or_else(|| {
            Stop::Unsupported(format!("an argument of more than {MAX_ARGUMENT} bytes"))
        })?;
        let described = describe(self.declarations, &ty, true, &mut { MAX_PARTS })?;

        let block = self.b.constant(address);
        if is_copied {
            arguments.push(block);
        } else {
            let pointer = Pointer {
                address: block,
                pointee: ty.clone(),
                space: AddressSpace::Generic,
            };
            self.spend(ty.width()?)?;
            arguments.extend(self.load(&pointer, 1));
        }
        let pointee = self
            .declarations
            .pointee(&ty)
            .ok()
            .filter(|pointee| pointee.size <= MAX_ARGUMENT);
        let attributes = PointerAttributes {
            unaliased: inst.decorations.has(Decoration::Restrict)
                || inst.decorations.has_attribute(Attribute::NoAlias),
            unwritten: inst.decorations.has_attribute(Attribute::NoWrite)
                || ty.class() == Some(StorageClass::UniformConstant),
            alignment: inst
                .decorations
                .get(Decoration::Alignment)
                .and_then(|operands| operands.literal(0))
                .unwrap_or(1),
        };
        let pointee = pointee.map(|pointee| (pointee.size as usize, pointee.padding()));
        self.b.program.arguments.push(ArgumentBlock {
            address,
            padding: ty.padding(),
            pointee,
            attributes,
        });
        Ok(Parameter {
            name,
            ty: described,
        })
    }

    fn store_built_ins(&mut self) -> Lowered<()> {
        for id in mem::take(&mut self.stored_built_ins) {
            let (variable, Some(which)) = (self.value(id)?, self.built_in_variable(id)) else {
                continue;
            };
            let shape = self.declarations.pointee(&variable.ty)?.numeric()?;
            for (lane, value) in (0..).zip(self.built_in(which, shape)?) {
                let size = shape.scalar.bytes();
                let access = Access {
                    address: variable.slots[0],
                    offset: lane * size,
                    size,
                    alignment: 1,
                    space: None,
                    pointer: false,
                };
                self.b.push(Op::Store {
                    value,
                    access,
                    fourth_lane: false,
                });
            }
        }
        Ok(())
    }

    fn note_module_needs(&mut self) {
        let Source { code, index } = self.source;
        let is_f64 = |&site: &Site| {
            code.at(site).class.opcode == Spv::TypeFloat
                && code.at(site).operands.literal(0) == Some(64)
        };
        let imports = index
            .functions
            .iter()
            .filter_map(|function| index.decorations(code, function.id).import());
        self.needs.imports = imports
            .filter(|name| built_in_named(name).is_none())
            .map(str::to_owned)
            .collect();
        self.needs.f64 = index.declarations.iter().any(is_f64);
        self.needs.spirv_version = code.version;
        self.needs.physical32 = self.declarations.pointer_bits == 32;
        self.needs.extensions = index.extensions.clone();
        if self.needs.f16 && !index.capabilities.contains(&Capability::Float16) {
            self.findings.warn(
                "the kernel computes with half values, but the module declares only Float16Buffer",
            );
        }
    }

    fn check_interface(&mut self, entry: &EntryPoint) {
        let listed: FxHashSet<_> = self
            .source
            .code
            .at(entry.site)
            .operands
            .iter()
            .filter_map(Operand::id_ref_any)
            .collect();
        let is_variable = |id| {
            self.source
                .definition(id)
                .is_some_and(|definition| definition.class.opcode == Spv::Variable)
        };
        if self.source.code.version >= (1, 4)
            && self
                .globals
                .keys()
                .any(|&id| is_variable(id) && !listed.contains(&id))
        {
            self.findings
                .warn("a program-scope variable is missing from the entry point's interface");
        }
    }
}

/// Level Zero's rules for a parameter. `copied_from` is the storage class of the ByVal pointer through which it comes.
fn check_parameter(ty: &Type, copied_from: Option<StorageClass>) -> Lowered<()> {
    match (&ty.kind, copied_from) {
        (Kind::Array(..), _) => Err(Stop::remedy(
            "Level Zero allows no array as a kernel parameter, and a driver may drop such a kernel without a word",
            ARRAY_REMEDY,
        )),
        (_, Some(class)) if class != StorageClass::Function => Err(Stop::remedy(
            format!(
                "a parameter that is passed by value comes through a Function pointer, not a {class:?} one"
            ),
            "change the pointer's storage class, or remove ByVal and pass a buffer",
        )),
        (
            Kind::Pointer {
                class: StorageClass::Function | StorageClass::Input | StorageClass::Generic,
                ..
            },
            None,
        ) => {
            let space = if ty.class() == Some(StorageClass::Generic) {
                "generic"
            } else {
                "private"
            };
            Err(Stop::remedy(
                format!(
                    "this parameter points to {space} memory, but a kernel's pointers are global, constant or local"
                ),
                "give it the global address space: `addrspace(1)` in LLVM IR, `global` in OpenCL C, CrossWorkgroup in SPIR-V",
            ))
        }
        _ if ty.shape().is_some_and(|shape| shape.scalar == Scalar::Bool) => Err(Stop::remedy(
            "Level Zero allows no bool as a kernel parameter",
            "pass an 8-bit integer, and compare it with 0",
        )),
        _ => Ok(()),
    }
}

fn describe(
    declarations: &Declarations,
    ty: &Ty,
    with_pointee: bool,
    parts: &mut u32,
) -> Lowered<signature::Type> {
    use signature::Type as Described;
    *parts = parts
        .checked_sub(1)
        .ok_or_else(|| Stop::Unsupported(format!("a parameter of more than {MAX_PARTS} parts")))?;
    let mut inner = |ty| describe(declarations, ty, with_pointee, parts);
    Ok(match &ty.kind {
        Kind::Scalar(Scalar::Bool) => Described::Bool,
        Kind::Scalar(Scalar::Float(Format::BF16)) => Described::BFloat,
        Kind::Scalar(Scalar::Float(format)) => Described::Float {
            bits: format.bits(),
        },
        Kind::Scalar(scalar) => Described::Int {
            bits: scalar.bits(),
        },
        Kind::Vector(element, len) => Described::Vector {
            element: Box::new(inner(element)?),
            len: *len as u32,
        },
        Kind::Array(element, len) => Described::Array {
            element: Box::new(inner(element)?),
            len: *len,
        },
        Kind::Struct { members, .. } => Described::Struct {
            members: members
                .iter()
                .map(|member| Ok((member.offset, inner(&member.ty)?)))
                .collect::<Lowered<_>>()?,
            size: ty.size,
        },
        Kind::Pointer { class, bits, .. } => {
            let pointee = declarations.pointee(ty).ok().filter(|_| with_pointee);
            let pointee = pointee.and_then(|pointee| {
                describe(declarations, &pointee, false, &mut (*parts / 16)).ok()
            });
            let space = super::types::space_of(*class).unwrap_or(AddressSpace::Generic);
            Described::Pointer {
                space,
                pointee: pointee.map(Box::new),
                bits: *bits,
            }
        }
        Kind::Unsupported(why) => return Err(Stop::Unsupported(why.to_string())),
        Kind::Void | Kind::Function { .. } | Kind::Event(_) => {
            return Err(invalid("a kernel parameter cannot have this type"));
        }
    })
}
