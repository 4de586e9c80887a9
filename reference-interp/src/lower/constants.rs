//! Reads, validates and evaluates the instructions that declare constants.

use rspirv::spirv::{Decoration, Op as Opcode};

use super::images::read_constant_sampler;
use super::parameters::{Pointees, describe_type};
use super::types::{Kind, Leaf, Ty};
use super::{Declarations, Inst, LowerError, LowerResult, Lowerer, Purpose, invalid, unsupported};
use crate::integer::all_ones;
use crate::program::Scalar;
use crate::signature;
use crate::spirv::{Id, IndexedModule, Instruction, Operand, Operands, Site};

#[derive(Debug)]
pub(super) enum Constant {
    /// The bits of each scalar, or `None` for one that is undefined.
    Scalars(Vec<Option<u64>>),
    Composite(Vec<Id>),
    Null,
    Undefined,
    /// A constant whose declaration failed. Each use of it fails with this error.
    Rejected(LowerError),
}

impl Constant {
    fn scalar(bits: u64) -> Self {
        Self::Scalars(vec![Some(bits)])
    }
}

/// What [`Declarations::visit_scalars`] does with an OpConstantNull, which can be huge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NullParts {
    Visit,
    Skip,
}

/// Returns each SpecId in the module, with the type of its constant.
pub(crate) fn spec_constants(
    module: IndexedModule,
    declarations: &Declarations,
) -> Vec<(u32, signature::Type)> {
    let mut constants = Vec::new();
    for &site in &module.index.declarations {
        let instruction = module.code.at(site);
        if let Some(spec_id) = spec_id(module, instruction)
            && let Ok(ty) = declarations.ty(module, instruction.result_type)
            && let Ok(description) = describe_type(declarations, &ty, Pointees::Omit)
        {
            constants.push((spec_id as u32, description));
        }
    }
    constants
}

fn spec_id(module: IndexedModule, instruction: &Instruction) -> Option<u64> {
    module
        .decorations(instruction)
        .get(Decoration::SpecId)?
        .literal(0)
}

impl Declarations {
    /// Reads a constant, an OpUndef or a program-scope variable, whose result type is `ty`.
    pub(super) fn read_constant(
        &mut self,
        module: IndexedModule,
        site: Site,
        ty: &Ty,
        specialization: &[(u32, u64)],
    ) -> LowerResult<Constant> {
        ty.check_supported()?;
        if matches!(ty.kind, Kind::Void | Kind::Function { .. }) {
            return Err(invalid("a constant cannot have this type"));
        }

        let instruction = module.code.at(site);
        let op = instruction.class.opcode;
        let spec_id = spec_id(module, instruction);
        let specialized = specialization
            .iter()
            .find(|(id, _)| Some(u64::from(*id)) == spec_id)
            .map(|(_, bits)| *bits);

        match (op, &ty.kind) {
            (Opcode::Undef, _) => Ok(Constant::Undefined),
            (Opcode::ConstantNull, Kind::Image(_) | Kind::Sampler | Kind::SampledImage(_)) => {
                Err(invalid("an image or a sampler has no null value"))
            }
            (Opcode::ConstantNull, _) => Ok(Constant::Null),
            (Opcode::ConstantSampler, Kind::Sampler) => Ok(Constant::scalar(
                read_constant_sampler(&instruction.operands)?.handle(),
            )),
            (Opcode::ConstantSampler, _) => Err(invalid("its type must be a sampler")),
            (Opcode::Variable, _) => Ok(Constant::scalar(self.allocate(instruction)?)),
            (
                Opcode::ConstantTrue
                | Opcode::SpecConstantTrue
                | Opcode::ConstantFalse
                | Opcode::SpecConstantFalse,
                kind,
            ) => {
                if !matches!(kind, Kind::Scalar(Scalar::Bool)) {
                    return Err(invalid("its type must be bool"));
                }
                let default = matches!(op, Opcode::ConstantTrue | Opcode::SpecConstantTrue);
                let value = specialized.map_or(default, |bits| bits != 0);
                Ok(Constant::scalar(value.into()))
            }
            (Opcode::Constant | Opcode::SpecConstant, Kind::Scalar(scalar)) => {
                let bits = specialized.or(instruction.operands.literal(0)).unwrap_or(0);
                Ok(Constant::scalar(bits & all_ones(scalar.bits())))
            }
            (Opcode::ConstantComposite | Opcode::SpecConstantComposite, _) => {
                self.read_composite(module, &instruction.operands, ty)
            }
            (Opcode::SpecConstantOp, _) => {
                Lowerer::new(module, self, Purpose::Run).evaluate_spec_constant_op(site)
            }
            _ => Err(unsupported(format!("Op{}", instruction.class.opname))),
        }
    }

