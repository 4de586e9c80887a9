//! Makes up readable names for the ids of a module that was read from a binary.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::operands::Context;
use super::{Id, Operands};

/// Longer names, such as those of C++ templates, are truncated.
const MAX_NAME_CHARS: usize = 48;

/// Names the ids that have an OpName after that, and types and constants after what they are. The
/// names are unique, and lack the leading `%`.
pub(super) fn generate_names(
    instructions: &[Instruction],
    context: &Context,
) -> FxHashMap<Id, String> {
    let mut names = FxHashMap::default();
    let mut taken = FxHashSet::default();
    for instruction in instructions {
        let operands = &instruction.operands;
        let (id, preferred) = match instruction.class.opcode {
            Op::Name => (operands.id(0), operands.text(1).map(str::to_owned)),
            _ => (
                instruction.result_id,
                describe(instruction, &names, context),
            ),
        };
        if let (Some(id), Some(preferred)) = (id, preferred)
            && !names.contains_key(&id)
        {
            let name = unique_name(&preferred, id, &taken);
            taken.insert(name.clone());
            names.insert(id, name);
        }
    }
    names
}

/// Turns `preferred` into a name that assembly allows, and that is not `taken`.
fn unique_name(preferred: &str, id: Id, taken: &FxHashSet<String>) -> String {
    let mut name: String = preferred
        .chars()
        .take(MAX_NAME_CHARS)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    // A name of digits alone could be another id's number.
    while name.chars().all(|c| c.is_ascii_digit()) || taken.contains(&name) {
        name = format!("{name}_{id}");
    }
    name
}

/// Describes the result of a type, a constant or an import, using the `names` given so far.
fn describe(
    instruction: &Instruction,
    names: &FxHashMap<Id, String>,
    context: &Context,
) -> Option<String> {
    let operands = &instruction.operands;
    let name = |id: Option<Id>| names.get(&id?);
    Some(match instruction.class.opcode {
        Op::TypeVoid => "void".into(),
        Op::TypeBool => "bool".into(),
        Op::TypeStruct => "struct".into(),
        Op::TypeFunction => "signature".into(),
        Op::ConstantTrue => "true".into(),
        Op::ConstantFalse => "false".into(),
        Op::ExtInstImport => operands.text(0)?.to_ascii_lowercase(),
        Op::TypeInt => format!("i{}", operands.literal(0)?),
        Op::TypeFloat => format!("f{}", operands.literal(0)?),
        Op::TypeVector => format!("{}x{}", name(operands.id(0))?, operands.literal(1)?),
        Op::TypeArray => format!("{}_array", name(operands.id(0))?),
        Op::TypePointer => {
            let space = match operands.first()? {
                Operand::StorageClass(StorageClass::CrossWorkgroup) => "global".into(),
                Operand::StorageClass(StorageClass::Workgroup) => "local".into(),
                Operand::StorageClass(StorageClass::Function) => "private".into(),
                Operand::StorageClass(StorageClass::UniformConstant) => "constant".into(),
                other => other.to_string().to_ascii_lowercase(),
            };
            format!("{space}_{}", name(operands.id(1))?)
        }
        Op::Constant => {
            let value = context
                .number_type(instruction.result_type)?
                .format(operands.literal(0)?);
            format!(
                "{}_{}",
                name(instruction.result_type)?,
                value.replace('-', "n")
            )
        }
        _ => return None,
    })
}
