//! The structural diff: per field, with list items matched by their keys.

mod align;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Doc, Managers, Path, SENSITIVE, Segment, credentials, is_mask};

/// What a change does to one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Add,
    /// A map or list that disappears with its last entry counts as removed. One that stays, empty, is a `Replace`.
    Remove,
    Replace,
}

/// One changed field. Its values are already masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    /// List positions in the path are those before the change for a removal, and those after it otherwise.
    pub path: Path,
    pub op: Op,
    #[serde(default, deserialize_with = "null_too", skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(default, deserialize_with = "null_too", skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// Where in its list an added item goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// The field managers that own the field now.
    pub owners: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    #[serde(skip)]
    digest: ContentDigest,
}

/// Reads a JSON `null` as `Some(Null)`, so that a field that is null differs from one that is absent.
fn null_too<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

impl FieldChange {
    /// A digest of the path and the unmasked values. It is unkeyed, so pass it through a
    /// [`Fingerprinter`](crate::Fingerprinter) before it leaves the process.
    pub fn digest(&self) -> &[u8] {
        &self.digest.0
    }

    /// Whether the change may replace or remove a masked value. A text that keeps each of its credentials does neither.
    pub(crate) fn may_change_a_secret(&self) -> bool {
        let [old, kept] = [&self.before, &self.after].map(|side| {
            let text = side.as_ref()?.as_str().filter(|it| !is_mask(it))?;
            Some(text.matches(SENSITIVE).count())
        });
        self.sensitive && (old.is_none() || old != kept)
    }

    /// Masks the credentials that the values still show.
    pub(crate) fn mask_credentials(&mut self) {
        let real = [&self.before, &self.after].map(Option::as_ref);
        let shown = real.map(|it| it.map(|it| credentials::masked_at(&self.path, it)));
        let [before, after] = [0, 1].map(|side| {
            Some(Node { real: real[side]?, shown: shown[side].as_ref()?, index: None })
        });
        self.sensitive = before.into_iter().chain(after).any(|it| it.real != it.shown);
        (self.before, self.after) =
            (before.map(|it| it.shown.clone()), after.map(|it| it.shown_in_place_of(before)));
    }
}

/// A digest of a change's unmasked values, which cannot be printed.
#[derive(Clone, Default, PartialEq)]
struct ContentDigest([u8; 32]);

impl fmt::Debug for ContentDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// What turns `before` into `after`, in a stable order.
///
/// `owners` are the managers of `before`. They and `next_owners`, those of `after`, also tell which
/// fields identify a list's items.
pub fn diff(
    before: &Doc,
    after: &Doc,
    owners: &Managers,
    next_owners: &Managers,
) -> Vec<FieldChange> {
    if before.expose() == after.expose() {
        return Vec::new();
    }
    let (before_shown, after_shown) =
        (before.shown_with(after.sensitive()), after.shown_with(before.sensitive()));
    let mut differ = Differ { owners, next_owners, changes: Vec::new() };
    differ.compare(
        &Place::default(),
        Some(Node { real: before.expose(), shown: &before_shown, index: None }),
        Some(Node { real: after.expose(), shown: &after_shown, index: None }),
    );
    differ.changes
}

/// A value's path before and after the change. The two differ when another item is inserted ahead of it in a list.
#[derive(Default)]
struct Place {
    before: Path,
    after: Path,
}

impl Place {
    fn child(&self, before: Segment, after: Segment) -> Self {
        Self { before: self.before.child(before), after: self.after.child(after) }
    }
}

/// One value of a document, both as it really is and with its secrets masked. The two have the same shape.
#[derive(Clone, Copy)]
struct Node<'a> {
    real: &'a Value,
    shown: &'a Value,
    /// Its position, if it is a list item.
    index: Option<usize>,
}

type Children<'a> = Vec<(Segment, Node<'a>)>;

impl<'a> Node<'a> {
    fn items(self) -> Option<Vec<Self>> {
        let pairs = self.real.as_array()?.iter().zip(self.shown.as_array()?);
        Some(
            pairs
                .enumerate()
                .map(|(index, (real, shown))| Self { real, shown, index: Some(index) })
                .collect(),
        )
    }

    fn fields(self) -> Option<Children<'a>> {
        let pairs = self.real.as_object()?.iter().zip(self.shown.as_object()?.values());
        Some(
            pairs
                .map(|((name, real), shown)| {
                    (Segment::Field(name.clone()), Self { real, shown, index: None })
                })
                .collect(),
        )
    }

    /// This list's items by their merge keys. `None` unless every item has a unique key that holds no secret, since
    /// keys appear in paths.
    fn keyed_items(self, keys: &[String]) -> Option<Children<'a>> {
        let mut seen = BTreeSet::new();
        let keyed = |item: Self| {
            let key = Segment::key_of(item.real, keys)?;
            (Segment::key_of(item.shown, keys)? == key && seen.insert(key.clone()))
                .then_some((key, item))
        };
        self.items()?.into_iter().map(keyed).collect()
    }

    /// How the value is shown where it replaces `old`. A partly masked text tells which of its credentials are new.
    fn shown_in_place_of(self, old: Option<Self>) -> Value {
        match (old.and_then(|it| it.real.as_str()), self.real, self.shown) {
            (Some(old), Value::String(real), Value::String(shown))
                if real != shown && !is_mask(shown) =>
            {
                credentials::masked_since(old, real).into()
            }
            _ => self.shown.clone(),
        }
    }

    fn is_empty(self) -> bool {
        self.real.as_object().is_some_and(|map| map.is_empty())
            || self.real.as_array().is_some_and(Vec::is_empty)
    }
}

