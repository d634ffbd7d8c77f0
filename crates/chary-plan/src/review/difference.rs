//! Whether one resource's plan is still what was shown.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::hash::Hash;

use serde::Serialize;
use serde_json::Value;

use crate::doc::places_where;
use crate::kubernetes::ASSIGNED;
use crate::{
    Action, Doc, EMPTY, FieldChange, Lookup, Loss, Op, Path, PathSet, Plan, Preconditions, Ref,
    ResourcePlan, SENSITIVE,
};

/// How one resource's plan now differs from the plan that a person reviewed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    #[serde(flatten)]
    pub at: Ref,
    pub message: String,
    /// Changes that were shown, and are neither planned now nor done.
    pub only_reviewed: Vec<FieldChange>,
    /// Changes that were not shown.
    pub only_now: Vec<FieldChange>,
}

impl Difference {
    fn new(at: &Ref, message: impl Into<String>) -> Self {
        let (at, message) = (at.clone(), message.into());
        Self { at, message, only_reviewed: Vec::new(), only_now: Vec::new() }
    }

    pub(super) fn unreviewed(now: &ResourcePlan) -> Self {
        let message = format!("it was not in the plan, and would be {}", now.action.participle());
        Self { only_now: now.changes.clone(), ..Self::new(&now.at, message) }
    }

    pub(super) fn dropped(shown: &ResourcePlan) -> Self {
        let message =
            format!("it was to be {}, and is not in the plan now", shown.action.participle());
        Self { only_reviewed: shown.changes.clone(), ..Self::new(&shown.at, message) }
    }

    /// How each plan of `now` differs from the plan for the same resource in `shown`. A resource that `shown` lacks is
    /// a difference too.
    pub fn of_plans<'a>(shown: &Plan, now: impl Iterator<Item = &'a ResourcePlan>) -> Vec<Self> {
        let shown: HashMap<_, _> = shown.resources.iter().map(|it| (it.key(), it)).collect();
        let differs = |now: &ResourcePlan| match shown.get(&now.key()) {
            Some(shown) => Self::between(shown, now, None),
            None => Some(Self::unreviewed(now)),
        };
        now.filter_map(differs).collect()
    }

    /// How `now` differs from `shown`. `None` only if the two make exactly the same changes.
    pub(super) fn exactly(shown: &ResourcePlan, now: &ResourcePlan) -> Option<Self> {
        let only_reviewed = if shown.validated { unshown(now, shown) } else { Vec::new() };
        let lacks_some = !only_reviewed.is_empty() || shown.action != now.action;
        let lacking =
            || lacks_some.then(|| Self::new(&now.at, "its changes differ from the reviewed ones"));
        Self::between(shown, now, None).or_else(lacking).map(|it| Self { only_reviewed, ..it })
    }

    /// How `now` differs from `shown`. `None` if it is the same, or is what is left of `shown` after a part was
    /// applied. `live` is the target's content now. A plan that is blocked now has no changes to compare, and so does
    /// not differ.
    pub fn between(shown: &ResourcePlan, now: &ResourcePlan, live: Option<&Doc>) -> Option<Self> {
        use Action::{Create, Replace, Unchanged, Update};

        let (then, is) = (&shown.preconditions, &now.preconditions);
        let moved = |a: &Option<String>, b: &Option<String>| a.is_some() && b.is_some() && a != b;
        let only_now = unshown(shown, now);
        let only_reviewed = live.map(|live| undone(shown, now, live)).unwrap_or_default();
        let sets_a_secret = now.changes.iter().any(|it| it.sensitive && it.op != Op::Remove);
        let message = match (shown.action, now.action) {
            _ if moved(&then.manifest, &is.manifest) => "its manifest has changed".into(),
            _ if let Some(path) = emptied_or_filled(then, is) => {
                format!("{path} is empty in one plan, and set in the other")
            }
            _ if now.blocked.is_some() => return None,
            _ if shown.blocked.is_some() => "it was blocked, so its changes were not shown".into(),
            (Create | Replace, Unchanged) | (Replace, Create) => return None,
            // A create that was only estimated may have become an update that adds fields, because a controller created
            // the object first, as with the default ServiceAccount of a new namespace.
            (Create, Update) if !shown.validated && now.changes.iter().all(is_addition) => {
                return None;
            }
            (was, is) if was != is && (was, is) != (Update, Unchanged) => {
                format!("it was to be {}, and now would be {}", was.participle(), is.participle())
            }
            _ if moved(&then.uid, &is.uid) => "it has been deleted and created again".into(),
            _ if !Loss::covers(shown.loss.as_ref(), now.loss.as_ref()) => {
                format!(
                    "more would be lost than was shown: {}",
                    now.effects.data_losses().join("; ")
                )
            }
            _ if sets_a_secret && moved(&then.version, &is.version) => {
                "it has been written since, and its masked values may have changed".into()
            }
            _ if only_now.is_empty() && only_reviewed.is_empty() => return None,
            _ => "its changes differ from the reviewed ones".into(),
        };
        Some(Self { only_reviewed, only_now, ..Self::new(&now.at, message) })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "its plan is no longer the one that was shown: {}", self.message)?;
        let first = self.only_now.iter().chain(&self.only_reviewed).next();
        first.map_or(Ok(()), |change| write!(f, ", first at {}", change.path))
    }
}

