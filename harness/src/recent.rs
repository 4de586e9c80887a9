//! A small cache of the values that were used most recently.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// Keys are only compared, so they need no hash, and a large key that is shared costs little.
pub struct Recent<K, V> {
    capacity: usize,
    /// The latest comes first.
    entries: Mutex<VecDeque<(K, V)>>,
}

impl<K: PartialEq, V: Clone> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            entries: Mutex::default(),
        }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let mut entries = self.entries.lock();
        move_to_front(&mut entries, key).cloned()
    }

    /// Returns the value that the key has already, or else gives it this one.
    pub fn get_or_insert(&self, key: &K, value: V) -> V
    where
        K: Clone,
    {
        let mut entries = self.entries.lock();
        if let Some(found) = move_to_front(&mut entries, key) {
            return found.clone();
        }
        entries.truncate(self.capacity - 1);
        entries.push_front((key.clone(), value.clone()));
        value
    }

    pub fn remove(&self, key: &K) {
        self.entries.lock().retain(|(other, _)| other != key);
    }
}

fn move_to_front<'a, K: PartialEq, V>(entries: &'a mut VecDeque<(K, V)>, key: &K) -> Option<&'a V> {
    let index = entries.iter().position(|(other, _)| other == key)?;
    let entry = entries.remove(index)?;
    entries.push_front(entry);
    Some(&entries[0].1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_value_that_was_used_longest_ago_goes_first() {
        let cache = Recent::new(2);
        cache.get_or_insert(&'a', 1);
        cache.get_or_insert(&'b', 2);
        assert_eq!(cache.get_or_insert(&'a', 9), 1);
        cache.get_or_insert(&'c', 3);
        let values = ['a', 'b', 'c'].map(|key| cache.get(&key));
        assert_eq!(values, [Some(1), None, Some(3)]);
    }
}
