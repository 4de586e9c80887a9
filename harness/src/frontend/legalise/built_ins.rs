//! Built-in functions of OpenCL C that a translator gets wrong, or leaves as imports.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::Writer;
use super::line::Line;
use crate::text::pattern;

/// OpenCL C gives 0 for an id past the third dimension, and 1 for a size. The translators index a
/// vector of three, which is undefined.
pub fn rewrite_dimension(line: &Line, text: &str, writer: &mut Writer) -> Option<()> {
    static QUERY: LazyLock<Regex> = LazyLock::new(|| {
        let names = "(?:global|local|group)_id|global_offset|(\\w+_size|num_groups)";
        pattern(&format!(
            r"(i\d+) (@_Z\d+get_(?:{names})j)\(i32 (?:\w+ )*([^ ()]+)\)"
        ))
    });
    if !text.contains("get_") || line.result.is_empty() {
        return None;
    }
    let found = QUERY.captures(text)?;
    let (ty, function, dimension) = (&found[1], &found[2], &found[4]);
    if matches!(dimension, "0" | "1" | "2") {
        return None;
    }

    let default = u8::from(found.get(3).is_some());
    let convention = if text.contains("spir_func") {
        "spir_func "
    } else {
        ""
    };
    let exists = writer.add(&format!("icmp ult i32 {dimension}, 3"));
    let safe = writer.add(&format!("select i1 {exists}, i32 {dimension}, i32 0"));
    let answer = writer.add(&format!("call {convention}{ty} {function}(i32 {safe})"));
    let chosen = format!("select i1 {exists}, {ty} {answer}, {ty} {default}");
    writer.define(line.result, &chosen);
    Some(())
}

/// Gives each built-in a name that llvm-spirv knows.
pub fn with_known_names(assembly: &str) -> String {
    let mut result = String::new();
    let mut declared = HashSet::new();
    for text in assembly.lines() {
        let renamed = with_known_name(text);
        let text = renamed.as_deref().unwrap_or(text);
        // Two built-ins may now have one name.
        if text.starts_with("declare ")
            && let Some((_, function)) = text.split_once(" @_Z")
            && let Some((name, _)) = function.split_once('(')
            && !declared.insert(name.to_owned())
        {
            continue;
        }
        result += text;
        result.push('\n');
    }
    result
}

fn with_known_name(text: &str) -> Option<String> {
    if text.starts_with("define ") {
        None
    } else if text.contains("intel_sub_group_") {
        as_khronos_operation(text)
    } else if text.contains("_4x8packed_") {
        as_dot_instruction(text)
    } else {
        None
    }
}

/// Intel's group operations on 8 and 16 bits are those that Khronos added later.
fn as_khronos_operation(text: &str) -> Option<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"@_Z\d+intel_(sub_group_(?:broadcast|(?:reduce|scan_\w\wclusive)_(?:add|min|max)))",
        )
    });
    let found = NAME.captures(text)?;
    let name = &found[1];
    Some(text.replace(&found[0], &format!("@_Z{}{name}", name.len())))
}

/// A dot product of packed bytes is an instruction whose last operand names that packing.
fn as_dot_instruction(text: &str) -> Option<String> {
    static FUNCTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"@_Z\d+dot(_acc_sat)?_4x8packed_(\w\w)_\w+\(([^()]*)\)"));
    let found = FUNCTION.captures(text)?;
    let mut operands: Vec<&str> = found[3].split(", ").collect();
    let signs = match (&found[2], &mut operands[..]) {
        ("uu", _) => "U",
        ("ss", _) => "S",
        ("su", _) => "SU",
        ("us", [first, second, ..]) => {
            std::mem::swap(first, second);
            "SU"
        }
        _ => return None,
    };
    operands.push(if text.starts_with("declare ") {
        "i32"
    } else {
        "i32 0"
    });

    let accumulation = if found.get(1).is_some() { "AccSat" } else { "" };
    let name = format!("__spirv_{signs}Dot{accumulation}KHR");
    let types = "i".repeat(operands.len());
    let function = format!("@_Z{}{name}{types}({})", name.len(), operands.join(", "));
    Some(text.replace(&found[0], &function))
}