/// Whether two plans create the very same object. One of them may list the server's defaults among its changes, as
/// release 0.1.0 did for a Chary resource's new workload.
fn create_the_same(one: &ResourcePlan, other: &ResourcePlan) -> bool {
    (one.action, other.action) == (Action::Create, Action::Create)
        && crate::kubernetes::pods::makes_pods(&one.at)
        && one.after.is_some()
        && one.after == other.after
}

fn is_addition(change: &FieldChange) -> bool {
    change.op == Op::Add
}

fn emptied_or_filled<'a>(then: &'a Preconditions, now: &'a Preconditions) -> Option<&'a Path> {
    let [then, now] = [then, now].map(|it| it.empty_secrets.as_ref().map(BTreeSet::from_iter));
    then?.symmetric_difference(&now?).next().copied()
}

/// The parts of a field's change that are compared between two plans. Which secrets are empty is compared apart, by the
/// preconditions, since a plan of 0.1.0 does not say.
fn essence(change: &FieldChange) -> impl Eq + Hash {
    let alike = |value: &Value| {
        let empty = places_where(value, |it| it == EMPTY);
        Doc::new(value.clone()).masking(empty).into_masked()
    };
    let side = |value| match change.sensitive {
        true => Cow::Owned(alike(value)),
        false => Cow::Borrowed(value),
    };
    (&change.path, change.before.as_ref().map(side), change.after.as_ref().map(side))
}

/// The changes of `now` that a reader of `shown` has not seen.
fn unshown(shown: &ResourcePlan, now: &ResourcePlan) -> Vec<FieldChange> {
    if create_the_same(shown, now) {
        return Vec::new();
    }
    let exact: HashSet<_> = shown.changes.iter().map(essence).collect();
    let paths = LazyCell::new(|| PathSet::from_iter(shown.changes.iter().map(|it| &it.path)));
    let lookup = Lookup::default();
    let was_shown = |change| {
        if shown.validated {
            return exact.contains(&essence(change));
        }
        // An estimate shows the manifest's values without the server's spelling and defaults, so its values cannot be
        // compared exactly.
        (shown.action, now.action) == (Action::Create, Action::Create)
            || (paths.overlaps(&change.path)
                && holds(&lookup, &change.path, shown.before.as_deref(), now.before.as_deref()))
    };
    now.changes.iter().filter(|change| !was_shown(change)).cloned().collect()
}

/// The changes of an update that have left the plan without having happened, as when another manager
/// has since taken a field that was to go.
fn undone(shown: &ResourcePlan, now: &ResourcePlan, live: &Doc) -> Vec<FieldChange> {
    if shown.action != Action::Update || !shown.validated {
        return Vec::new();
    }
    let (live, left) = (live.shown(), now.changes.iter().map(essence).collect::<HashSet<_>>());
    let lookup = Lookup::default();
    let is_undone = |change| {
        !left.contains(&essence(change))
            && !holds(&lookup, &change.path, shown.after.as_deref(), Some(&live))
    };
    shown.changes.iter().filter(|it| is_undone(it)).cloned().collect()
}

/// Whether `real` has at `path` what `shown` has there.
fn holds<'a>(
    lookup: &Lookup<'a>,
    path: &Path,
    shown: Option<&'a Value>,
    real: Option<&'a Value>,
) -> bool {
    match (shown.and_then(|it| lookup.get(path, it)), real.and_then(|it| lookup.get(path, it))) {
        (Some(shown), Some(real)) => fits(shown, real),
        (shown, real) => shown == real,
    }
}

/// Whether `real` has all that `shown` has. A mapping may have more, since it may have gained defaults after it was
/// shown.
fn fits(shown: &Value, real: &Value) -> bool {
    match (shown, real) {
        (Value::Object(shown), Value::Object(real)) if !shown.is_empty() => {
            shown.iter().all(|(name, shown)| real.get(name).is_some_and(|real| fits(shown, real)))
        }
        (Value::Array(shown), Value::Array(real)) => {
            shown.len() == real.len() && shown.iter().zip(real).all(|(a, b)| fits(a, b))
        }
        _ => shown == real || *shown == ASSIGNED || *shown == SENSITIVE,
    }
}
