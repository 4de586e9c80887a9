//! Cases: a kernel, a launch and buffers.
//!
//! Everything that zediff runs is a [`Case`]: what the user wrote, each candidate of the shrinker, what a report
//! holds. A case stays symbolic (lengths are expressions, contents are recipes), so it is cheap to copy and vary.

mod bind;
mod buffer;
mod data_file;
mod expression;
mod named_files;
mod number;
mod random;
mod read;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use zediff_reference::Launch;

pub use buffer::{Buffer, Contents, Expect, Tolerance};
pub use expression::{Expression, Quantity};
pub use named_files::named_files;
pub use random::Random;
pub use read::{CaseFile, schema};

use crate::diagnostic::{Diagnostic, Rejection};
use crate::element::ElementType;
use crate::source::{SourceFile, Span, Spanned};
use crate::verdict::Verdict;

/// The size of all the buffers of a case.
const MAX_TOTAL_BYTES: u64 = 4 << 30;
/// A run holds the inputs, the results and the record of who wrote them.
const COPIES: usize = 3;

#[derive(Clone, Debug)]
pub struct Case {
    pub description: Option<String>,
    pub links: Vec<String>,
    pub kernel: KernelSpec,
    pub args: Spanned<Vec<Spanned<Arg>>>,
    pub launch: Spanned<Launch>,
    /// They run first, in order.
    pub before: Vec<Before>,
    pub buffers: Vec<Buffer>,
}

/// An earlier launch. The expressions in its arguments follow the case's own launch, as the buffers' lengths do.
#[derive(Clone, Debug)]
pub struct Before {
    pub entry: Option<Spanned<String>>,
    pub args: Spanned<Vec<Spanned<Arg>>>,
    pub launch: Spanned<Launch>,
}

/// Which code runs, and how it is built.
#[derive(Clone, Debug)]
pub struct KernelSpec {
    pub code: Spanned<Code>,
    pub entry: Option<Spanned<String>>,
    pub build_options: String,
    pub spec_constants: Vec<Spanned<SpecConstant>>,
    pub recording: Option<Spanned<Text>>,
}

/// Everything that decides what the SPIR-V module is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Code {
    pub language: Language,
    pub text: Text,
    /// Where `#include` and `-I` start from.
    pub folder: PathBuf,
    pub compile_options: Vec<String>,
    /// `None` leaves it to the triple.
    pub translator: Option<Translator>,
    pub translator_options: Vec<String>,
    /// Their exports meet this code's imports.
    pub link: Vec<(Language, PathBuf)>,
}

impl Code {
    pub fn new(language: Language, text: Text, folder: PathBuf) -> Self {
        let (compile_options, translator, translator_options, link) = Default::default();
        Self {
            language,
            text,
            folder,
            compile_options,
            translator,
            translator_options,
            link,
        }
    }
}

/// What makes SPIR-V of LLVM IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Translator {
    LlvmSpirv,
    Llc,
}

impl Translator {
    pub const ALL: [Self; 2] = [Self::LlvmSpirv, Self::Llc];

    pub fn name(self) -> &'static str {
        if self == Self::Llc {
            "llc"
        } else {
            "llvm-spirv"
        }
    }
}

/// Something that a case either names or holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Text {
    File(PathBuf),
    Inline(Arc<SourceFile>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    SpirvBinary,
    SpirvAssembly,
    LlvmBitcode,
    LlvmAssembly,
    OpenClC,
}

impl Language {
    const EXTENSIONS: [(&str, Self); 7] = [
        ("spv", Self::SpirvBinary),
        ("spvasm", Self::SpirvAssembly),
        ("spt", Self::SpirvAssembly),
        ("asm", Self::SpirvAssembly),
        ("bc", Self::LlvmBitcode),
        ("ll", Self::LlvmAssembly),
        ("cl", Self::OpenClC),
    ];

    /// The keys of `[kernel]` that hold a kernel's text.
    const INLINE_KEYS: [(&str, Self); 3] = [
        ("spirv", Self::SpirvAssembly),
        ("llvm", Self::LlvmAssembly),
        ("opencl", Self::OpenClC),
    ];

