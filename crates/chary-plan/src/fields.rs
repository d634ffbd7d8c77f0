//! Who owns which field: Kubernetes' `managedFields`.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::kubernetes::LAST_APPLIED;
use crate::{Lookup, Path, Segment};

/// A set of fields, as a tree whose edges are `FieldsV1` keys: `f:name`, `k:{"port":80}`, `v:"x"` or `i:0`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub struct FieldSet {
    /// Whether this field itself is in the set, and not just on the way to one that is.
    member: bool,
    children: BTreeMap<String, FieldSet>,
}

type Wire = BTreeMap<String, FieldSet>;

impl From<Wire> for FieldSet {
    fn from(mut children: Wire) -> Self {
        Self { member: children.remove(".").is_some() || children.is_empty(), children }
    }
}

impl Serialize for FieldSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let leaf = Self::default();
        let itself = (self.member && !self.is_empty()).then_some((".", &leaf));
        serializer.collect_map(itself.into_iter().chain(self.children()))
    }
}

impl FieldSet {
    pub fn is_empty(&self) -> bool {
        self.children.is_empty()
    }

    /// Whether this field itself is in the set.
    pub fn is_member(&self) -> bool {
        self.member
    }

    /// The edges below this field, in order.
    pub fn children(&self) -> impl ExactSizeIterator<Item = (&str, &Self)> {
        self.children.iter().map(|(edge, child)| (edge.as_str(), child))
    }

    pub fn get(&self, edge: &str) -> Option<&Self> {
        self.children.get(edge)
    }

    /// For each child of this set that exists in `parent`: its `FieldsV1` key, its own set, and the path segment that
    /// leads to it. List items come last first, so that a caller can remove them one by one without shifting the rest.
    pub fn children_in(&self, parent: &Value) -> Vec<(&str, &Self, Segment)> {
        let items = parent.as_array().map_or(&[][..], Vec::as_slice);
        // The list is indexed once, because searching it for each child would take quadratic time. Of two items with
        // the same key, the first counts.
        let by_key = Lookup::default();
        let by_value = LazyCell::new(|| {
            items.iter().enumerate().rev().map(|(at, item)| (item, at)).collect::<HashMap<_, _>>()
        });
        let step = |edge: &str| match edge.split_once(':')? {
            ("f", name) => parent.get(name).map(|_| Segment::Field(name.into())),
            ("k", _) => by_key.position(&segment(edge)?, items).map(Segment::Index),
            ("v", json) => by_value
                .get(&serde_json::from_str::<Value>(json).ok()?)
                .copied()
                .map(Segment::Index),
            _ => None,
        };
        let found = self.children().filter_map(|(edge, child)| Some((edge, child, step(edge)?)));
        let mut found: Vec<_> = found.collect();
        found.sort_by(|a, b| b.2.cmp(&a.2));
        found.dedup_by(|a, b| a.2 == b.2);
        found
    }

    /// The set of `paths`, which are of field names only.
    pub fn of<S: AsRef<str>>(paths: impl IntoIterator<Item = impl IntoIterator<Item = S>>) -> Self {
        let mut set = Self::default();
        for path in paths {
            let below = |set, name: S| Self::entry(set, format!("f:{}", name.as_ref()));
            path.into_iter().fold(&mut set, below).member = true;
        }
        set
    }

    fn entry(&mut self, edge: String) -> &mut Self {
        self.children.entry(edge).or_default()
    }