/// The state of one call of [`diff`], which collects the changes.
struct Differ<'a> {
    owners: &'a Managers,
    next_owners: &'a Managers,
    changes: Vec<FieldChange>,
}

impl Differ<'_> {
    fn compare(&mut self, place: &Place, before: Option<Node>, after: Option<Node>) {
        let is_whole = match (before, after) {
            (Some(_), Some(after)) => after.is_empty() && !place.after.segments().is_empty(),
            (Some(only), None) | (None, Some(only)) => only.index.is_some() || only.is_empty(),
            (None, None) => true,
        };
        if is_whole || self.descend(place, before, after).is_none() {
            self.record(place, before, after);
        }
    }

    /// Compares two maps field by field, or two lists item by item. `None` if the values can only be compared as a
    /// whole.
    fn descend<'a>(
        &mut self,
        place: &Place,
        before: Option<Node<'a>>,
        after: Option<Node<'a>>,
    ) -> Option<()> {
        let both = |children: &dyn Fn(Node<'a>) -> Option<Children<'a>>| {
            Some((
                before.map_or(Some(Vec::new()), children)?,
                after.map_or(Some(Vec::new()), children)?,
            ))
        };
        if let Some((old, new)) = both(&Node::fields) {
            self.compare_children(place, old, new);
            return Some(());
        }
        before.or(after)?.real.as_array()?;
        let declared = self
            .owners
            .list_keys(&place.before)
            .or_else(|| self.next_owners.list_keys(&place.after));
        let keys = declared.unwrap_or_else(|| vec!["name".into()]);
        if let Some((old, new)) = both(&|list| list.keyed_items(&keys)) {
            return keeps_order(&old, &new).then(|| self.compare_children(place, old, new));
        }
        self.compare_aligned(place, &before?.items()?, &after?.items()?);
        Some(())
    }

    fn compare_children(&mut self, place: &Place, before: Children, after: Children) {
        let mut pairs: BTreeMap<Segment, (Option<Node>, Option<Node>)> = BTreeMap::new();
        for (segment, node) in before {
            pairs.entry(segment).or_default().0 = Some(node);
        }
        for (segment, node) in after {
            pairs.entry(segment).or_default().1 = Some(node);
        }
        let mut pairs: Vec<_> = pairs.into_iter().filter(|(_, it)| differ(it.0, it.1)).collect();
        // Map fields are already sorted by name. List items are put into their new order, after the removed ones.
        pairs.sort_by_key(|(_, (_, after))| after.and_then(|node| node.index));
        for (segment, (before, after)) in pairs {
            self.compare(&place.child(segment.clone(), segment), before, after);
        }
    }

    fn compare_aligned(&mut self, place: &Place, before: &[Node], after: &[Node]) {
        let [old, new] = [before, after].map(|it| it.iter().map(|it| it.real).collect::<Vec<_>>());
        for (old, new) in align::changed_items(&old, &new) {
            let index = |own: Option<usize>, other| Segment::Index(own.or(other).unwrap_or(0));
            let place = place.child(index(old, new), index(new, old));
            self.compare(&place, old.map(|it| before[it]), new.map(|it| after[it]));
        }
    }

    fn record(&mut self, place: &Place, before: Option<Node>, after: Option<Node>) {
        let path = if after.is_some() { &place.after } else { &place.before };
        let op = match (before, after) {
            (None, _) => Op::Add,
            (_, None) => Op::Remove,
            _ => Op::Replace,
        };
        let real = |node: Option<Node>| node.map(|node| node.real.to_string());
        let content = serde_json::json!([path, real(before), real(after)]);
        self.changes.push(FieldChange {
            path: path.clone(),
            op,
            before: before.map(|node| node.shown.clone()),
            after: after.map(|node| node.shown_in_place_of(before)),
            index: after.filter(|_| op == Op::Add).and_then(|node| node.index),
            owners: if op == Op::Add { Vec::new() } else { self.owners.owners(&place.before) },
            sensitive: before.into_iter().chain(after).any(|node| node.real != node.shown),
            digest: ContentDigest(Sha256::digest(content.to_string()).into()),
        });
    }
}

fn differ(before: Option<Node>, after: Option<Node>) -> bool {
    before.map(|node| node.real) != after.map(|node| node.real)
}

/// Whether the items that both lists have stand in the same order. Order matters, as in `env`.
fn keeps_order(before: &Children, after: &Children) -> bool {
    let positions: BTreeMap<_, _> = before.iter().map(|(key, node)| (key, node.index)).collect();
    after.iter().filter_map(|(key, _)| positions.get(key)).is_sorted()
}
