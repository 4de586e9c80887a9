//! Writes what a small kernel computes as one expression of OpenCL C, such as `rotate(a, -b)`.
//!
//! Inputs get letters and not their names, so an expression holds none of the user's text.

use rspirv::spirv::Decoration;
use zediff_reference::Module;

use crate::ir::{Id, Instruction, InstructionExt, Ir, Op, Operand, Scalar, Shape, Types};
use crate::signature::Operation;
use crate::text;

/// A longer expression would not be understood at a glance.
const MAX_CHARS: usize = 64;
/// A line of a sentence has no room for a deeper one.
const MAX_DEPTH: usize = 8;

/// An expression, and the type of its first input.
pub struct Expression {
    pub text: String,
    pub input: Option<Shape>,
}

/// Returns the value that a kernel stores, if it is straight code that does nothing else.
pub fn stored(module: &Module) -> Option<Expression> {
    let ir = Ir::of(module);
    let stores = Vec::from_iter(ir.code().filter(|it| it.op() == Op::Store));
    let has_other_effect = |it: &Instruction| {
        it.is_atomic()
            || matches!(
                it.op(),
                Op::ControlBarrier | Op::MemoryBarrier | Op::ImageWrite
            )
    };
    if ir.code().any(has_other_effect) {
        return None;
    }
    match (&stores[..], ir.blocks().count()) {
        ([store], 1) => print(&ir, store.id_at(1)?, MAX_DEPTH),
        _ => None,
    }
}

/// Returns the instruction with this index, and as many of its operands as there is room for.
pub fn of_instruction(module: &Module, index: usize) -> Option<Expression> {
    let id = module.instructions().get(index)?.id()?;
    let ir = Ir::of(module);
    print(&ir, id, 2).or_else(|| print(&ir, id, 1))
}

fn print(ir: &Ir, value: Id, depth: usize) -> Option<Expression> {
    let mut printer = Printer {
        ir,
        types: Types::of(ir),
        inputs: Vec::new(),
        has_operation: false,
    };
    let text = printer.value(value, depth)?.text;
    let first_input = printer
        .inputs
        .first()
        .and_then(|&id| printer.types.definition(id));
    let input = first_input.and_then(|input| printer.types.result_shape(input));
    printer.has_operation.then_some(Expression { text, input })
}

/// Names a type as OpenCL C does. SPIR-V's integers have no sign, so the caller chooses one.
pub fn type_name(shape: Shape, is_signed: bool) -> String {
    let scalar = match shape.scalar {
        Scalar::Bool => "bool",
        Scalar::Int(8) => "char",
        Scalar::Int(16) => "short",
        Scalar::Int(32) => "int",
        Scalar::Int(_) => "long",
        Scalar::Float(16) => "half",
        Scalar::Float(32) => "float",
        Scalar::Float(_) => "double",
    };
    let sign = if shape.scalar.is_integer() && !is_signed {
        "u"
    } else {
        ""
    };
    if shape.is_vector() {
        format!("{sign}{scalar}{}", shape.lanes)
    } else {
        format!("{sign}{scalar}")
    }
}

struct Printer<'a> {
    ir: &'a Ir,
    types: Types<'a>,
    /// The values that have letters, in the order of the alphabet.
    inputs: Vec<Id>,
    has_operation: bool,
}

struct Printed {
    text: String,
    needs_brackets: bool,
}

impl Printed {
    fn tight(text: String) -> Self {
        Self {
            text,
            needs_brackets: false,
        }
    }

    fn as_operand(&self) -> String {
        if self.needs_brackets {
            format!("({})", self.text)
        } else {
            self.text.clone()
        }
    }
}

