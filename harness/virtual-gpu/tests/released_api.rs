//! Uses the API as the release of format 1 had it, where the harness now calls something newer.
//! `cargo semver-checks` would not notice a change in these types.

use std::path::Path;

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use rspirv::spirv::{Decoration, FunctionControl, LinkageType};
use zediff_virtual_gpu::compiler::{Compiler, Versions};
use zediff_virtual_gpu::extension::{Extension, Mismatch};
use zediff_virtual_gpu::spirv::Binary;

type ChooseCompiler = fn(Extension, Option<&Path>) -> Result<Result<Versions, String>, Mismatch>;
const _: ChooseCompiler = Extension::choose_compiler;

#[test]
fn the_reason_for_a_missing_compiler_is_a_string() {
    let prefix = Path::new("/no/such/install");
    let reason: String = Compiler::find(Some(prefix), "tgllp").err().unwrap();
    assert!(reason.contains("/no/such/install"), "{reason}");
}

#[test]
fn a_module_says_whether_it_imports_functions() {
    let mut builder = Builder::new();
    let void = builder.type_void();
    let signature = builder.type_function(void, []);
    assert!(!binary_of(&builder).imports_functions());

    let function = builder
        .begin_function(void, None, FunctionControl::NONE, signature)
        .unwrap();
    builder.end_function().unwrap();
    let linkage = [Operand::from("helper"), LinkageType::Import.into()];
    builder.decorate(function, Decoration::LinkageAttributes, linkage);
    assert!(binary_of(&builder).imports_functions());
}

fn binary_of(builder: &Builder) -> Binary {
    let mut module = builder.module_ref().clone();
    module.header = Some(rspirv::dr::ModuleHeader::new(100));
    let words = module.assemble();
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Binary::parse(&bytes).unwrap()
}
