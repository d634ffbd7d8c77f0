//! What to do about one object and its copy.

use chary_kinds::{BoundApi, StatusWrites};
use serde_json::Value;

use super::link::Identity;
use super::origin::Origin;

/// On an object: overwrite the copy that holds it back. Removed once it has been used.
pub(super) const TAKE_OVER: &str = "chary.dev/take-over";
/// On an object that was found older than its copy. Later edits raise its generation, and must not end the hold.
pub(super) const BEHIND: &str = "chary.dev/behind-provider";
/// On an object: delete it without its copy.
pub(super) const ORPHAN: &str = "chary.dev/orphan";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum SyncStep {
    /// Create or update the copy.
    Push,
    /// The copy was last written from the object as it is.
    Settled,
    Hold(Obstacle),
    DeleteCopy,
    /// The copy is being deleted, and its watch will tell when it is gone.
    AwaitCopy,
    /// Let the object go.
    Release,
}

/// Why a copy is not this object's to write.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("the provider has an object of this name that no consumer sent")]
    Unstamped,
    #[error("the provider's copy belongs to another cluster, {0}")]
    OtherCluster(String),
    #[error("the provider's copy belongs to an earlier object of this name, with the uid {0}")]
    OtherObject(String),
    #[error(
        "the provider's copy is from generation {0}, and newer than this object, as after a restore"
    )]
    Behind(i64),
}

pub(super) fn is_set(object: &Value, annotation: &str) -> bool {
    object["metadata"]["annotations"][annotation] == "true"
}

pub(super) fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// `copy` is `None` only where the provider has said that there is none.
pub(super) fn decide(
    me: &Identity,
    api: &BoundApi,
    object: &Value,
    copy: Option<&Value>,
) -> SyncStep {
    let Some(copy) = copy else {
        return if is_terminating(object) { SyncStep::Release } else { SyncStep::Push };
    };
    let current = Origin::of_object(&me.cluster, object, &api.metadata);
    let sent = Origin::on_copy(copy);
    // Deleting an object raises its generation, which must not let an older one catch up.
    let generation = current.generation - i64::from(is_terminating(object));
    let hold = match &sent {
        _ if is_set(object, TAKE_OVER) => None,
        None => Some(Obstacle::Unstamped),
        Some(sent) if me.succeeds.as_ref() == Some(&sent.cluster) && sent.cluster != me.cluster => {
            None
        }
        Some(sent) if sent.cluster != me.cluster => {
            Some(Obstacle::OtherCluster(sent.cluster.clone()))
        }
        Some(sent) if sent.uid != current.uid => Some(Obstacle::OtherObject(sent.uid.clone())),
        Some(sent) => (sent.generation > generation || is_set(object, BEHIND))
            .then_some(Obstacle::Behind(sent.generation)),
    };
    match (hold, sent) {
        (Some(_), _) if is_terminating(object) => SyncStep::Release,
        (Some(hold), _) => SyncStep::Hold(hold),
        _ if is_terminating(copy) => SyncStep::AwaitCopy,
        _ if is_terminating(object) => SyncStep::DeleteCopy,
        (None, Some(sent)) if is_current(&sent, &current, api.status_writes) => SyncStep::Settled,
        (None, _) => SyncStep::Push,
    }
}

fn is_current(sent: &Origin, current: &Origin, writes: StatusWrites) -> bool {
    match writes {
        StatusWrites::Subresource => sent == current,
        // Bringing status down raises the generation, and is no reason to write upwards.
        StatusWrites::WithObject => {
            sent.generation <= current.generation
                && *sent == Origin { generation: sent.generation, ..current.clone() }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(generation: i64) -> Value {
        json!({"metadata": {"name": "orders", "uid": "u1", "generation": generation}, "spec": {"size": 1}})
    }

    fn copy(cluster: &str, object: &Value) -> Value {
        let (shared, at) = Default::default();
        Origin::of_object(cluster, object, &shared).copy_of(object, &shared, &at)
    }

    fn deleted(mut object: Value) -> Value {
        object["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        object["metadata"]["generation"] =
            object["metadata"]["generation"].as_i64().map(|n| n + 1).into();
        object
    }

    fn annotated(mut object: Value, key: &str) -> Value {
        object["metadata"]["annotations"][key] = "true".into();
        object
    }

    fn step(object: &Value, copy: Option<&Value>) -> SyncStep {
        decide(
            &Identity { cluster: "me".into(), succeeds: Some("old".into()) },
            &crate::sync::link::example_api(Value::Null),
            object,
            copy,
        )
    }

    #[test]
    fn only_the_consumers_own_change_goes_up() {
        let mut mutated = copy("me", &object(3));
        mutated["spec"] = json!({"size": 8, "tier": "default"});
        assert_eq!(step(&object(3), None), SyncStep::Push);
        assert_eq!(step(&object(3), Some(&mutated)), SyncStep::Settled);
        assert_eq!(step(&object(4), Some(&mutated)), SyncStep::Push);
    }

    #[test]
    fn a_status_write_that_raised_the_generation_sends_nothing() {
        let me = Identity { cluster: "me".into(), succeeds: None };
        let api = BoundApi {
            status_writes: StatusWrites::WithObject,
            ..crate::sync::link::example_api(Value::Null)
        };
        let step = decide(&me, &api, &object(4), Some(&copy("me", &object(3))));
        assert_eq!(step, SyncStep::Settled);
    }

    #[test]
    fn a_copy_that_is_not_ours_is_held_never_deleted_and_taken_over_on_request() {
        let mut namesake = object(3);
        namesake["metadata"]["uid"] = "u0".into();
        let cases = [
            (object(3), object(3), Obstacle::Unstamped),
            (object(3), copy("other", &object(3)), Obstacle::OtherCluster("other".into())),
            (object(3), copy("me", &namesake), Obstacle::OtherObject("u0".into())),
            (object(3), copy("me", &object(4)), Obstacle::Behind(4)),
            (annotated(object(9), BEHIND), copy("me", &object(4)), Obstacle::Behind(4)),
        ];
        for (object, copy, hold) in cases {
            assert_eq!(step(&object, Some(&copy)), SyncStep::Hold(hold));
            assert_eq!(step(&deleted(object.clone()), Some(&copy)), SyncStep::Release);
            assert_eq!(step(&annotated(object, TAKE_OVER), Some(&copy)), SyncStep::Push);
        }
    }

    #[test]
    fn a_successor_takes_over_its_predecessors_copies() {
        assert_eq!(step(&object(1), Some(&copy("old", &object(7)))), SyncStep::Push);
    }

    #[test]
    fn an_object_leaves_after_its_copy() {
        let ours = copy("me", &object(3));
        assert_eq!(step(&deleted(object(3)), Some(&ours)), SyncStep::DeleteCopy);
        assert_eq!(step(&deleted(object(3)), Some(&deleted(ours.clone()))), SyncStep::AwaitCopy);
        assert_eq!(step(&deleted(object(3)), None), SyncStep::Release);
        assert_eq!(step(&object(4), Some(&deleted(ours))), SyncStep::AwaitCopy);
    }
}
