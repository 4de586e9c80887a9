//! What a module declares outside its functions: types, constants and the addresses of variables.

use rspirv::spirv::{
    AddressingModel, Capability, Decoration, FPEncoding, FunctionParameterAttribute, Op,
};
use rustc_hash::FxHashMap;

use super::types::{Kind, Ty, Type, space_of};
use super::{Findings, Lowered, Lowerer, Source, Stop, invalid};
use crate::float::Format;
use crate::integer::all_ones;
use crate::machine::AddressMap;
use crate::program::Scalar;
use crate::spirv::{Id, Instruction, Operand, Operands, Site};

#[derive(Debug)]
pub(crate) struct Declarations {
    pub(super) pointer_bits: u32,
    types: FxHashMap<Id, Ty>,
    pub(super) constants: FxHashMap<Id, (Ty, Constant)>,
    /// Of every variable, and of every parameter whose value is kept in memory.
    pub(super) addresses: FxHashMap<Id, u64>,
    pub(super) address_map: AddressMap,
    pub(super) void: Ty,
    pub(super) findings: Findings,
}

#[derive(Debug)]
pub(super) enum Constant {
    /// `None` is undefined.
    Scalars(Vec<Option<u64>>),
    Composite(Vec<Id>),
    Null,
    Undefined,
    /// Its declaration was refused, for this reason.
    Refused(Stop),
}

impl Declarations {
    /// `specialization` gives constants other values, by SpecId.
    pub fn new(source: Source, specialization: &[(u32, u64)]) -> Self {
        let model = source
            .index
            .memory_model
            .and_then(|site| source.code.at(site).operands.first());
        let pointer_bits = if model == Some(&Operand::AddressingModel(AddressingModel::Physical32))
        {
            32
        } else {
            64
        };
        let mut this = Self {
            pointer_bits,
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            addresses: FxHashMap::default(),
            address_map: AddressMap::new(pointer_bits),
            void: Type::new(0, Kind::Void),
            findings: Findings::default(),
        };
        for &site in &source.index.declarations {
            if let Err(stop) = this.declare(source, site, specialization) {
                this.refuse(source, site, stop);
            }
        }
        for function in &source.index.functions {
            for site in function.extent.clone().map(Site) {
                let instruction = source.code.at(site);
                let by_value = || {
                    source
                        .decorations(instruction)
                        .has_attribute(FunctionParameterAttribute::ByVal)
                };
                let op = instruction.class.opcode;
                if op == Op::Variable || op == Op::FunctionParameter && by_value() {
                    // A type that is wrong here is reported when the function is lowered.
                    let _ = this.place(instruction);
                }
            }
        }
        this
    }

    fn refuse(&mut self, source: Source, site: Site, stop: Stop) {
        let instruction = source.code.at(site);
        let why = match &stop {
            Stop::Unsupported(why) => why.clone(),
            _ => {
                self.findings.record(source, site, stop.clone());
                "a declaration that is not valid".into()
            }
        };
        match instruction.result_id {
            Some(id) if instruction.result_type.is_none() => drop(
                self.types
                    .insert(id, Type::new(id, Kind::Unsupported(why.into()))),
            ),
            Some(id) => drop(self.constants.insert(
                id,
                (self.void.clone(), Constant::Refused(Stop::Unsupported(why))),
            )),
            None => self.findings.record(source, site, Stop::Unsupported(why)),
        }
    }

