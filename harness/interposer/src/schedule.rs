//! The order in which a Level Zero driver without hardware runs commands.
//!
//! Both of the virtual GPU's drivers use this: the one in a program under `zediff run`, and the one
//! that is a library of its own. A command runs as soon as it may, inside the call that allows it.
//! Streams and flags are named by the driver's handles.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::thread;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_micros(200);

/// One entry of a command list. A flag is an event or a fence.
#[derive(Clone, Debug)]
pub enum Command<W> {
    /// Holds up the later commands until this flag is set.
    Wait(usize),
    /// Sets a flag.
    Signal(usize),
    /// Clears a flag.
    Reset(usize),
    /// Whatever the driver does itself.
    Work(W),
}

/// The flags of a driver, and the commands that have not run yet.
#[derive(Debug)]
pub struct Schedule<W> {
    /// Only the queues and immediate lists that have commands left are here.
    streams: BTreeMap<usize, VecDeque<Command<W>>>,
    flags: BTreeSet<usize>,
}

impl<W> Default for Schedule<W> {
    fn default() -> Self {
        Self {
            streams: BTreeMap::new(),
            flags: BTreeSet::new(),
        }
    }
}

impl<W> Schedule<W> {
    /// Adds commands to the end of a stream.
    pub fn submit(&mut self, stream: usize, commands: impl IntoIterator<Item = Command<W>>) {
        self.streams.entry(stream).or_default().extend(commands);
    }

    /// Sets or clears a flag.
    pub fn set(&mut self, flag: usize, is_set: bool) {
        if is_set {
            self.flags.insert(flag);
        } else {
            self.flags.remove(&flag);
        }
    }

    /// Whether a flag is set.
    pub fn is_set(&self, flag: usize) -> bool {
        self.flags.contains(&flag)
    }

    /// Whether all the commands of a stream have run.
    pub fn is_idle(&self, stream: usize) -> bool {
        self.streams.get(&stream).is_none_or(VecDeque::is_empty)
    }

    /// Goes on to the next work that may run. The driver must do it before it calls this again.
    pub fn next_work(&mut self) -> Option<W> {
        loop {
            let flags = &self.flags;
            let is_ready = |command: &Command<W>| match command {
                Command::Wait(flag) => flags.contains(flag),
                _ => true,
            };
            self.streams.retain(|_, commands| !commands.is_empty());
            let mut streams = self.streams.values_mut();
            let ready = streams.find(|it| it.front().is_some_and(is_ready))?;
            match ready.pop_front()? {
                Command::Wait(_) => {}
                Command::Signal(flag) => self.set(flag, true),
                Command::Reset(flag) => self.set(flag, false),
                Command::Work(work) => return Some(work),
            }
        }
    }
}

/// Puts a command between its waits and its signal. A signal of 0 is none.
pub fn with_events<W>(work: Option<W>, signal: usize, waits: &[usize]) -> Vec<Command<W>> {
    let mut commands: Vec<_> = waits.iter().copied().map(Command::Wait).collect();
    commands.extend(work.map(Command::Work));
    if signal != 0 {
        commands.push(Command::Signal(signal));
    }
    commands
}

/// Asks `is_done` until it holds or fails, for as long as a Level Zero timeout says. Only another
/// thread can bring that about, so the driver must not be locked between the questions.
pub fn wait_until<E>(
    nanoseconds: u64,
    mut is_done: impl FnMut() -> Result<bool, E>,
) -> Result<bool, E> {
    let start = Instant::now();
    while !is_done()? {
        if start.elapsed() >= Duration::from_nanos(nanoseconds) {
            return Ok(false);
        }
        thread::sleep(PAUSE);
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn work_waits_for_its_own_stream_and_its_events_and_for_nothing_else() {
        let (from_host, between) = (10, 11);
        let mut schedule = Schedule::default();
        let run = |schedule: &mut Schedule<char>| {
            String::from_iter(iter::from_fn(|| schedule.next_work()))
        };
        schedule.submit(1, with_events(Some('c'), 0, &[between]));
        schedule.submit(2, with_events(Some('b'), between, &[from_host]));
        schedule.submit(1, with_events(Some('d'), 0, &[]));
        schedule.submit(3, with_events(Some('a'), 0, &[]));
        assert_eq!(run(&mut schedule), "a");
        assert!(schedule.is_idle(3) && !schedule.is_idle(1));

        schedule.set(from_host, true);
        assert_eq!(run(&mut schedule), "bcd");
        assert!(schedule.is_idle(1) && schedule.is_set(between));
    }
}
