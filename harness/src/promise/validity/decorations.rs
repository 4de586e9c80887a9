//! Decorations and execution modes that stand where they may not, or that promise what zediff
//! cannot confirm. A module does the same work without them.

use std::collections::HashSet;

use rspirv::spirv::{
    Decoration, ExecutionMode, FunctionParameterAttribute as Attribute, LinkageType,
    OpenclStd100Op, StorageClass,
};

use super::capture::find_captured;
use super::structure::has_unknown_enumerant;
use crate::ir::{Id, Instruction, InstructionExt, Ir, Op, Operand, Types};

/// The greatest code of a type in a VecTypeHint, whose low half holds that code.
const LAST_HINTED_TYPE: u64 = 6;

/// A global instruction that should not be there.
pub struct Misplaced {
    /// Its index among the globals.
    pub index: usize,
    /// What is wrong, in words that follow "a module in which".
    pub words: String,
}

struct Checker<'a> {
    ir: &'a Ir,
    types: Types<'a>,
    kernels: HashSet<Id>,
    first_parameters: HashSet<Id>,
    captured: HashSet<Id>,
    exported_names: HashSet<&'a str>,
}

pub fn find_misplaced(ir: &Ir) -> Vec<Misplaced> {
    let mut checker = Checker::new(ir);
    let mut found = Vec::new();
    for (index, global) in ir.globals.iter().enumerate() {
        let words = match (global.op(), global.operands.get(1)) {
            (Op::Decorate | Op::ExecutionMode, _) if has_unknown_enumerant(global) => {
                Some("a decoration or an execution mode is unknown to zediff".to_owned())
            }
            (Op::Decorate | Op::ExecutionMode, _) if global.ids().count() > 1 => {
                Some("OpDecorate or OpExecutionMode has an id among its arguments".to_owned())
            }
            (Op::ExecutionMode, _) if !checker.is_on_kernel(global) => {
                Some("an execution mode is not on an entry point".to_owned())
            }
            (Op::Decorate | Op::DecorateId, Some(&Operand::Decoration(decoration))) => {
                checker.check(global, decoration)
            }
            (Op::ExecutionMode, Some(Operand::ExecutionMode(ExecutionMode::VecTypeHint))) => {
                let is_unknown = global.literal_at(2) & 0xFFFF > LAST_HINTED_TYPE;
                is_unknown.then(|| "VecTypeHint names no type".to_owned())
            }
            _ => None,
        };
        found.extend(words.map(|words| Misplaced { index, words }));
    }
    found
}

impl<'a> Checker<'a> {
    fn new(ir: &'a Ir) -> Self {
        let no_capture = Operand::from(Attribute::NoCapture);
        let mut marked = HashSet::new();
        for decoration in ir.globals_with(Op::Decorate) {
            if decoration.operands.get(2) == Some(&no_capture) {
                marked.extend(decoration.id_at(0));
            }
        }
        let entry_points = ir.globals_with(Op::EntryPoint);
        let functions = ir.functions.iter();
        Self {
            ir,
            types: Types::of(ir),
            kernels: entry_points.filter_map(|entry| entry.id_at(1)).collect(),
            first_parameters: functions
                .filter_map(|function| function.parameters.first()?.id())
                .collect(),
            captured: find_captured(ir, &marked),
            exported_names: HashSet::new(),
        }
    }

    fn is_on_kernel(&self, mode: &Instruction) -> bool {
        mode.id_at(0).is_some_and(|id| self.kernels.contains(&id))
    }

