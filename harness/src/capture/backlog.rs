//! The launches that wait for their verdicts. When too many do, the program has to wait as well.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};

use super::Submission;

const MAX_LAUNCHES: usize = 256;
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Backlog {
    state: Mutex<State>,
    has_room: Condvar,
    has_news: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Submission>,
    bytes: usize,
    is_closed: bool,
}

impl Backlog {
    /// Waits until there is room. A launch of any size fits into a backlog that is not full yet.
    pub fn push(&self, submission: Submission) {
        let mut state = self.state.lock();
        while !state.is_closed && (state.waiting.len() >= MAX_LAUNCHES || state.bytes >= MAX_BYTES)
        {
            self.has_room.wait(&mut state);
        }
        state.bytes += submission.size();
        state.waiting.push_back(submission);
        self.has_news.notify_one();
    }

    /// Waits for the next launch. Returns `None` once the backlog is closed and empty.
    pub fn pop(&self) -> Option<Submission> {
        let mut state = self.state.lock();
        while state.waiting.is_empty() && !state.is_closed {
            self.has_news.wait(&mut state);
        }
        let submission = state.waiting.pop_front()?;
        state.bytes -= submission.size();
        self.has_room.notify_one();
        Some(submission)
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.has_news.notify_all();
        self.has_room.notify_all();
    }
}
