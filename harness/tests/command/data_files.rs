//! A buffer's data file is read in its own format, or refused with a remedy.

use serde_json::Value;

use crate::support::{IDLE, Scratch, assert_contains, assert_result};

/// Makes a NumPy file. `descr` and `shape` are Python literals.
fn npy(descr: &str, shape: &str, elements: &[u8]) -> Vec<u8> {
    // The magic string, version 1.0, and the length of the header, which is 118 bytes.
    let prefix = b"\x93NUMPY\x01\x00\x76\x00";
    let dictionary = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}");
    let header = format!("{dictionary:117}\n");
    [prefix, header.as_bytes(), elements].concat()
}

fn floats(values: &[f32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

/// Checks a case with one buffer that is read from this file. `keys` are the buffer's other keys.
fn check_with_file(scratch: &Scratch, name: &str, bytes: &[u8], keys: &str) -> Value {
    scratch.write(name, bytes);
    scratch.check(format!("{IDLE}[buffers.b]\nfile = '{name}'\n{keys}"))
}

#[test]
fn each_format_gives_its_elements() {
    let scratch = Scratch::without_tools();
    let files = [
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
    for (name, bytes, keys) in files {
        let result = check_with_file(&scratch, name, &bytes, keys);
        assert_result(&result, "pass", &[]);
    }
}

#[test]
fn any_other_format_is_refused_with_its_remedy() {
    let scratch = Scratch::without_tools();
    let files = [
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
    for (name, bytes, ty, remedy) in files {
        let result = check_with_file(&scratch, name, &bytes, &format!("type = '{ty}'"));
        assert_result(&result, "invalid-case", &[name, remedy]);
    }
}

#[test]
fn expect_may_come_from_a_file() {
    let scratch = Scratch::without_tools();
    scratch.write("expected.npy", npy("'<f4'", "(2,)", &floats(&[1.0, 2.0])));
    let check = |keys: &str| scratch.check(format!("{IDLE}[buffers.b]\ntype = 'f32'\n{keys}"));
    let expect = "expect = { file = 'expected.npy' }";

    let equal = check(&format!("data = [1, 2]\n{expect}"));
    assert_result(&equal, "pass", &[]);

    let tolerance = "tolerance = { ulp = 1 }";
    let close = check(&format!("data = [1, 2.0000002]\n{expect}\n{tolerance}"));
    assert_result(&close, "pass", &[]);

    let different = check(&format!("data = [1, 3]\n{expect}"));
    assert_result(&different, "unexpected", &["1 of 2"]);

    let too_long = check(&format!("len = 3\n{expect}"));
    assert_result(&too_long, "invalid-case", &["there are 2 in `expect`"]);

    let bare_name = check("len = 2\nexpect = 'expected.npy'");
    assert_result(&bare_name, "invalid-case", &["expect = { file ="]);
}

#[test]
fn a_report_holds_what_was_expected_from_a_file() {
    let scratch = Scratch::without_tools();
    scratch.write_diverging_case("copy.toml");
    let mut case = scratch.read("copy.toml");
    for len in [2, 100_000] {
        case += &format!(
            "[buffers.of_{len}]\ntype = 'u8'\nlen = {len}\nexpect = {{ file = '{len}.bin' }}\n"
        );
        scratch.write(format!("{len}.bin"), vec![0; len]);
    }
    scratch.write("copy.toml", case);
    let run = scratch.run_line("copy.toml --no-shrink");
    run.assert_exit(1, &[]);

    // The short expectation is in the report's case, and the long one in a file beside it.
    assert_contains(&scratch.read("reports/copy/case.toml"), "expect = [0, 0]");
    let check = "check reports/copy/case.toml";
    scratch.run_line(check).assert_exit(0, &[]);
    scratch.write("reports/copy/expect-3.bin", vec![1; 100_000]);
    scratch.run_line(check).assert_exit(2, &["unexpected"]);
}
