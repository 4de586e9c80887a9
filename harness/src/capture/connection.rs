//! Follows the messages of one process of the program, and puts its launches together.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use zediff_interposer::protocol::virtual_gpu::{self, Attempt, Built, Change, ModuleId, Request};
use zediff_interposer::protocol::{
    BuildEnd, BuildId, DeviceId, End, Geometry, Inputs, Launch, MAX_LAUNCH_BYTES, Message,
    Unchecked,
};
use zediff_interposer::wire::Wire;
use zediff_level_zero::Code;

use super::VirtualGpu;
use super::backlog::Backlog;
use super::builds::Builds;
use super::registry::{KernelName, Registry};
use super::submission::{Content, Subject, Submission};
use crate::case::Ending;

/// How a launch ended and the regions that it changed, or why that is not known.
type Outcome = Result<(Ending, Vec<Option<Vec<u8>>>), String>;

/// What the connections of a run have in common.
pub struct Shared {
    pub registry: Mutex<Registry>,
    pub builds: Mutex<Builds>,
    pub virtual_gpu: Option<VirtualGpu>,
    pub backlog: Backlog,
    /// The bugs in zediff that have ended a connection.
    pub errors: Mutex<Vec<String>>,
    pub failed_builds: AtomicU64,
    pub timeout: Duration,
}

pub struct Connection<'a> {
    shared: &'a Shared,
    socket: &'a UnixStream,
    /// The launches that have been announced and have not ended, by their numbers.
    launches: BTreeMap<u64, (Launch, Option<Inputs>)>,
    builds: Vec<(BuildId, DeviceId)>,
    /// The virtual GPU's modules that go when the process does.
    modules: HashSet<ModuleId>,
}

impl<'a> Connection<'a> {
    /// Serves a process until it ends. `is_cut` is set if zediff hangs up on it before that.
    pub fn serve(shared: &'a Shared, socket: &'a UnixStream, is_cut: &AtomicBool) {
        let mut connection = Self {
            shared,
            socket,
            launches: BTreeMap::new(),
            builds: Vec::new(),
            modules: HashSet::new(),
        };
        let mut reader = BufReader::with_capacity(1 << 16, socket);
        let error = loop {
            if let Err(error) = Message::read(&mut reader).and_then(|it| connection.handle(it)) {
                break error;
            }
        };
        tracing::debug!(%error, "a process of the program has gone");
        let has_ended = !is_cut.load(SeqCst) && error.kind() != io::ErrorKind::OutOfMemory;
        connection.finish(has_ended);
    }

    fn handle(&mut self, message: Message) -> io::Result<()> {
        let Shared {
            registry, builds, ..
        } = self.shared;
        match message {
            Message::Device(device) => {
                let id = registry.lock().add_device(device);
                self.answer(&id)?;
            }
            Message::Kernel(name) => {
                let kernel = registry.lock().add_kernel(name);
                self.answer(&kernel)?;
            }
            Message::Code(code) => {
                let id = builds.lock().add_code(&code);
                self.answer(&id)?;
            }
            Message::Build(build) => {
                let id = builds.lock().add_build(&build);
                self.answer(&id)?;
                self.builds.push((id, build.device));
            }
            Message::BuildEnd(id, end) => {
                let index = self.builds.iter().position(|(other, _)| *other == id);
                let ended = index.map(|index| self.builds.remove(index));
                if let (Some((id, device)), BuildEnd::Failed) = (ended, end) {
                    self.submit_build(id, device, KernelName::default());
                }
            }
            Message::KernelMissing(build, device, name) => {
                if builds.lock().defines_kernel(build, &name) {
                    let mut registry = registry.lock();
                    let id = registry.add_kernel(name).id;
                    let kernel = registry.kernel(id).cloned().unwrap_or_default();
                    drop(registry);
                    self.submit_build(build, device, kernel);
                }
            }
            Message::Binary(build, bytes) => builds.lock().add_binary(build, &bytes),
            Message::ConstantSizes(code) => {
                let sizes = builds.lock().constant_sizes(code);
                self.answer(&sizes.unwrap_or_default())?;
            }
            Message::Parameters(build, kernel) => {
                let name = registry.lock().kernel(kernel).cloned().unwrap_or_default();
                let parameters = builds.lock().parameters(build, &name.mangled);
                self.answer(&parameters.unwrap_or_default())?;
            }
            Message::VirtualGpu(request) => {
                let gpu = self.shared.virtual_gpu.as_ref();
                self.serve_request(gpu.ok_or(io::ErrorKind::InvalidData)?, request)?;
            }
            Message::Launch(launch) => {
                self.launches.insert(launch.position.number, (launch, None));
            }
            Message::Inputs(number, inputs) => {
                if let Some((_, slot)) = self.launches.get_mut(&number) {
                    *slot = Some(inputs);
                }
            }
            Message::End(number, end) => {
                if let Some((launch, inputs)) = self.launches.remove(&number) {
                    self.end_launch(&launch, inputs, end);
                }
            }
        }
        Ok(())
    }

