//! Cases mean what the manual says, however they were saved.

use std::fs;

use crate::support::{IDLE, Scratch, assert_result, repository};

#[test]
fn each_recipe_gives_its_contents() {
    let scratch = Scratch::bare();
    for keys in [
        "type = 'u8'\nlen = 'groups + 1'\nexpect = [0, 0, 0]",
        "type = 'Float32'\nlen = 1\nfill = '0x1.8p-3'\nexpect = 0.1875",
        "type = 'i8'\nlen = 3\niota = { start = 126, step = 1 }\nexpect = [126, 127, -128]",
        "type = 'half'\nlen = 'group_size'\niota = { start = 1, step = -0.5 }\nexpect = [1, 0.5, 0]",
        "type = 'u64'\ndata = [-1]\nexpect = '18446744073709551615'",
        "type = 'f32'\ndata = [1.0000001, nan]\nexpect = [1, -nan]\ntolerance = { ulp = 1 }",
    ] {
        assert_result(
            &scratch.check(format!("{IDLE}[buffers.b]\n{keys}")),
            "pass",
            &[],
        );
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
        let scratch = Scratch::bare();
        for file in ["cases/early_exit.toml", "cases/kernels/early_exit.spvasm"] {
            scratch.write(file, encode(with_bom_and_crlf(&scratch.read(file))));
        }
        let recording = "cases/recordings/early_exit.rec";
        scratch.write(recording, with_bom_and_crlf(&scratch.read(recording)));
        assert_result(
            &scratch.result(&["cases/early_exit.toml"]),
            "diverged",
            &["9 of 100"],
        );
    }
}

#[test]
fn a_specialization_constant_takes_the_value_of_the_case() {
    let scratch = Scratch::bare();
    let kernel = scratch
        .read("cases/kernels/store_through_address.spvasm")
        .replace("OpConstant", "OpSpecConstant");
    scratch.write(
        "k.spvasm",
        kernel.replace("%void = ", "OpDecorate %two SpecId 7\n%void = "),
    );
    let case = |constants: &str| {
        format!(
            "[kernel]\nfile = 'k.spvasm'\nentry = 'pointer'\nargs = ['out']\nspec_constants = {constants}\n\
             [launch]\ngroups = 1\ngroup_size = 1\n[buffers.out]\ntype = 'i32'\nlen = 1\nexpect = 42"
        )
    };
    assert_result(&scratch.check(case("{ 7 = { u32 = 42 } }")), "pass", &[]);
    assert_result(&scratch.check(case("{}")), "unexpected", &[]);
    assert_result(
        &scratch.check(case("{ 8 = { u32 = 42 } }")),
        "invalid-case",
        &["its SpecIds are 7"],
    );
    assert_result(
        &scratch.check(case("{ 7 = { f32 = 42 } }")),
        "invalid-case",
        &["is i32"],
    );
}

#[test]
fn bfloat16_is_rounded_once_to_nearest() {
    let case = format!(
        "{IDLE}[buffers.b]\ntype = 'bf16'\ndata = [3.14159, 257, 259]\nexpect = [3.140625, 256, 260]"
    );
    assert_result(&Scratch::bare().check(case), "pass", &[]);
}

#[test]
fn the_schema_takes_every_shipped_case_and_refuses_slips() {
    let scratch = Scratch::bare();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler
        .add_resource(
            "case.json",
            serde_json::from_str(&scratch.run(&["schema"]).stdout).unwrap(),
        )
        .unwrap();
    let schema = compiler.compile("case.json", &mut schemas).unwrap();
    let fits = |text: &str| {
        // JSON has no NaN and no infinity.
        let json = serde_json::to_string(&toml::from_str::<toml::Value>(text).unwrap()).unwrap();
        let json = json
            .replace(":null", ":0")
            .replace(",null", ",0")
            .replace("[null", "[0");
        schemas
            .validate(&serde_json::from_str(&json).unwrap(), schema)
            .map_err(|error| error.to_string())
    };
    let files = ["cases", "harness/tests/devices/cases"]
        .map(|folder| walkdir::WalkDir::new(repository().join(folder)));
    for file in files
        .into_iter()
        .flatten()
        .flatten()
        .filter(|it| it.path().extension().is_some_and(|it| it == "toml"))
    {
        assert_eq!(
            fits(&fs::read_to_string(file.path()).unwrap()),
            Ok(()),
            "{file:?}"
        );
    }
    for (right, wrong) in [
        ("group_size", "groupsize"),
        ("\"diverged\"", "\"wrong\""),
        ("{ i64 = 1 }", "1"),
    ] {
        assert!(
            fits(&scratch.read("cases/early_exit.toml").replace(right, wrong)).is_err(),
            "{wrong}"
        );
    }
}
