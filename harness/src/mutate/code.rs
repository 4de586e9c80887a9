//! Mutations of a module. Each keeps the types of all values, so the module stays valid.

use fastrand::Rng;
use rspirv::dr::Instruction;
use rspirv::spirv::Op::{self, *};
use rspirv::spirv::OpenclStd100Op::{self, *};
use rspirv::spirv::{Capability, ExecutionMode, FunctionControl};

use super::{Mutation, choose};
use crate::generate::{BoundaryValues, pick};
use crate::ir::{Id, InstructionExt, Ir, Location, Operand, Scalar, Shape, Types, refs};

pub(super) const MUTATIONS: [Mutation<Ir>; 7] = [
    Mutation::new("other-operation", replace_operation),
    Mutation::new("swapped-operands", swap_operands),
    Mutation::new("other-operand", replace_operand),
    Mutation::new("constant-operand", make_operand_constant),
    Mutation::new("inserted-operation", insert_operation),
    Mutation::new("no-inline", forbid_inlining),
    Mutation::new("required-sub-group-size", require_sub_group_size),
];

/// Within each list, the operations take and give the same types.
const ALIKE_OPERATIONS: [&[Op]; 8] = [
    &[
        IAdd, ISub, IMul, BitwiseAnd, BitwiseOr, BitwiseXor, UDiv, SDiv, UMod, SRem,
    ],
    &[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic],
    &[
        IEqual,
        INotEqual,
        ULessThan,
        ULessThanEqual,
        UGreaterThan,
        UGreaterThanEqual,
        SLessThan,
        SLessThanEqual,
        SGreaterThan,
        SGreaterThanEqual,
    ],
    &[FAdd, FSub, FMul, FDiv],
    &[
        FOrdEqual,
        FOrdLessThan,
        FOrdLessThanEqual,
        FOrdGreaterThan,
        FOrdGreaterThanEqual,
        FUnordNotEqual,
        FUnordLessThan,
        FUnordGreaterThanEqual,
    ],
    &[LogicalAnd, LogicalOr, LogicalEqual, LogicalNotEqual],
    &[SConvert, UConvert],
    &[ConvertSToF, ConvertUToF],
];

const ALIKE_FUNCTIONS: [&[OpenclStd100Op]; 5] = [
    &[
        s_min, u_min, s_max, u_max, s_add_sat, u_sub_sat, u_hadd, s_mul_hi, u_mul_hi, rotate,
    ],
    &[s_abs, clz, ctz, popcount],
    &[
        fabs, floor, ceil, trunc, rint, sqrt, rsqrt, exp, exp2, log, sin, cos,
    ],
    &[fmin, fmax, fdim, copysign, fmod, pow],
    &[fma, mad],
];

/// Chooses one of the instructions that suit.
fn find(ir: &Ir, random: &mut Rng, suits: impl Fn(&Instruction) -> bool) -> Option<Location> {
    let mut suitable = ir.located_instructions();
    suitable.retain(|(_, instruction)| suits(instruction));
    Some(choose(random, &suitable)?.0)
}

fn instruction_at(ir: &mut Ir, location: Location) -> &mut Instruction {
    &mut ir.block_at_mut(location).body[location.index]
}

/// Chooses another member of the list that has this one.
fn alternative<T: Copy + PartialEq>(lists: &[&[T]], member: T, random: &mut Rng) -> Option<T> {
    let mut others = lists.iter().find(|list| list.contains(&member))?.to_vec();
    others.retain(|&other| other != member);
    choose(random, &others)
}

fn is_arithmetic(instruction: &Instruction) -> bool {
    ALIKE_OPERATIONS
        .iter()
        .any(|list| list.contains(&instruction.op()))
}

fn is_replaceable_call(ir: &Ir, instruction: &Instruction) -> bool {
    ir.library_call(instruction)
        .is_some_and(|function| ALIKE_FUNCTIONS.iter().any(|list| list.contains(&function)))
}

fn replace_operation(ir: &mut Ir, random: &mut Rng) -> Option<()> {
    let location = find(ir, random, |it| {
        is_arithmetic(it) || is_replaceable_call(ir, it)
    })?;
    let mut changed = instruction_at(ir, location).clone();
    if let Some(function) = ir.library_call(&changed) {
        let other = alternative(&ALIKE_FUNCTIONS, function, random)?;
        changed.operands[1] = Operand::LiteralExtInstInteger(other as u32);
    } else {
        let op = alternative(&ALIKE_OPERATIONS, changed.op(), random)?;
        changed = Instruction::new(op, changed.result_type, changed.result_id, changed.operands);
    }
    // A decoration such as NoSignedWrap may not stand on the new operation.
    ir.globals
        .retain(|global| global.op() != Decorate || global.id_at(0) != changed.id());
    *instruction_at(ir, location) = changed;
    Some(())
}

fn swap_operands(ir: &mut Ir, random: &mut Rng) -> Option<()> {
    let types = Types::of(ir);
    let location = find(ir, random, |it| match it.operands[..] {
        [_, _] => is_arithmetic(it) && types.operand_shape(it, 0) == types.operand_shape(it, 1),
        _ => it.op() == Select,
    })?;
    let operands = &mut instruction_at(ir, location).operands;
    let last = operands.len() - 1;
    operands.swap(last - 1, last);
    Some(())
}

/// An operand that is a number or a vector of numbers, and may be replaced by any other.
#[derive(Clone, Copy)]
struct Use {
    location: Location,
    position: usize,
    value: Id,
    ty: Id,
    shape: Shape,
}