    fn check(&mut self, annotation: &'a Instruction, decoration: Decoration) -> Option<String> {
        let id = annotation.id_at(0)?;
        let target = self.types.definition(id)?;
        if target.op() == Op::DecorationGroup {
            return None;
        }

        let fits = match (decoration, annotation.operands.last()?) {
            (Decoration::MaxByteOffset | Decoration::MaxByteOffsetId, _) => {
                return Some("MaxByteOffset, which zediff does not check, may be false".to_owned());
            }
            (_, Operand::FunctionParameterAttribute(Attribute::NoCapture))
                if self.captured.contains(&id) =>
            {
                return Some("a parameter that is marked NoCapture may be captured".to_owned());
            }
            (_, &Operand::FunctionParameterAttribute(attribute)) => {
                self.attribute_fits(attribute, target)
            }
            (_, &Operand::LinkageType(linkage)) => self.linkage_fits(annotation, linkage, target),
            (Decoration::Alignment, _) => {
                self.is_pointer(target) && annotation.literal_at(2).is_power_of_two()
            }
            (Decoration::AlignmentId, _) => self.is_pointer(target),
            _ => self.fits_opcode(decoration, target),
        };
        let name = target.class.opname;
        (!fits).then(|| format!("{decoration:?} is wrongly put on Op{name}"))
    }

    fn fits_opcode(&self, decoration: Decoration, target: &Instruction) -> bool {
        use Op::*;
        let op = target.op();
        match decoration {
            Decoration::SpecId => matches!(op, SpecConstant | SpecConstantTrue | SpecConstantFalse),
            Decoration::CPacked => op == TypeStruct,
            Decoration::Constant | Decoration::BuiltIn => is_global_variable(target),
            Decoration::Volatile | Decoration::Restrict | Decoration::Aliased => {
                matches!(op, Variable | FunctionParameter)
            }
            Decoration::NoUnsignedWrap => matches!(op, IAdd | ISub | IMul | ShiftLeftLogical),
            Decoration::NoSignedWrap => {
                matches!(op, IAdd | ISub | IMul | ShiftLeftLogical | SNegate)
                    || self.ir.library_call(target) == Some(OpenclStd100Op::s_abs)
            }
            Decoration::SaturatedConversion => {
                matches!(op, ConvertFToU | ConvertFToS | UConvert | SConvert)
            }
            Decoration::FPRoundingMode => {
                matches!(
                    op,
                    ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | FConvert
                )
            }
            Decoration::FPFastMathMode => {
                let is_comparison = matches!(op, Ordered | Unordered)
                    || (FOrdEqual..=FUnordGreaterThanEqual).contains(&op);
                let is_newer = op == FNegate || is_comparison;
                matches!(op, FAdd | FSub | FMul | FDiv | FRem | FMod | ExtInst)
                    || (is_newer && self.ir.spirv_version() >= (1, 6))
            }
            _ => true,
        }
    }

    fn attribute_fits(&self, attribute: Attribute, target: &Instruction) -> bool {
        let is_parameter = target.op() == Op::FunctionParameter;
        let is_parameter_or_result = is_parameter || target.op() == Op::Function;
        match attribute {
            Attribute::Zext | Attribute::Sext => {
                is_parameter_or_result && self.types.result_shape(target).is_some()
            }
            Attribute::Sret => {
                self.is_pointer(target) && self.first_parameters.contains(&target.expect_id())
            }
            Attribute::NoAlias => is_parameter_or_result && self.is_pointer(target),
            _ => is_parameter && self.is_pointer(target),
        }
    }

    fn linkage_fits(
        &mut self,
        annotation: &'a Instruction,
        linkage: LinkageType,
        target: &Instruction,
    ) -> bool {
        let id = target.expect_id();
        let is_defined = match self.ir.function(id) {
            Some(_) if self.kernels.contains(&id) => return false,
            Some(function) => function.has_body(),
            None if is_global_variable(target) => target.operands.len() > 1,
            None => return false,
        };
        match linkage {
            LinkageType::Import => !is_defined,
            _ => annotation
                .string_at(2)
                .is_some_and(|name| self.exported_names.insert(name)),
        }
    }

    fn is_pointer(&self, value: &Instruction) -> bool {
        value.ty().and_then(|ty| self.types.pointer(ty)).is_some()
    }
}

fn is_global_variable(instruction: &Instruction) -> bool {
    instruction.op() == Op::Variable && instruction.operands[0] != StorageClass::Function.into()
}
