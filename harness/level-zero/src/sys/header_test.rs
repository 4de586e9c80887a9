//! Restates `sys` as assertions in C, and has the C compiler check them against the installed
//! headers.

use std::io::Write as _;
use std::process::{Command, Output};

use super::types::{
    CONSTANTS, FieldLayout, StructLayout, ZE_FLOAT_ATOMICS_EXT_NAME, ZE_GLOBAL_OFFSET_EXP_NAME,
    ZE_SRGB_EXT_NAME, layouts,
};
use super::{api, image_api};
use crate::Code;

const PRELUDE: &str = "#include <stddef.h>\n#include <level_zero/ze_ddi.h>\n";

/// Returns `None` if there is no C compiler.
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

/// Translates the Rust type of a parameter to C.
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

/// Turns `CommandQueue` into `_command_queue`.
fn snake_case(name: &str) -> String {
    let mut result = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() {
            result.push('_');
        }
        result.push(letter.to_ascii_lowercase());
    }
    result
}

// Each of the following functions returns constant expressions in C, all of which must be true.

fn constant_assertions() -> Vec<String> {
    let mut assertions = Vec::new();
    for (name, value) in CONSTANTS {
        assertions.push(format!("{name} == {value}"));
    }
    for (code, name, _meaning) in Code::KNOWN {
        assertions.push(format!("{name} == {}", code.0));
    }
    assertions.push(format!(
        "!__builtin_strcmp(ZE_GLOBAL_OFFSET_EXP_NAME, {ZE_GLOBAL_OFFSET_EXP_NAME:?})"
    ));
    assertions.push(format!(
        "!__builtin_strcmp(ZE_SRGB_EXT_NAME, {ZE_SRGB_EXT_NAME:?})"
    ));
    assertions.push(format!(
        "!__builtin_strcmp(ZE_FLOAT_ATOMICS_EXT_NAME, {ZE_FLOAT_ATOMICS_EXT_NAME:?})"
    ));
    assertions
}

fn layout_assertions() -> Vec<String> {
    let mut assertions = Vec::new();
    for StructLayout { name, size, fields } in layouts() {
        assertions.push(format!("sizeof({name}) == {size}"));
        for FieldLayout {
            name: field,
            offset,
            size,
        } in fields
        {
            let field = field.trim_start_matches("r#");
            assertions.push(format!(
                "offsetof({name}, {field}) == {offset} && sizeof((({name} *)0)->{field}) == {size}"
            ));
        }
    }
    assertions
}

fn function_assertions() -> Vec<String> {
    let mut assertions = Vec::new();
    for (name, table, index, parameters) in api::FUNCTIONS.iter().chain(image_api::FUNCTIONS) {
        let parameters = parameters
            .iter()
            .map(|ty| c_type(ty))
            .collect::<Vec<_>>()
            .join(", ");
        assertions.push(format!(
            "__builtin_types_compatible_p(__typeof__({name}), ze_result_t({parameters}))"
        ));

        let member = name
            .trim_start_matches("ze")
            .trim_start_matches(table.trim_end_matches("Exp"));
        assertions.push(format!(
            "offsetof(ze{}_dditable_t, pfn{member}) == {index} * sizeof(void *)",
            snake_case(table)
        ));
    }
    assertions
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

    let mut assertions = [
        constant_assertions(),
        layout_assertions(),
        function_assertions(),
    ]
    .concat();
    // zeInitDrivers came with version 1.10.
    if !compiles("ze_init_driver_type_desc_t desc;") {
        assertions.retain(|assertion| {
            !assertion
                .to_lowercase()
                .replace('_', "")
                .contains("initdriver")
        });
    }
    // Older headers lack these two, so they are checked only where they exist.
    for later in [
        "DEVICE_IP_VERSION_EXT",
        "KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES",
    ] {
        if !compiles(&format!("int stype = ZE_STRUCTURE_TYPE_{later};")) {
            assertions.retain(|assertion| !assertion.contains(later));
        }
    }
    let body: String = assertions
        .iter()
        .map(|assertion| format!("_Static_assert({assertion}, \"\");\n"))
        .collect();
    let output = compile(&body).unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
