//! A data file is read as what it is, or refused with the remedy.

use serde_json::Value;

use crate::support::{IDLE, Scratch, assert_result};

/// `descr` is a Python literal.
fn npy(descr: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    let header = format!(
        "{:117}\n",
        format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}")
    );
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), elements].concat()
}

fn floats(values: &[f32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn check(scratch: &Scratch, (name, bytes): (&str, &[u8]), keys: &str) -> Value {
    scratch.write(name, bytes);
    scratch.check(format!("{IDLE}[buffers.b]\nfile = '{name}'\n{keys}"))
}

#[test]
fn each_form_gives_its_elements() {
    let scratch = Scratch::bare();
    let forms = [
        (
            "raw.bin",
            vec![1, 0, 0, 1],
            "type = 'u16'\nexpect = [1, 256]",
        ),
        (
            "big endian.npy",
            npy("'>i2'", "(2, 1)", &[1, 0, 0xff, 0xfe]),
            "type = 'i16'\nexpect = [256, -2]",
        ),
        (
            "renamed.bin",
            npy("'<f4'", "(2,)", &floats(&[1.5, 2.0])),
            "type = 'f32'\nexpect = [1.5, 2]",
        ),
        (
            "complex.npy",
            npy("'<c8'", "(1,)", &floats(&[1.5, -2.0])),
            "type = 'f32'\nexpect = [1.5, -2]",
        ),
        (
            "bits.npy",
            npy("'<u2'", "(1,)", &[0x80, 0x3f]),
            "type = 'bf16'\nexpect = [1]",
        ),
        (
            "void.npy",
            npy("'|V2'", "(1,)", &[0x80, 0x3f]),
            "type = 'bf16'\nexpect = [1]",
        ),
        (
            "words.txt",
            b"hi".to_vec(),
            "type = 'u8'\nexpect = [104, 105]",
        ),
        (
            "wanted.csv",
            b"1,2".to_vec(),
            "type = 'u8'\nformat = 'raw'\nexpect = [49, 44, 50]",
        ),
        (
            "buffer-0.bin",
            b"PK\x03\x04".to_vec(),
            "type = 'u32'\nexpect = [0x04034b50]",
        ),
    ];
    for (name, bytes, keys) in forms {
        assert_result(&check(&scratch, (name, &bytes), keys), "pass", &[]);
    }
}

#[test]
fn any_other_form_is_refused_with_its_remedy() {
    let scratch = Scratch::bare();
    let forms = [
        (
            "all.npz",
            b"PK\x03\x04rest".to_vec(),
            "f32",
            "save one of its arrays",
        ),
        (
            "archive.bin",
            b"PK\x03\x04rest".to_vec(),
            "f32",
            "unpack it",
        ),
        ("text.csv", b"1.5,2.5,3.5\n".to_vec(), "f32", "np.loadtxt"),
        ("text.dat", b"1.5 2.5 3.5\n".to_vec(), "f32", "np.loadtxt"),
        (
            "pointer.npy",
            b"version https://git-lfs.github.com/spec/v1\n".to_vec(),
            "u8",
            "git lfs pull",
        ),
        ("headless.npy", floats(&[1.0]), "f32", "np.save"),
        (
            "half.npy",
            npy("'<f2'", "(1,)", &[0, 0x3c]),
            "bf16",
            "give `type = \"f16\"`",
        ),
        (
            "doubles.npy",
            npy("'<f8'", "(1,)", &[0; 8]),
            "f32",
            "a.astype(np.float32)",
        ),
        (
            "complex.npy",
            npy("'<c16'", "(1,)", &[0; 16]),
            "f32",
            "give `type = \"f64\"`",
        ),
        (
            "structs.npy",
            npy("[('a', '<f4'), ('b', '<i4')]", "(1,)", &[0; 8]),
            "f32",
            "a.view(np.uint8)",
        ),
    ];
    for (name, bytes, ty, remedy) in forms {
        assert_result(
            &check(&scratch, (name, &bytes), &format!("type = '{ty}'")),
            "invalid-case",
            &[name, remedy],
        );
    }
}

#[test]
fn expect_may_come_from_a_file() {
    let scratch = Scratch::bare();
    scratch.write("expected.npy", npy("'<f4'", "(2,)", &floats(&[1.0, 2.0])));
    let check = |keys: &str| scratch.check(format!("{IDLE}[buffers.b]\ntype = 'f32'\n{keys}"));
    let expect = "expect = { file = 'expected.npy' }";
    assert_result(&check(&format!("data = [1, 2]\n{expect}")), "pass", &[]);
    assert_result(
        &check(&format!(
            "data = [1, 2.0000002]\n{expect}\ntolerance = {{ ulp = 1 }}"
        )),
        "pass",
        &[],
    );
    assert_result(
        &check(&format!("data = [1, 3]\n{expect}")),
        "unexpected",
        &["1 of 2"],
    );
    assert_result(
        &check(&format!("len = 3\n{expect}")),
        "invalid-case",
        &["there are 2 in `expect`"],
    );
    assert_result(
        &check("len = 2\nexpect = 'expected.npy'"),
        "invalid-case",
        &["expect = { file ="],
    );
}

#[test]
fn a_report_holds_what_was_expected_from_a_file() {
    let scratch = Scratch::bare();
    scratch.replayed("copy.toml", 10);
    let buffer = |len| {
        format!("[buffers.of_{len}]\ntype = 'u8'\nlen = {len}\nexpect = {{ file = '{len}.bin' }}\n")
    };
    scratch.write(
        "copy.toml",
        scratch.read("copy.toml") + &buffer(2) + &buffer(100_000),
    );
    scratch.write("2.bin", [0; 2]);
    scratch.write("100000.bin", vec![0; 100_000]);
    scratch.line("copy.toml --no-shrink").expect(1, &[]);
    assert!(
        scratch
            .read("reports/copy/case.toml")
            .contains("expect = [0, 0]")
    );
    scratch.line("check reports/copy/case.toml").expect(0, &[]);
    scratch.write("reports/copy/expect-3.bin", vec![1; 100_000]);
    scratch
        .line("check reports/copy/case.toml")
        .expect(2, &["unexpected"]);
}
