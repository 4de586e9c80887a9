//! Handles are numbers that are looked up, never pointers, so a stale one gives an error.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{ZeResult, require};
use crate::in_program::level_zero::api::*;
use crate::in_program::{Handle, lock};

pub(super) const DRIVER: Handle = Handle(1);
pub(super) const DEVICE: Handle = Handle(2);
const FIRST_OBJECT: usize = 0x100;

/// A context has no state here: memory and objects that were made in one can be used in any other.
pub(super) static CONTEXTS: Table<()> = Table::new();

pub(super) fn check_driver(driver: Handle) -> ZeResult {
    require(driver == DRIVER, ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
}

pub(super) fn check_device(device: Handle) -> ZeResult {
    require(device == DEVICE, ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
}

pub(super) fn check_context(context: Handle) -> ZeResult {
    CONTEXTS.get(context).map(drop)
}

/// The live objects of one kind. The table is locked only to find an object, which has its own
/// locks and lives on while a command uses it.
pub(super) struct Table<T>(Mutex<BTreeMap<Handle, Arc<T>>>);

impl<T> Table<T> {
    pub(super) const fn new() -> Table<T> {
        Table(Mutex::new(BTreeMap::new()))
    }

    /// No handle is given out twice, even to objects of different kinds.
    pub(super) fn add(&self, object: T) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(FIRST_OBJECT);
        let handle = Handle(NEXT.fetch_add(1, Relaxed));
        lock(&self.0).insert(handle, Arc::new(object));
        handle
    }

    pub(super) fn get(&self, handle: Handle) -> ZeResult<Arc<T>> {
        let object = lock(&self.0).get(&handle).cloned();
        object.ok_or(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
    }

    pub(super) fn remove(&self, handle: Handle) -> ZeResult {
        let object = lock(&self.0).remove(&handle);
        object.map(drop).ok_or(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
    }
}
