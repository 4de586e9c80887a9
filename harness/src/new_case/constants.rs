//! Shows a module's specialization constants, which a case otherwise leaves at their defaults.

use rspirv::spirv::Decoration;
use zediff_reference::{Module, Type};

use crate::case::number;
use crate::element::ElementType;
use crate::ir::{Id, InstructionExt, Ir, Op, Types};
use crate::text;

/// Writes a key of `[kernel]` for each constant, with the value that the module gives it.
pub fn write(module: &Module, ir: &Ir) -> String {
    let constants = module.spec_constants();
    if constants.is_empty() {
        return String::new();
    }

    let types = Types::of(ir);
    let mut toml =
        "# The module's specialization constants, by SpecId, at their defaults.\n".to_owned();
    for (id, ty) in &constants {
        let mut definitions = decorated_with(ir, *id).filter_map(|target| types.definition(target));
        let Some(definition) = definitions.next() else {
            continue;
        };
        // Constants that share a SpecId may have different defaults, so their key is commented out.
        let is_shared = definitions.next().is_some();
        let value = match (ty, ElementType::from_name(&ty.to_string())) {
            (Type::Bool, _) => (definition.op() == Op::SpecConstantTrue).to_string(),
            (_, Some(element)) => {
                let bits = element.wrap(definition.literal_at(0).into());
                format!("{{ {element} = {} }}", number::to_toml(element, bits))
            }
            (_, None) => continue,
        };

        let comment = if is_shared { "# " } else { "" };
        toml += &format!("{comment}spec_constants.{id} = {value}");
        if let Some(name) = name_of(ir, definition.expect_id()) {
            toml += &format!("  # {}", text::printable(name).replace('\n', " "));
        }
        toml.push('\n');
    }
    toml
}

fn decorated_with(ir: &Ir, spec_id: u32) -> impl Iterator<Item = Id> {
    let arguments = [Decoration::SpecId.into(), spec_id.into()];
    ir.globals_with(Op::Decorate)
        .filter(move |decoration| decoration.operands[1..] == arguments)
        .filter_map(|decoration| decoration.id_at(0))
}

fn name_of(ir: &Ir, id: Id) -> Option<&str> {
    let mut names = ir.globals_with(Op::Name);
    names.find(|name| name.id_at(0) == Some(id))?.string_at(1)
}
