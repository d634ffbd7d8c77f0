//! Following many paths through the same documents.

use std::cell::{RefCell, RefMut};
use std::collections::HashMap;
use std::marker::PhantomData;

use serde_json::Value;

use super::{Path, Segment};

/// The key of one index: the list's address in memory, and the names of the fields by which its items are picked.
type ListAndFields = (usize, Vec<String>);
type Positions = HashMap<Segment, usize>;

/// [`Path::get`] searches a list for each key, which for a path to every item takes quadratic time. This
/// indexes each list once.
#[derive(Default)]
pub struct Lookup<'a> {
    positions: RefCell<HashMap<ListAndFields, Positions>>,
    /// The indexed documents outlive the lookup, so no list's address can be reused for another.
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

    /// `path` with its list items picked by name where `root` has names, so that it stays valid in a copy whose lists
    /// are in another order.
    pub fn by_name(&self, path: &Path, root: &'a Value) -> Path {
        let mut current = Some(root);
        let rename = |segment: &Segment| {
            current = current.and_then(|parent| self.step(segment, parent));
            let named = current.filter(|_| matches!(segment, Segment::Index(_)));
            named
                .and_then(|item| Segment::key_of(item, &["name"]))
                .unwrap_or_else(|| segment.clone())
        };
        path.segments().iter().map(rename).collect()
    }

    /// `path` with its list items picked by their positions in `root`.
    pub(crate) fn by_position(&self, path: &Path, root: &'a Value) -> Option<Path> {
        self.respell(path, root, |_, position| Segment::Index(position))
    }

    /// As [`by_position`](Self::by_position), for as much of `path` as exists in `root`. The remaining segments stay as
    /// they are.
    pub(super) fn nearest_position(&self, path: &Path, root: &'a Value) -> Path {
        let nearest = path.ancestors().find_map(|it| self.by_position(&it, root));
        let nearest = nearest.unwrap_or_default();
        let rest = path.segments().iter().skip(nearest.segments().len());
        nearest.segments().iter().chain(rest).cloned().collect()
    }

    /// `path` in the spelling that a [`Pattern`](super::Pattern) would give the same place in `root`.
    pub(crate) fn as_found(&self, path: &Path, root: &'a Value) -> Option<Path> {
        self.respell(path, root, |items, position| self.segment_of(items, position))
    }

    /// The segment that picks the item at `position`: its name if every item has a unique one, or else its position.
    pub(super) fn segment_of(&self, items: &'a [Value], position: usize) -> Segment {
        let are_named = self.positions(items, vec!["name".into()]).len() == items.len();
        let named = items.get(position).filter(|_| are_named);
        named.and_then(|item| Segment::key_of(item, &["name"])).unwrap_or(Segment::Index(position))
    }

    fn respell(
        &self,
        path: &Path,
        mut current: &'a Value,
        pick: impl Fn(&'a [Value], usize) -> Segment,
    ) -> Option<Path> {
        let respell = |segment: &Segment| {
            let Value::Array(items) = current else {
                current = segment.get(current)?;
                return Some(segment.clone());
            };
            let position = self.position(segment, items)?;
            current = items.get(position)?;
            Some(pick(items, position))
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
                // The items are indexed last first, so that of two with the same key the first one wins.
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
    fn a_place_can_be_spelled_by_name_and_by_position() {
        let root = json!({"ports": [{"name": "http"}, {"name": "tls", "hosts": ["a"]}]});
        let [named, numbered] = ["ports[name=tls].hosts[0]", "ports[1].hosts[0]"]
            .map(|text| text.parse::<Path>().unwrap());
        let lookup = Lookup::default();
        assert_eq!(lookup.by_name(&numbered, &root), named);
        assert_eq!(lookup.by_position(&named, &root), Some(numbered));
        assert_eq!(lookup.by_position(&named.child(Segment::Index(0)), &root), None);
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