    /// Without the dot.
    pub fn extension(self) -> &'static str {
        Self::EXTENSIONS
            .iter()
            .find(|(_, language)| *language == self)
            .map_or("txt", |(extension, _)| extension)
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::EXTENSIONS
            .iter()
            .find(|(known, _)| extension.eq_ignore_ascii_case(known))
            .map(|&(_, language)| language)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SpecConstant {
    pub id: u32,
    pub ty: ElementType,
    pub bits: u64,
}

/// One argument, or one member of a struct that is passed by value.
#[derive(Clone, Debug, Hash)]
pub enum Arg {
    /// The address of an element of the case's buffer with this index.
    Buffer {
        index: usize,
        offset: Expression,
    },
    Null,
    /// A scalar, or the lanes of a vector or an array.
    Numbers {
        ty: ElementType,
        lanes: Vec<Scalar>,
    },
    Local {
        ty: ElementType,
        len: Expression,
    },
    Struct(Vec<Spanned<Arg>>),
}

#[derive(Clone, Debug, Hash)]
pub enum Scalar {
    Bits(u64),
    /// An integer that follows the launch.
    Computed(Expression),
}

/// A verdict that is already understood.
#[derive(Clone, Debug)]
pub struct Known {
    pub verdict: Verdict,
    pub device: Option<String>,
    pub link: Option<String>,
}

impl Known {
    /// `device` is the description of the device that gave the verdict, if one had a part in it.
    pub fn covers(&self, verdict: Verdict, device: Option<&str>) -> bool {
        let describes = |part: &String| {
            device.is_some_and(|device| device.to_lowercase().contains(&part.to_lowercase()))
        };
        self.verdict == verdict && self.device.as_ref().is_none_or(describes)
    }
}

impl Case {
    /// Every argument that is not a struct, in order, the members of structs included.
    pub fn leaf_args_mut(&mut self) -> Vec<&mut Arg> {
        fn leaves(args: &mut [Spanned<Arg>]) -> Vec<&mut Arg> {
            let each = args.iter_mut().map(|arg| match &mut arg.value {
                Arg::Struct(members) => leaves(members),
                leaf => vec![leaf],
            });
            each.flatten().collect()
        }
        let earlier = self.before.iter_mut().map(|before| &mut before.args);
        [&mut self.args]
            .into_iter()
            .chain(earlier)
            .flat_map(|args| leaves(&mut args.value))
            .collect()
    }

    /// The initial contents of every buffer.
    pub fn inputs(&self) -> Result<Vec<Arc<Vec<u8>>>, Rejection> {
        let mut total = 0;
        for buffer in &self.buffers {
            total += (buffer.len(&self.launch)? * buffer.ty.size()) as u64;
            if total > MAX_TOTAL_BYTES {
                let message = format!(
                    "the buffers together pass the limit of {} GiB",
                    MAX_TOTAL_BYTES >> 30
                );
                return Err(Diagnostic::at(&buffer.len.span, message)
                    .remedy("use shorter ones")
                    .with_verdict(Verdict::Unsupported));
            }
        }
        // An allocation that fails later would end the process, and every other case with it.
        let (needed, mut room) = (total as usize * COPIES, Vec::<u8>::new());
        if room.try_reserve_exact(needed).is_err() {
            let message = format!(
                "the buffers need about {} MiB of memory, which is not to be had",
                needed >> 20
            );
            return Err(Diagnostic::new(message)
                .remedy("use shorter ones, or allow more memory")
                .with_verdict(Verdict::Unsupported));
        }
        drop(std::hint::black_box(room));
        self.buffers
            .iter()
            .map(|buffer| buffer.initial_bytes(&self.launch))
            .collect()
    }

    /// The same case with this SPIR-V assembly as its kernel, which then needs no front end.
    pub fn with_assembly(mut self, assembly: String) -> Self {
        let code = &mut self.kernel.code.value;
        (code.link, code.translator, code.translator_options) = Default::default();
        // Options such as -cl-fast-relaxed-math still decide which float results are allowed.
        // The others are for the front end alone, and may name the user's folders.
        code.compile_options
            .retain(|option| option.starts_with("-cl-") || option.starts_with("-ze-"));
        self.with_text(Language::SpirvAssembly, assembly)
    }

    pub fn with_text(mut self, language: Language, text: String) -> Self {
        let code = &mut self.kernel.code.value;
        (code.language, code.text) = (language, Text::Inline(SourceFile::new("kernel", text)));
        self
    }
}

impl Text {
    /// `place` is where the case gives it.
    pub fn read(&self, span: &Span) -> Result<Arc<SourceFile>, Rejection> {
        match self {
            Self::File(path) => SourceFile::read(path)
                .map_err(|error| Rejection::unreadable(path, &error, Some(span))),
            Self::Inline(source) => Ok(Arc::clone(source)),
        }
    }
}
