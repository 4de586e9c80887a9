//! Squares four numbers, and then shows the diagnosis for a launch with one work-item too many.

use zediff_reference::{Address, Argument, Buffer, Call, DiagnosisKind, Launch, Module, Options};

const SQUARE: &str = r#"
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Int8
    OpCapability Int64
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %square "square" %index
    OpDecorate %index BuiltIn GlobalLinearId
    %void = OpTypeVoid
    %uchar = OpTypeInt 8 0
    %ulong = OpTypeInt 64 0
    %built_in = OpTypePointer Input %ulong
    %pointer = OpTypePointer CrossWorkgroup %uchar
    %signature = OpTypeFunction %void %pointer
    %index = OpVariable %built_in Input
    %square = OpFunction %void None %signature
    %numbers = OpFunctionParameter %pointer
    %start = OpLabel
    %i = OpLoad %ulong %index
    %place = OpPtrAccessChain %pointer %numbers %i
    %x = OpLoad %uchar %place
    %y = OpIMul %uchar %x %x
    OpStore %place %y
    OpReturn
    OpFunctionEnd
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let kernel = &Module::from_assembly(SQUARE)?.kernel("square", &[])?;
    let buffers = [Buffer {
        name: "numbers",
        bytes: &[1, 2, 3, 4],
    }];
    let arguments = &[Argument::Pointer(Address {
        buffer: 0,
        offset: 0,
    })];
    let run = |launch| {
        let call = Call {
            kernel,
            launch,
            arguments,
        };
        zediff_reference::run(&[call], &buffers, &Options::default())
    };

    // Two groups of two work-items square one number each.
    let outcome = run(Launch::linear(2, 2))?;
    assert_eq!(outcome.buffer(0), Some(&[1, 4, 9, 16][..]));

    let diagnosis = run(Launch::linear(1, 5)).expect_err("the fifth work-item is out of bounds");
    assert_eq!(diagnosis.kind(), DiagnosisKind::Undefined);
    println!("{diagnosis}");
    Ok(())
}
