//! Checks that edits leave a kernel that the other devices in a report can still build and run.

use super::Trace;
use super::draft::Draft;
use crate::case::CaseFile;
use crate::ir::{InstructionExt, Ir, Op, Scalar};
use crate::testing::{case, oracle};

const CALLER: &str = r#"
launch = { groups = 1, group_size = 1 }
kernel.spirv = '''
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %1 "caller"
OpSource OpenCL_C 102000
%2 = OpTypeVoid
%3 = OpTypeFunction %2
%4 = OpFunction %2 None %3
%5 = OpLabel
OpReturn
OpFunctionEnd
%1 = OpFunction %2 None %3
%6 = OpLabel
%7 = OpFunctionCall %2 %4
OpReturn
OpFunctionEnd
'''"#;

fn assembly_after(edit: impl Fn(&mut Draft)) -> String {
    let case = case(CALLER.to_owned());
    let mut draft = Draft::new(&case, &oracle().program(&case).unwrap().module).unwrap();
    edit(&mut draft);
    draft.ir.to_assembly().unwrap()
}

#[test]
fn a_call_with_no_result_gets_no_name() {
    let assembly = assembly_after(Draft::rename_values);
    assert!(
        assembly.contains("\"block2\"") && !assembly.contains("functioncall"),
        "{assembly}"
    );
}

#[test]
fn a_kernel_that_gains_the_linear_id_claims_the_language_that_has_it() {
    let assembly = assembly_after(|draft| {
        let shape = Scalar::Int(32).with_lanes(1);
        let buffer = draft.add_buffer("result", shape, 1, &[0]).unwrap();
        draft.work_item_address(&mut Vec::new(), buffer, shape, 0);
    });
    assert!(
        assembly.contains("GlobalLinearId") && assembly.contains("OpenCL_C 200000"),
        "{assembly}"
    );
}

#[test]
fn the_trace_offers_no_address_as_a_constant() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../cases/address_as_i64.toml");
    let case = CaseFile::read(path.as_ref()).case.unwrap();
    let oracle = oracle();
    let module = &oracle.program(&case).unwrap().module;
    let outcome = oracle.run_traced(&case, &oracle.check(&case)).unwrap();

    let trace = Trace::new(module, &outcome);
    let instructions = module.instructions();
    let conversion = instructions.iter().find(|it| it.op() == Op::ConvertUToPtr);
    let address = conversion.unwrap().id_at(0).unwrap();
    assert_eq!(trace.history[&address], [None]);
}

#[test]
fn a_draft_does_not_let_a_driver_skip_the_wrapper_of_its_kernel() {
    let exporting = CALLER
        .replace(
            "OpCapability Kernel",
            "OpCapability Kernel\nOpCapability Linkage",
        )
        .replace(
            "%2 = OpTypeVoid",
            "OpDecorate %4 LinkageAttributes \"caller\" Export\n%2 = OpTypeVoid",
        );
    let case = case(exporting);
    let module = &oracle().program(&case).unwrap().module;
    assert!(Ir::of(module).to_assembly().unwrap().contains("Export"));
    let draft = Draft::new(&case, module).unwrap();
    assert!(!draft.ir.to_assembly().unwrap().contains("Export"));
}
