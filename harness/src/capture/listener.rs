//! The folder that a program finds the interposer in, and the socket on which zediff listens to it.

use std::fs::{self, File};
use std::io;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Pid, getpid, test_kill_process};
use zediff_host::scratch::Scratch;
use zediff_interposer::counters::Counters;
use zediff_interposer::protocol::{Api, Settings};
use zediff_interposer::wire::Wire;
use zediff_interposer::{LIBRARY, files};

use super::builds::Builds;
use super::connection::{Connection, Shared};
use super::registry::Registry;
use super::{KernelFilter, Submission, Variables, VirtualGpu};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::verdict::Verdict;
use crate::{internal_error, text};

const CODE_FOLDER: &str = "code";
/// How long other processes of the program may go on after its first has ended.
const TIME_TO_FOLLOW: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(10);

/// Everything that it takes to capture the launches of one program.
pub struct Capture {
    shared: Arc<Shared>,
    counters: &'static Counters,
    variables: Variables,
    acceptor: Mutex<Option<JoinHandle<()>>>,
    peers: Arc<Mutex<Vec<Peer>>>,
    folder: File,
    _scratch: Scratch,
}

/// What the interposer has counted, whether or not it was selected.
pub struct Counts {
    pub opencl_launches: u64,
    pub level_zero_launches: u64,
    pub has_opened_level_zero: bool,
    pub has_old_loader: bool,
}

/// A process of the program.
struct Peer {
    process: Option<Pid>,
    socket: Arc<UnixStream>,
    is_cut: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Capture {
    pub fn start(
        settings: &Settings,
        filter: KernelFilter,
        virtual_gpu: Option<VirtualGpu>,
    ) -> Result<Self, Rejection> {
        let cannot = |error: String| Diagnostic::new(format!("cannot capture launches: {error}"));
        // A shortage comes with its own remedy.
        let scratch = Scratch::create().map_err(|shortage| cannot(shortage.to_string()));
        let started = scratch.and_then(|scratch| {
            Self::start_in(scratch, settings, filter, virtual_gpu)
                .map_err(|error| cannot(error.to_string()).remedy("set TMPDIR to another folder"))
        });
        started.map_err(|diagnostic| diagnostic.with_verdict(Verdict::Unsupported))
    }

    fn start_in(
        scratch: Scratch,
        settings: &Settings,
        filter: KernelFilter,
        virtual_gpu: Option<VirtualGpu>,
    ) -> io::Result<Self> {
        let path = scratch.path();
        check_can_load_from(path)?;
        let interposer = path.join(files::LIBRARY);
        fs::write(&interposer, LIBRARY)?;
        let mut encoded = Vec::new();
        settings.write(&mut encoded)?;
        fs::write(path.join(files::SETTINGS), encoded)?;
        let counters = Counters::map(&File::create_new(path.join(files::COUNTERS))?)?;
        fs::create_dir(path.join(CODE_FOLDER))?;
        let folder = File::open(path)?;
        let listener = UnixListener::bind(socket_in(&folder))?;

        let variables = Variables::new(&interposer);
        let shared = Arc::new(Shared {
            registry: Mutex::new(Registry::new(filter, variables.clone())),
            builds: Mutex::new(Builds::new(path.join(CODE_FOLDER))),
            virtual_gpu,
            backlog: Default::default(),
            errors: Mutex::default(),
            failed_builds: AtomicU64::new(0),
            timeout: Duration::from_millis(settings.timeout_ms),
        });
        let peers = Arc::default();
        let acceptor = {
            let (shared, peers) = (Arc::clone(&shared), Arc::clone(&peers));
            thread::Builder::new().spawn(move || accept(&listener, &shared, &peers))?
        };
        Ok(Self {
            shared,
            counters,
            variables,
            acceptor: Mutex::new(Some(acceptor)),
            peers,
            folder,
            _scratch: scratch,
        })
    }

    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// Waits for the next launch to end. Returns `None` after [`Self::stop`] and the last launch.
    pub fn next(&self) -> Option<Submission> {
        self.shared.backlog.pop()
    }

    pub fn counts(&self) -> Counts {
        Counts {
            opencl_launches: self.counters.launches(Api::OpenCl),
            level_zero_launches: self.counters.launches(Api::LevelZero),
            has_opened_level_zero: self.counters.has_opened_level_zero(),
            has_old_loader: self.counters.has_old_loader(),
        }
    }

    /// What the user has been told of the program's calls to the virtual GPU.
    pub fn warnings(&self) -> Vec<String> {
        let gpu = self.shared.virtual_gpu.as_ref();
        gpu.map(VirtualGpu::warnings).unwrap_or_default()
    }

    /// Reads what the program's processes have sent, and stops listening. Returns what may have been
    /// missed, in words. Another thread must go on taking launches meanwhile.
    pub fn stop(&self) -> Vec<String> {
        let deadline = Instant::now() + TIME_TO_FOLLOW;
        while self.peers.lock().iter().any(Peer::is_running) && Instant::now() < deadline {
            thread::sleep(PAUSE);
        }
        // Connections are accepted in order, so this one comes after all of the program's.
        if let Some(acceptor) = self.acceptor.lock().take()
            && UnixStream::connect(socket_in(&self.folder)).is_ok()
        {
            let _ = acceptor.join();
        }

        let peers = std::mem::take(&mut *self.peers.lock());
        let mut running = 0;
        for peer in &peers {
            if peer.is_running() {
                peer.is_cut.store(true, SeqCst);
                running += 1;
            }
            // What has been sent can still be read after this.
            let _ = peer.socket.shutdown(Shutdown::Both);
        }
        for peer in peers {
            let _ = peer.thread.join();
        }
        self.shared.backlog.close();

        let errors = self.shared.errors.lock();
        let describe = |error| format!("the later launches of a process, after {error}");
        let mut missed: Vec<_> = errors.iter().map(describe).collect();
        if running > 0 {
            let processes = text::counted(running, "process");
            missed.push(format!(
                "the later launches of {processes} that outlived the program"
            ));
        }
        missed
    }
}

impl Peer {
    fn start(socket: UnixStream, process: Option<Pid>, shared: &Arc<Shared>) -> io::Result<Self> {
        let socket = Arc::new(socket);
        let is_cut = Arc::new(AtomicBool::new(false));
        let work = {
            let (shared, socket, is_cut) = (shared.clone(), socket.clone(), is_cut.clone());
            move || {
                let served = internal_error::catch(|| Connection::serve(&shared, &socket, &is_cut));
                if let Err(error) = served {
                    shared.errors.lock().push(error.to_diagnostic().message);
                }
                // The process must not be left waiting for an answer.
                let _ = socket.shutdown(Shutdown::Both);
            }
        };
        Ok(Self {
            process,
            socket,
            is_cut,
            thread: thread::Builder::new().spawn(work)?,
        })
    }