    /// Adds the members of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.member |= other.member;
        other.children.iter().for_each(|(edge, child)| self.entry(edge.clone()).merge(child));
    }

    /// The members of this set that are not members of `other`.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        let remaining = |(key, ours): (&String, &Self)| {
            let rest =
                other.children.get(key).map_or_else(|| ours.clone(), |theirs| ours.without(theirs));
            (rest.member || !rest.is_empty()).then(|| (key.clone(), rest))
        };
        Self {
            member: self.member && !other.member,
            children: self.children.iter().filter_map(remaining).collect(),
        }
    }

    /// This set without the members that have others below them.
    #[must_use]
    pub fn leaves(&self) -> Self {
        let children =
            self.children.iter().map(|(edge, child)| (edge.clone(), child.leaves())).collect();
        Self { member: self.member && self.is_empty(), children }
    }

    /// The part of this set under one top-level field.
    #[must_use]
    pub fn under(&self, field: &str) -> Self {
        let child = self.children.get_key_value(&format!("f:{field}"));
        Self {
            member: false,
            children: child.map(|(key, set)| (key.clone(), set.clone())).into_iter().collect(),
        }
    }

    /// Every member, parents first. The members of a list of scalars have no path, and are left out.
    pub fn members(&self) -> Vec<Path> {
        let below = |(key, child): (&String, &Self)| {
            let head = Path::from_iter([segment(key)?]);
            let nested: Vec<_> = child.members().iter().map(|tail| head.join(tail)).collect();
            Some(child.member.then_some(head).into_iter().chain(nested))
        };
        self.children.iter().filter_map(below).flatten().collect()
    }

    /// Whether the set has `path`, something below it, or an atomic value that holds it.
    pub fn touches(&self, path: &Path) -> bool {
        self.at(path).is_some() || self.owns_as_part(path)
    }

    /// Whether `path` lies inside an atomic value of this set, such as `args` or a Service's `selector`.
    pub fn owns_as_part(&self, path: &Path) -> bool {
        let mut ancestors = std::iter::successors(path.parent(), Path::parent)
            .filter(|it| !it.segments().is_empty());
        ancestors.find_map(|ancestor| self.at(&ancestor)).is_some_and(Self::is_opaque)
    }

    fn at(&self, path: &Path) -> Option<&Self> {
        path.segments().iter().try_fold(self, Self::child)
    }

    /// Whether the value here is owned as a whole, and not field by field: an atomic value, or a list of scalars.
    fn is_opaque(&self) -> bool {
        self.children.keys().all(|key| key.starts_with("v:"))
    }

    fn child(&self, step: &Segment) -> Option<&Self> {
        Some(self.edge(step)?.1)
    }

    fn edge(&self, step: &Segment) -> Option<(&String, &Self)> {
        match step {
            Segment::Field(name) => self.children.get_key_value(&format!("f:{name}")),
            Segment::Index(index) => self.children.get_key_value(&format!("i:{index}")),
            Segment::Key(wanted) => self.candidates(wanted).into_iter().find(|(key, _)| {
                matches!(segment(key), Some(Segment::Key(pairs)) if wanted.iter().all(|pair| pairs.contains(pair)))
            }),
        }
    }

    /// Removes the field at `path`, with all below it.
    pub fn remove(&mut self, path: &[Segment]) {
        let Some((step, rest)) = path.split_first() else { return };
        let Some(edge) = self.edge(step).map(|(edge, _)| edge.clone()) else { return };
        let child = self.entry(edge.clone());
        let was_leaf = child.is_empty();
        child.remove(rest);
        if rest.is_empty() || (child.is_empty() && !was_leaf) {
            self.children.remove(&edge);
        }
    }

    /// The children that may be the list item with the key `wanted`. Children are sorted by their `k:{…}` text, so the
    /// first field of the key narrows them to a short range.
    fn candidates(&self, wanted: &[(String, String)]) -> Vec<(&String, &Self)> {
        let first = self.children.keys().next().and_then(|edge| edge.split('"').nth(1));
        // The range works only for plain values, since the server may escape other characters differently than we
        // would.
        let is_plain =
            |text: &str| text.chars().all(|it| it.is_ascii_graphic() && !r#""\<>&"#.contains(it));
        let known = wanted.iter().find(|(name, value)| Some(&**name) == first && is_plain(value));
        let Some((name, value)) = known else { return self.children.iter().collect() };
        let starts = [format!("\"{value}\""), format!("{value},"), format!("{value}}}")];
        let with_start = |start: String| {
            let start = format!("k:{{\"{name}\":{start}");
            self.children
                .range(start.clone()..)
                .take_while(move |(edge, _)| edge.starts_with(&start))
        };
        starts.into_iter().flat_map(with_start).collect()
    }

    /// The names of the fields that identify the items of the list at `path`, if this set owns one of those items.
    fn list_keys(&self, path: &Path) -> Option<Vec<String>> {
        match segment(self.at(path)?.children.keys().next()?)? {
            Segment::Key(pairs) => Some(pairs.into_iter().map(|(name, _)| name).collect()),
            _ => None,
        }
    }
}

fn segment(key: &str) -> Option<Segment> {
    match key.split_once(':')? {
        ("f", name) => Some(Segment::Field(name.into())),
        ("i", index) => index.parse().ok().map(Segment::Index),
        ("k", json) => {
            let item: Map<String, Value> = serde_json::from_str(json).ok()?;
            let names: Vec<_> = item.keys().cloned().collect();
            Segment::key_of(&item.into(), &names)
        }
        _ => None,
    }
}