    fn declare(
        &mut self,
        source: Source,
        site: Site,
        specialization: &[(u32, u64)],
    ) -> Lowered<()> {
        let instruction = source.code.at(site);
        let (op, id) = (instruction.class.opcode, instruction.result_id.unwrap_or(0));
        match op {
            Op::TypeForwardPointer => {
                let id = instruction.operands.id(0).unwrap_or(0);
                let definition = source
                    .definition(id)
                    .filter(|found| found.class.opcode == Op::TypePointer);
                let definition =
                    definition.ok_or_else(|| invalid("no OpTypePointer defines this id"))?;
                let ty = self.read_type(source, definition, id)?;
                self.types.insert(id, ty);
            }
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => {}
            _ if op.is_type() => {
                let ty = self.read_type(source, instruction, id)?;
                self.types.insert(id, ty);
            }
            _ if op.is_constant() || matches!(op, Op::Undef | Op::Variable) => {
                let ty = self.ty(source, instruction.result_type)?;
                let constant = self.read_constant(source, site, &ty, specialization)?;
                self.constants.insert(id, (ty, constant));
            }
            _ if instruction.class.capabilities.is_empty() || op.is_control_flow() => {
                return Err(invalid("this instruction belongs inside a function"));
            }
            _ => return Err(Stop::Unsupported(format!("Op{}", instruction.class.opname))),
        }
        Ok(())
    }

    pub(super) fn ty(&self, source: Source, id: Option<Id>) -> Lowered<Ty> {
        let Some(id) = id else {
            return Ok(self.void.clone());
        };
        let unknown = || {
            invalid(format!(
                "{} is not a type declared before this",
                source.code.name(id)
            ))
        };
        self.types.get(&id).cloned().ok_or_else(unknown)
    }

    pub(super) fn pointee(&self, ty: &Type) -> Lowered<Ty> {
        match ty.kind {
            Kind::Pointer { pointee, .. } => self
                .types
                .get(&pointee)
                .cloned()
                .ok_or_else(|| invalid("the pointer's type has no pointee")),
            _ => ty.supported().and(Err(invalid("a pointer is needed here"))),
        }
    }

    /// Whether two types are the same. Front ends declare some twice, so like ones count.
    pub(super) fn same(&self, a: &Type, b: &Type) -> bool {
        /// How many types are looked at before two recursive or huge ones are taken to agree.
        const EFFORT: u32 = 1000;
        fn same(all: &Declarations, a: &Type, b: &Type, effort: &mut u32) -> bool {
            *effort = effort.saturating_sub(1);
            match (&a.kind, &b.kind) {
                _ if a.id == b.id || *effort == 0 => true,
                (Kind::Void, Kind::Void) | (Kind::Event(_), Kind::Event(_)) => true,
                (Kind::Unsupported(_), _) | (_, Kind::Unsupported(_)) => true,
                (Kind::Scalar(a), Kind::Scalar(b)) => a == b,
                (Kind::Pointer { .. }, Kind::Pointer { .. }) => {
                    let pointees = all.pointee(a).ok().zip(all.pointee(b).ok());
                    a.class() == b.class()
                        && pointees.is_none_or(|(a, b)| same(all, &a, &b, effort))
                }
                (Kind::Vector(a, n), Kind::Vector(b, m))
                | (Kind::Array(a, n), Kind::Array(b, m)) => n == m && same(all, a, b, effort),
                (Kind::Struct { members: x, .. }, Kind::Struct { members: y, .. }) => {
                    x.len() == y.len()
                        && x.iter()
                            .zip(y)
                            .all(|(x, y)| x.offset == y.offset && same(all, &x.ty, &y.ty, effort))
                }
                _ => false,
            }
        }
        same(self, a, b, &mut { EFFORT })
    }

