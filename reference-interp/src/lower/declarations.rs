//! The table of what a module declares: its types, its constants and the addresses of its
//! variables. [`type_declarations`](super::type_declarations) and [`constants`](super::constants)
//! read the single instructions.

use rspirv::spirv::{AddressingModel, FunctionParameterAttribute, Op as Opcode};
use rustc_hash::FxHashMap;

use super::blocks_2d::moves_2d_block;
use super::constants::Constant;
use super::types::{Kind, Ty, Type};
use super::{Diagnostics, LowerError, LowerResult, invalid, unsupported};
use crate::address_map::AddressMap;
use crate::spirv::{Id, IndexedModule, Instruction, Operand, Operands, Site};

/// How many pairs of types are compared before two recursive or huge types are taken to agree.
const TYPE_COMPARISON_FUEL: u32 = 1000;

#[derive(Debug)]
pub(crate) struct Declarations {
    pub(super) pointer_bits: u32,
    types: FxHashMap<Id, Ty>,
    /// The constants. A program-scope variable counts as one, whose value is its address.
    pub(super) constants: FxHashMap<Id, (Ty, Constant)>,
    /// The address of every variable, and of every parameter whose value is kept in memory.
    pub(super) addresses: FxHashMap<Id, u64>,
    /// For each function that moves 2-D blocks, the address of the variable that those need.
    pub(super) spare_addresses: FxHashMap<Id, u64>,
    pub(super) address_map: AddressMap,
    void: Ty,
    pub(super) diagnostics: Diagnostics,
}

impl Declarations {
    /// Reads a module's declarations. `specialization` gives constants other values, by SpecId.
    pub fn new(module: IndexedModule, specialization: &[(u32, u64)]) -> Self {
        let addressing_model = module
            .index
            .memory_model
            .and_then(|site| module.code.at(site).operands.first());
        let pointer_bits = match addressing_model {
            Some(Operand::AddressingModel(AddressingModel::Physical32)) => 32,
            _ => 64,
        };
        let mut declarations = Self {
            pointer_bits,
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            addresses: FxHashMap::default(),
            spare_addresses: FxHashMap::default(),
            address_map: AddressMap::new(pointer_bits),
            void: Type::new(0, Kind::Void),
            diagnostics: Diagnostics::default(),
        };

        for &site in &module.index.declarations {
            if let Err(error) = declarations.declare(module, site, specialization) {
                declarations.reject(module, site, error);
            }
        }
        declarations.allocate_function_variables(module);
        declarations
    }

    fn declare(
        &mut self,
        module: IndexedModule,
        site: Site,
        specialization: &[(u32, u64)],
    ) -> LowerResult<()> {
        let instruction = module.code.at(site);
        let op = instruction.class.opcode;
        let id = instruction.result_id.unwrap_or(0);
        match op {
            Opcode::TypeForwardPointer => {
                let id = instruction.operands.id(0).unwrap_or(0);
                let definition = module
                    .definition(id)
                    .filter(|definition| definition.class.opcode == Opcode::TypePointer)
                    .ok_or_else(|| invalid("no OpTypePointer defines this id"))?;
                let kind = self.read_type(module, definition)?;
                self.types.insert(id, Type::new(id, kind));
            }
            Opcode::AliasDomainDeclINTEL
            | Opcode::AliasScopeDeclINTEL
            | Opcode::AliasScopeListDeclINTEL => {}
            _ if op.is_type() => {
                let kind = self.read_type(module, instruction)?;
                self.types.insert(id, Type::new(id, kind));
            }
            _ if op.is_constant() || matches!(op, Opcode::Undef | Opcode::Variable) => {
                let ty = self.ty(module, instruction.result_type)?;
                let constant = self.read_constant(module, site, &ty, specialization)?;
                self.constants.insert(id, (ty, constant));
            }
            _ if instruction.class.capabilities.is_empty() || op.is_control_flow() => {
                return Err(invalid("this instruction belongs inside a function"));
            }
            _ => return Err(unsupported(format!("Op{}", instruction.class.opname))),
        }
        Ok(())
    }

    /// Leaves a placeholder for a declaration that failed. A violation is recorded at once, but an
    /// unsupported type or constant affects only the kernels that use it.
    fn reject(&mut self, module: IndexedModule, site: Site, error: LowerError) {
        let feature = match error {
            LowerError::Unsupported(feature) => feature,
            LowerError::Invalid(_) => {
                self.diagnostics.record(module, site, error);
                "a declaration that is not valid".into()
            }
        };

        let instruction = module.code.at(site);
        match instruction.result_id {
            Some(id) if instruction.result_type.is_none() => {
                let placeholder = Type::new(id, Kind::Unsupported(feature.into()));
                self.types.insert(id, placeholder);
            }
            Some(id) => {
                let placeholder = Constant::Rejected(unsupported(feature));
                self.constants.insert(id, (self.void.clone(), placeholder));
            }
            None => self.diagnostics.record(module, site, unsupported(feature)),
        }
    }