    fn read_composite(
        &self,
        module: IndexedModule,
        operands: &[Operand],
        ty: &Ty,
    ) -> LowerResult<Constant> {
        let ids: Vec<_> = operands.ids().collect();
        if ty.member_count() != Some(ids.len() as u64) {
            return Err(invalid("it needs one constant for each part of its type"));
        }
        for (&id, member) in ids.iter().zip(ty.members()) {
            match self.constants.get(&id) {
                Some((_, Constant::Rejected(error))) => return Err(error.clone()),
                Some((given, _)) if self.same_type(given, &member.ty) => {}
                _ => {
                    let name = module.code.name(id);
                    return Err(invalid(format!(
                        "{name} is not an earlier constant of the type needed there"
                    )));
                }
            }
        }
        Ok(Constant::Composite(ids))
    }

    /// Returns the value of `id`, if it is a scalar integer constant.
    pub(super) fn int_constant(&self, id: Id) -> Option<u64> {
        let (ty, constant) = self.constants.get(&id)?;
        match (&ty.kind, constant) {
            (Kind::Scalar(Scalar::Int(_)), Constant::Scalars(scalars)) => *scalars.first()?,
            (Kind::Scalar(Scalar::Int(_)), Constant::Null) => Some(0),
            _ => None,
        }
    }

    /// Calls `visit` with each scalar of a constant that lies at `offset`, and with the scalar's
    /// bits unless it is undefined.
    pub(super) fn visit_scalars(
        &self,
        id: Id,
        offset: u64,
        nulls: NullParts,
        visit: &mut impl FnMut(Leaf, Option<u64>),
    ) {
        let Some((ty, constant)) = self.constants.get(&id) else {
            return;
        };
        if ty.size == 0 {
            return;
        }

        match constant {
            Constant::Composite(ids) => {
                for (&id, member) in ids.iter().zip(ty.members()) {
                    self.visit_scalars(id, offset + member.offset, nulls, visit);
                }
            }
            Constant::Null if nulls == NullParts::Skip => {}
            _ => {
                for (i, mut leaf) in ty.leaves().into_iter().enumerate() {
                    let bits = match constant {
                        Constant::Scalars(scalars) => scalars.get(i).copied().flatten(),
                        Constant::Null => Some(0),
                        _ => None,
                    };
                    leaf.offset += offset;
                    visit(leaf, bits);
                }
            }
        }
    }
}

impl Lowerer<'_> {
    /// Evaluates an OpSpecConstantOp by lowering its operation, all of which must fold.
    fn evaluate_spec_constant_op(mut self, site: Site) -> LowerResult<Constant> {
        let inst = self.begin_instruction(site)?;
        let Some((&Operand::LiteralSpecConstantOpInteger(op), operands)) =
            inst.operands.split_first()
        else {
            return Err(invalid("it names no operation"));
        };

        self.builder.in_spec_constant = true;
        let slots = self.lower_instruction(&Inst {
            op,
            operands,
            ..inst
        })?;
        if !self.builder.steps.is_empty() {
            return Err(unsupported(format!(
                "a constant Op{op:?} that has no defined value before the run"
            )));
        }
        let scalars = slots.iter().map(|&slot| self.builder.as_constant(slot));
        Ok(Constant::Scalars(scalars.collect()))
    }
}
