//! The promises about loss, over seeded sequences of pushes, rollbacks, deletions, approvals, crashes and
//! strangers' writes. The invariants judge by what vanished from the cluster, and not by the planner's rules.

#![allow(clippy::unwrap_used, reason = "tests")]

mod cluster;
mod events;
mod world;

use std::cell::Cell;

use chary_plan::kubernetes::{identity, is_crd};
use chary_plan::{Action, DeletionPolicy, Effect, ResourcePlan};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::Value;

use self::cluster::{owner_uid, uid};
use self::events::KEEP;
use self::world::{Reconciled, Shown, World};

const SEQUENCES: u32 = 900;

/// Checks `invariant` after each reconcile. It returns how many cases it had to judge, so that sequences
/// which never come to one cannot pass for proof.
fn check(invariant: impl Fn(&Reconciled) -> Result<usize, TestCaseError>) {
    let config = ProptestConfig {
        cases: SEQUENCES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let judged = Cell::new(0);
    let result = TestRunner::new(config).run(&events::sequences(), |events| {
        let mut world = World::default();
        for step in events.into_iter().filter_map(|event| world.handle(event)) {
            judged.set(judged.get() + invariant(&step)?);
        }
        Ok(())
    });
    result.unwrap();
    assert!(judged.get() >= 20, "only {} cases came up", judged.get());
}

fn deletes_data(plan: &ResourcePlan) -> bool {
    plan.effects.iter().any(|it| it == Effect::DeletesData)
}

fn is_claim(object: &Value) -> bool {
    object["kind"] == "PersistentVolumeClaim"
}

fn is_marked_to_stay(object: &Value) -> bool {
    KEEP.iter().any(|(key, value)| object["metadata"]["annotations"][key] == *value)
}

impl Shown {
    /// Whether a reader learnt that `object` goes: by its own line, or by the effect of what takes it along.
    fn shows_loss_of(&self, object: &Value) -> bool {
        let mut deletes = self.resources.iter().filter(|it| it.action == Action::Delete);
        deletes.any(|plan| {
            let deleted = &self.cluster.objects[&plan.at];
            let is_it = |it: &Value| uid(it) == uid(object);
            // A plan that could not look says that anything may be lost.
            let may_take_it =
                self.cluster.forbids_lists || self.cluster.cascade(deleted).iter().any(is_it);
            if is_it(deleted) && !is_claim(object) {
                true
            } else {
                deletes_data(plan) && may_take_it
            }
        })
    }
}

impl Reconciled {
    fn before(&self) -> impl Iterator<Item = &Value> {
        self.preview.cluster.objects.values()
    }

    fn is_gone(&self, object: &Value) -> bool {
        self.cluster.objects.get(&identity(object)).is_none_or(|it| uid(it) != uid(object))
    }

    /// What vanished, but for the StatefulSets of Databases, which stand for nothing by themselves.
    fn vanished(&self) -> Vec<&Value> {
        self.before().filter(|it| self.is_gone(it) && it["kind"] != "StatefulSet").collect()
    }

    /// Whether the Bundle created `object`, or the owner that it was made for.
    fn is_own(&self, object: &Value) -> bool {
        let owner = self.before().find(|it| Some(uid(it)) == owner_uid(object));
        self.bundle.has_created(object) || owner.is_some_and(|owner| self.is_own(owner))
    }

    fn approval_showed(&self, object: &Value) -> bool {
        self.approved.as_ref().is_some_and(|shown| shown.shows_loss_of(object))
    }
}

#[test]
fn nothing_of_a_strangers_is_deleted_without_an_approval_that_showed_it() {
    check(|step| {
        let strangers: Vec<_> = step.vanished().into_iter().filter(|it| !step.is_own(it)).collect();
        for object in &strangers {
            prop_assert!(step.approval_showed(object), "{} went", identity(object));
        }
        Ok(strangers.len())
    });
}

#[test]
fn data_goes_only_by_approval_or_with_the_deletion_of_its_own_owner() {
    check(|step| {
        let claims: Vec<_> = step.vanished().into_iter().filter(|it| is_claim(it)).collect();
        for claim in &claims {
            let goes_with_owner = step.bundle.is_deleted && step.is_own(claim);
            prop_assert!(
                goes_with_owner || step.approval_showed(claim),
                "{} went",
                identity(claim)
            );
        }
        Ok(claims.len())
    });
}

#[test]
fn stored_values_go_only_by_approval() {
    check(|step| {
        let has_size = |crd: Option<&Value>| crd.is_some_and(|it| it.to_string().contains("size"));
        let is_narrowed = |plan: &&ResourcePlan| {
            (plan.action == Action::Update && is_crd(&plan.at))
                && has_size(step.preview.cluster.objects.get(&plan.at))
                && !has_size(step.cluster.objects.get(&plan.at))
        };
        let has_objects = step.before().any(|it| it["kind"] == "Database");
        let Some(narrowed) = step.done.iter().find(is_narrowed).filter(|_| has_objects) else {
            return Ok(0);
        };
        let mut approved = step.approved.iter().flat_map(|it| &it.resources);
        prop_assert!(approved.any(|it| it.at == narrowed.at && deletes_data(it)));
        Ok(1)
    });
}

#[test]
fn what_was_released_or_annotated_to_stay_stays() {
    check(|step| {
        let is_released = |object: &Value| {
            step.done.iter().any(|it| it.action == Action::Release && it.at == identity(object))
        };
        // A person may approve a delete whose surroundings could not be looked at.
        let is_approved_unseen = |object: &Value| {
            step.preview.cluster.forbids_lists
                && step.approval_showed(object)
                && step.done.iter().all(|it| it.at != identity(object) || is_released(object))
        };
        let is_retained = step.bundle.policy.deletion == DeletionPolicy::Retain;
        let staying = |it: &&Value| is_retained || is_marked_to_stay(it) || is_released(it);
        for object in step.before().filter(staying).filter(|it| !is_approved_unseen(it)) {
            prop_assert!(!step.is_gone(object), "{} went", identity(object));
        }
        Ok(step.done.iter().filter(|it| it.action == Action::Release).count())
    });
}

#[test]
fn what_another_bundle_may_write_and_wants_moves_and_an_observer_has_no_say() {
    check(|step| {
        let wanted = |it: &&ResourcePlan| step.other.wants(&it.at) && !step.bundle.wants(&it.at);
        let leaving: Vec<_> = step.done.iter().filter(wanted).collect();
        for plan in &leaving {
            let Some(object) = step.preview.cluster.objects.get(&plan.at) else { continue };
            let is_plain = plan.at.kind == "ConfigMap"
                && step.bundle.has_created(object)
                && !is_marked_to_stay(object)
                && step.bundle.policy.deletion != DeletionPolicy::Retain
                && !step.preview.cluster.forbids_lists;
            if step.other.may_write() {
                prop_assert_eq!(plan.action, Action::Release, "{}", &plan.at);
            } else if is_plain {
                prop_assert_eq!(plan.action, Action::Delete, "{}", &plan.at);
            }
        }
        Ok(leaving.len())
    });
}

#[test]
fn what_a_preview_showed_is_what_happens() {
    check(|step| {
        for object in step.vanished() {
            prop_assert!(step.preview.shows_loss_of(object), "{} went", identity(object));
        }
        prop_assert!(step.done.iter().all(|it| step.due.contains(it)));
        prop_assert!(step.was_cut_short || step.done.len() == step.due.len());
        if !step.bundle.may_write() {
            prop_assert_eq!(&step.cluster.objects, &step.preview.cluster.objects);
        }
        Ok(step.vanished().len())
    });
}

#[test]
fn what_a_revision_drops_is_never_left_behind_without_a_reason() {
    check(|step| {
        let is_dropped =
            !step.bundle.is_deleted && step.bundle.policy.deletion != DeletionPolicy::Retain;
        let leaving = |it: &&ResourcePlan| it.at.kind == "ConfigMap" && !step.bundle.wants(&it.at);
        let leaving: Vec<_> = step.done.iter().filter(leaving).filter(|_| is_dropped).collect();
        for plan in leaving.iter().filter(|it| it.action == Action::Release) {
            let is_marked = step.cluster.objects.get(&plan.at).is_none_or(is_marked_to_stay);
            prop_assert!(is_marked || step.other.wants(&plan.at), "{} stayed", plan.at);
        }
        Ok(leaving.len())
    });
}
