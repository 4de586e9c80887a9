//! Holds the tests and the manual to the grammar: no instruction of the Kernel profile is forgotten.

use std::collections::HashSet;

use rspirv::grammar::{INSTRUCTION_TABLE, ext_inst_table};
use rspirv::spirv::Capability::{self, *};

use crate::{kernels, table};

/// What a Level Zero or OpenCL device may offer.
const PROFILE: [Capability; 37] = [
    Addresses,
    Kernel,
    Linkage,
    Int8,
    Int16,
    Int64,
    Int64Atomics,
    Float16,
    Float16Buffer,
    Float64,
    Vector16,
    GenericPointer,
    Groups,
    ImageBasic,
    ImageReadWrite,
    ImageMipmap,
    LiteralSampler,
    Pipes,
    PipeStorage,
    DeviceEnqueue,
    SubgroupDispatch,
    NamedBarrier,
    GroupNonUniform,
    GroupNonUniformVote,
    GroupNonUniformBallot,
    GroupNonUniformArithmetic,
    GroupNonUniformShuffle,
    GroupNonUniformShuffleRelative,
    GroupNonUniformClustered,
    GroupNonUniformRotateKHR,
    GroupUniformArithmeticKHR,
    SubgroupShuffleINTEL,
    SubgroupBufferBlockIOINTEL,
    SubgroupImageBlockIOINTEL,
    DotProduct,
    ExpectAssumeKHR,
    BitInstructions,
];

/// The words of every module that a test runs to its end, or into undefined behaviour.
fn tested() -> HashSet<String> {
    let runs =
        |test: &&kernels::Test| test.get("invalid").is_none() && test.get("unsupported").is_none();
    let kernels = kernels::tests();
    let modules = table::rows()
        .into_iter()
        .map(|(_, row, _)| row.assembly)
        .chain(
            kernels
                .iter()
                .filter(runs)
                .filter_map(kernels::Test::assembly),
        );
    modules
        .flat_map(|text| {
            text.split_whitespace()
                .map(str::to_owned)
                .collect::<Vec<_>>()
        })
        .collect()
}

/// The patterns in the manual's table of what is not supported. `*` stands for any letters.
fn documented() -> Vec<&'static str> {
    let manual = include_str!("../../../docs/reference.md");
    let section = manual
        .split("\n## ")
        .find(|section| section.starts_with("Not supported"))
        .unwrap();
    section
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(|pattern| pattern.starts_with("Op"))
        .collect()
}

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => name
            .strip_prefix(start)
            .is_some_and(|name| (0..=name.len()).any(|skip| fits(rest, &name[skip..]))),
    }
}

#[test]
fn each_instruction_of_the_profile_is_tested_or_documented_as_unsupported() {
    let (tested, documented) = (tested(), documented());
    let in_profile = |capabilities: &[Capability]| {
        capabilities.is_empty()
            || capabilities
                .iter()
                .any(|capability| PROFILE.contains(capability))
    };
    let names = INSTRUCTION_TABLE
        .iter()
        .filter(|class| in_profile(class.capabilities))
        .map(|class| format!("Op{}", class.opname));
    let wrong: Vec<_> = names
        .filter(|name| {
            tested.contains(name) == documented.iter().any(|pattern| fits(pattern, name))
        })
        .collect();
    assert!(
        wrong.is_empty(),
        "each must be either tested or documented, and not both: {wrong:?}"
    );
}

#[test]
fn each_instruction_of_opencl_std_is_tested() {
    let tested = tested();
    let missing: Vec<_> = ext_inst_table("OpenCL.std")
        .unwrap()
        .iter()
        .map(|class| class.opname)
        .filter(|name| !tested.contains(*name))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
