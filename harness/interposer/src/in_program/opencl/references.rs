//! Counts the references that the program holds to its objects.
//!
//! A destructor callback would be simpler, but with one PoCL 7.1 aborts now and then.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::in_program::{Handle, lock};

pub(super) struct References(Mutex<BTreeMap<Handle, u32>>);

impl References {
    pub(super) const fn new() -> References {
        References(Mutex::new(BTreeMap::new()))
    }

    /// Starts to count for a new object, unless its handle is null. Returns the handle.
    pub(super) fn note(&self, object: Handle) -> Handle {
        if !object.is_null() {
            lock(&self.0).insert(object, 1);
        }
        object
    }

    pub(super) fn is_live(&self, object: Handle) -> bool {
        lock(&self.0).contains_key(&object)
    }

    pub(super) fn retain(&self, object: Handle) {
        if let Some(references) = lock(&self.0).get_mut(&object) {
            *references += 1;
        }
    }

    pub(super) fn release(&self, object: Handle) {
        let mut objects = lock(&self.0);
        if let Some(references) = objects.get_mut(&object) {
            *references -= 1;
            if *references == 0 {
                objects.remove(&object);
            }
        }
    }
}