    /// A forked child can keep the socket of a dead process open, and a dead process that nobody
    /// waits for keeps its id. So both must be there.
    fn is_running(&self) -> bool {
        let mut sockets = [PollFd::new(&self.socket, PollFlags::RDHUP)];
        let is_open = poll(&mut sockets, Some(&Timespec::default())) == Ok(0);
        is_open && self.process.is_none_or(|id| test_kill_process(id).is_ok())
    }
}

/// Accepts connections until one comes from this very process.
fn accept(listener: &UnixListener, shared: &Arc<Shared>, peers: &Mutex<Vec<Peer>>) {
    loop {
        let accepted = listener.accept();
        peers.lock().retain(|peer| !peer.thread.is_finished());
        let Ok((socket, _)) = accepted else {
            // There are too many open files, until some process of the program ends.
            thread::sleep(PAUSE);
            continue;
        };
        let process = socket_peercred(&socket).ok().map(|peer| peer.pid);
        if process == Some(getpid()) {
            return;
        }
        peers.lock().extend(Peer::start(socket, process, shared));
    }
}

/// The path of a socket has at most 107 bytes, and that of the folder can be longer.
fn socket_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{}", folder.as_raw_fd(), files::SOCKET).into()
}

/// A loader passes over a library that it cannot load, and says nothing.
fn check_can_load_from(folder: &Path) -> io::Result<()> {
    let name = folder.parent().unwrap_or(folder).display().to_string();
    if name.contains([':', ',']) {
        let message = format!("loaders would take the `:` or `,` in {name} for a separator");
        return Err(io::Error::other(message));
    }
    if statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other(format!("{name} is mounted with noexec")));
    }
    Ok(())
}
