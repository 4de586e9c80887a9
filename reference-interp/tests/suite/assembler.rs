//! The two readers, beside Khronos's tools and on damaged input.

use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use zediff_reference::{Address, Argument, Buffer, Call, Launch, Module, Options, ReadErrorKind};

use crate::{assert_all, build, kernels, seeded, tools};

/// The generator's word and the header before it differ by design.
const HEADER_BYTES: usize = 20;

fn samples() -> Vec<(String, Module)> {
    kernels::tests()
        .iter()
        .filter_map(|test| {
            Some((
                test.name.clone(),
                Module::from_assembly(&test.assembly()?).ok()?,
            ))
        })
        .collect()
}

/// Both assemblers read `spirv-dis`'s text and ours, and all give the same words.
fn agrees_with_spirv_as(name: &str, binary: &[u8]) -> Result<(), String> {
    let ours = Module::from_binary(binary)
        .map_err(|error| format!("{name}: {error}"))?
        .to_assembly();
    for text in [
        String::from_utf8(tools::pipe("spirv-dis", &["-"], binary)?).unwrap(),
        ours,
    ] {
        let theirs = tools::pipe("spirv-as", &["-", "-o", "-"], text.as_bytes())
            .map_err(|error| format!("{name}: {error}"))?;
        let module = Module::from_assembly(&text).map_err(|error| format!("{name}: {error}"))?;
        if module.binary()[HEADER_BYTES..] != theirs[HEADER_BYTES..] {
            return Err(format!("{name}: the words differ"));
        }
    }
    Ok(())
}

#[test]
fn the_assembler_agrees_with_spirv_as() {
    if tools::have(&["spirv-as", "spirv-dis"]) {
        // Older releases of the tools lack the newest extensions.
        let known = samples()
            .into_iter()
            .filter(|(_, module)| tools::pipe("spirv-dis", &["-"], module.binary()).is_ok());
        assert_all(known.map(|(name, module)| agrees_with_spirv_as(&name, module.binary())));
    }
}

#[test]
#[ignore = "needs a folder of modules, named by ZEDIFF_TEST_MODULES"]
fn the_assembler_agrees_with_spirv_as_on_a_corpus() {
    fn visit(folder: &Path, results: &mut Vec<Result<(), String>>) {
        for path in folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            if path.is_dir() {
                visit(&path, results);
            } else if path.extension().is_some_and(|extension| extension == "spv") {
                results.push(agrees_with_spirv_as(
                    &path.display().to_string(),
                    &std::fs::read(&path).unwrap(),
                ));
            }
        }
    }
    let mut results = Vec::new();
    visit(
        Path::new(&std::env::var_os("ZEDIFF_TEST_MODULES").unwrap()),
        &mut results,
    );
    println!("{} modules", results.len());
    assert_all(results);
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
    assert_eq!(
        (error.kind, &text[error.span.clone().unwrap()]),
        (ReadErrorKind::Malformed, "seven")
    );
}

#[test]
fn a_module_past_the_limit_is_refused() {
    assert_eq!(
        Module::from_binary(&vec![0; Module::MAX_BYTES + 4])
            .unwrap_err()
            .kind,
        ReadErrorKind::Unsupported
    );
}

#[test]
fn a_damaged_module_gives_an_answer_and_never_a_panic() {
    let samples = samples();
    let mut options = Options::default();
    options.step_limit = 1000;
    proptest!(seeded(20_000), |(sample: Index, changes in prop::collection::vec((any::<Index>(), 0..80_u8), 1..3))| {
        let mut bytes = sample.get(&samples).1.binary().to_vec();
        changes.iter().for_each(|(word, value)| {
            let at = 4 * word.index(bytes.len() / 4);
            bytes[at] = *value;
        });
        if let Some(kernel) = Module::from_binary(&bytes).ok().and_then(|module| module.kernel("k", &[]).ok()) {
            let arguments = &[0, 0].map(|buffer| Argument::Pointer(Address { buffer, offset: 0 }));
            let (calls, buffers) = ([Call { kernel: &kernel, launch: Launch::linear(2, 3), arguments }], [Buffer { name: "b", bytes: &[1; 256] }]);
            match zediff_reference::run(&calls, &buffers, &options) {
                Ok(_) => drop(zediff_reference::allowed(&calls, &buffers, &options)),
                Err(diagnosis) => prop_assert!(!diagnosis.to_string().is_empty()),
            }
        }
    });
}
