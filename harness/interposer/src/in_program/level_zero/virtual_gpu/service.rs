//! What the driver gets from zediff. Without zediff there is no device.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::ZeResult;
use crate::in_program::capture::run::Run;
use crate::in_program::level_zero::api::*;
use crate::in_program::lock;
use crate::protocol::Message;
use crate::protocol::virtual_gpu::{Properties, Request, Violation};
use crate::wire::Wire;

pub(super) fn run() -> ZeResult<&'static Run> {
    Run::current().ok_or(ZE_RESULT_ERROR_DEVICE_LOST)
}

pub(super) fn properties() -> ZeResult<&'static Properties> {
    let properties = Run::started().and_then(|run| run.settings.virtual_gpu.as_ref());
    properties.ok_or(ZE_RESULT_ERROR_UNINITIALIZED)
}

pub(super) fn ask<Answer: Wire>(request: Request) -> ZeResult<Answer> {
    let answer = run()?.ask(&Message::VirtualGpu(request));
    answer.ok_or(ZE_RESULT_ERROR_DEVICE_LOST)
}

pub(super) fn tell(request: Request) {
    if let Some(run) = Run::current() {
        run.tell(&Message::VirtualGpu(request));
    }
}

/// Has zediff warn of the first violation of each kind. `place` says where it happened.
pub(super) fn tolerate(violation: Violation, place: impl FnOnce() -> String) {
    static SEEN: Mutex<BTreeSet<Violation>> = Mutex::new(BTreeSet::new());
    let is_first = lock(&SEEN).insert(violation);
    if is_first {
        tell(Request::Tolerated(violation, place()));
    }
}
