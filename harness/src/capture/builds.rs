//! The code that a program has given to its drivers, and what it has built of that.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use zediff_interposer::protocol::{
    Build, BuildId, Code, CodeId, Constant, ConstantSize, Input, Parameter, Step,
};
use zediff_reference::Type;
use zediff_virtual_gpu::EmbeddedSource;

use super::code_folder::{CodeFolder, NoCode, hash};
use super::headers::{self, Search};
use super::module::{Files, Module};
use crate::case::{HostOptions, Language, is_local_pointer};
use crate::text;

const SPIRV_MAGIC: u32 = rspirv::spirv::MAGIC_NUMBER;
const UNKNOWN_BINARY: &str = "the program loaded a native binary that it did not build in this \
                              run, so there is no source or SPIR-V; turn off its cache of binaries";
const UNSEEN_BUILD: &str = "zediff did not see how the kernel was built";

pub struct Builds {
    files: CodeFolder,
    codes: Vec<Stored>,
    builds: Vec<Result<Built, NoCode>>,
    /// The build that each native binary is of, by the binary's hash.
    binaries: HashMap<String, BuildId>,
    /// Making a module of several units reads them all.
    linked: HashMap<(BuildId, String), Result<Module, NoCode>>,
}

#[derive(Clone)]
enum Stored {
    File(Language, String),
    Binary(BuildId),
    /// The SPIR-V that a native binary holds, and the options that it was compiled with.
    Embedded {
        file: String,
        options: String,
    },
    Missing(NoCode),
}

#[derive(Clone, Default)]
struct Built {
    units: Vec<Unit>,
    link_options: String,
}

/// One source or SPIR-V module, as it was compiled.
#[derive(Clone)]
struct Unit {
    language: Language,
    file: String,
    headers: Vec<String>,
    options: String,
    constants: Vec<Constant>,
}

