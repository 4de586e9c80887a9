//! The code of a launch, as files that were written when the program built it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::code_folder::NoCode;
use crate::case::{Code, FrontEnd, KernelFile, Language, SpecConstant, Text};
use crate::diagnostic::Rejection;
use crate::element::ElementType;
use crate::ir::Ir;
use crate::recent::Recent;
use crate::source::SourceFile;

/// What messages call a source, which a program gives to its driver without a name.
const SOURCE_NAME: &str = "source.cl";
const REMEMBERED_MODULES: usize = 512;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub files: Files,
    /// The options for the driver.
    pub options: String,
    /// The bytes of each specialization constant, by SpecId.
    pub constants: Vec<(u32, Vec<u8>)>,
}

/// Files in one folder. Each is named for its contents, and never changes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Files {
    pub folder: OsString,
    /// The file that has the kernel.
    pub main: String,
    /// The files that are linked with it.
    pub libraries: Vec<String>,
    pub headers: Vec<String>,
}

/// The code of recent launches. It lets a thousand launches share one reading of their source.
pub struct Modules(Recent<Files, Code>);

impl Default for Modules {
    fn default() -> Self {
        Self(Recent::new(REMEMBERED_MODULES))
    }
}

impl Modules {
    pub(super) fn code(&self, files: &Files) -> Result<Code, Rejection> {
        match self.0.get(files) {
            Some(code) => Ok(code),
            None => Ok(self.0.get_or_insert(files, files.read()?)),
        }
    }
}

impl Files {
    /// Returns the main file's SPIR-V, with what it imports from the libraries.
    pub(super) fn linked_spirv(&self) -> Result<Vec<u8>, NoCode> {
        let read = |name: &String| {
            fs::read(Path::new(&self.folder).join(name))
                .map_err(|error| format!("the module cannot be read again: {error}"))
        };
        if self.libraries.is_empty() {
            return read(&self.main);
        }
        let parse = |name: &String| match zediff_reference::Module::from_binary(&read(name)?) {
            Ok(module) => Ok(Ir::of(&module)),
            Err(error) => Err(format!("a module cannot be linked: {error}")),
        };
        let mut main = parse(&self.main)?;
        let libraries = self.libraries.iter().map(parse).collect::<Result<_, _>>()?;
        main.link(libraries)
            .map_err(|error| format!("a module cannot be linked: {error}"))?;
        Ok(main.to_binary())
    }

    fn read(&self) -> Result<Code, Rejection> {
        let folder = PathBuf::from(&self.folder);
        let file = |name: &String| KernelFile {
            language: Language::of_file(Path::new(name)).unwrap_or(Language::SpirvBinary),
            path: folder.join(name),
        };
        let KernelFile { language, path } = file(&self.main);
        let text = if language == Language::OpenClC {
            let source = SourceFile::read(&path)
                .map_err(|error| Rejection::unreadable(&path, &error, None))?;
            Text::Inline(SourceFile::new(SOURCE_NAME, &source.text))
        } else {
            Text::File(path)
        };

        let mut code = Code::new(language, text, folder.clone());
        code.link = self.libraries.iter().map(file).collect();
        code.headers = self.headers.iter().map(|name| folder.join(name)).collect();
        code.is_captured = true;
        // A case can give a driver only one source, so several are compiled and linked by zediff.
        if language == Language::OpenClC && code.link.is_empty() {
            code.front_end = FrontEnd::Driver;
        }
        Ok(code)
    }
}

impl Module {
    /// Returns the constants as plain bits, since only the module knows their types.
    pub(super) fn spec_constants(&self) -> impl Iterator<Item = SpecConstant> {
        self.constants.iter().map(|(id, bytes)| SpecConstant {
            id: *id,
            ty: ElementType::U64,
            bits: bits_of(bytes),
        })
    }
}

/// Reads a constant of up to eight little-endian bytes.
pub fn bits_of(bytes: &[u8]) -> u64 {
    let mut bits = [0; size_of::<u64>()];
    for (slot, byte) in bits.iter_mut().zip(bytes) {
        *slot = *byte;
    }
    u64::from_le_bytes(bits)
}
