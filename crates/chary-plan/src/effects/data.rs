//! `deletesData`: what cannot be had back by applying the earlier manifests. The planner holds a change back
//! for exactly these causes.

use serde_json::Value;

use super::Change;
use crate::loss::is_storage;
use crate::schema::Class;
use crate::{Loss, kubernetes};

pub(super) fn losses(change: &Change) -> Vec<String> {
    let in_itself = of_target(change).map(String::from);
    in_itself.into_iter().chain(change.plan.loss.iter().flat_map(|it| beside(change, it))).collect()
}

/// The data that is lost with the target itself, in words, as when the target is a volume claim.
fn of_target(change: &Change) -> Option<&'static str> {
    let (before, after) = (&change.before["spec"], &change.after["spec"]);
    let claims_go = |spec: &Value, when: &str| {
        spec["persistentVolumeClaimRetentionPolicy"][when] == "Delete"
            && spec["volumeClaimTemplates"][0].is_object()
    };
    let loses_values = change.plan.findings.iter().any(|it| it.danger() == Class::LosesData);
    match change.kind() {
        ("apps", "StatefulSet") if change.deletes() => claims_go(before, "whenDeleted")
            .then_some("its PersistentVolumeClaims go with it, as whenDeleted is Delete"),
        ("apps", "StatefulSet") => (drops_ordinals(change) && claims_go(after, "whenScaled"))
            .then_some(
                "it scales down, and whenScaled deletes the PersistentVolumeClaims of those Pods",
            ),
        // For a BoundSchema, the stored objects are in other clusters and cannot be counted, so the loss is assumed.
        _ if loses_values && !kubernetes::is_crd(&change.plan.at) => {
            Some("its new schema loses stored values")
        }
        _ if !change.deletes() => None,
        ("", "PersistentVolumeClaim") => {
            Some("its volume's data goes with it, unless the reclaim policy is Retain")
        }
        ("", "PersistentVolume") => (before["persistentVolumeReclaimPolicy"] != "Retain")
            .then_some("its storage goes with it, as its reclaim policy is not Retain"),
        ("snapshot.storage.k8s.io", "VolumeSnapshot") => {
            Some("the snapshot goes with it, unless its class says Retain")
        }
        ("snapshot.storage.k8s.io", "VolumeSnapshotContent") => (before["deletionPolicy"]
            != "Retain")
            .then_some("the snapshot goes with it, as its deletion policy is not Retain"),
        _ => None,
    }
}

/// Whether a StatefulSet loses Pods, by having fewer replicas or by numbering them from elsewhere.
fn drops_ordinals(change: &Change) -> bool {
    let ordinals = |spec: &Value| {
        let start = spec["ordinals"]["start"].as_i64().unwrap_or_default();
        start..start.saturating_add(spec["replicas"].as_i64().unwrap_or(1))
    };
    let (before, after) = (ordinals(&change.before["spec"]), ordinals(&change.after["spec"]));
    (change.touches(&["spec", "replicas"]) || change.touches(&["spec", "ordinals"]))
        && !before.is_empty()
        && (after.start > before.start || after.end < before.end)
}

/// Describes the other objects that `loss` says would go with the target, and what could not be looked at.
fn beside(change: &Change, loss: &Loss) -> Vec<String> {
    let at = &change.plan.at;
    let (noun, all) = if kubernetes::is_namespace(at) {
        ("other resource", "everything in the namespace")
    } else if kubernetes::is_crd(at) {
        ("stored object", "every resource of its kind")
    } else {
        ("owned volume", "any volume that it owns")
    };
    let is_mixed = !kubernetes::is_namespace(at)
        && loss.examples.iter().any(|it| is_storage(it) == kubernetes::is_crd(at));
    let noun = if is_mixed { "resource" } else { noun };
    let sentence = |what: &str| match change.deletes() {
        true => format!("it takes {what} with it"),
        false => format!("its new schema loses stored values, which {what} may have"),
    };
    let unknown = loss.unknown.iter().map(|why| {
        format!("{}; that could not be looked at, so it counts as lost: {why}", sentence(all))
    });
    loss.counted(noun).map(|it| sentence(&it)).into_iter().chain(unknown).collect()
}