impl Builds {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            files: CodeFolder::new(folder),
            codes: Vec::new(),
            builds: Vec::new(),
            binaries: HashMap::new(),
            linked: HashMap::new(),
        }
    }

    pub fn add_code(&mut self, code: &Code) -> CodeId {
        let stored = match code {
            Code::Source(text) => {
                // Programs often count the NUL into a source's length.
                let end = text
                    .iter()
                    .rposition(|&byte| byte != 0)
                    .map_or(0, |last| last + 1);
                self.store_code(Language::OpenClC, &text[..end])
            }
            Code::Binary(bytes) if is_spirv(bytes) => self.store_code(Language::SpirvBinary, bytes),
            Code::Binary(bytes) => match self.binaries.get(&hash(bytes)) {
                Some(&build) => Stored::Binary(build),
                None => self.store_source_of(bytes),
            },
        };
        self.codes.push(stored);
        CodeId(self.codes.len() as u32 - 1)
    }

    pub fn add_binary(&mut self, build: BuildId, bytes: &[u8]) {
        self.binaries.insert(hash(bytes), build);
    }

    pub fn add_build(&mut self, build: &Build) -> BuildId {
        self.builds.push(self.resolve(build));
        BuildId(self.builds.len() as u32 - 1)
    }

    /// Returns the code of a build, for a launch of this kernel.
    pub fn module(&mut self, build: Option<BuildId>, kernel: &str) -> Result<Module, NoCode> {
        let id = build.ok_or(UNSEEN_BUILD)?;
        let built = self.built(id)?;
        if built.units.len() == 1 {
            return self.link(built.clone(), kernel);
        }
        let key = (id, kernel.to_owned());
        if !self.linked.contains_key(&key) {
            self.linked
                .insert(key.clone(), self.link(built.clone(), kernel));
        }
        self.linked[&key].clone()
    }

    /// Returns the code of a build as a compiler is to get it: once for each unit that has kernels.
    pub fn parts(&self, build: BuildId) -> Result<Vec<Module>, NoCode> {
        let built = self.built(build).map_err(|reason| match reason.as_str() {
            UNKNOWN_BINARY => "an input is not SPIR-V".to_owned(),
            _ => reason,
        })?;
        if built.units.len() == 1 {
            return Ok(vec![self.link(built.clone(), "")?]);
        }
        let mut parts = Vec::new();
        for unit in &built.units {
            let module = self.files.parse(&unit.file);
            let module = module.ok_or("an input is not SPIR-V that can be linked")?;
            if let Some(kernel) = module.entry_points().first() {
                parts.push(self.link(built.clone(), kernel)?);
            }
        }
        Ok(parts)
    }

    fn built(&self, id: BuildId) -> Result<&Built, NoCode> {
        let built = self.builds.get(id.0 as usize).ok_or(UNSEEN_BUILD)?;
        built.as_ref().map_err(Clone::clone)
    }

    fn code(&self, id: CodeId) -> Result<&Stored, NoCode> {
        Ok(self.codes.get(id.0 as usize).ok_or(UNSEEN_BUILD)?)
    }

    fn resolve(&self, build: &Build) -> Result<Built, NoCode> {
        let mut built = Built::default();
        for input in &build.inputs {
            let earlier = match input {
                Input::Built(id) => *id,
                Input::Code(code, constants) => match self.code(*code)? {
                    Stored::Binary(id) => *id,
                    Stored::Missing(reason) => return Err(reason.clone()),
                    Stored::Embedded { file, options } => {
                        built.units.push(Unit {
                            options: options.clone(),
                            ..self.unit(Language::SpirvBinary, file, &[], build)?
                        });
                        continue;
                    }
                    Stored::File(language, file) => {
                        built
                            .units
                            .push(self.unit(*language, file, constants, build)?);
                        continue;
                    }
                },
            };
            let earlier = self.built(earlier)?;
            built.units.extend_from_slice(&earlier.units);
            built.link_options += &earlier.link_options;
        }
        if build.step == Step::Link && matches!(build.inputs[..], [Input::Built(_), ..]) {
            // The other options of a link, such as -create-library, mean nothing to a build.
            for option in build.options.split_whitespace() {
                if option.starts_with("-cl-") {
                    built.link_options += &format!(" {option}");
                }
            }
        }
        Ok(built)
    }

    fn unit(
        &self,
        language: Language,
        file: &str,
        constants: &[Constant],
        build: &Build,
    ) -> Result<Unit, NoCode> {
        let options = HostOptions::parse(&build.options);
        let mut unit = Unit {
            language,
            file: file.to_owned(),
            headers: Vec::new(),
            options: options.without_folders,
            constants: constants.to_vec(),
        };
        if language != Language::OpenClC {
            return Ok(unit);
        }

        let directory = Path::new(&build.directory);
        let mut search = Search {
            given: Vec::new(),
            folders: options
                .folders
                .iter()
                .map(|it| directory.join(it))
                .collect(),
        };
        search.folders.push(directory.to_owned());
        for header in &build.headers {
            if let Stored::File(_, file) = self.code(header.code)? {
                search
                    .given
                    .push((header.name.clone(), self.files.read(file)?));
            }
        }

        let gathered = search.gather(self.files.read(file)?);
        unit.file = self.files.store(language, gathered.source.as_bytes())?;
        let mut needs_folders = headers::has_computed_include(&gathered.source);
        for (name, text) in gathered.headers {
            needs_folders |= headers::has_computed_include(&text);
            self.files.write(&name, text.as_bytes())?;
            unit.headers.push(name);
        }
        if needs_folders {
            for folder in &search.folders {
                let option = text::shell_line(["-I", &folder.to_string_lossy()]);
                unit.options += &format!(" {option}");
            }
        }
        Ok(unit)
    }

    fn link(&self, mut built: Built, kernel: &str) -> Result<Module, NoCode> {
        if built.units.len() > 1 {
            let main = built
                .units
                .iter()
                .position(|unit| self.has_kernel(unit, kernel));
            built.units.swap(0, main.unwrap_or(0));
            self.equalise_options(&mut built.units)?;
        }
        let (main, libraries) = built.units.split_first().ok_or(UNSEEN_BUILD)?;
        let all_constants = built.units.iter().flat_map(|unit| &unit.constants);
        let mut constants: Vec<_> = all_constants.map(|it| (it.id, it.value.clone())).collect();
        constants.sort_by_key(|(id, _)| *id);
        constants.dedup_by_key(|(id, _)| *id);
        let headers = built.units.iter().flat_map(|unit| &unit.headers);
        Ok(Module {
            files: Files {
                folder: self.files.path.clone().into(),
                main: main.file.clone(),
                libraries: libraries.iter().map(|unit| unit.file.clone()).collect(),
                headers: headers.cloned().collect(),
            },
            options: format!("{}{}", main.options, built.link_options),
            constants,
        })
    }

    pub fn defines_kernel(&self, build: BuildId, kernel: &str) -> bool {
        let has_it = |built: &Built| built.units.iter().any(|it| self.has_kernel(it, kernel));
        self.built(build).is_ok_and(has_it)
    }

    fn has_kernel(&self, unit: &Unit, kernel: &str) -> bool {
        if unit.language == Language::OpenClC {
            let name = regex_lite::escape(kernel);
            let definition = text::pattern(&format!(r"kernel\b[^;{{}}]*\b{name}\s*\([^;{{}}]*\{{"));
            return self
                .files
                .read(&unit.file)
                .is_ok_and(|it| definition.is_match(&it));
        }
        let module = self.files.parse(&unit.file);
        module.is_some_and(|module| module.entry_points().contains(&kernel))
    }

    pub fn constant_sizes(&self, code: CodeId) -> Option<Vec<ConstantSize>> {
        let constants = self.files.parse(self.spirv_file(code)?)?.spec_constants();
        let size_of = |(id, ty): &(u32, Type)| ConstantSize {
            id: *id,
            size: ty.size(),
        };
        Some(constants.iter().map(size_of).collect())
    }

    /// Returns `None` if the reference cannot read the kernel, which then gets that as its verdict.
    pub fn parameters(&self, build: BuildId, kernel: &str) -> Option<Vec<Parameter>> {
        let units = &self.built(build).ok()?.units;
        let unit = units.iter().find(|unit| self.has_kernel(unit, kernel))?;
        let describe = |zediff_reference::Parameter { ty, .. }: &_| {
            if is_local_pointer(ty) {
                Parameter::Local
            } else {
                Parameter::Value(ty.size())
            }
        };
        let kernel = self.files.parse(&unit.file)?.kernel(kernel, &[]).ok()?;
        Some(kernel.parameters().iter().map(describe).collect())
    }

    fn spirv_file(&self, code: CodeId) -> Option<&String> {
        match self.code(code) {
            Ok(Stored::File(Language::SpirvBinary, file)) => Some(file),
            _ => None,
        }
    }

    /// A case has one set of options for all its sources, so macros that differ go into the texts.
    fn equalise_options(&self, units: &mut [Unit]) -> Result<(), NoCode> {
        if units.iter().all(|unit| unit.options == units[0].options) {
            return Ok(());
        }
        for unit in units {
            let options = HostOptions::parse(&unit.options);
            if unit.language == Language::OpenClC && !options.definitions.is_empty() {
                let text = format!(
                    "{}#line 1\n{}",
                    options.definitions,
                    self.files.read(&unit.file)?
                );
                unit.file = self.files.store(unit.language, text.as_bytes())?;
            }
            unit.options = options.without_definitions;
        }
        Ok(())
    }

    fn store_source_of(&self, native_binary: &[u8]) -> Stored {
        let source = EmbeddedSource::of(native_binary).filter(|it| is_spirv(&it.spirv));
        let Some(EmbeddedSource { spirv, options, .. }) = source else {
            return Stored::Missing(UNKNOWN_BINARY.to_owned());
        };
        match self.files.store(Language::SpirvBinary, &spirv) {
            Ok(file) => Stored::Embedded { file, options },
            Err(reason) => Stored::Missing(reason),
        }
    }

    fn store_code(&self, language: Language, bytes: &[u8]) -> Stored {
        match self.files.store(language, bytes) {
            Ok(file) => Stored::File(language, file),
            Err(reason) => Stored::Missing(reason),
        }
    }
}

fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&SPIRV_MAGIC.to_le_bytes()) || bytes.starts_with(&SPIRV_MAGIC.to_be_bytes())
}
