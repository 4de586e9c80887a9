//! The counts of launches, in a file that every process of the program maps.
//!
//! With these, a launch learns its number and whether it is selected without a word to zediff.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::mapping;
use crate::protocol::{Api, KernelId};

/// The most kernel names that one run can count.
pub const MAX_KERNELS: usize = 1 << 20;

/// The contents of the file. All zeros is the start of a run.
#[repr(C)]
pub struct Counters {
    last_number: AtomicU64,
    opencl_launches: AtomicU64,
    level_zero_launches: AtomicU64,
    level_zero_starts: AtomicU64,
    old_loaders: AtomicU64,
    last_of_kernel: [AtomicU64; MAX_KERNELS],
}

/// The place of a launch in the run, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// Its place among all launches.
    pub number: u64,
    /// Its place among the launches of kernels with the same name.
    pub of_kernel: u64,
}
crate::wire::wire_struct!(Position: number, of_kernel);

impl Counters {
    /// Maps `file`, which must be open for reading and writing, until the process ends.
    pub fn map(file: &File) -> io::Result<&'static Counters> {
        let size = size_of::<Counters>();
        file.set_len(size as u64)?;
        let address = mapping::of_file(file, size)?;
        // SAFETY: the mapping is aligned, large enough and never removed, and it holds only
        // atomics, for which any bytes are valid.
        Ok(unsafe { &*address.cast() })
    }

    /// Counts a launch that is about to be submitted.
    pub fn count(&self, api: Api, kernel: KernelId) -> Position {
        self.of_api(api).fetch_add(1, SeqCst);
        Position {
            number: self.last_number.fetch_add(1, SeqCst) + 1,
            of_kernel: self.of_kernel(kernel).fetch_add(1, SeqCst) + 1,
        }
    }

    /// The place that a launch would get now.
    pub fn next(&self, kernel: KernelId) -> Position {
        Position {
            number: self.last_number.load(SeqCst) + 1,
            of_kernel: self.of_kernel(kernel).load(SeqCst) + 1,
        }
    }

    /// Takes back the count of a launch that the driver refused. If another thread has counted a
    /// launch since, the number stays unused.
    pub fn take_back(&self, api: Api, kernel: KernelId, position: Position) {
        self.of_api(api).fetch_sub(1, SeqCst);
        let counts = [
            (&self.last_number, position.number),
            (self.of_kernel(kernel), position.of_kernel),
        ];
        for (counter, count) in counts {
            let _ = counter.compare_exchange(count, count - 1, SeqCst, SeqCst);
        }
    }

    /// How many launches were submitted through `api`.
    pub fn launches(&self, api: Api) -> u64 {
        self.of_api(api).load(SeqCst)
    }

    /// Notes that a process has listed the devices of Level Zero.
    pub fn note_level_zero(&self) {
        self.level_zero_starts.fetch_add(1, SeqCst);
    }

    /// Whether any process has listed the devices of Level Zero.
    pub fn has_opened_level_zero(&self) -> bool {
        self.level_zero_starts.load(SeqCst) > 0
    }

    /// Notes that a process has a Level Zero loader which is too old for SYCL.
    pub fn note_old_loader(&self) {
        self.old_loaders.fetch_add(1, SeqCst);
    }

    /// Whether any process has had a Level Zero loader which is too old for SYCL.
    pub fn has_old_loader(&self) -> bool {
        self.old_loaders.load(SeqCst) > 0
    }

    fn of_api(&self, api: Api) -> &AtomicU64 {
        match api {
            Api::OpenCl => &self.opencl_launches,
            Api::LevelZero => &self.level_zero_launches,
        }
    }

    fn of_kernel(&self, kernel: KernelId) -> &AtomicU64 {
        &self.last_of_kernel[(kernel.0 as usize).min(MAX_KERNELS - 1)]
    }
}
