//! The tables of a case file. The reader takes its keys from here. A test makes `case.schema.json`
//! from them, so the doc comments on the keys are text that users see.
//!
//! Nothing is ever read into these types, since the reader needs the text and the span of each
//! value. They have their fields only in tests, so that a plain build needs no schema generator.
#![cfg_attr(test, expect(dead_code))]

#[cfg(test)]
mod schema;

#[cfg(test)]
use {
    self::schema::{Addressing, Argument, Channels, Either, Filter, Memory, OneOrMore, Raw, Value},
    crate::case::{Allowance, FrontEnd, Translator},
    crate::{element::ElementType, verdict::Verdict},
    std::collections::BTreeMap,
};

/// Declares a table that has these keys and no others.
macro_rules! table {
    ($name:ident { $($(#[$doc:meta])* $key:ident: $ty:ty),* $(,)? }) => {
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
        pub struct $name { $(#[cfg(test)] $(#[$doc])* $key: $ty,)* }

        impl $name {
            pub fn keys() -> Vec<&'static str> {
                vec![$(stringify!($key).trim_start_matches("r#")),*]
            }
        }
    };
}

table!(Case {
    /// What the case is about; it is quoted in reports.
    description: Option<String>,
    /// Addresses of related bug reports.
    links: Option<OneOrMore<String>>,
    kernel: Kernel,
    launch: Launch,
    /// Launches that run first, in order, on the same module and buffers.
    before: Option<OneOrMore<Before>>,
    buffers: Option<BTreeMap<String, Buffer>>,
    /// Verdicts that are already understood, and count as 0 for the exit status.
    known: Option<OneOrMore<Known>>,
    /// What `zediff run --save` saw of this launch in a program.
    recorded: Option<Recorded>,
});

table!(Recorded {
    /// The name of the device that ran it.
    device: String,
    /// The file in which zediff describes that device.
    device_file: Option<String>,
    /// The size that the device's driver chose.
    sub_group_size: Option<Value>,
    /// The program left the size of a group to the runtime, so `[launch]` has only a guess.
    open_group_size: Option<bool>,
    /// An earlier launch or the program may have changed the module's variables.
    changed_variables: Option<bool>,
    /// How the launch failed, if it did.
    crashed: Option<String>,
    /// How long the launch was waited for, if it did not end.
    hung: Option<String>,
    buffers: Option<BTreeMap<String, RecordedBuffer>>,
});

table!(RecordedBuffer {
    /// Its address in the program.
    address: Option<Value>,
    /// The file with its bytes after the launch, if they changed.
    result: Option<String>,
    /// It shares memory with another buffer of the launch.
    overlaps: Option<bool>,
});

table!(KnownKernels { known: Option<OneOrMore<KnownKernel>> });

table!(KnownKernel {
    kernel: String,
    verdict: Verdict,
    device: Option<String>,
    link: Option<String>,
});

table!(Kernel {
    /// A .spv, .spvasm, .spvasm64, .spt, .asm, .ll, .bc or .cl file, relative to this one.
    file: Option<String>,
    /// SPIR-V assembly, in place of `file`.
    spirv: Option<String>,
    /// LLVM IR, in place of `file`.
    llvm: Option<String>,
    /// OpenCL C, in place of `file`.
    opencl: Option<String>,
    /// The entry point's name, or any unique part of it.
    entry: Option<String>,
    /// In the kernel's order.
    args: Option<Vec<Argument>>,
    /// For clang.
    compile_options: Option<OneOrMore<String>>,
    /// For the driver.
    build_options: Option<String>,
    /// With "driver", the device compiles the OpenCL C itself.
    front_end: Option<FrontEnd>,
    /// What OpenCL C finds defined, in place of the device's own macros.
    macros: Option<BTreeMap<String, Either<bool, Value>>>,
    /// Launch and compare in spite of this undefined behaviour.
    allow: Option<OneOrMore<Allowance>>,
    /// By SpecId, as in `{ 1 = { u32 = 42 } }`.
    spec_constants: Option<BTreeMap<String, Either<bool, BTreeMap<String, Either<bool, Value>>>>>,
    /// Machine code that was made from this kernel, for the device `replay`.
    recording: Option<Either<String, Recording>>,
    /// Files whose exports meet the module's imports.
    link: Option<OneOrMore<String>>,
    /// If left out, `llc` for a spirv64 triple, else `llvm-spirv`.
    translator: Option<Translator>,
    translator_options: Option<OneOrMore<String>>,
});

table!(Recording { text: String });

table!(Launch {
    /// Work-groups: a number, or a list of one to three.
    groups: OneOrMore<Value>,
    /// Work-items in a group: a number, or a list of one to three.
    group_size: OneOrMore<Value>,
    /// The global offset.
    offset: Option<OneOrMore<Value>>,
});

table!(Before {
    entry: Option<String>,
    args: Option<Vec<Argument>>,
    /// 1 if left out.
    groups: Option<OneOrMore<Value>>,
    /// 1 if left out.
    group_size: Option<OneOrMore<Value>>,
    offset: Option<OneOrMore<Value>>,
});

table!(Buffer {
    /// Vectors are stored flat, a 3-vector as 4 elements.
    r#type: Either<ElementType, String>,
    /// In elements. An expression such as "2 * items" follows the launch as it shrinks.
    len: Option<Value>,
    memory: Option<Memory>,
    /// One value for every element.
    fill: Option<Value>,
    data: Option<Vec<Value>>,
    iota: Option<Iota>,
    random: Option<Random>,
    /// NumPy's .npy, or raw little-endian elements.
    file: Option<String>,
    /// Takes the bytes of `file` as they are, even if they look like another format.
    format: Option<Raw>,
    /// Addresses that the buffer holds at the start.
    pointers: Option<OneOrMore<Pointer>>,
    /// A third opinion on the final contents; "any" skips an element.
    expect: Option<Either<OneOrMore<Value>, ExpectedFile>>,
    /// For floats. For a device it only widens what the specification allows.
    tolerance: Option<Tolerance>,
});

table!(Pointer {
    /// The first of the 8 bytes that hold the address; a multiple of 8.
    at: Value,
    /// The buffer that it leads into.
    buffer: String,
    /// In elements of that buffer.
    offset: Option<Value>,
});

table!(ExpectedFile { file: String, format: Option<Raw>, });
table!(Iota { start: Option<Value>, step: Option<Value>, });
table!(Random { seed: Option<Value>, min: Option<Value>, max: Option<Value>, });
table!(Tolerance { ulp: Option<Value>, abs: Option<Value>, rel: Option<Value>, });

table!(Known {
    verdict: Verdict,
    /// Any part of the device's description, such as a version.
    device: Option<String>,
    link: Option<String>,
});

table!(Address {
    buffer: String,
    /// In elements.
    offset: Option<Value>,
});

table!(Local {
    /// The type of work-group memory's elements.
    local: Either<ElementType, String>,
    len: Value,
});

table!(Image {
    /// The buffer that holds the pixels, row after row.
    image: String,
    /// One to three sizes, in pixels.
    size: OneOrMore<Value>,
    /// Each has the buffer's type.
    channels: Channels,
    /// Integers stand for fractions of their range, as UNORM or SNORM.
    normalized: Option<bool>,
    /// The last size counts layers.
    array: Option<bool>,
});

table!(Sampler {
    /// "clamp-to-edge" if left out.
    address: Option<Addressing>,
    /// "nearest" if left out.
    filter: Option<Filter>,
    /// Coordinates reach from 0 to 1.
    normalized: Option<bool>,
});
