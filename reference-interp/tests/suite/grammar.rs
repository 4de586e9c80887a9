//! Checks the tests and the manual against the grammar, so that no instruction of the Kernel
//! profile is forgotten.

use std::collections::HashSet;

use rspirv::grammar::{INSTRUCTION_TABLE, ext_inst_table};
use rspirv::spirv::Capability::{self, *};

use crate::{kernels, table};

/// The capabilities that a Level Zero or OpenCL device may offer.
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

/// Returns the words of every module that a test runs to its end, or into undefined behaviour.
fn tested_words() -> HashSet<String> {
    let mut modules = Vec::new();
    for row in table::rows() {
        modules.push(row.kernel.assembly);
    }
    for test in kernels::tests() {
        let runs = !test.has("invalid") && !test.has("unsupported");
        if runs && let Some(assembly) = test.assembly() {
            modules.push(assembly);
        }
    }
    let words = modules.iter().flat_map(|text| text.split_whitespace());
    words.map(str::to_owned).collect()
}

/// Returns the patterns in the manual's table of what is not supported.
fn unsupported_patterns() -> Vec<&'static str> {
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

/// Whether `name` matches `pattern`, in which `*` stands for any letters.
fn matches_pattern(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => name
            .strip_prefix(start)
            .is_some_and(|name| (0..=name.len()).any(|skip| matches_pattern(rest, &name[skip..]))),
    }
}

#[test]
fn each_instruction_of_the_profile_is_tested_or_documented_as_unsupported() {
    let tested = tested_words();
    let patterns = unsupported_patterns();
    let mut wrong = Vec::new();
    for class in INSTRUCTION_TABLE.iter() {
        let is_in_profile = class.capabilities.is_empty()
            || class
                .capabilities
                .iter()
                .any(|capability| PROFILE.contains(capability));
        let name = format!("Op{}", class.opname);
        let is_documented = patterns
            .iter()
            .any(|pattern| matches_pattern(pattern, &name));
        if is_in_profile && tested.contains(&name) == is_documented {
            wrong.push(name);
        }
    }
    assert!(
        wrong.is_empty(),
        "each must be either tested or documented, and not both: {wrong:?}"
    );
}

#[test]
fn each_instruction_of_opencl_std_is_tested() {
    let tested = tested_words();
    let missing: Vec<_> = ext_inst_table("OpenCL.std")
        .unwrap()
        .iter()
        .map(|class| class.opname)
        .filter(|name| !tested.contains(*name))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
