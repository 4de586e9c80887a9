//! Cases mean what the manual says, however they were saved.

use std::fs;

use walkdir::WalkDir;

use crate::support::{IDLE, Scratch, assert_result, repository};

#[test]
fn each_recipe_gives_its_contents() {
    let scratch = Scratch::without_tools();
    for keys in [
        "type = 'u8'\nlen = 'groups + 1'\nexpect = [0, 0, 0]",
        "type = 'Float32'\nlen = 1\nfill = '0x1.8p-3'\nexpect = 0.1875",
        "type = 'i8'\nlen = 3\niota = { start = 126, step = 1 }\nexpect = [126, 127, -128]",
        "type = 'half'\nlen = 'group_size'\niota = { start = 1, step = -0.5 }\n\
         expect = [1, 0.5, 0]",
        "type = 'u64'\ndata = [-1]\nexpect = '18446744073709551615'",
        "type = 'f32'\ndata = [1.0000001, nan]\nexpect = [1, -nan]\ntolerance = { ulp = 1 }",
    ] {
        let result = scratch.check(format!("{IDLE}[buffers.b]\n{keys}"));
        assert_result(&result, "pass", &[]);
    }

    let negative_zero = format!("{IDLE}[buffers.b]\ntype = 'f32'\ndata = [-0.0]\nexpect = 0");
    assert_result(&scratch.check(negative_zero), "unexpected", &[]);
}

#[test]
fn files_as_windows_saves_them_give_the_same_result() {
    let with_bom_and_crlf = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let as_utf_8: fn(String) -> Vec<u8> = String::into_bytes;
    let as_utf_16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();

    for encode in [as_utf_8, as_utf_16] {
        let scratch = Scratch::without_tools();
        for file in ["cases/early_exit.toml", "cases/kernels/early_exit.spvasm"] {
            scratch.write(file, encode(with_bom_and_crlf(&scratch.read(file))));
        }
        let recording = "cases/recordings/early_exit.rec";
        scratch.write(recording, with_bom_and_crlf(&scratch.read(recording)));

        let result = scratch.result(&["cases/early_exit.toml"]);
        assert_result(&result, "diverged", &["9 of 100"]);
    }
}

#[test]
fn a_specialization_constant_takes_the_value_of_the_case() {
    let scratch = Scratch::without_tools();
    let kernel = scratch
        .read("cases/kernels/store_through_address.spvasm")
        .replace("OpConstant", "OpSpecConstant")
        .replace("%void = ", "OpDecorate %two SpecId 7\n%void = ");
    scratch.write("k.spvasm", kernel);
    let check = |constants: &str| {
        scratch.check(format!(
            "[kernel]\nfile = 'k.spvasm'\nentry = 'pointer'\nargs = ['out']\n\
             spec_constants = {constants}\n\
             [launch]\ngroups = 1\ngroup_size = 1\n\
             [buffers.out]\ntype = 'i32'\nlen = 1\nexpect = 42"
        ))
    };

    assert_result(&check("{ 7 = { u32 = 42 } }"), "pass", &[]);
    assert_result(&check("{}"), "unexpected", &[]);
    let wrong_id = check("{ 8 = { u32 = 42 } }");
    assert_result(&wrong_id, "invalid-case", &["its SpecIds are 7"]);
    let wrong_type = check("{ 7 = { f32 = 42 } }");
    assert_result(&wrong_type, "invalid-case", &["is i32"]);
}

#[test]
fn bfloat16_is_rounded_once_to_nearest() {
    let case = format!(
        "{IDLE}[buffers.b]\ntype = 'bf16'\ndata = [3.14159, 257, 259]\n\
         expect = [3.140625, 256, 260]"
    );
    assert_result(&Scratch::without_tools().check(case), "pass", &[]);
}

/// Converts a case to JSON. JSON has no NaN and no infinity, so those become 0.
fn case_as_json(text: &str) -> serde_json::Value {
    let case: toml::Value = toml::from_str(text).unwrap();
    let json = serde_json::to_string(&case)
        .unwrap()
        .replace(":null", ":0")
        .replace(",null", ",0")
        .replace("[null", "[0");
    serde_json::from_str(&json).unwrap()
}

#[test]
fn the_schema_takes_every_shipped_case_and_refuses_mistakes() {
    let scratch = Scratch::without_tools();
    let printed_schema = serde_json::from_str(&scratch.run(&["schema"]).stdout).unwrap();
    let mut compiler = boon::Compiler::new();
    compiler.add_resource("case.json", printed_schema).unwrap();
    let mut schemas = boon::Schemas::new();
    let schema = compiler.compile("case.json", &mut schemas).unwrap();
    let validate = |text: &str| {
        schemas
            .validate(&case_as_json(text), schema)
            .map_err(|error| error.to_string())
    };

    for folder in ["cases", "harness/tests/devices/cases"] {
        for entry in WalkDir::new(repository().join(folder))
            .into_iter()
            .flatten()
        {
            let path = entry.path();
            if path.extension() == Some("toml".as_ref()) {
                let case = fs::read_to_string(path).unwrap();
                assert_eq!(validate(&case), Ok(()), "{path:?}");
            }
        }
    }

    let case = scratch.read("cases/early_exit.toml");
    for (right, wrong) in [
        ("group_size", "groupsize"),
        ("\"diverged\"", "\"wrong\""),
        ("{ i64 = 1 }", "1"),
    ] {
        assert!(validate(&case.replace(right, wrong)).is_err(), "{wrong}");
    }
}
