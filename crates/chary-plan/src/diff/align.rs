//! Matching the items of lists without keys, so that one inserted item is one change.

use std::ops::Range;

use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff};

/// A list item's position before and after a change. An item that is added or removed has only one of the two.
type Pair = (Option<usize>, Option<usize>);

/// Pairs up the items that differ between two lists. Equal items are matched first, and then items that look alike.
pub(super) fn changed_items(before: &[&Value], after: &[&Value]) -> Vec<Pair> {
    let [old_looks, new_looks] =
        [before, after].map(|items| items.iter().map(|it| look(it)).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for stretch in capture_diff(Algorithm::Myers, before, 0..before.len(), after, 0..after.len()) {
        match stretch.as_tag_tuple() {
            (DiffTag::Equal, ..) => {}
            (_, old, new) if old.len() == new.len() => pairs.extend(in_order(old, new)),
            (_, old, new) => {
                let alike = capture_diff(Algorithm::Myers, &old_looks, old, &new_looks, new);
                pairs.extend(alike.iter().flat_map(|it| in_order(it.old_range(), it.new_range())));
            }
        }
    }
    pairs.retain(|(old, new)| old.map(|it| before[it]) != new.map(|it| after[it]));
    pairs
}

fn in_order(mut old: Range<usize>, mut new: Range<usize>) -> impl Iterator<Item = Pair> {
    std::iter::from_fn(move || Some((old.next(), new.next())).filter(|it| *it != (None, None)))
}

/// The part of a list item that tends to survive an edit, and so identifies it: a flag's name, or a mapping's first
/// field.
fn look(item: &Value) -> String {
    match item {
        Value::String(text) => text.split('=').next().unwrap_or_default().into(),
        Value::Object(fields) => fields.values().next().map(Value::to_string).unwrap_or_default(),
        _ => String::new(),
    }
}
