//! Following many paths through the same documents.

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;
use std::marker::PhantomData;

use serde_json::Value;

use super::{Path, Segment};

/// A list, by its address, and the fields of a key.
type ListAndFields = (usize, Vec<String>);
type Positions = HashMap<Segment, usize>;

/// [`Path::get`] searches a list for each key, which for a path to every item takes quadratic time. This
/// indexes each list once.
#[derive(Default)]
pub struct Lookup<'a> {
    positions: RefCell<HashMap<ListAndFields, Positions>>,
    /// The documents outlive it, so no address is used twice.
    documents: PhantomData<RefCell<&'a Value>>,
}

impl<'a> Lookup<'a> {
    pub fn get(&self, path: &Path, root: &'a Value) -> Option<&'a Value> {
        path.segments().iter().try_fold(root, |parent, segment| self.step(segment, parent))
    }

    pub fn step(&self, segment: &Segment, parent: &'a Value) -> Option<&'a Value> {
        match parent {
            Value::Array(items) => items.get(self.position(segment, items)?),
            _ => segment.get(parent),
        }
    }

    /// The same place in `root`, spelled as a [`Pattern`](super::Pattern) spells what it finds.
    pub(crate) fn as_found(&self, path: &Path, mut root: &'a Value) -> Option<Path> {
        let respell = |segment: &Segment| {
            let parent = root;
            root = self.step(segment, parent)?;
            let Value::Array(items) = parent else { return Some(segment.clone()) };
            if self.positions(items, vec!["name".into()]).len() == items.len() {
                Segment::key_of(root, &["name"])
            } else {
                self.position(segment, items).map(Segment::Index)
            }
        };
        path.segments().iter().map(respell).collect()
    }

    pub(crate) fn position(&self, segment: &Segment, items: &'a [Value]) -> Option<usize> {
        let Segment::Key(pairs) = segment else { return segment.position(items) };
        let fields = pairs.iter().map(|(name, _)| name.clone()).collect();
        self.positions(items, fields).get(segment).copied()
    }

    fn positions(&self, items: &'a [Value], fields: Vec<String>) -> RefMut<'_, Positions> {
        RefMut::map(self.positions.borrow_mut(), |all| {
            all.entry((items.as_ptr().addr(), fields)).or_insert_with_key(|(_, fields)| {
                // Backwards, so that the first of two with one key stays.
                let items = items.iter().enumerate().rev();
                items.filter_map(|(at, item)| Some((Segment::key_of(item, fields)?, at))).collect()
            })
        })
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

    #[test]
    fn items_are_found_by_name_only_if_each_has_its_own() {
        let [a, b] = ["a", "b"].map(|name| json!({"name": name, "id": name}));
        let (root, lookup) = (json!({"named": [a, b], "twice": [a, b, a]}), Lookup::default());
        for (text, found) in [
            ("named[1].id", Some("named[name=b].id")),
            ("named[id=a]", Some("named[name=a]")),
            ("twice[name=b]", Some("twice[1]")),
            ("named[2]", None),
        ] {
            let path = lookup.as_found(&text.parse().unwrap(), &root);
            assert_eq!(path.map(|it| it.to_string()).as_deref(), found, "{text}");
        }
    }
}