/// One entry of `managedFields`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manager {
    #[serde(rename = "manager")]
    pub name: String,
    #[serde(rename = "apiVersion")]
    pub api_version: String,
    /// `Apply` or `Update`.
    pub operation: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    #[serde(rename = "fieldsV1")]
    pub fields: FieldSet,
    /// The rest of the entry, kept so that it can be written back.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Manager {
    /// The entry that an apply of `fields` leaves.
    pub fn applying(name: &str, api_version: &str, fields: FieldSet) -> Self {
        Self {
            name: name.into(),
            api_version: api_version.into(),
            operation: "Apply".into(),
            subresource: None,
            fields,
            rest: Map::from_iter([("fieldsType".into(), "FieldsV1".into())]),
        }
    }

    /// Whether the entry is about the object itself, and came of an update and not an apply.
    pub fn is_update(&self) -> bool {
        self.operation == "Update" && self.subresource.is_none()
    }
}

/// All of an object's `managedFields`. Empty for a target outside Kubernetes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Managers(Arc<[Manager]>);

impl FromIterator<Manager> for Managers {
    fn from_iter<I: IntoIterator<Item = Manager>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl Managers {
    pub fn of(object: &Value) -> Self {
        Self::deserialize(&object["metadata"]["managedFields"]).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Manager> + Clone {
        self.0.iter()
    }

    /// The entry of `name`'s last apply.
    pub fn apply_of(&self, name: &str) -> Option<&Manager> {
        self.iter()
            .find(|it| it.name == name && it.operation == "Apply" && it.subresource.is_none())
    }

    /// The fields that `name` last applied.
    pub fn applied_by(&self, name: &str) -> Option<&FieldSet> {
        self.apply_of(name).map(|entry| &entry.fields)
    }

    /// The names that client-side applies were made under.
    pub fn client_side(&self) -> Vec<&str> {
        let annotation = Path::of(["metadata", "annotations", LAST_APPLIED]);
        let entries =
            self.iter().filter(|it| it.is_update() && it.fields.at(&annotation).is_some());
        entries.map(|entry| entry.name.as_str()).collect()
    }

    /// Who owns `path` or a part of it, in order of name.
    pub fn owners(&self, path: &Path) -> Vec<String> {
        let owners = self
            .0
            .iter()
            .filter(|entry| entry.fields.touches(path))
            .map(|entry| entry.name.clone());
        owners.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn list_keys(&self, path: &Path) -> Option<Vec<String>> {
        self.0.iter().find_map(|entry| entry.fields.list_keys(path))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(value: Value) -> FieldSet {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn subtraction_keeps_a_parent_that_is_a_member_itself() {
        let theirs = set(json!({"f:data": {".": {}, "f:a": {}, "f:b": {}}, "f:type": {}}));
        let rest = |ours| serde_json::to_value(theirs.without(&set(ours))).unwrap();
        assert_eq!(
            rest(json!({"f:data": {"f:a": {}}, "f:type": {}})),
            json!({"f:data": {".": {}, "f:b": {}}})
        );
        assert_eq!(
            rest(json!({"f:data": {"f:a": {}, "f:b": {}}})),
            json!({"f:data": {}, "f:type": {}})
        );
    }

    #[test]
    fn edges_find_their_items_last_first() {
        let steps = |edges: &[&str], parent: Value| {
            let fields = set(edges.iter().map(|edge| (*edge, json!({}))).collect());
            let found = fields.children_in(&parent).into_iter();
            found.map(|(_, _, step)| Path::from_iter([step]).to_string()).collect::<Vec<_>>()
        };
        let ports = json!([{"port": 80, "on": "a"}, {"port": 82}, {"port": 80}, {"port": 9}]);
        let edges = [r#"k:{"port":9}"#, r#"k:{"port":80}"#, r#"k:{"port":81}"#, "k:{", "f:port"];
        assert_eq!(steps(&edges, ports.clone()), ["[3]", "[0]"]);
        assert_eq!(steps(&[r#"k:{"on":"a","port":80}"#, r#"k:{"port":80}"#], ports), ["[0]"]);
        assert_eq!(steps(&[r#"v:"a""#, r#"v:"c""#, "i:0"], json!(["b", "a"])), ["[1]"]);
        assert_eq!(steps(&["f:a", "f:b", "v:1"], json!({"a": 1})), ["a"]);
    }

    #[test]
    fn ownership_reaches_into_atomic_values_only() {
        let fields =
            set(json!({"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:args": {}}}}));
        for (path, owned) in [
            ("ports", true),
            ("ports[port=80].args[1]", true),
            ("ports[port=80,protocol=TCP].name", false),
            ("ports[port=81]", false),
            ("ports[port=8]", false),
            ("ports[protocol=TCP]", true),
            ("other", false),
        ] {
            assert_eq!(fields.touches(&path.parse().unwrap()), owned, "{path}");
        }
    }
}
