//! What a worker knows of its objects and watches. All of it is found again after a restart.

use std::collections::{BTreeMap, BTreeSet};

use chary_api::sharing::{ObjectCounts, RelatedKind};
use chary_plan::{Failure, Reason};

const EXAMPLES: usize = 10;
/// A 409 that stays for longer is no race, but an admission webhook's refusal.
const RACES: u32 = 5;

/// An object's namespace, on the consumer, and name.
pub(super) type Key = (String, String);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Standing {
    #[default]
    Pending,
    Synced,
    /// With the note of its Event.
    Troubled(Trouble, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    Unreachable,
    Refused,
    NotGranted,
    Held,
}

impl Trouble {
    /// The reason of its Event.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreachable => "Unreachable",
            Self::Refused => "Refused",
            Self::NotGranted => "NotGranted",
            Self::Held => "Held",
        }
    }
}

#[derive(Default)]
pub(super) struct Entry {
    pub uid: String,
    pub standing: Standing,
    /// Passes in a row that must be repeated.
    pub failures: u32,
    /// What its copy names.
    pub related: BTreeSet<(RelatedKind, String)>,
}

impl Entry {
    /// Counts a write that was refused as stale. False once there have been too many in a row.
    pub fn race_again(&mut self) -> bool {
        let may_race = self.failures < RACES;
        self.failures += u32::from(may_race);
        may_race
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub objects: BTreeMap<Key, Entry>,
    pub copies: BTreeSet<Key>,
    /// The watches that are not well, by what they watch.
    pub faults: BTreeMap<String, Failure>,
}

impl Ledger {
    /// Enters an object. A new one of the same name starts afresh.
    pub fn meet(&mut self, key: Key, uid: &str) {
        let entry = self.objects.entry(key).or_default();
        if entry.uid != uid {
            *entry = Entry { uid: uid.to_owned(), ..Entry::default() };
        }
    }

    pub fn expect_watch(&mut self, what: &str) {
        self.faults
            .insert(what.to_owned(), Failure::new(Reason::Progressing, format!("listing {what}")));
    }

    pub fn keys_where(&self, namespace: Option<&str>, wanted: impl Fn(&Entry) -> bool) -> Vec<Key> {
        let matching = self
            .objects
            .iter()
            .filter(|(key, entry)| namespace.is_none_or(|ns| key.0 == ns) && wanted(entry));
        matching.map(|(key, _)| key.clone()).collect()
    }

    pub fn tally(&self, kind: &str, counts: &mut ObjectCounts) {
        let mut example = |(namespace, name): &Key, what: &str| {
            if counts.examples.len() < EXAMPLES {
                counts.examples.push(format!("{kind} {namespace}/{name}: {what}"));
            }
        };
        for (key, entry) in &self.objects {
            let (count, trouble) = match entry.standing {
                Standing::Synced => (&mut counts.synced, None),
                Standing::Pending | Standing::Troubled(Trouble::Unreachable, _) => {
                    (&mut counts.pending, None)
                }
                Standing::Troubled(trouble @ Trouble::Refused, _) => {
                    (&mut counts.refused, Some(trouble))
                }
                Standing::Troubled(trouble @ Trouble::NotGranted, _) => {
                    (&mut counts.not_granted, Some(trouble))
                }
                Standing::Troubled(trouble @ Trouble::Held, _) => (&mut counts.held, Some(trouble)),
            };
            *count += 1;
            trouble.into_iter().for_each(|trouble| example(key, trouble.as_str()));
        }
        // A list that is missing or out of date proves no absence.
        if self.faults.is_empty() {
            for key in self.copies.iter().filter(|key| !self.objects.contains_key(key)) {
                counts.orphaned += 1;
                example(key, "Orphaned");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(ledger: &Ledger) -> ObjectCounts {
        let mut counts = ObjectCounts::default();
        ledger.tally("Database", &mut counts);
        counts
    }

    #[test]
    fn a_copy_is_an_orphan_only_once_every_list_is_in() {
        let mut ledger = Ledger::default();
        ledger.copies.insert(("team-a".into(), "orders".into()));
        ledger.expect_watch("databases");
        assert_eq!(tally(&ledger), ObjectCounts::default());
        ledger.faults.clear();
        assert_eq!(tally(&ledger).examples, ["Database team-a/orders: Orphaned"]);
    }

    #[test]
    fn examples_are_bounded_and_counts_are_not() {
        let refused = || Entry {
            standing: Standing::Troubled(Trouble::Refused, String::new()),
            ..Entry::default()
        };
        let objects = (0..25).map(|n| (("team-a".into(), n.to_string()), refused())).collect();
        let counts = tally(&Ledger { objects, ..Ledger::default() });
        assert_eq!((counts.refused, counts.examples.len()), (25, EXAMPLES));
    }
}