    /// Gives an address to each variable within a function, and to each ByVal parameter. One
    /// address is enough, because kernels cannot recurse.
    fn allocate_function_variables(&mut self, module: IndexedModule) {
        for function in &module.index.functions {
            for instruction in module.instructions_of(function) {
                let needs_address = match instruction.class.opcode {
                    Opcode::Variable => true,
                    Opcode::FunctionParameter => module
                        .decorations(instruction)
                        .has_attribute(FunctionParameterAttribute::ByVal),
                    _ => false,
                };
                if needs_address {
                    // A type that is wrong here is reported when the function is lowered.
                    let _ = self.allocate(instruction);
                }
            }

            let mut instructions = module.instructions_of(function).iter();
            if instructions.any(|instruction| moves_2d_block(module, instruction))
                && let Some(address) = self.address_map.reserve(size_of::<u64>() as u64)
            {
                self.spare_addresses.insert(function.id, address);
            }
        }
    }

    /// Reserves memory for what an instruction's result points to, and returns the address.
    pub(super) fn allocate(&mut self, instruction: &Instruction) -> LowerResult<u64> {
        let pointer = instruction
            .result_type
            .and_then(|id| self.types.get(&id))
            .unwrap_or(&self.void);
        let size = self.pointee(pointer)?.size;
        let Some(address) = self.address_map.reserve(size) else {
            return Err(unsupported(format!("a variable of {size} bytes")));
        };
        if let Some(id) = instruction.result_id {
            self.addresses.insert(id, address);
        }
        Ok(address)
    }

    /// Returns the type that `id` declares, or void if there is no id.
    pub(super) fn ty(&self, module: IndexedModule, id: Option<Id>) -> LowerResult<Ty> {
        let Some(id) = id else {
            return Ok(self.void.clone());
        };
        self.types.get(&id).cloned().ok_or_else(|| {
            let name = module.code.name(id);
            invalid(format!("{name} is not a type declared before this"))
        })
    }

    /// Returns what `pointer` points to, which must be a pointer type.
    pub(super) fn pointee(&self, pointer: &Type) -> LowerResult<Ty> {
        let Kind::Pointer { pointee, .. } = pointer.kind else {
            pointer.check_supported()?;
            return Err(invalid("a pointer is needed here"));
        };
        self.types
            .get(&pointee)
            .cloned()
            .ok_or_else(|| invalid("the pointer's type has no pointee"))
    }

    /// Whether two types are the same. They are compared by structure, because front ends declare
    /// some types twice.
    pub(super) fn same_type(&self, a: &Type, b: &Type) -> bool {
        let mut fuel = TYPE_COMPARISON_FUEL;
        self.same_structure(a, b, &mut fuel)
    }

    fn same_structure(&self, a: &Type, b: &Type, fuel: &mut u32) -> bool {
        *fuel = fuel.saturating_sub(1);
        if a.id == b.id || *fuel == 0 {
            return true;
        }
        match (&a.kind, &b.kind) {
            (Kind::Void, Kind::Void) | (Kind::Event { .. }, Kind::Event { .. }) => true,
            (Kind::Unsupported(_), _) | (_, Kind::Unsupported(_)) => true,
            (Kind::Scalar(a), Kind::Scalar(b)) => a == b,
            (Kind::Sampler, Kind::Sampler) => true,
            (Kind::Image(a), Kind::Image(b)) | (Kind::SampledImage(a), Kind::SampledImage(b)) => {
                a == b
            }
            (Kind::Pointer { .. }, Kind::Pointer { .. }) => {
                let pointees = self.pointee(a).ok().zip(self.pointee(b).ok());
                a.storage_class() == b.storage_class()
                    && pointees.is_none_or(|(a, b)| self.same_structure(&a, &b, fuel))
            }
            (Kind::Vector(a, a_len), Kind::Vector(b, b_len))
            | (Kind::Array(a, a_len), Kind::Array(b, b_len)) => {
                a_len == b_len && self.same_structure(a, b, fuel)
            }
            (Kind::Struct { members: a, .. }, Kind::Struct { members: b, .. }) => {
                let mut pairs = a.iter().zip(b);
                a.len() == b.len()
                    && pairs.all(|(a, b)| {
                        a.offset == b.offset && self.same_structure(&a.ty, &b.ty, fuel)
                    })
            }
            _ => false,
        }
    }
}
