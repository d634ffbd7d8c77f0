//! Following many paths through the same documents.

use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;

use serde_json::Value;

use super::{Path, Segment};

/// A list, by its address, and the fields of a key.
type ListAndFields = (usize, Vec<String>);

/// [`Path::get`] searches a list for each key, which for a path to every item takes quadratic time. This
/// indexes each list once.
#[derive(Default)]
pub struct Lookup<'a> {
    positions: RefCell<HashMap<ListAndFields, HashMap<Segment, usize>>>,
    /// The documents outlive it, so no address is used twice.
    documents: PhantomData<RefCell<&'a Value>>,
}

impl<'a> Lookup<'a> {
    pub fn get(&self, path: &Path, root: &'a Value) -> Option<&'a Value> {
        path.segments().iter().try_fold(root, |parent, segment| self.step(segment, parent))
    }

    pub fn step(&self, segment: &Segment, parent: &'a Value) -> Option<&'a Value> {
        let (Segment::Key(pairs), Value::Array(items)) = (segment, parent) else {
            return segment.get(parent);
        };
        let fields = pairs.iter().map(|(name, _)| name.clone()).collect();
        let mut positions = self.positions.borrow_mut();
        let positions = positions.entry((std::ptr::from_ref(parent).addr(), fields));
        let positions = positions.or_insert_with_key(|(_, fields)| {
            // Backwards, so that the first of two with one key stays.
            let items = items.iter().enumerate().rev();
            items.filter_map(|(at, item)| Some((Segment::key_of(item, fields)?, at))).collect()
        });
        items.get(*positions.get(segment)?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_finds_what_a_path_does() {
        let ports = json!([{"port": 80, "n": 1}, {"port": 80, "n": 2}, {"n": 3}]);
        let (root, lookup) = (json!({"a": ports, "b": [{"port": 81}], "c": {}}), Lookup::default());
        for text in
            ["a[port=80].n", "a[port=80,n=2]", "a[port=81]", "b[port=81]", "a[2].n", "c[n=1]"]
        {
            let path: Path = text.parse().unwrap();
            assert_eq!(lookup.get(&path, &root), path.get(&root), "{text}");
        }
    }
}
