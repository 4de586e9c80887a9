//! Restates `sys` as assertions in C, and has the C compiler check them against the installed headers.

use std::io::Write as _;
use std::process::{Command, Output};

use super::api::FUNCTIONS;
use super::types::{CONSTANTS, ZE_FLOAT_ATOMICS_EXT_NAME, ZE_GLOBAL_OFFSET_EXP_NAME, layouts};
use crate::Code;

const PRELUDE: &str = "#include <stddef.h>\n#include <level_zero/ze_ddi.h>\n";

fn compile(body: &str) -> Option<Output> {
    let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&source, format!("{PRELUDE}{body}")).unwrap();
    Command::new("cc")
        .args(["-fsyntax-only", "-Werror"])
        .arg(source.path())
        .output()
        .ok()
}

fn compiles(body: &str) -> bool {
    compile(body).is_some_and(|output| output.status.success())
}

fn c_type(rust: &str) -> String {
    let rust = rust
        .strip_prefix("Option<")
        .and_then(|inner| inner.strip_suffix('>'))
        .unwrap_or(rust);
    if let Some(pointee) = rust.strip_prefix("&mut ").or(rust.strip_prefix("*mut ")) {
        return format!("{} *", c_type(pointee));
    }
    if let Some(pointee) = rust.strip_prefix('&').or(rust.strip_prefix("*const ")) {
        return format!("{} const *", c_type(pointee));
    }
    match rust {
        "u8" => "uint8_t",
        "u32" => "uint32_t",
        "u64" => "uint64_t",
        "usize" => "size_t",
        other => other.trim_start_matches("c_"),
    }
    .to_owned()
}

fn snake_case(name: &str) -> String {
    name.chars()
        .map(|c| {
            if c.is_uppercase() {
                format!("_{}", c.to_lowercase())
            } else {
                c.to_string()
            }
        })
        .collect()
}

fn claims() -> Vec<String> {
    let mut claims: Vec<_> = CONSTANTS
        .iter()
        .map(|(name, value)| format!("{name} == {value}"))
        .collect();
    claims.extend(
        Code::KNOWN
            .iter()
            .map(|(code, name, _)| format!("{name} == {}", code.0)),
    );
    claims.push(format!(
        "!__builtin_strcmp(ZE_GLOBAL_OFFSET_EXP_NAME, {ZE_GLOBAL_OFFSET_EXP_NAME:?})"
    ));
    claims.push(format!(
        "!__builtin_strcmp(ZE_FLOAT_ATOMICS_EXT_NAME, {ZE_FLOAT_ATOMICS_EXT_NAME:?})"
    ));
    for (name, size, fields) in layouts() {
        claims.push(format!("sizeof({name}) == {size}"));
        for (field, offset, size) in fields {
            let field = field.trim_start_matches("r#");
            claims.push(format!(
                "offsetof({name}, {field}) == {offset} && sizeof((({name} *)0)->{field}) == {size}"
            ));
        }
    }
    for (name, table, index, parameters) in FUNCTIONS {
        let parameters = parameters
            .iter()
            .map(|ty| c_type(ty))
            .collect::<Vec<_>>()
            .join(", ");
        claims.push(format!(
            "__builtin_types_compatible_p(__typeof__({name}), ze_result_t({parameters}))"
        ));
        let table = format!("{table:?}");
        let member = name
            .trim_start_matches("ze")
            .trim_start_matches(table.trim_end_matches("Exp"));
        claims.push(format!(
            "offsetof(ze{}_dditable_t, pfn{member}) == {index} * sizeof(void *)",
            snake_case(&table)
        ));
    }
    claims
}

#[test]
fn every_item_agrees_with_the_installed_headers() {
    if !compiles("") {
        assert!(
            std::env::var_os("CI").is_none(),
            "CI needs a C compiler and libze-dev"
        );
        // Unlike `eprintln!`, this gets past the test runner's capture.
        std::io::stderr()
            .write_all(b"skipped the test of the headers: needs a C compiler and libze-dev\n")
            .unwrap();
        return;
    }
    assert!(
        !compiles("_Static_assert(sizeof(ze_group_count_t) == 1, \"\");"),
        "a false claim must fail"
    );

    let mut claims = claims();
    // zeInitDrivers came with version 1.10.
    if !compiles("ze_init_driver_type_desc_t desc;") {
        claims.retain(|claim| !claim.to_lowercase().replace('_', "").contains("initdriver"));
    }
    let body: String = claims
        .iter()
        .map(|claim| format!("_Static_assert({claim}, \"\");\n"))
        .collect();
    let output = compile(&body).unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
