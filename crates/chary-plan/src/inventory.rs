//! Which targets are a resource's own. Pruning and deletion work from this list alone.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Ref;

/// What a target needs to remember between reconciles. It is stored, so it holds no secret.
pub type Memo = BTreeMap<String, String>;

/// What the inventory says of one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub at: Ref,
    /// Unknown while `Creating`.
    pub id: Option<String>,
    pub state: InventoryState,
    pub place: Option<String>,
    pub memo: Memo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InventoryState {
    // A create may have been sent.
    Creating,
    Created,
    Adopted,
}

impl Record {
    /// A target that is ours to delete, if it bears our mark.
    pub fn marked(at: Ref, place: Option<String>) -> Self {
        Self { at, id: None, state: InventoryState::Created, place, memo: Memo::new() }
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.id.as_deref() == Some(id)
    }
}

/// In the order in which the targets were first recorded. A target is the same in every API version.
///
/// A removal leaves a gap: closing it would move every later record, for each target of a large prune.
#[derive(Clone, Debug, Default)]
pub struct Inventory(IndexMap<Ref, Option<Record>>);

impl Inventory {
    pub fn get(&self, at: &Ref) -> Option<&Record> {
        self.0.get(&at.unversioned())?.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.0.values().flatten()
    }

    pub fn insert(&mut self, record: Record) {
        self.0.insert(record.at.unversioned(), Some(record));
    }

    /// Records a target that we have just written, or found our mark on.
    pub fn confirm(&mut self, at: &Ref, id: &str, place: Option<String>, memo: Memo) {
        let state = match self.get(at) {
            Some(record) if record.state == InventoryState::Creating => InventoryState::Created,
            Some(record) if record.has_id(id) => record.state,
            // Status was lost, or somebody made the target again: nothing proves that we created it.
            _ => InventoryState::Adopted,
        };
        self.insert(Record { at: at.clone(), id: Some(id.into()), state, place, memo });
    }

    pub fn remove(&mut self, at: &Ref) {
        self.0.entry(at.unversioned()).and_modify(|record| *record = None);
    }
}

impl PartialEq for Inventory {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl FromIterator<Record> for Inventory {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        Self(records.into_iter().map(|record| (record.at.unversioned(), Some(record))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removal_keeps_the_order_and_leaves_no_trace() {
        let at = |name| Ref::new("v1", "ConfigMap", Some("shop"), name);
        let of = |names: &[&'static str]| -> Inventory {
            names.iter().map(|name| Record::marked(at(*name), None)).collect()
        };
        let mut inventory = of(&["d", "c", "b", "a"]);
        inventory.remove(&at("c"));
        inventory.remove(&at("unknown"));
        assert_eq!(inventory.get(&at("c")), None);
        assert_eq!(inventory, of(&["d", "b", "a"]));
        assert_ne!(inventory, of(&["d", "a", "b"]));
    }
}