impl Use {
    fn choose(ir: &Ir, random: &mut Rng) -> Option<Self> {
        let types = Types::of(ir);
        let mut uses = Vec::new();
        for (location, instruction) in ir.located_instructions() {
            let takes_any_numbers = is_arithmetic(instruction)
                || is_replaceable_call(ir, instruction)
                || matches!(
                    instruction.op(),
                    Select | Store | FunctionCall | ReturnValue
                );
            if takes_any_numbers {
                // The first operand of a call is a function, whose type is that of its result.
                let first = usize::from(instruction.op() == FunctionCall);
                let positions = first..instruction.operands.len();
                uses.extend(positions.filter_map(|at| Self::at(&types, location, instruction, at)));
            }
        }
        choose(random, &uses)
    }

    fn at(types: &Types, location: Location, user: &Instruction, position: usize) -> Option<Self> {
        let value = user.id_at(position)?;
        let ty = types.of_value(value)?;
        let shape = types
            .shape(ty)
            .filter(|shape| shape.scalar.element().is_some())?;
        Some(Self {
            location,
            position,
            value,
            ty,
            shape,
        })
    }

    fn replace_by(self, ir: &mut Ir, value: Id) {
        instruction_at(ir, self.location).operands[self.position] = value.into();
    }

    fn boundary_constant(self, ir: &mut Ir, random: &mut Rng) -> Option<Id> {
        let bits = BoundaryValues::default().draw(random, self.shape.scalar.element()?);
        Some(ir.constant(self.shape.scalar, &vec![bits; self.shape.lanes as usize]))
    }

    /// Puts a new instruction just before the one that has this operand, and returns its result.
    fn insert(&mut self, ir: &mut Ir, op: Op, ty: Id, operands: &[Id]) -> Id {
        let instruction = ir.new_value(op, ty, refs(operands.iter().copied()));
        let id = instruction.expect_id();
        ir.block_at_mut(self.location)
            .body
            .insert(self.location.index, instruction);
        self.location.index += 1;
        id
    }
}

/// Replaces an operand by a parameter, or by an earlier value of its block.
fn replace_operand(ir: &mut Ir, random: &mut Rng) -> Option<()> {
    let operand = Use::choose(ir, random)?;
    let location = operand.location;
    let parameters = &ir.functions[location.function].parameters;
    let earlier = &ir.block_at(location).body[..location.index];
    let alike = parameters
        .iter()
        .chain(earlier)
        .filter(|it| it.ty() == Some(operand.ty) && it.id() != Some(operand.value))
        .filter_map(Instruction::id);
    let other = choose(random, &Vec::from_iter(alike))?;
    operand.replace_by(ir, other);
    Some(())
}

fn make_operand_constant(ir: &mut Ir, random: &mut Rng) -> Option<()> {
    let operand = Use::choose(ir, random)?;
    let constant = operand.boundary_constant(ir, random)?;
    operand.replace_by(ir, constant);
    Some(())
}

/// Passes an operand through one more operation, or through a narrower type.
fn insert_operation(ir: &mut Ir, random: &mut Rng) -> Option<()> {
    let mut operand = Use::choose(ir, random)?;
    let Use {
        value, ty, shape, ..
    } = operand;
    let bits = shape.scalar.bits();
    let changed = match (shape.scalar.is_integer(), random.u32(..3)) {
        (false, 0) => operand.insert(ir, FNegate, ty, &[value]),
        (true, 0) => operand.insert(ir, pick(random, &[SNegate, Not]), ty, &[value]),
        (true, 1) if bits > 8 => {
            let narrow = ir.shape_type(Scalar::Int(bits / 2).with_lanes(shape.lanes));
            let truncated = operand.insert(ir, UConvert, narrow, &[value]);
            operand.insert(ir, pick(random, &[SConvert, UConvert]), ty, &[truncated])
        }
        (is_integer, _) => {
            let operations: &[Op] = if is_integer {
                &[IAdd, IMul, BitwiseAnd, BitwiseXor]
            } else {
                &[FAdd, FMul]
            };
            let constant = operand.boundary_constant(ir, random)?;
            operand.insert(ir, pick(random, operations), ty, &[value, constant])
        }
    };
    operand.replace_by(ir, changed);
    Some(())
}

fn forbid_inlining(ir: &mut Ir, random: &mut Rng) -> Option<()> {
    let forbidden = Operand::from(FunctionControl::DONT_INLINE);
    let calls = ir.code().filter(|it| it.op() == FunctionCall);
    let mut callees = Vec::from_iter(calls.filter_map(|call| ir.function_index(call.id_at(0)?)));
    callees.retain(|&index| {
        let function = &ir.functions[index];
        function.has_body() && function.head.operands[0] != forbidden
    });
    let index = choose(random, &callees)?;
    ir.functions[index].head.operands[0] = forbidden;
    Some(())
}

/// Makes every kernel require sub-groups of a size, which also sets the SIMD width of Intel's GPUs.
fn require_sub_group_size(ir: &mut Ir, random: &mut Rng) -> Option<()> {
    let mode = Operand::from(ExecutionMode::SubgroupSize);
    ir.globals
        .retain(|global| global.op() != Op::ExecutionMode || global.operands[1] != mode);
    let size = pick(random, &[8, 16, 16, 32, 32]);
    let entry_points = ir.globals_with(EntryPoint).filter_map(|it| it.id_at(1));
    for kernel in Vec::from_iter(entry_points) {
        ir.add_execution_mode(kernel, ExecutionMode::SubgroupSize, &[size]);
    }
    ir.require(Capability::SubgroupDispatch);
    // The first version of SPIR-V lacks the mode.
    ir.set_spirv_version(ir.spirv_version().max((1, 1)));
    Some(())
}