    fn read_type(&mut self, source: Source, instruction: &Instruction, id: Id) -> Lowered<Ty> {
        let operands = &instruction.operands;
        let has = |capability| source.index.capabilities.contains(&capability);
        let sized = |position| match self.ty(source, operands.id(position))? {
            ty if matches!(ty.kind, Kind::Void | Kind::Function { .. }) => {
                Err(invalid("void and functions cannot be part of another type"))
            }
            ty => Ok(ty),
        };
        let kind = match instruction.class.opcode {
            Op::TypeVoid => Kind::Void,
            Op::TypeBool => Kind::Scalar(Scalar::Bool),
            Op::TypeEvent => Kind::Event(self.pointer_bits),
            Op::TypeInt => match operands.literal(0).unwrap_or(0) {
                _ if operands.literal(1) != Some(0) => {
                    return Err(Stop::remedy(
                        "a kernel's integer types have signedness 0",
                        "write 0: instructions carry the sign",
                    ));
                }
                bits @ (8 | 16 | 32 | 64) => Kind::Scalar(Scalar::Int(bits as u32)),
                bits if has(Capability::ArbitraryPrecisionIntegersALTERA)
                    || has(Capability::Int4TypeINTEL) =>
                {
                    return Err(Stop::Unsupported(format!("integers of {bits} bits")));
                }
                _ => return Err(invalid("integers have 8, 16, 32 or 64 bits")),
            },
            Op::TypeFloat => Kind::Scalar(Scalar::Float(match operands.literal(0) {
                Some(16) if operands.get(1) == Some(&FPEncoding::BFloat16KHR.into()) => {
                    Format::BF16
                }
                _ if operands.len() > 1 => {
                    return Err(Stop::Unsupported(format!(
                        "floats with the encoding {}",
                        operands[1]
                    )));
                }
                Some(16) => Format::F16,
                Some(32) => Format::F32,
                Some(64) => Format::F64,
                _ => return Err(invalid("floats have 16, 32 or 64 bits")),
            })),
            Op::TypeVector => match (sized(0)?, operands.literal(1).unwrap_or(0)) {
                (element, _)
                    if element.supported().is_ok()
                        && element.shape().is_none_or(|shape| shape.len > 1) =>
                {
                    return Err(invalid("a vector's elements are scalars"));
                }
                (element, len @ (2 | 3 | 4 | 8 | 16)) => Kind::Vector(element, len),
                (element, len @ 1..) if has(Capability::VectorAnyINTEL) => {
                    Kind::Vector(element, len)
                }
                _ => return Err(invalid("vectors have 2, 3, 4, 8 or 16 elements")),
            },
            Op::TypeArray => match operands.id(1).and_then(|id| self.integer(id)) {
                Some(len @ 1..) => Kind::Array(sized(0)?, len),
                _ => {
                    return Err(invalid(
                        "an array's length is an integer constant of at least 1",
                    ));
                }
            },
            Op::TypeStruct => {
                let members = (0..operands.len()).map(sized).collect::<Lowered<_>>()?;
                return Ok(Type::structure(
                    id,
                    members,
                    source.decorations(instruction).has(Decoration::CPacked),
                ));
            }
            Op::TypePointer => match (operands.first(), operands.id(1)) {
                (_, Some(pointee))
                    if !source
                        .definition(pointee)
                        .is_some_and(|found| found.class.opcode.is_type()) =>
                {
                    return Err(invalid(format!(
                        "{} is not a type",
                        source.code.name(pointee)
                    )));
                }
                (Some(&Operand::StorageClass(class)), Some(pointee))
                    if space_of(class).is_some() =>
                {
                    Kind::Pointer {
                        class,
                        pointee,
                        bits: self.pointer_bits,
                    }
                }
                _ => {
                    return Err(Stop::Unsupported(format!(
                        "the storage class {}",
                        operands[0]
                    )));
                }
            },
            Op::TypeFunction => Kind::Function {
                result: self.ty(source, operands.id(0))?,
                parameters: (1..operands.len()).map(sized).collect::<Lowered<_>>()?,
            },
            _ => return Err(Stop::Unsupported(format!("Op{}", instruction.class.opname))),
        };
        Ok(Type::new(id, kind))
    }

    /// The value of an integer constant.
    pub(super) fn integer(&self, id: Id) -> Option<u64> {
        match self
            .constants
            .get(&id)
            .filter(|(ty, _)| matches!(ty.kind, Kind::Scalar(Scalar::Int(_))))?
        {
            (_, Constant::Scalars(scalars)) => *scalars.first()?,
            (_, Constant::Null) => Some(0),
            _ => None,
        }
    }

