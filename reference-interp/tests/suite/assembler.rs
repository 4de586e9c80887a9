//! Compares the two readers with Khronos's tools, and gives them damaged input.

use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use zediff_reference::{Buffer, Call, Launch, Module, Options, ReadErrorKind};

use crate::{assert_all, build, kernels, pointer_to, seeded, tools};

/// The size of a binary's header. It names the generator and the version, so it differs by design.
const HEADER_BYTES: usize = 20;

struct Sample {
    name: String,
    module: Module,
}

/// Returns the module of each kernel test that is written in assembly, and can be read.
fn samples() -> Vec<Sample> {
    let mut samples = Vec::new();
    for test in kernels::tests() {
        if let Some(text) = test.assembly()
            && let Ok(module) = Module::from_assembly(&text)
        {
            samples.push(Sample {
                name: test.name,
                module,
            });
        }
    }
    samples
}

/// Disassembles `binary` with `spirv-dis` and with our disassembler, and checks that `spirv-as` and
/// our assembler make the same words from each text.
fn compare_with_spirv_as(binary: &[u8]) -> Result<(), String> {
    let module = Module::from_binary(binary).map_err(|error| error.to_string())?;
    let their_text = String::from_utf8(tools::pipe("spirv-dis", &["-"], binary)?).unwrap();
    for text in [their_text, module.to_assembly()] {
        let theirs = tools::pipe("spirv-as", &["-", "-o", "-"], text.as_bytes())?;
        let ours = Module::from_assembly(&text).map_err(|error| error.to_string())?;
        if ours.binary()[HEADER_BYTES..] != theirs[HEADER_BYTES..] {
            return Err("the words differ".into());
        }
    }
    Ok(())
}

#[test]
fn the_assembler_agrees_with_spirv_as() {
    if !tools::are_installed(&["spirv-as", "spirv-dis"]) {
        return;
    }
    let mut results = Vec::new();
    for Sample { name, module } in samples() {
        // Older releases of the tools lack the newest extensions.
        if tools::pipe("spirv-dis", &["-"], module.binary()).is_ok() {
            let result = compare_with_spirv_as(module.binary());
            results.push(result.map_err(|error| format!("{name}: {error}")));
        }
    }
    assert_all(results);
}

/// Returns the `.spv` files in a folder, at any depth.
fn binaries_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            paths.extend(binaries_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "spv") {
            paths.push(path);
        }
    }
    paths
}

#[test]
#[ignore = "needs a folder of modules, named by ZEDIFF_TEST_MODULES"]
fn the_assembler_agrees_with_spirv_as_on_a_corpus() {
    let folder = std::env::var_os("ZEDIFF_TEST_MODULES").unwrap();
    let paths = binaries_in(Path::new(&folder));
    println!("{} modules", paths.len());
    assert_all(paths.iter().map(|path| {
        let binary = std::fs::read(path).unwrap();
        compare_with_spirv_as(&binary).map_err(|error| format!("{}: {error}", path.display()))
    }));
}

#[test]
fn assembly_is_read_as_people_paste_it() {
    let text = build::module("OpStore %mine %i32_7", "i32", "i32", 64);
    let plain = Module::from_assembly(&text).unwrap();
    for pasted in [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        format!("```llvm\n{text}```\n"),
        text.replace(' ', "\u{a0}"),
        text.replace(" = ", "="),
    ] {
        assert_eq!(
            Module::from_assembly(&pasted).unwrap().binary(),
            plain.binary()
        );
    }
}

#[test]
fn a_binary_is_read_in_either_byte_order() {
    let module = Module::from_assembly(&build::module("", "i32", "i32", 64)).unwrap();
    let swapped: Vec<_> = module
        .binary()
        .chunks(4)
        .flat_map(|word| word.iter().rev().copied())
        .collect();
    assert_eq!(
        Module::from_binary(&swapped).unwrap().binary(),
        module.binary()
    );
}

#[test]
fn an_error_in_assembly_points_at_its_word() {
    let text = build::module("%x = OpIAdd %i32 %gid seven", "i32", "i32", 64);
    let error = Module::from_assembly(&text).unwrap_err();
    assert_eq!(error.kind, ReadErrorKind::Malformed);
    assert_eq!(&text[error.span.unwrap()], "seven");
}

#[test]
fn a_module_past_the_limit_is_refused() {
    let error = Module::from_binary(&vec![0; Module::MAX_BYTES + 4]).unwrap_err();
    assert_eq!(error.kind, ReadErrorKind::Unsupported);
}

/// Takes a binary through every stage that accepts it. Errors are fine, but panics are not.
fn read_and_run(binary: &[u8]) {
    let Ok(module) = Module::from_binary(binary) else {
        return;
    };
    let Ok(kernel) = module.kernel("k", &[]) else {
        return;
    };

    let calls = [Call {
        kernel: &kernel,
        launch: Launch::linear(2, 3),
        arguments: &[pointer_to(0), pointer_to(0)],
    }];
    let buffers = [Buffer {
        name: "b",
        bytes: &[1; 256],
    }];
    let mut options = Options::default();
    options.step_limit = 1000;
    match zediff_reference::run(&calls, &buffers, &options) {
        Ok(_) => drop(zediff_reference::allowed(&calls, &buffers, &options)),
        Err(diagnosis) => assert!(!diagnosis.to_string().is_empty()),
    }
}

#[test]
fn a_damaged_module_gives_an_answer_and_never_a_panic() {
    let samples = samples();
    // Each change replaces a word's lowest byte, to give another plausible id or opcode.
    let changes = prop::collection::vec((any::<Index>(), 0..80_u8), 1..3);
    proptest!(seeded(20_000), |(sample: Index, changes in changes)| {
        let mut binary = sample.get(&samples).module.binary().to_vec();
        for (word, value) in changes {
            let offset = 4 * word.index(binary.len() / 4);
            binary[offset] = value;
        }
        read_and_run(&binary);
    });
}
