//! A registry of shared values, such as clients or watches, each of which lives for as long as somebody holds it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub struct WeakMap<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for WeakMap<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> WeakMap<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().get(key)?.upgrade()
    }

    /// The value for `key`, made if there is none. Concurrent callers get the same value.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        self.usable_or_make(key, |_| true, make)
    }

    /// As [`get_or_make`](Self::get_or_make), but a value that is not usable is replaced.
    pub fn usable_or_make(
        &self,
        key: K,
        is_usable: impl FnOnce(&V) -> bool,
        make: impl FnOnce() -> V,
    ) -> Arc<V> {
        let mut entries = self.0.lock();
        if let Some(known) = entries.get(&key).and_then(Weak::upgrade).filter(|it| is_usable(it)) {
            return known;
        }
        // Dead entries are swept only when the map would have to grow, so sweeping costs no more than growing.
        if entries.len() == entries.capacity() {
            entries.retain(|_, value| value.strong_count() > 0);
        }
        let value = Arc::new(make());
        entries.insert(key, Arc::downgrade(&value));
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shared_while_it_is_held_and_usable() {
        let map = WeakMap::default();
        let first = map.get_or_make("a", || 1);
        assert_eq!(*map.get_or_make("a", || 2), 1);
        assert_eq!(*map.usable_or_make("a", |it| *it != *first, || 3), 3);
        assert_eq!(map.get(&"a"), None);
    }

    #[test]
    fn dead_entries_do_not_pile_up() {
        let map = WeakMap::default();
        (0..1000).for_each(|key| drop(map.get_or_make(key, || ())));
        assert!(map.0.lock().len() < 10);
    }
}
