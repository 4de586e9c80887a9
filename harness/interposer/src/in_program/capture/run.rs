//! The run of zediff that this process belongs to.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::connection::Connection;
use super::system;
use crate::counters::{Counters, Position};
use crate::files;
use crate::in_program::lock;
use crate::protocol::{
    Api, BuildId, DeviceId, End, Inputs, Kernel, Launch, Message, Region, Settings, Variable,
};
use crate::wire::Wire;

pub(crate) struct Run {
    pub(crate) settings: Settings,
    pub(crate) counters: &'static Counters,
    folder: PathBuf,
    connection: Mutex<Option<Connection>>,
    /// The virtual GPU's launches have a connection of their own, so that no build holds them up.
    engine_connection: Mutex<Option<Connection>>,
    kernels: Mutex<HashMap<String, Kernel>>,
    is_over: AtomicBool,
}

static RUN: OnceLock<Option<Run>> = OnceLock::new();

impl Run {
    /// The run, even if zediff has gone since it was first looked for.
    pub(crate) fn started() -> Option<&'static Run> {
        RUN.get_or_init(Run::find).as_ref()
    }

    /// The run, while zediff listens.
    pub(crate) fn current() -> Option<&'static Run> {
        Run::started().filter(|run| !run.is_over.load(Relaxed))
    }

    fn find() -> Option<Run> {
        let library = system::library_at((&raw const RUN).cast())?;
        let folder = library.parent()?.to_owned();
        let settings = fs::read(folder.join(files::SETTINGS)).ok()?;
        let counters = folder.join(files::COUNTERS);
        let counters = File::options().read(true).write(true).open(counters).ok()?;
        Some(Run {
            settings: Settings::read(&mut settings.as_slice()).ok()?,
            counters: Counters::map(&counters).ok()?,
            folder,
            connection: Mutex::default(),
            engine_connection: Mutex::default(),
            kernels: Mutex::default(),
            is_over: AtomicBool::new(false),
        })
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.settings.timeout_ms)
    }

    /// Sends a message that has no answer.
    pub(crate) fn tell(&self, message: &Message) {
        self.talk(&self.connection, |connection| connection.send(message));
    }

    /// Sends a message and returns the answer, unless zediff has gone.
    pub(crate) fn ask<Answer: Wire>(&self, message: &Message) -> Option<Answer> {
        self.talk(&self.connection, |connection| connection.ask(message))
    }

    /// Does as [`Self::tell`] for a message about a launch on the virtual GPU.
    pub(crate) fn tell_engine(&self, message: &Message) {
        self.talk(&self.engine_connection, |it| it.send(message));
    }

    /// Does as [`Self::ask`] for a message about a launch on the virtual GPU.
    pub(crate) fn ask_engine<Answer: Wire>(&self, message: &Message) -> Option<Answer> {
        self.talk(&self.engine_connection, |it| it.ask(message))
    }

    fn talk<T>(
        &self,
        connection: &Mutex<Option<Connection>>,
        exchange: impl FnOnce(&mut Connection) -> io::Result<T>,
    ) -> Option<T> {
        let mut connection = lock(connection);
        if self.is_over.load(Relaxed) {
            return None;
        }
        if !connection.as_ref().is_some_and(Connection::is_own) {
            *connection = Connection::open(&self.folder).ok();
        }
        let result = connection.as_mut().and_then(|it| exchange(it).ok());
        self.is_over.fetch_or(result.is_none(), Relaxed);
        result
    }

    /// What zediff says of the kernels with this name.
    pub(crate) fn kernel(&self, name: String) -> Option<Kernel> {
        if let Some(kernel) = lock(&self.kernels).get(&name) {
            return Some(*kernel);
        }
        let kernel = self.ask(&Message::Kernel(name.clone()))?;
        lock(&self.kernels).insert(name, kernel);
        Some(kernel)
    }

    /// Whether any later launch of this kernel can be selected.
    pub(crate) fn may_select(&self, kernel: Kernel) -> bool {
        let next = self.counters.next(kernel.id);
        let settings = &self.settings;
        kernel.is_selected
            && next.number <= settings.last_launch
            && next.of_kernel <= settings.per_kernel
    }

    /// Counts a launch that is about to be submitted.
    pub(crate) fn count(&'static self, api: Api, kernel: Kernel) -> Counted {
        let position = self.counters.count(api, kernel.id);
        Counted {
            run: self,
            api,
            kernel,
            position,
        }
    }
}

/// A launch that has its number.
#[derive(Clone, Copy)]
pub(crate) struct Counted {
    pub(crate) run: &'static Run,
    api: Api,
    kernel: Kernel,
    pub(crate) position: Position,
}

impl Counted {
    pub(crate) fn is_selected(&self) -> bool {
        self.kernel.is_selected && self.run.settings.selects(self.position)
    }

    /// Tells zediff of the launch. [`Counted::end`] must follow.
    pub(crate) fn announce(&self, origin: Origin) {
        self.run.tell(&Message::Launch(Launch {
            position: self.position,
            device: origin.device,
            kernel: self.kernel.id,
            build: origin.build,
            has_fresh_variables: origin.has_fresh_variables,
        }));
    }

    /// Tells zediff what the launch starts from, and gives its memory back.
    pub(crate) fn start(&self, inputs: Inputs) -> Vec<Region> {
        let message = Message::Inputs(self.position.number, inputs);
        self.run.tell(&message);
        match message {
            Message::Inputs(_, inputs) => inputs.regions,
            _ => Vec::new(),
        }
    }

    pub(crate) fn end(&self, end: End) {
        let is_refused = end == End::Refused;
        self.run.tell(&Message::End(self.position.number, end));
        if is_refused {
            self.take_back();
        }
    }

    /// Gives the number back, because the driver refused the launch.
    pub(crate) fn take_back(&self) {
        let counters = self.run.counters;
        counters.take_back(self.api, self.kernel.id, self.position);
    }
}

/// Where a launch runs, and which code.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) device: DeviceId,
    pub(crate) build: Option<BuildId>,
    pub(crate) has_fresh_variables: bool,
}

pub(crate) fn directory() -> OsString {
    std::env::current_dir().unwrap_or_default().into()
}

pub(crate) fn environment() -> Vec<Variable> {
    let variables = std::env::vars_os();
    variables
        .map(|(name, value)| Variable { name, value })
        .collect()
}