    fn serve_request(&mut self, gpu: &VirtualGpu, request: Request) -> io::Result<()> {
        match request {
            Request::Build(build) => {
                let parts = self.shared.builds.lock().parts(build);
                self.answer_build(gpu.build(parts))?;
            }
            Request::Load(binary) => self.answer_build(gpu.load(&binary))?,
            Request::Binary(modules) => self.answer(&gpu.native_binary(&modules))?,
            Request::Destroy(module) => {
                self.modules.remove(&module);
                gpu.destroy(module);
            }
            Request::Launch(launch) => self.run_launch(gpu, launch)?,
            Request::Tolerated(violation, place) => gpu.warn_of_violation(violation, &place),
        }
        Ok(())
    }

    fn answer_build(&mut self, built: Built) -> io::Result<()> {
        self.modules.extend(built.modules.iter().map(|it| it.id));
        self.answer(&built)
    }

    /// Runs a launch on the virtual GPU. One that fails gets a result even if it is not selected.
    fn run_launch(&mut self, gpu: &VirtualGpu, launch: virtual_gpu::Launch) -> io::Result<()> {
        let ran = gpu.launch(&launch);
        let answered = self.answer(&ran.answer);
        let Attempt::Over(launched) = ran.answer else {
            return answered;
        };
        let number = launch.origin.position.number;
        let is_selected = self.launches.remove(&number).is_some();
        let has_failed = launched.status != Code::SUCCESS.0 || launched.failed_asserts.is_some();
        if !is_selected && !has_failed {
            return answered;
        }

        let mut regions = launch.regions;
        regions.truncate(launch.regions_of_arguments as usize);
        let bytes: u64 = regions.iter().map(|it| it.bytes.len() as u64).sum();
        let outcome = if bytes > MAX_LAUNCH_BYTES {
            Err(describe(Unchecked::TooLarge(bytes), self.shared.timeout))
        } else {
            let pairs = regions.iter().zip(&launched.changes);
            let results = pairs.map(|(region, changes)| after_changes(&region.bytes, changes));
            Ok((ran.ending, results.collect()))
        };
        let inputs = Inputs {
            geometry: Geometry::of_level_zero(
                launch.groups,
                launch.group_size,
                launch.offset,
                ran.sub_group_size,
            ),
            arguments: launch.arguments,
            regions,
        };
        let origin = Launch {
            has_fresh_variables: ran.had_fresh_variables,
            ..launch.origin
        };
        self.submit_launch(&origin, Some(inputs), outcome);
        answered
    }

    fn answer(&mut self, value: &impl Wire) -> io::Result<()> {
        let mut bytes = Vec::new();
        value.write(&mut bytes)?;
        self.socket.write_all(&bytes)
    }

