//! What a worker knows of its objects and watches. All of it is found again after a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chary_api::sharing::{Direction, ObjectCounts};
use chary_kinds::sharing::Readable;
use chary_plan::Unhealthy;

use super::related::Name;
use crate::runtime::DriftBackoff;

const EXAMPLES: usize = 10;
/// A 409 that stays for longer is no race, but an admission webhook's refusal.
const CONFLICT_RETRIES: u32 = 5;

/// An object's namespace on the consumer, which is empty if it has none, and its name.
pub(super) type Key = (String, String);
/// Where on the provider a watch is, if it is there, and what it watches.
pub(super) type Watch = (Option<Place>, String);

/// A part of the provider that one watch covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Namespace { ours: String, theirs: String },
    Object { ours: String, theirs: String },
}

impl Place {
    /// The object whose copy here has that name.
    pub fn key(&self, copy: &str) -> Key {
        match self {
            Self::Namespace { ours, .. } => (ours.clone(), copy.into()),
            Self::Object { ours, .. } => (String::new(), ours.clone()),
        }
    }

    pub fn theirs(&self) -> &str {
        let (Self::Namespace { theirs, .. } | Self::Object { theirs, .. }) = self;
        theirs
    }

    pub fn has(&self, (namespace, name): &Key) -> bool {
        match self {
            Self::Namespace { ours, .. } => ours == namespace,
            Self::Object { ours, .. } => ours == name,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum SyncStatus {
    #[default]
    Pending,
    Synced,
    /// Its kind shares the schema alone.
    Local,
    /// With the note of its Event.
    Failed(Problem, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Problem {
    Unreachable,
    Refused,
    NotShared,
    Contested,
    NotGranted,
    Held,
}

impl Problem {
    /// The reason of its Event.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreachable => "Unreachable",
            Self::Refused => "Refused",
            Self::NotShared => "NotShared",
            Self::Contested => "Contested",
            Self::NotGranted => "NotGranted",
            Self::Held => "Held",
        }
    }
}

#[derive(Default)]
pub(super) struct Entry {
    pub uid: String,
    pub sync_status: SyncStatus,
    /// Syncs in a row that must be repeated.
    pub failures: u32,
    /// What it and its copy name.
    pub related: BTreeSet<(Direction, Name)>,
    /// The uid of its copy, if that is ours.
    pub copy: Option<String>,
    /// The last `repair::outcome` that is known to be no drift.
    pub accepted: Option<String>,
    pub repairs: DriftBackoff,
}

impl Entry {
    pub fn names(&self, name: &Name) -> bool {
        self.related.iter().any(|(_, it)| it == name)
    }

    pub fn set_related(&mut self, direction: Direction, names: &BTreeSet<Name>) {
        self.related.retain(|(it, _)| *it != direction);
        self.related.extend(names.iter().map(|name| (direction, name.clone())));
    }

    /// Counts a write that was refused as stale. False once there have been too many in a row.
    pub fn retry_conflict(&mut self) -> bool {
        let may_retry = self.failures < CONFLICT_RETRIES;
        self.failures += u32::from(may_retry);
        may_retry
    }
}

#[derive(Default)]
pub(super) struct SyncState {
    pub objects: BTreeMap<Key, Entry>,
    /// Whether `objects` has ever been whole.
    pub has_listed: bool,
    pub copies: BTreeMap<Place, BTreeSet<Key>>,
    /// What may be read on the provider, by the consumer's namespace. A namespace is missing until its watch has listed.
    pub readable: BTreeMap<String, Arc<Readable>>,
    /// The watches that are not well.
    pub faults: BTreeMap<Watch, Unhealthy>,
    /// The namespaces in which something may have lost its label since it was sent.
    pub unswept: BTreeSet<String>,
}

impl SyncState {
    /// Enters an object. A new one of the same name starts afresh.
    pub fn insert(&mut self, key: Key, uid: &str) {
        let entry = self.objects.entry(key).or_default();
        if entry.uid != uid {
            *entry = Entry { uid: uid.to_owned(), ..Entry::default() };
        }
    }

    pub fn expect_watch(&mut self, watch: Watch) {
        let listing = Unhealthy::progressing(format!("listing {}", watch.1));
        self.faults.insert(watch, listing);
    }

    /// Forgets the places that are no longer watched.
    pub fn keep_to(&mut self, places: &BTreeSet<Place>) {
        self.copies.retain(|place, _| places.contains(place));
        self.readable.retain(|ours, _| places.iter().any(|place| place.key("").0 == *ours));
        self.faults.retain(|(place, _), _| place.as_ref().is_none_or(|it| places.contains(it)));
    }

    pub fn keys_where(&self, wanted: impl Fn(&Key, &Entry) -> bool) -> Vec<Key> {
        let matching = self.objects.iter().filter(|(key, entry)| wanted(key, entry));
        matching.map(|(key, _)| key.clone()).collect()
    }

    pub fn count(&self, kind: &str, counts: &mut ObjectCounts) {
        let mut example = |(namespace, name): &Key, what: &str| {
            if counts.examples.len() < EXAMPLES {
                let slash = if namespace.is_empty() { "" } else { "/" };
                counts.examples.push(format!("{kind} {namespace}{slash}{name}: {what}"));
            }
        };
        for (key, entry) in &self.objects {
            let (count, problem) = match entry.sync_status {
                SyncStatus::Local => continue,
                SyncStatus::Synced => (&mut counts.synced, None),
                SyncStatus::Pending | SyncStatus::Failed(Problem::Unreachable, _) => {
                    (&mut counts.pending, None)
                }
                SyncStatus::Failed(
                    problem @ (Problem::Refused | Problem::NotShared | Problem::Contested),
                    _,
                ) => (&mut counts.refused, Some(problem)),
                SyncStatus::Failed(problem @ Problem::NotGranted, _) => {
                    (&mut counts.not_granted, Some(problem))
                }
                SyncStatus::Failed(problem @ Problem::Held, _) => (&mut counts.held, Some(problem)),
            };
            *count += 1;
            problem.into_iter().for_each(|problem| example(key, problem.as_str()));
        }
        // A list that is missing or out of date proves no absence.
        if self.faults.is_empty() {
            for key in self.copies.values().flatten().filter(|key| !self.objects.contains_key(key))
            {
                counts.orphaned += 1;
                example(key, "Orphaned");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(state: &SyncState) -> ObjectCounts {
        let mut counts = ObjectCounts::default();
        state.count("Database", &mut counts);
        counts
    }

    #[test]
    fn a_copy_is_an_orphan_only_once_every_list_is_in() {
        let mut state = SyncState::default();
        let place = Place::Namespace { ours: "team-a".into(), theirs: "theirs".into() };
        state.copies.insert(place.clone(), [place.key("orders")].into());
        state.expect_watch((None, "databases".into()));
        assert_eq!(count(&state), ObjectCounts::default());
        state.faults.clear();
        assert_eq!(count(&state).examples, ["Database team-a/orders: Orphaned"]);
    }

    #[test]
    fn examples_are_bounded_and_counts_are_not() {
        let refused = || Entry {
            sync_status: SyncStatus::Failed(Problem::Refused, String::new()),
            ..Entry::default()
        };
        let objects = (0..25).map(|n| (("team-a".into(), n.to_string()), refused())).collect();
        let counts = count(&SyncState { objects, ..SyncState::default() });
        assert_eq!((counts.refused, counts.examples.len()), (25, EXAMPLES));
    }
}