impl Printer<'_> {
    /// Returns `None` as soon as the text is too long.
    fn value(&mut self, id: Id, depth: usize) -> Option<Printed> {
        let instruction = self.types.definition(id)?;
        if let Some(constant) = self.constant(instruction) {
            return Some(Printed::tight(constant));
        }
        let is_input = matches!(
            instruction.op(),
            Op::FunctionParameter | Op::Load | Op::Phi | Op::FunctionCall | Op::Undef
        );
        if is_input || depth == 0 {
            return self.letter(id);
        }

        let mut operands = Vec::new();
        for operand in instruction
            .operands
            .iter()
            .skip(skipped_operands(instruction))
        {
            if let Some(id) = Id::in_operand(operand) {
                operands.push(self.value(id, depth - 1)?);
            }
        }
        self.has_operation |= Operation::in_module(self.ir, &self.types, instruction).is_some();
        let printed = self.operation(instruction, &operands)?;
        (printed.text.len() <= MAX_CHARS).then_some(printed)
    }

    fn letter(&mut self, id: Id) -> Option<Printed> {
        if !self.inputs.contains(&id) {
            self.inputs.push(id);
        }
        let position = self.inputs.iter().position(|input| *input == id)?;
        Some(Printed::tight(('a'..='z').nth(position)?.to_string()))
    }

    fn constant(&self, instruction: &Instruction) -> Option<String> {
        let shape = self.types.result_shape(instruction)?;
        if instruction.op() == Op::ConstantComposite {
            let lanes = instruction
                .ids()
                .map(|id| self.constant(self.types.definition(id)?));
            let mut lanes = lanes.collect::<Option<Vec<_>>>()?;
            if lanes.iter().all(|lane| *lane == lanes[0]) {
                lanes.truncate(1);
            }
            return Some(format!(
                "({})({})",
                type_name(shape, true),
                lanes.join(", ")
            ));
        }

        let bits = self.types.constant(instruction.id()?)?;
        let width = shape.scalar.bits();
        let signed = (bits << (64 - width)) as i64 >> (64 - width);
        Some(match shape.scalar {
            Scalar::Bool => (bits != 0).to_string(),
            Scalar::Float(_) => shape.scalar.element()?.show(bits),
            Scalar::Int(_) if signed.unsigned_abs() < 1 << 16 => signed.to_string(),
            Scalar::Int(_) => format!("{bits:#x}"),
        })
    }

    /// A cast would say something else than a conversion that saturates or has a rounding mode.
    fn conversion_suffix(&self, instruction: &Instruction) -> Option<String> {
        let decorations = self.ir.globals_with(Op::Decorate);
        let own = decorations.filter(|it| it.id_at(0) == instruction.id());
        let (mut saturation, mut rounding) = ("", String::new());
        for operand in own.flat_map(|it| &it.operands) {
            match operand {
                Operand::Decoration(Decoration::SaturatedConversion) => saturation = "_sat",
                Operand::FPRoundingMode(mode) => rounding = format!("_{mode:?}").to_lowercase(),
                _ => {}
            }
        }
        Some(format!("{saturation}{rounding}")).filter(|suffix| !suffix.is_empty())
    }

    fn operation(&self, instruction: &Instruction, operands: &[Printed]) -> Option<Printed> {
        let loose = |text| Printed {
            text,
            needs_brackets: true,
        };
        let call = |name: &str| {
            let arguments = text::joined(operands.iter().map(|it| &it.text), ", ");
            Printed::tight(format!("{name}({arguments})"))
        };
        if let Some(function) = self.ir.library_call_name(instruction) {
            return Some(call(
                function.trim_start_matches("s_").trim_start_matches("u_"),
            ));
        }

        let parts = Vec::from_iter(operands.iter().map(Printed::as_operand));
        let result_type =
            |is_signed| Some(type_name(self.types.result_shape(instruction)?, is_signed));
        let op = instruction.op();
        if let Some(suffix) = self.conversion_suffix(instruction) {
            let is_signed = !matches!(op, Op::UConvert | Op::ConvertFToU);
            return Some(call(&format!(
                "convert_{}{suffix}",
                result_type(is_signed)?
            )));
        }
        Some(match (op, &parts[..]) {
            (Op::ISub, [zero, x]) if zero == "0" => loose_if_negative(format!("-{x}"), x),
            (Op::SNegate | Op::FNegate, [x]) => loose_if_negative(format!("-{x}"), x),
            (Op::Not, [x]) => Printed::tight(format!("~{x}")),
            (Op::LogicalNot, [x]) => Printed::tight(format!("!{x}")),
            (Op::Select, [condition, a, b]) => loose(format!("{condition} ? {a} : {b}")),
            (Op::CompositeExtract, [x]) => {
                Printed::tight(format!("{x}.s{:x}", instruction.literal_at(1)))
            }
            (Op::CompositeConstruct, _) => call(&format!("({})", result_type(true)?)),
            (Op::Bitcast, _) => call(&format!("as_{}", result_type(true)?)),
            (
                Op::SConvert | Op::ConvertFToS | Op::FConvert | Op::ConvertSToF | Op::ConvertUToF,
                [x],
            ) => Printed::tight(format!("({}){x}", result_type(true)?)),
            (Op::UConvert | Op::ConvertFToU, [x]) => {
                Printed::tight(format!("({}){x}", result_type(false)?))
            }
            (_, [a, b]) if infix(op).is_some() => loose(format!("{a} {} {b}", infix(op)?)),
            _ => call(&format!("Op{}", instruction.class.opname)),
        })
    }
}

