//! Builds modules from SPIR-V or from a native binary.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use super::kernel::Kernel;
use super::state::State;
use super::validate::{ZeResult, c_array, c_string, non_null, require};
use crate::cache::{self, unusable_output};
use crate::compiler::{Compiled, Compiler, DriverRelease};
use crate::executable::Executable;
use crate::extension::{Mishap, SourceBuild};
use crate::platform::GpuTarget;
use crate::recording::{Recording, RecordingError};
use crate::spirv::Binary;

pub struct Module {
    context: ze_context_handle_t,
    executable: Arc<Executable>,
    /// The text of this recording is the module's native binary.
    pub recording: Recording,
    /// Callers of `zeModuleGetKernelNames` keep pointers to these names.
    pub kernel_names: Vec<CString>,
}

impl Module {
    fn load(context: ze_context_handle_t, recording: Recording) -> Result<Self, RecordingError> {
        let executable = Executable::load(&recording)?;
        let kernel_names = executable
            .kernels
            .iter()
            .map(|kernel| CString::new(kernel.info.name.as_str()).unwrap_or_default())
            .collect();
        Ok(Self {
            context,
            executable: Arc::new(executable),
            recording,
            kernel_names,
        })
    }

    /// Loads a zebin, or the text of a recording.
    fn load_native(
        context: ze_context_handle_t,
        target: GpuTarget,
        bytes: &[u8],
    ) -> Result<Self, RecordingError> {
        let recording = if Recording::is_zebin(bytes) {
            Recording::from_zebin(bytes, String::new())?
        } else {
            Recording::parse(&String::from_utf8_lossy(bytes))?
        };
        recording.check_target(target)?;
        Self::load(context, recording)
    }

    pub fn create_kernel(&self, name: &CStr) -> ZeResult<Kernel> {
        let index = self
            .kernel_names
            .iter()
            .position(|known| known.as_c_str() == name)
            .ok_or(Code::ERROR_INVALID_KERNEL_NAME)?;
        Ok(Kernel::new(self.context, self.executable.clone(), index))
    }
}

impl State {
    /// Builds the module that `desc` describes, and puts the build log in `log`.
    ///
    /// # Safety
    /// The descriptor's pointers must be as the specification says.
    pub unsafe fn create_module(
        &mut self,
        context: ze_context_handle_t,
        desc: &ze_module_desc_t,
        log: &mut String,
    ) -> ZeResult<Module> {
        // SAFETY: the input is null, or has `inputSize` bytes.
        let input = non_null(unsafe { c_array(desc.pInputModule, desc.inputSize) })?;
        require(!input.is_empty(), Code::ERROR_INVALID_SIZE)?;

        match desc.format {
            ZE_MODULE_FORMAT_NATIVE => {
                Module::load_native(context, self.target, input).map_err(|error| {
                    *log = error.to_string();
                    Code::ERROR_INVALID_NATIVE_BINARY
                })
            }
            ZE_MODULE_FORMAT_IL_SPIRV => {
                let mut spirv = Binary::parse(input).ok_or(Code::ERROR_INVALID_ARGUMENT)?;
                // SAFETY: the constants are null or valid.
                if let Some(constants) = unsafe { desc.pConstants.as_ref() } {
                    // SAFETY: their arrays are as the specification says.
                    unsafe { specialize(&mut spirv, constants) }?;
                }
                // SAFETY: the flags are null or a C string.
                let options = unsafe { c_string(desc.pBuildFlags) }.unwrap_or_default();
                self.compile(context, &spirv.to_bytes(), &options.to_string_lossy(), log)
            }
            _ => Err(Code::ERROR_INVALID_ENUMERATION),
        }
    }

    /// Compiles SPIR-V whose specialization constants are set.
    fn compile(
        &mut self,
        context: ze_context_handle_t,
        spirv: &[u8],
        options: &str,
        log: &mut String,
    ) -> ZeResult<Module> {
        let timeout = self.build_time.unwrap_or(self.limits.time);
        let build = self
            .chosen_compiler()
            .and_then(|compiler| cache::build(compiler, spirv, options, timeout));
        if let Err(death @ Mishap::CompilerDied(_)) = &build {
            *log = death.build_log();
        }
        let build = build.map_err(|mishap| self.record_failure(mishap))?;
        *log = build.log;

        let code = build.code.ok_or(Code::ERROR_MODULE_BUILD_FAILURE)?;
        Module::load(context, code.recording)
            .map_err(|error| self.record_failure(unusable_output(error)))
    }

    /// Compiles OpenCL C. The result is not cached, since it may depend on headers.
    pub fn compile_source(&mut self, source: &str, options: &str) -> Result<SourceBuild, Mishap> {
        let timeout = self.build_time.unwrap_or(self.limits.time);
        let compiler = self.chosen_compiler()?;
        let Compiled { zebin, log } = compiler.compile_source(source, options, timeout)?;

        let mut native_binary = None;
        if let Some(zebin) = zebin {
            let recording = compiler.record(&zebin);
            let text = recording.and_then(|recording| recording.to_text());
            native_binary = Some(text.map_err(unusable_output)?);
        }
        Ok(SourceBuild { native_binary, log })
    }

    /// Returns the release of Intel's driver whose promises this driver makes.
    pub fn driver_release(&mut self) -> DriverRelease {
        // Finding a compiler takes time, which zediff does not spend on a replay.
        if self.is_called_by_zediff && self.compiler.is_none() {
            return DriverRelease::default();
        }
        match self.chosen_compiler() {
            Ok(compiler) => DriverRelease::of(&compiler.versions),
            Err(_) => DriverRelease::default(),
        }
    }

    /// Returns the compiler that the caller chose, or else finds the system's.
    fn chosen_compiler(&mut self) -> Result<&Compiler, Mishap> {
        let compiler = match self.compiler.take() {
            Some(compiler) => compiler,
            None => Compiler::open_for_emulator(None, self.target)
                .map_err(|reason| Mishap::Unsupported(reason.to_string()))?,
        };
        Ok(self.compiler.insert(compiler))
    }
}

/// Makes the given values the module's defaults, because `ocloc` takes no specialization constants.
///
/// # Safety
/// The arrays of `constants` must be as the specification says.
unsafe fn specialize(spirv: &mut Binary, constants: &ze_module_constants_t) -> ZeResult {
    let count = constants.numConstants as usize;
    if count == 0 {
        return Ok(());
    }
    // SAFETY: the array is null, or has `count` entries.
    let ids = non_null(unsafe { c_array(constants.pConstantIds, count) })?;
    // SAFETY: the array is null, or has `count` entries.
    let values = non_null(unsafe { c_array(constants.pConstantValues, count) })?;

    spirv.specialize(|spec_id, size| {
        let index = ids.iter().position(|&id| id == spec_id)?;
        // SAFETY: each value has the size of its constant's type.
        let value = unsafe { c_array(values[index].cast::<u8>(), size) }?;
        let mut bytes = [0; size_of::<u64>()];
        bytes[..size].copy_from_slice(value);
        Some(u64::from_le_bytes(bytes))
    });
    Ok(())
}