    fn end_launch(&self, launch: &Launch, inputs: Option<Inputs>, end: End) {
        let timeout = self.shared.timeout;
        let outcome = match end {
            End::Refused => return,
            End::Unchecked(reason) => Err(describe(reason, timeout)),
            End::Finished(results) => Ok((Ending::Finished, results)),
            End::Failed(code) => {
                let message = format!("in the program, the launch ended with the error {code}");
                Ok((Ending::Crashed(message), Vec::new()))
            }
            End::TimedOut => {
                let message = format!("in the program, the launch had not ended after {timeout:?}");
                Ok((Ending::Hung(message), Vec::new()))
            }
        };
        self.submit_launch(launch, inputs, outcome);
    }

    /// Hands on what the process was doing when it went.
    fn finish(mut self, has_ended: bool) {
        for (launch, inputs) in std::mem::take(&mut self.launches).into_values() {
            let outcome = if has_ended {
                let message = "the program's process ended during this launch";
                Ok((Ending::Crashed(message.to_owned()), Vec::new()))
            } else {
                Err("zediff could not follow this process to the end of the launch".to_owned())
            };
            self.submit_launch(&launch, inputs, outcome);
        }
        if let Some(gpu) = &self.shared.virtual_gpu {
            for &module in &self.modules {
                gpu.destroy(module);
            }
        }
        if has_ended {
            for &(id, device) in &self.builds {
                self.submit_build(id, device, KernelName::default());
            }
        }
    }

    fn submit_launch(&self, launch: &Launch, inputs: Option<Inputs>, outcome: Outcome) {
        let registry = self.shared.registry.lock();
        let (Some(device), Some(kernel)) = (
            registry.device(launch.device).cloned(),
            registry.kernel(launch.kernel).cloned(),
        ) else {
            return;
        };
        drop(registry);

        let module = self
            .shared
            .builds
            .lock()
            .module(launch.build, &kernel.mangled);
        let content = module.and_then(|module| {
            let (ending, results) = outcome?;
            let inputs = inputs.ok_or("the program ended before the launch's memory was copied")?;
            Content::of_launch(module, launch, inputs, ending, results)
        });
        let subject = Subject::Launch {
            number: launch.position.number,
            of_kernel: launch.position.of_kernel,
        };
        self.shared.backlog.push(Submission {
            subject,
            kernel,
            device,
            content,
        });
    }

    /// `kernel` is the one that the build has dropped, or has an empty name if the build failed.
    fn submit_build(&self, id: BuildId, device: DeviceId, kernel: KernelName) {
        let module = self.shared.builds.lock().module(Some(id), &kernel.mangled);
        let device = self.shared.registry.lock().device(device).cloned();
        if let (Ok(module), Some(device)) = (module, device) {
            let number = self.shared.failed_builds.fetch_add(1, SeqCst) + 1;
            self.shared.backlog.push(Submission {
                subject: Subject::FailedBuild { number },
                kernel,
                device,
                content: Ok(Content::of_build(module)),
            });
        }
    }
}

/// Returns the new contents of a region, if they have changed.
fn after_changes(before: &[u8], changes: &[Change]) -> Option<Vec<u8>> {
    if changes.is_empty() {
        return None;
    }
    let mut after = before.to_vec();
    for Change { offset, bytes } in changes {
        after[*offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
    Some(after)
}

fn describe(reason: Unchecked, timeout: Duration) -> String {
    match reason {
        Unchecked::TooLarge(bytes) => format!(
            "the launch reaches {} MiB of memory or more, and the limit is {} MiB",
            bytes.div_ceil(1 << 20),
            MAX_LAUNCH_BYTES >> 20
        ),
        Unchecked::OutOfMemory => {
            "the program had no room for a copy of the launch's memory".into()
        }
        Unchecked::CopyFailed(code) => {
            format!("the driver gave the error {code} when the launch's memory was copied")
        }
        Unchecked::Blocked => format!("the work before the launch had not ended after {timeout:?}"),
        Unchecked::WaitsForHost => {
            "the launch waits for an event that the program signals only later".into()
        }
        Unchecked::Inseparable => {
            "the launch is submitted in a way that leaves no moment to copy its memory".into()
        }
    }
}