/// Two minus signs in a row would read as a decrement.
fn loose_if_negative(text: String, operand: &str) -> Printed {
    Printed::tight(if operand.starts_with('-') {
        format!("-({operand})")
    } else {
        text
    })
}

/// Counts the leading operands that are no values: an instruction set, or a scope.
fn skipped_operands(instruction: &Instruction) -> usize {
    usize::from(instruction.op() == Op::ExtInst || instruction.class.opname.starts_with("Group"))
}

fn infix(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        IAdd | FAdd => "+",
        ISub | FSub => "-",
        IMul | FMul => "*",
        SDiv | UDiv | FDiv => "/",
        SRem | UMod => "%",
        ShiftLeftLogical => "<<",
        ShiftRightLogical | ShiftRightArithmetic => ">>",
        BitwiseAnd => "&",
        BitwiseOr => "|",
        BitwiseXor => "^",
        LogicalAnd => "&&",
        LogicalOr => "||",
        IEqual | FOrdEqual | LogicalEqual => "==",
        INotEqual | FUnordNotEqual | LogicalNotEqual => "!=",
        ULessThan | SLessThan | FOrdLessThan => "<",
        ULessThanEqual | SLessThanEqual | FOrdLessThanEqual => "<=",
        UGreaterThan | SGreaterThan | FOrdGreaterThan => ">",
        UGreaterThanEqual | SGreaterThanEqual | FOrdGreaterThanEqual => ">=",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns what a kernel with the inputs `%x`, a float, and `%n`, an integer, stores.
    fn stored_by(decorations: &str, code: &str) -> String {
        let text = format!(
            "OpCapability Addresses
            OpCapability Kernel
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %kernel \"k\"
            {decorations}
            %void = OpTypeVoid
            %int = OpTypeInt 32 0
            %float = OpTypeFloat 32
            %three = OpConstant %int 3
            %pointer = OpTypePointer CrossWorkgroup %int
            %type = OpTypeFunction %void %pointer %float %int
            %kernel = OpFunction %void None %type
            %out = OpFunctionParameter %pointer
            %x = OpFunctionParameter %float
            %n = OpFunctionParameter %int
            %block = OpLabel
            {code}
            OpStore %out %result
            OpReturn
            OpFunctionEnd"
        );
        stored(&Module::from_assembly(&text).unwrap()).unwrap().text
    }

    #[test]
    fn an_operand_that_is_an_operation_gets_brackets() {
        let code = "%sum = OpIAdd %int %n %three\n%result = OpIMul %int %sum %n";
        assert_eq!(stored_by("", code), "(a + 3) * a");
        let code = "%negated = OpSNegate %int %n\n%result = OpSNegate %int %negated";
        assert_eq!(stored_by("", code), "-(-a)");
    }

    #[test]
    fn a_conversion_keeps_its_saturation_and_its_rounding() {
        let code = "%result = OpConvertFToS %int %x";
        assert_eq!(stored_by("", code), "(int)a");
        let decorations =
            "OpDecorate %result FPRoundingMode RTN\nOpDecorate %result SaturatedConversion";
        assert_eq!(stored_by(decorations, code), "convert_int_sat_rtn(a)");
    }
}
