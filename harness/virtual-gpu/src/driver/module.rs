//! Modules, and kernels with the settings of their next launch.

use std::ffi::CString;
use std::sync::Arc;
use std::time::Duration;

use zediff_level_zero::Code;
use zediff_level_zero::sys::*;

use super::device::MAX_GROUP_SIZE;
use super::memory::Heap;
use super::{State, Status, require};
use crate::cache;
use crate::compiler::{Compiled, Compiler, TARGET};
use crate::extension::Mishap;
use crate::image::{self, Image, Parameter};
use crate::payload::Argument;
use crate::recording::{Recording, RecordingError};
use crate::zeinfo::MemoryPlace;

pub struct Module {
    context: ze_context_handle_t,
    image: Arc<Image>,
    /// Its text is this driver's native binary.
    pub recording: Recording,
    /// Callers keep pointers to these.
    pub names: Vec<CString>,
}

#[derive(Clone)]
pub struct Kernel {
    pub context: ze_context_handle_t,
    pub image: Arc<Image>,
    index: usize,
    pub arguments: Vec<Option<Argument>>,
    pub group_size: Option<[u32; 3]>,
    pub offset: [u32; 3],
    pub indirect_access: u32,
}

impl State {
    /// Compiles SPIR-V whose specialization constants are set. `log` gets the compiler's words.
    pub(super) fn compile(
        &mut self,
        spirv: &[u8],
        options: &str,
        log: &mut String,
    ) -> Status<(Image, Recording)> {
        let compiler = self
            .compiler
            .take()
            .map_or_else(|| Compiler::find(None, TARGET), Ok);
        let compiler = compiler.map_err(|lack| self.fail(Mishap::Unsupported(lack.to_string())))?;
        let built = machine_code(
            self.compiler.insert(compiler),
            spirv,
            options,
            self.limits.build_time,
        );
        let recording;
        (recording, *log) = built.map_err(|mishap| self.fail(mishap))?;
        let recording = recording.ok_or(Code::ERROR_MODULE_BUILD_FAILURE)?;
        let image = Image::load(&recording).map_err(|error| self.fail(unusable(error)))?;
        Ok((image, recording))
    }
}

/// The code, unless the compiler refused the module, and what it said.
fn machine_code(
    compiler: &Compiler,
    spirv: &[u8],
    options: &str,
    time: Duration,
) -> Result<(Option<Recording>, String), Mishap> {
    let entry = cache::Entry::of(compiler, spirv, options);
    if let Some((recording, log)) = entry.as_ref().and_then(cache::Entry::read) {
        return Ok((Some(recording), log));
    }
    let Compiled { zebin, log } = compiler.compile(spirv, options, time)?;
    let Some(zebin) = zebin else {
        return Ok((None, log));
    };
    let mut recording =
        Recording::from_zebin(&zebin, compiler.versions.to_string()).map_err(unusable)?;
    (recording.spirv, recording.build_options) = (spirv.to_vec(), Some(options.to_owned()));
    let _ = entry.map(|entry| entry.write(&recording, &log));
    Ok((Some(recording), log))
}

fn unusable(error: RecordingError) -> Mishap {
    Mishap::Unsupported(format!(
        "the emulator cannot use the compiler's output: {error}"
    ))
}

/// Loads a zebin, or the text of a recording.
pub fn load_native(bytes: &[u8]) -> Result<(Image, Recording), RecordingError> {
    let recording = match Recording::is_zebin(bytes) {
        true => Recording::from_zebin(bytes, String::new())?,
        false => Recording::parse(&String::from_utf8_lossy(bytes))?,
    };
    Ok((Image::load(&recording)?, recording))
}

impl Module {
    pub fn new(context: ze_context_handle_t, image: Image, recording: Recording) -> Self {
        let names = image
            .kernels
            .iter()
            .map(|kernel| CString::new(&*kernel.info.name).unwrap_or_default())
            .collect();
        Self {
            context,
            image: Arc::new(image),
            recording,
            names,
        }
    }

    pub fn kernel(&self, name: &std::ffi::CStr) -> Status<Kernel> {
        let index = self
            .names
            .iter()
            .position(|known| **known == *name)
            .ok_or(Code::ERROR_INVALID_KERNEL_NAME)?;
        Ok(Kernel {
            context: self.context,
            image: self.image.clone(),
            index,
            arguments: vec![None; self.image.kernels[index].parameters.len()],
            group_size: None,
            offset: [0; 3],
            indirect_access: 0,
        })
    }
}

impl Kernel {
    pub fn code(&self) -> &image::Kernel {
        &self.image.kernels[self.index]
    }

    pub fn set_group_size(&mut self, size: [u32; 3]) -> Status {
        let required = self.code().info.execution_env.required_work_group_size;
        let items = size.into_iter().fold(1, u32::saturating_mul);
        let fits =
            (1..=MAX_GROUP_SIZE).contains(&items) && (required == [0; 3] || required == size);
        require(fits, Code::ERROR_INVALID_GROUP_SIZE_DIMENSION)?;
        self.group_size = Some(size);
        Ok(())
    }

    /// `value` has `size` bytes, where it is given.
    pub fn set_argument(
        &mut self,
        index: usize,
        size: usize,
        value: Option<&[u8]>,
        heap: &Heap,
    ) -> Status {
        let parameter = *self
            .code()
            .parameters
            .get(index)
            .ok_or(Code::ERROR_INVALID_KERNEL_ARGUMENT_INDEX)?;
        let wrong_size = Code::ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
        self.arguments[index] = Some(match (parameter, value) {
            (Parameter::Unused, _) => Argument::Bytes(Vec::new()),
            (Parameter::Local, None) => Argument::Local(size.try_into().map_err(|_| wrong_size)?),
            (Parameter::Pointer, _) => {
                require(size == size_of::<u64>(), wrong_size)?;
                let pointer = Argument::Bytes(value.unwrap_or(&[0; 8]).to_vec());
                if let Some(address @ 1..) = pointer.address() {
                    heap.start_of(self.context, address, 1)?;
                }
                pointer
            }
            (
                Parameter::Value {
                    used,
                    size: declared,
                },
                Some(bytes),
            ) => {
                require(
                    size >= used && declared.is_none_or(|declared| declared == size),
                    wrong_size,
                )?;
                Argument::Bytes(bytes.to_vec())
            }
            (Parameter::Local, Some(_)) | (Parameter::Value { .. }, None) => {
                return Err(Code::ERROR_INVALID_ARGUMENT);
            }
        });
        Ok(())
    }

    pub fn describe(&self, out: &mut ze_kernel_properties_t) {
        let info = &self.code().info;
        let (environment, memory) = (&info.execution_env, |place| {
            info.thread_memory(place) as u32
        });
        let [x, y, z] = environment.required_work_group_size;
        *out = ze_kernel_properties_t {
            pNext: out.pNext,
            numKernelArgs: self.arguments.len() as u32,
            requiredGroupSizeX: x,
            requiredGroupSizeY: y,
            requiredGroupSizeZ: z,
            requiredSubgroupSize: environment.required_sub_group_size,
            maxSubgroupSize: environment.simd_size,
            maxNumSubgroups: MAX_GROUP_SIZE / environment.simd_size.max(1),
            localMemSize: environment.slm_size,
            privateMemSize: memory(MemoryPlace::Global),
            spillMemSize: memory(MemoryPlace::Scratch),
            ..Default::default()
        };
    }
}
