//! Builds a program's modules, and loads its native binaries.
//!
//! A program can copy to and from a module's variables, and keep their addresses. So a module that
//! has any gets addresses of its own, and the program's process keeps their memory.

use std::sync::atomic::Ordering::Relaxed;

use zediff_interposer::protocol::virtual_gpu::{self, ModuleId, Variable};
use zediff_interposer::protocol::{MemoryKind, Region};
use zediff_level_zero::Code;

use super::{Gpu, properties};
use crate::cache::{self, MachineCode, unusable_output};
use crate::executable::Executable;
use crate::extension::Mishap;
use crate::recording::RecordingError;
use crate::spirv::Binary;
use crate::zebin::{Placement, Symbols};

/// The native binary of one module is its zebin. That of several linked modules is this prefix, and
/// then the list of their zebins.
const SEVERAL_ZEBINS: &[u8] = b"zediff: linked zebins\n";

/// Machine code that is ready to run.
pub struct Module {
    pub(super) executable: Executable,
    /// The memory that the program's process keeps for the module, as it is at first.
    pub(super) sections: Vec<Region>,
    zebin: Vec<u8>,
    symbols: Symbols,
}

/// Why there is no module.
#[non_exhaustive]
pub struct BuildFailure {
    /// What the program's call returns.
    pub code: Code,
    /// The build log.
    pub log: String,
}

impl BuildFailure {
    /// Makes the failure that has this code and this log.
    pub fn new(code: Code, log: impl ToString) -> Self {
        let log = log.to_string();
        Self { code, log }
    }
}

impl From<Mishap> for BuildFailure {
    fn from(mishap: Mishap) -> Self {
        Self::new(mishap.nearest_code(), mishap.build_log())
    }
}

impl Gpu {
    /// Builds a module, and returns it with the log. Each constant is a SpecId and its bits.
    pub fn build(
        &self,
        spirv: &[u8],
        options: &str,
        constants: &[(u32, u64)],
    ) -> Result<(Module, String), BuildFailure> {
        let Some(mut binary) = Binary::parse(spirv) else {
            let log = "the module is not whole SPIR-V";
            return Err(BuildFailure::new(Code::ERROR_INVALID_ARGUMENT, log));
        };
        binary.specialize_with(constants);
        let timeout = self.limits.time;
        let build = cache::build(&self.compiler, &binary.to_bytes(), options, timeout)?;
        let Some(code) = build.code else {
            return Err(BuildFailure::new(
                Code::ERROR_MODULE_BUILD_FAILURE,
                build.log,
            ));
        };
        let module = self.place(code).map_err(unusable_output)?;
        Ok((module, build.log))
    }

    /// Loads what [`native_binary`] or `ocloc` has made.
    pub fn load(&self, binary: &[u8]) -> Result<Vec<Module>, BuildFailure> {
        let zebins = match binary.strip_prefix(SEVERAL_ZEBINS) {
            Some(list) => postcard::from_bytes(list).map_err(invalid_binary)?,
            None => vec![binary],
        };
        let load = |zebin| self.load_zebin(zebin);
        zebins.into_iter().map(load).collect()
    }

    fn load_zebin(&self, zebin: &[u8]) -> Result<Module, BuildFailure> {
        let recording = self.compiler.record(zebin).map_err(invalid_binary)?;
        recording
            .check_target(self.target)
            .map_err(invalid_binary)?;
        let zebin = zebin.to_vec();
        self.place(MachineCode { zebin, recording })
            .map_err(invalid_binary)
    }

    fn place(&self, code: MachineCode) -> Result<Module, RecordingError> {
        let mut symbols = Symbols::of(&code.zebin)?;
        let mut recording = code.recording;
        if symbols.has_variables {
            let start = self.next_variables.fetch_add(symbols.data_bytes, Relaxed);
            let placement = Placement::From(start);
            recording = self.compiler.record_at(&code.zebin, placement)?;
            for variable in &mut symbols.variables {
                variable.address = variable.address.wrapping_add(start);
            }
        }
        let executable = Executable::load(&recording)?;
        let mut sections = Vec::new();
        if symbols.has_variables {
            for mut data in recording.data.into_iter().filter(|it| it.size > 0) {
                data.bytes.resize(data.size as usize, 0);
                sections.push(Region {
                    kind: MemoryKind::Device,
                    parent: None,
                    start: data.address,
                    span: data.size,
                    bytes: data.bytes,
                });
            }
        }
        Ok(Module {
            executable,
            sections,
            zebin: code.zebin,
            symbols,
        })
    }
}

fn invalid_binary(reason: impl ToString) -> BuildFailure {
    BuildFailure::new(Code::ERROR_INVALID_NATIVE_BINARY, reason)
}

impl Module {
    /// Tells the program's process of the module, which will be known by `id`.
    pub fn describe(&self, id: ModuleId) -> virtual_gpu::Module {
        let symbols = &self.symbols.variables;
        let mut variables = Vec::new();
        for access in &self.executable.host_accesses {
            if let Some(symbol) = symbols.iter().find(|it| it.name == access.device_name) {
                let name = access.host_name.clone();
                variables.push(Variable { name, ..*symbol });
            }
        }
        variables.extend_from_slice(symbols);

        let kernels = self.executable.kernels.iter();
        virtual_gpu::Module {
            id,
            kernels: kernels.map(properties::of_kernel).collect(),
            missing_import: self.symbols.missing_import.clone(),
            sections: self.sections.clone(),
            variables,
        }
    }
}

/// Returns one native binary that holds all the modules.
pub fn native_binary(modules: &[&Module]) -> Vec<u8> {
    if let [module] = modules {
        return module.zebin.clone();
    }
    let zebins: Vec<_> = modules.iter().map(|module| &module.zebin).collect();
    postcard::to_extend(&zebins, SEVERAL_ZEBINS.to_vec()).unwrap_or_default()
}
