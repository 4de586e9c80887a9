//! Cases: a kernel, a launch and buffers.
//!
//! Everything that zediff runs is a [`Case`]: what the user wrote, each candidate of the shrinker,
//! and what a report holds. A case stays symbolic (lengths are expressions, contents are recipes),
//! so it is cheap to copy and vary.
//!
//! - `kernel`, `code`, `macros`, `allow`, `arg`, `images`, `buffer`, `pointers`, `known` and
//!   `recorded` define the parts of a case. `options` says which tool gets each of its options.
//! - `read` parses a case from TOML, and `write` prints one. `named_files` lists what it reads.
//!   `builder` makes a case without a file.
//! - `bind` checks a case against its kernel's signature, and lays out the arguments.
//! - `number`, `expression`, `random` and `data_file` are the ways to give values.

mod allow;
mod arg;
mod bind;
mod buffer;
mod builder;
mod code;
mod data_file;
mod expression;
mod images;
mod kernel;
mod known;
pub mod macros;
mod named_files;
pub mod number;
mod options;
mod pointers;
mod random;
mod read;
mod recorded;
mod write;

use std::hint::black_box;
use std::sync::Arc;

use zediff_reference::Launch;

pub use allow::Allowance;
pub use arg::{Arg, Scalar};
pub use bind::{MAX_VALUE_BYTES, Member, is_local_pointer, members};
pub use buffer::{Buffer, Contents, Expect, Tolerance};
pub use builder::CaseBuilder;
pub use code::{Code, FrontEnd, KernelFile, Language, Strictness, Text, Translator};
pub use expression::{Expression, Quantity};
pub use images::{ADDRESSING_NAMES, FILTER_NAMES, ImageArg, name_in};
pub use kernel::{KernelSpec, SpecConstant};
pub use known::{Known, KnownKernel};
pub use macros::Macros;
pub use named_files::named_files;
pub use options::{HostOptions, NO_PASSES, with_absolute_folders};
pub use pointers::Pointer;
pub use random::Random;
pub use read::CaseFile;
pub use recorded::{Ending, Recorded, RecordedBuffer};
pub use write::Attachment;

use crate::diagnostic::{Diagnostic, Rejection};
use crate::source::{SourceFile, Spanned};
use crate::verdict::Verdict;

/// The build option that turns off a driver's optimiser.
pub const DISABLE_OPTIMISER: &str = "-cl-opt-disable";

/// The JSON Schema of a case file. A test in `read::shape` keeps it up to date.
pub const SCHEMA: &str = include_str!("case.schema.json");

/// The limit on the size of all the buffers of a case together.
const MAX_TOTAL_BYTES: u64 = 4 << 30;
/// A run holds each buffer this many times: the inputs, the results and the record of who wrote
/// them.
const COPIES_PER_RUN: usize = 3;

/// A kernel with everything that it takes to launch it.
#[derive(Clone, Debug)]
pub struct Case {
    pub description: Option<String>,
    /// The addresses of related bug reports.
    pub links: Vec<String>,
    pub kernel: KernelSpec,
    pub args: Spanned<Vec<Spanned<Arg>>>,
    pub launch: Spanned<Launch>,
    /// Launches that run first, in order, on the same module and buffers.
    pub before: Vec<Before>,
    pub buffers: Vec<Buffer>,
    pub recorded: Option<Arc<Recorded>>,
}

/// An earlier launch. The expressions in its arguments follow the case's own launch, as the
/// buffers' lengths do.
#[derive(Clone, Debug)]
pub struct Before {
    pub entry: Option<Spanned<String>>,
    pub args: Spanned<Vec<Spanned<Arg>>>,
    pub launch: Spanned<Launch>,
}

impl Case {
    /// Returns every argument that is not a struct, in order, including the members of structs.
    /// The arguments of the earlier launches come last.
    pub fn leaf_args_mut(&mut self) -> Vec<&mut Arg> {
        let mut leaves = Vec::new();
        arg::collect_leaves(&mut self.args.value, &mut leaves);
        for before in &mut self.before {
            arg::collect_leaves(&mut before.args.value, &mut leaves);
        }
        leaves
    }

    /// Makes the initial contents of every buffer.
    pub fn inputs(&self) -> Result<Vec<Arc<Vec<u8>>>, Rejection> {
        check_memory(self.total_bytes()? as usize * COPIES_PER_RUN)?;
        self.buffers
            .iter()
            .map(|buffer| buffer.initial_bytes(&self.launch))
            .collect()
    }

    fn total_bytes(&self) -> Result<u64, Rejection> {
        let mut total = 0;
        for buffer in &self.buffers {
            total += (buffer.len(&self.launch)? * buffer.ty.size()) as u64;
            if total > MAX_TOTAL_BYTES {
                let limit = MAX_TOTAL_BYTES >> 30;
                let message = format!("the buffers together pass the limit of {limit} GiB");
                return Err(Diagnostic::at(&buffer.len.span, message)
                    .remedy("use shorter ones")
                    .with_verdict(Verdict::Unsupported));
            }
        }
        Ok(total)
    }

    /// Returns the same case with this SPIR-V assembly as its kernel, which needs no front end.
    pub fn with_assembly(mut self, assembly: String) -> Self {
        self.kernel.build_options = self.kernel.options_for_module();
        let code = &mut self.kernel.code.value;
        code.link.clear();
        code.headers.clear();
        code.translator = None;
        code.translator_options.clear();
        // Options such as -cl-fast-relaxed-math still decide which float results are allowed.
        // The others are for the front end alone, and may name the user's folders.
        code.compile_options
            .retain(|option| option.starts_with("-cl-") || option.starts_with("-ze-"));
        self.with_text(Language::SpirvAssembly, assembly)
    }

    /// Returns the same case with one change to its code.
    pub fn with_code(&self, change: impl FnOnce(&mut Code)) -> Self {
        let mut case = self.clone();
        change(&mut case.kernel.code.value);
        case
    }

    /// Returns the same case with [`DISABLE_OPTIMISER`] among its build options.
    pub fn without_driver_optimiser(&self) -> Self {
        let options = format!("{} {DISABLE_OPTIMISER}", self.kernel.build_options);
        let mut case = self.clone();
        case.kernel.build_options = options.trim().to_owned();
        case
    }

    /// Whether devices get the kernel's source, and not its module.
    pub fn is_compiled_by_driver(&self) -> bool {
        self.kernel.code.front_end == FrontEnd::Driver
    }

    /// Returns the same case with this text as its kernel, and the same options.
    pub fn with_text(mut self, language: Language, text: String) -> Self {
        let code = &mut self.kernel.code.value;
        if language != Language::OpenClC {
            code.front_end = FrontEnd::Clang;
            code.macros = None;
        }
        code.language = language;
        code.is_captured = false;
        code.text = Text::Inline(SourceFile::new("kernel", text));
        self
    }
}

/// Checks that this many bytes can be allocated. An allocation that fails later would end the
/// process, and every other case with it.
fn check_memory(bytes: usize) -> Result<(), Rejection> {
    let mut trial = Vec::<u8>::new();
    if trial.try_reserve_exact(bytes).is_err() {
        let message = format!(
            "the buffers need about {} MiB of memory, which is not available",
            bytes >> 20
        );
        return Err(Diagnostic::new(message)
            .remedy("use shorter ones, or allow more memory")
            .with_verdict(Verdict::Unsupported));
    }
    // The optimiser would otherwise remove an allocation that is never used.
    drop(black_box(trial));
    Ok(())
}