    fn read_constant(
        &mut self,
        source: Source,
        site: Site,
        ty: &Ty,
        specialization: &[(u32, u64)],
    ) -> Lowered<Constant> {
        ty.supported()?;
        let instruction = source.code.at(site);
        let spec_id = source
            .decorations(instruction)
            .get(Decoration::SpecId)
            .and_then(|operands| operands.literal(0));
        let chosen = specialization
            .iter()
            .find(|(id, _)| Some(u64::from(*id)) == spec_id)
            .map(|(_, bits)| *bits);
        let scalar = |bits| Ok(Constant::Scalars(vec![Some(bits)]));
        match (instruction.class.opcode, &ty.kind) {
            (_, Kind::Void | Kind::Function { .. }) => {
                Err(invalid("a constant cannot have this type"))
            }
            (Op::Undef, _) => Ok(Constant::Undefined),
            (Op::ConstantNull, _) => Ok(Constant::Null),
            (Op::Variable, _) => scalar(self.place(instruction)?),
            (Op::ConstantTrue | Op::SpecConstantTrue, Kind::Scalar(Scalar::Bool)) => {
                scalar(chosen.is_none_or(|bits| bits != 0).into())
            }
            (Op::ConstantFalse | Op::SpecConstantFalse, Kind::Scalar(Scalar::Bool)) => {
                scalar(chosen.is_some_and(|bits| bits != 0).into())
            }
            (
                Op::ConstantTrue | Op::SpecConstantTrue | Op::ConstantFalse | Op::SpecConstantFalse,
                _,
            ) => Err(invalid("its type must be bool")),
            (Op::Constant | Op::SpecConstant, Kind::Scalar(number)) => scalar(
                chosen.or(instruction.operands.literal(0)).unwrap_or(0) & all_ones(number.bits()),
            ),
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                let ids: Vec<_> = instruction
                    .operands
                    .iter()
                    .filter_map(Operand::id_ref_any)
                    .collect();
                if ty.part_count() != Some(ids.len() as u64) {
                    return Err(invalid("it needs one constant for each part of its type"));
                }
                for (id, part) in ids.iter().zip(ty.parts()) {
                    match self.constants.get(id) {
                        Some((_, Constant::Refused(stop))) => return Err(stop.clone()),
                        Some((given, _)) if self.same(given, &part.ty) => {}
                        _ => {
                            return Err(invalid(format!(
                                "{} is no earlier constant of the type needed there",
                                source.code.name(*id)
                            )));
                        }
                    }
                }
                Ok(Constant::Composite(ids))
            }
            (Op::SpecConstantOp, _) => Lowerer::new(source, self, false)
                .fold(site)
                .map(Constant::Scalars),
            _ => Err(Stop::Unsupported(format!("Op{}", instruction.class.opname))),
        }
    }

    fn place(&mut self, instruction: &Instruction) -> Lowered<u64> {
        let ty = instruction
            .result_type
            .and_then(|id| self.types.get(&id))
            .unwrap_or(&self.void);
        let size = self.pointee(ty)?.size;
        let address = self
            .address_map
            .reserve(size)
            .ok_or_else(|| Stop::Unsupported(format!("a variable of {size} bytes")))?;
        self.addresses
            .extend(instruction.result_id.map(|id| (id, address)));
        Ok(address)
    }

    /// Calls `visit` with the offset, type and value of each scalar of a constant, but for those in null parts if `skip_null`.
    pub(super) fn walk(
        &self,
        id: Id,
        offset: u64,
        skip_null: bool,
        visit: &mut impl FnMut(u64, Scalar, Option<u64>),
    ) {
        let Some((ty, constant)) = self.constants.get(&id).filter(|(ty, _)| ty.size > 0) else {
            return;
        };
        let mut each = |value: &dyn Fn(usize) -> Option<u64>| {
            ty.leaves()
                .into_iter()
                .enumerate()
                .for_each(|(number, (at, scalar))| visit(offset + at, scalar, value(number)));
        };
        match constant {
            Constant::Scalars(scalars) => each(&|number| scalars.get(number).copied().flatten()),
            Constant::Null if skip_null => {}
            Constant::Null => each(&|_| Some(0)),
            Constant::Undefined | Constant::Refused(_) => each(&|_| None),
            Constant::Composite(ids) => {
                ids.iter()
                    .zip(ty.parts())
                    .for_each(|(&id, part)| self.walk(id, offset + part.offset, skip_null, visit));
            }
        }
    }
}
