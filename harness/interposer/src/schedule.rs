//! The order in which a Level Zero driver without hardware runs commands.
//!
//! Both of the virtual GPU's drivers use this: the one in a program under `zediff run`, and the one
//! that is a library of its own. A command runs as soon as it may, inside the call that allows it.
//! Streams are named by the driver's handles.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_micros(200);

/// The state of an event or a fence. Its clones share that state.
#[derive(Clone, Debug, Default)]
pub struct Flag(Arc<AtomicBool>);

impl Flag {
    /// Makes a flag that is set or clear.
    pub fn new(is_set: bool) -> Flag {
        Flag(Arc::new(is_set.into()))
    }

    /// Sets or clears the flag.
    pub fn set(&self, is_set: bool) {
        self.0.store(is_set, SeqCst);
    }

    /// Whether the flag is set.
    pub fn is_set(&self) -> bool {
        self.0.load(SeqCst)
    }

    /// Waits for the flag for as long as a Level Zero timeout says, and returns whether it is set.
    /// Only another thread can set it, so the driver must not be locked.
    pub fn wait(&self, nanoseconds: u64) -> bool {
        let start = Instant::now();
        while !self.is_set() {
            if start.elapsed() >= Duration::from_nanos(nanoseconds) {
                return false;
            }
            thread::sleep(PAUSE);
        }
        true
    }
}

/// One entry of a command list.
#[derive(Clone, Debug)]
pub enum Command<W> {
    /// Holds up the later commands until this flag is set.
    Wait(Flag),
    /// Sets a flag.
    Signal(Flag),
    /// Clears a flag.
    Reset(Flag),
    /// Whatever the driver does itself.
    Work(W),
}

/// The commands that have not run yet.
#[derive(Debug)]
pub struct Schedule<W> {
    /// Only the queues and immediate lists that have commands left are here.
    streams: BTreeMap<usize, VecDeque<Command<W>>>,
}

impl<W> Default for Schedule<W> {
    fn default() -> Self {
        Self {
            streams: BTreeMap::new(),
        }
    }
}

impl<W> Schedule<W> {
    /// Adds commands to the end of a stream.
    pub fn submit(&mut self, stream: usize, commands: impl IntoIterator<Item = Command<W>>) {
        self.streams.entry(stream).or_default().extend(commands);
    }

    /// Returns a flag that is set once the commands that a stream has now have run.
    pub fn end_of(&mut self, stream: usize) -> Flag {
        let Some(commands) = self.streams.get_mut(&stream) else {
            return Flag::new(true);
        };
        let flag = Flag::default();
        commands.push_back(Command::Signal(flag.clone()));
        flag
    }

    /// Does as [`Self::end_of`] for each stream that has commands left.
    pub fn ends_of_all(&mut self) -> Vec<Flag> {
        let streams: Vec<_> = self.streams.keys().copied().collect();
        streams.into_iter().map(|it| self.end_of(it)).collect()
    }

    /// Goes on to the next work that may run. The driver must do it before it calls this again, and
    /// must call this until there is none.
    pub fn next_work(&mut self) -> Option<W> {
        let is_ready = |command: &Command<W>| match command {
            Command::Wait(flag) => flag.is_set(),
            _ => true,
        };
        loop {
            self.streams.retain(|_, commands| !commands.is_empty());
            let mut streams = self.streams.values_mut();
            let ready = streams.find(|it| it.front().is_some_and(is_ready))?;
            match ready.pop_front()? {
                Command::Wait(_) => {}
                Command::Signal(flag) => flag.set(true),
                Command::Reset(flag) => flag.set(false),
                Command::Work(work) => return Some(work),
            }
        }
    }
}

/// Puts a command between its waits and its signal.
pub fn with_events<W>(work: Option<W>, signal: Option<Flag>, waits: Vec<Flag>) -> Vec<Command<W>> {
    let mut commands: Vec<_> = waits.into_iter().map(Command::Wait).collect();
    commands.extend(work.map(Command::Work));
    commands.extend(signal.map(Command::Signal));
    commands
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn work_waits_for_its_own_stream_and_its_events_and_for_nothing_else() {
        let (from_host, between) = (Flag::default(), Flag::default());
        let mut schedule = Schedule::default();
        let run = |schedule: &mut Schedule<char>| {
            String::from_iter(iter::from_fn(|| schedule.next_work()))
        };
        schedule.submit(1, with_events(Some('c'), None, vec![between.clone()]));
        let signal = Some(between.clone());
        schedule.submit(2, with_events(Some('b'), signal, vec![from_host.clone()]));
        schedule.submit(1, with_events(Some('d'), None, Vec::new()));
        schedule.submit(3, with_events(Some('a'), None, Vec::new()));
        assert_eq!(run(&mut schedule), "a");
        let end_of_first = schedule.end_of(1);
        assert!(schedule.end_of(3).is_set() && !end_of_first.is_set());

        from_host.set(true);
        assert_eq!(run(&mut schedule), "bcd");
        assert!(end_of_first.is_set() && between.is_set());
    }

    #[test]
    fn a_stream_has_not_ended_while_its_last_work_runs() {
        let mut schedule = Schedule::default();
        schedule.submit(1, [Command::Work(())]);
        assert_eq!(schedule.next_work(), Some(()));
        let end = schedule.end_of(1);
        assert!(!end.is_set());
        assert_eq!(schedule.next_work(), None);
        assert!(end.is_set());
    }
}
