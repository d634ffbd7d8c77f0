//! The health of Kubernetes' own kinds, mostly as kstatus has it.

use super::{NOT_SEEN, View, failed, progressing, require};
use crate::kubernetes::hook;
use crate::{Health, Ref};

pub(super) fn health(view: View, at: &Ref) -> Health {
    let phase = &view.status()["phase"];
    match (at.group(), at.kind.as_str()) {
        ("apps", "ControllerRevision") => Ok(()),
        ("apps", _) if view.status()["observedGeneration"].is_null() => {
            Err(progressing(NOT_SEEN.into()))
        }
        ("apps", "Deployment") => deployment(view),
        ("apps", "StatefulSet") => stateful_set(view),
        ("apps", "DaemonSet") => daemon_set(view),
        ("apps", "ReplicaSet") => exactly(view, &["readyReplicas", "availableReplicas"]),
        ("batch", "Job") => job(view),
        ("", "Pod") if phase == "Succeeded" => Ok(()),
        ("", "Pod") if phase == "Failed" => Err(failed("the pod has failed".into())),
        ("", "Pod") if hook::is_hook(view.0) => {
            Err(progressing("the pod is a hook, and has not succeeded yet".into()))
        }
        ("", "Pod") => view.expect("Ready"),
        ("", "PersistentVolumeClaim") if phase == "Lost" => {
            Err(failed("the claim has lost its volume".into()))
        }
        ("", "PersistentVolumeClaim") => {
            require(phase == "Bound", || "the claim is not bound".into())
        }
        ("apiextensions.k8s.io", _) => {
            view.refuse("NamesAccepted", "False", failed).and(view.expect("Established"))
        }
        ("apiregistration.k8s.io", _) => view.expect("Available"),
        _ => ["False", "Unknown"]
            .iter()
            .try_for_each(|status| view.refuse("Ready", status, progressing)),
    }
}

fn replicas(view: View) -> i64 {
    view.0["spec"]["replicas"].as_i64().unwrap_or(1)
}

/// Whether `fields` count the wanted replicas, and no others are left.
fn exactly(view: View, fields: &[&str]) -> Health {
    view.at_least(replicas(view), fields)?;
    require(view.count("replicas") <= replicas(view), || "old pods are still terminating".into())
}

fn updates_on_delete(view: View) -> bool {
    view.0["spec"]["updateStrategy"]["type"] == "OnDelete"
}

fn deployment(view: View) -> Health {
    if view
        .condition("Progressing", "False")
        .is_some_and(|it| it["reason"] == "ProgressDeadlineExceeded")
    {
        view.refuse("Progressing", "False", failed)?;
    }
    match view.0["spec"]["paused"] == true {
        true => view.at_least(replicas(view), &["availableReplicas"])?,
        false => exactly(view, &["updatedReplicas", "availableReplicas", "readyReplicas"])?,
    }
    view.refuse("Available", "False", progressing)
}

fn stateful_set(view: View) -> Health {
    let partition = view.0["spec"]["updateStrategy"]["rollingUpdate"]["partition"].as_i64();
    let to_update = if updates_on_delete(view) {
        0
    } else {
        replicas(view).saturating_sub(partition.unwrap_or(0))
    };
    let updated = view.at_least(to_update, &["updatedReplicas"]);
    // Its template is back at the revision that last ran, and a Pod of the revision in between is left.
    let is_going_back = updated.is_err()
        && view.status()["updateRevision"].is_string()
        && view.status()["updateRevision"] == view.status()["currentRevision"]
        && view.count("replicas") > view.count("updatedReplicas");
    let way_out = "; a StatefulSet never replaces a Pod that is not ready, so delete that Pod if it is of the last template";
    exactly(view, &["readyReplicas"])
        .map_err(|it| {
            if is_going_back { it.map_message(|message| format!("{message}{way_out}")) } else { it }
        })
        .and(updated)
}

fn daemon_set(view: View) -> Health {
    let wanted = view.count("desiredNumberScheduled");
    if !updates_on_delete(view) {
        view.at_least(wanted, &["updatedNumberScheduled"])?;
    }
    view.at_least(wanted, &["numberAvailable", "numberReady"])
}

pub(super) fn has_job_ended(view: View) -> bool {
    ["Complete", "Failed"].iter().any(|type_| view.condition(type_, "True").is_some())
}

/// A Job is healthy only once it is complete, since whatever waits for it needs its result. kstatus is content once
/// a Job has started.
pub(super) fn job(view: View) -> Health {
    view.refuse("Failed", "True", failed)?;
    view.expect("Complete")
}
