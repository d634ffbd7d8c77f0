//! How controllers report on their resources, whatever the kind: by conditions, a phase, a flag or a count.
//!
//! Only a word that is known to be bad makes an object unhealthy, so an unknown one never holds a rollout up.

use serde_json::Value;

use super::{View, describe, failed, items, progressing, require};
use crate::{Health, Unhealthy};

/// A condition of one of these types sums an object up. The first that it has decides.
const SUMMARIES: [&str; 4] = ["Ready", "Available", "Healthy", "Succeeded"];
/// These must not be false, even beside a summary: an object may be ready with its last spec, and refuse the new one.
const ESSENTIALS: [&str; 8] = [
    "Synced",
    "Accepted",
    "Programmed",
    "ResolvedRefs",
    "Reconciled",
    "Valid",
    "Admitted",
    "Healthy",
];
/// Without a summary, a condition whose type ends in one of these must not be false.
const GOOD_ENDINGS: [&str; 18] = [
    "synchronized",
    "uptodate",
    "ready",
    "available",
    "healthy",
    "succeeded",
    "success",
    "successful",
    "synced",
    "applied",
    "deployed",
    "installed",
    "established",
    "reconciled",
    "provisioned",
    "configured",
    "initialized",
    "valid",
];
/// A condition whose type ends in one of these must not be true. Nor must one that begins with `Failed` or `Error`.
const BAD_ENDINGS: [&str; 11] = [
    "degraded",
    "failed",
    "failure",
    "failing",
    "error",
    "errors",
    "invalid",
    "unhealthy",
    "notready",
    "unavailable",
    "aborted",
];
/// The fields of a status that hold one word for the object's state.
const STATE_FIELDS: [&str; 5] = ["phase", "state", "status", "health", "result"];
/// The parts of a state that says that something has failed.
const FAILED_STATES: [&str; 10] = [
    "fail",
    "error",
    "degraded",
    "invalid",
    "unhealthy",
    "crash",
    "rejected",
    "denied",
    "aborted",
    "critical",
];
/// The parts of a state that says that something is not done.
const UNFINISHED_STATES: [&str; 28] = [
    "stopping",
    "notreconciled",
    "pending",
    "progress",
    "creating",
    "provisioning",
    "initializing",
    "starting",
    "updating",
    "upgrading",
    "installing",
    "deploying",
    "reconciling",
    "waiting",
    "scaling",
    "deleting",
    "terminating",
    "restoring",
    "migrating",
    "processing",
    "building",
    "preparing",
    "applying",
    "queued",
    "notready",
    "unready",
    "unavailable",
    "disconnected",
];

pub(super) fn health(view: View) -> Health {
    let status = view.status();
    let conditions = items(&status["conditions"]);
    // A route reports for each of its parents, a policy for each of its ancestors, a Gateway for each listener, and
    // OpenShift's Route for each router.
    let of_parents = ["parents", "ancestors", "listeners", "ingress"]
        .into_iter()
        .flat_map(|list| items(&status[list]));
    let of_parents = of_parents.map(|parent| by_conditions(view, items(&parent["conditions"])));
    let is_summed_up = conditions.iter().any(|it| it["type"] == "Ready");
    let others = (!is_summed_up).then(|| [by_state(status), by_flag(status), by_replicas(view)]);
    let all = [by_conditions(view, conditions)]
        .into_iter()
        .chain(of_parents)
        .chain(others.into_iter().flatten());
    Unhealthy::gravest(all.filter_map(Result::err)).map_or(Ok(()), Err)
}

pub(super) fn by_conditions(view: View, conditions: &[Value]) -> Health {
    // Some controllers append a condition at each change, and so the last of a type is the present one.
    let latest = |type_: &str| conditions.iter().rfind(|it| it["type"] == type_);
    let summary = SUMMARIES.iter().find_map(|type_| latest(type_));
    let essentials = ESSENTIALS.iter().filter_map(|type_| latest(type_));
    for condition in summary.into_iter().chain(essentials) {
        view.require_current(condition)?;
        let has_ended = condition["type"] == "Succeeded" && is(condition, "False");
        if has_ended {
            return Err(failed(describe(condition)));
        }
        // Crossplane says so of a resource that a person has paused.
        require(is(condition, "True") || condition["reason"] == "ReconcilePaused", || {
            describe(condition)
        })?;
    }
    for condition in conditions {
        let type_ = condition["type"].as_str().unwrap_or_default();
        let ends_in =
            |endings: &[&str]| endings.iter().any(|it| type_.to_lowercase().ends_with(it));
        let is_bad = match ends_in(&BAD_ENDINGS)
            || type_.starts_with("Failed")
            || type_.starts_with("Error")
        {
            _ if type_ == "Progressing" => {
                is(condition, "False") && condition["reason"] == "ProgressDeadlineExceeded"
            }
            // Beside a summary that is true, a failure that is named more closely is of a part, or of the past.
            true => {
                is(condition, "True")
                    && (summary.is_none() || ["Degraded", "Failed", "Error"].contains(&type_))
            }
            false => summary.is_none() && ends_in(&GOOD_ENDINGS) && is(condition, "False"),
        };
        require(!is_bad || latest(type_) != Some(condition), || describe(condition))?;
    }
    Ok(())
}

fn is(condition: &Value, status: &str) -> bool {
    condition["status"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(status))
}

/// A failed state is not final for most controllers, so it is waited for like any other, up to the deadline.
fn by_state(status: &Value) -> Health {
    for (name, value) in status.as_object().into_iter().flatten() {
        let Some(word) = state_in(name, value) else { continue };
        let plain: String = word.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect();
        if plain == "red"
            || FAILED_STATES.iter().chain(&UNFINISHED_STATES).any(|part| plain.contains(part))
        {
            let detail = ["message", "reason"]
                .iter()
                .find_map(|it| status[it].as_str().filter(|it| !it.is_empty()));
            let detail = detail.map(|it| format!(": {it}")).unwrap_or_default();
            return Err(progressing(format!("its {name} is {word}{detail}")));
        }
    }
    // Some resources have a status for each controller that serves them.
    status["statuses"]
        .as_object()
        .into_iter()
        .flatten()
        .try_for_each(|(_, status)| by_state(status))
}

/// The state in the field `name` of a status, as in `phase: Failed`, `clusterState: Failed` or `health: {status: Failed}`.
fn state_in<'a>(name: &str, value: &'a Value) -> Option<&'a str> {
    let name = name.to_lowercase();
    let is_state = STATE_FIELDS.iter().any(|it| name.ends_with(it)) && !name.starts_with("last");
    let nested = || STATE_FIELDS.iter().find_map(|field| value[field].as_str());
    // A longer text is a message, in which any word may stand.
    value.as_str().or_else(nested).filter(|word| is_state && word.len() <= 48)
}

fn by_flag(status: &Value) -> Health {
    let is_false =
        ["ready", "healthy", "readyToUse"].into_iter().find(|field| status[field] == false);
    is_false.map_or(Ok(()), |field| Err(progressing(format!("status.{field} is false"))))
}

/// For a kind that counts its Pods as a Deployment or a DaemonSet does.
fn by_replicas(view: View) -> Health {
    if view.status()["numberReady"].is_i64() {
        return view.at_least(view.count("desiredNumberScheduled"), &["numberReady"]);
    }
    let Some(wanted) = view.0["spec"]["replicas"].as_i64() else { return Ok(()) };
    let counted =
        ["readyReplicas", "availableReplicas"].into_iter().filter(|it| view.status()[it].is_i64());
    view.at_least(wanted, &counted.collect::<Vec<_>>())
}
