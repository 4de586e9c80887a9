//! A kernel's code: its language, where its text is, and the options that turn it into SPIR-V.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Macros;
use crate::diagnostic::Rejection;
use crate::source::{SourceFile, Span};

/// Everything that decides what the SPIR-V module is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Code {
    pub language: Language,
    pub text: Text,
    /// The folder that `#include` starts from.
    pub folder: PathBuf,
    /// The folder that `-I` starts from, before it tries `folder`.
    pub case_folder: PathBuf,
    pub front_end: FrontEnd,
    /// The options for clang.
    pub compile_options: Vec<String>,
    /// What OpenCL C finds defined. `None` leaves that to the device.
    pub macros: Option<Macros>,
    pub strictness: Strictness,
    /// `None` leaves the choice to the target triple.
    pub translator: Option<Translator>,
    pub translator_options: Vec<String>,
    /// The files whose exports supply this code's imports.
    pub link: Vec<KernelFile>,
    /// The headers in `folder` that are written out with the case. A case file lists none.
    pub headers: Vec<PathBuf>,
    /// The text is as a running program gave it to its driver, so many launches may share it.
    pub is_captured: bool,
}

impl Code {
    pub fn new(language: Language, text: Text, folder: PathBuf) -> Self {
        Self {
            language,
            text,
            case_folder: folder.clone(),
            folder,
            front_end: FrontEnd::Clang,
            compile_options: Vec::new(),
            macros: None,
            strictness: Strictness::AsAsked,
            translator: None,
            translator_options: Vec::new(),
            link: Vec::new(),
            headers: Vec::new(),
            is_captured: false,
        }
    }
}

/// Who compiles OpenCL C for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrontEnd {
    Clang,
    /// The device gets the source itself, and clang compiles it only for the reference.
    Driver,
}

impl FrontEnd {
    pub const NAMES: [(&str, Self); 2] = [("clang", Self::Clang), ("driver", Self::Driver)];
}

/// How closely a module follows its source. A case file always has the first, and the oracle uses
/// the others to learn more about the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Strictness {
    /// As the case's options ask.
    AsAsked,
    /// For LLVM IR: with the intrinsics rewritten that translators get wrong on some operands.
    Guarded,
    /// Unoptimised, with the source's lines, and with signed overflow left undefined.
    Literal,
    /// As `Literal`. An index outside an inner array is undefined too, and undefined behaviour that
    /// clang itself notices is an error.
    Checked,
    /// As `Literal`. Every warning is an error, and so is every extension of the language.
    Portable,
}

/// A file of code, with the language that its name tells.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelFile {
    pub language: Language,
    pub path: PathBuf,
}

/// A tool that turns LLVM IR into SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Translator {
    LlvmSpirv,
    Llc,
}

impl Translator {
    pub const ALL: [Self; 2] = [Self::LlvmSpirv, Self::Llc];

    pub fn other(self) -> Self {
        match self {
            Self::LlvmSpirv => Self::Llc,
            Self::Llc => Self::LlvmSpirv,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::LlvmSpirv => "llvm-spirv",
            Self::Llc => "llc",
        }
    }
}

/// A kernel or a recording, which a case either names or holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Text {
    File(PathBuf),
    Inline(Arc<SourceFile>),
}

impl Text {
    /// Returns the text. `span` is where the case gives it, for an error to point at.
    pub fn read(&self, span: &Span) -> Result<Arc<SourceFile>, Rejection> {
        match self {
            Self::File(path) => SourceFile::read(path)
                .map_err(|error| Rejection::unreadable(path, &error, Some(span))),
            Self::Inline(source) => Ok(Arc::clone(source)),
        }
    }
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
    /// The extensions of kernel files. The first for each language is the one that zediff writes.
    pub(super) const EXTENSIONS: [(&str, Self); 9] = [
        ("spv", Self::SpirvBinary),
        ("spvasm", Self::SpirvAssembly),
        ("spvasm64", Self::SpirvAssembly),
        ("spvasm32", Self::SpirvAssembly),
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

    /// Returns the usual file extension, without the dot.
    pub fn extension(self) -> &'static str {
        Self::EXTENSIONS
            .iter()
            .find(|(_, language)| *language == self)
            .map_or("txt", |(extension, _)| extension)
    }

    /// Tells a file's language from its extension.
    pub fn of_file(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::EXTENSIONS
            .iter()
            .find(|(known, _)| extension.eq_ignore_ascii_case(known))
            .map(|&(_, language)| language)
    }

    /// Returns the key of `[kernel]` that holds text in this language. A binary form has none.
    pub(super) fn inline_key(self) -> Option<&'static str> {
        Self::INLINE_KEYS
            .iter()
            .find(|(_, language)| *language == self)
            .map(|&(key, _)| key)
    }

    pub(super) fn of_inline_key(key: &str) -> Option<Self> {
        Self::INLINE_KEYS
            .iter()
            .find(|(known, _)| *known == key)
            .map(|&(_, language)| language)
    }
}
