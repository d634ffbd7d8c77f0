//! What the word in a field such as `phase` or `state` says, whatever the kind.

use heck::ToSnakeCase;
use serde_json::Value;

use super::{progressing, require};
use crate::Health;
use crate::json::text;

/// The endings of the fields that hold a word for the state of the object, or of a part of it.
const STATE_FIELDS: &[&str] = &["phase", "state", "status", "health", "result", "compliant"];
/// These are about the whole object, so a word that is not known leaves its health unknown.
const MAIN_FIELDS: &[&str] = &["phase", "state", "health", "currentPhase", "currentState"];
/// A longer text is a message, in which any word may stand.
const MAX_STATE_BYTES: usize = 48;
/// The parts of a state that says that something has failed.
const FAILED_STATES: &[&str] = &[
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
    "noncompliant",
    "cancel",
];
/// The parts of a state that says that something is not done.
const UNFINISHED_STATES: &[&str] = &[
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
    "expanding",
    "promoting",
    "finalizing",
    "finalising",
];
/// The words of a state that says that the object works, or rests because somebody asked for that.
const SETTLED_STATES: &[&str] = &[
    "ready",
    "running",
    "active",
    "available",
    "healthy",
    "green",
    "ok",
    "online",
    "live",
    "operational",
    "stable",
    "normal",
    "succeeded",
    "success",
    "successful",
    "successfully",
    "completed",
    "complete",
    "done",
    "finished",
    "passed",
    "created",
    "exists",
    "provisioned",
    "deployed",
    "installed",
    "initialized",
    "configured",
    "applied",
    "reconciled",
    "synced",
    "synchronized",
    "uptodate",
    "current",
    "latest",
    "updated",
    "upgraded",
    "restored",
    "imported",
    "bound",
    "attached",
    "allocated",
    "established",
    "connected",
    "registered",
    "accepted",
    "admitted",
    "approved",
    "issued",
    "valid",
    "compliant",
    "enabled",
    "started",
    "serving",
    "listening",
    "published",
    "programmed",
    "scheduled",
    "managed",
    "used",
    "true",
    "idle",
    "paused",
    "suspended",
    "stopped",
    "hibernated",
    "hibernating",
    "disabled",
    "standby",
    "skipped",
    "open",
    "detached",
    "propagated",
    "subscribed",
    "merged",
    "released",
    "signed",
    "synchronised",
    "inuse",
    "insync",
    "halted",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Settled,
    Trouble,
    Unknown,
}

impl Meaning {
    fn of(state: &str) -> Self {
        let state = match state.len() > MAX_STATE_BYTES {
            true => state.split_whitespace().next().unwrap_or_default(),
            false => state,
        };
        let state = state.to_snake_case();
        let has_any = |words: &[&str]| state.split('_').any(|it| words.contains(&it));
        let joined = state.replace('_', "");
        let is_settled =
            has_any(SETTLED_STATES) || SETTLED_STATES.contains(&joined.as_str()) || joined == "up";
        if joined == "red"
            || FAILED_STATES.iter().chain(UNFINISHED_STATES).any(|part| joined.contains(part))
            || is_settled && has_any(&["not", "non", "never"])
        {
            Self::Trouble
        } else if is_settled {
            Self::Settled
        } else {
            Self::Unknown
        }
    }
}

/// The fields of `status` that hold a state, as in `phase: Failed`, `clusterState: Failed` or `health: {status: Failed}`.
fn states(status: &Value) -> impl Iterator<Item = (&str, &str, Meaning)> {
    status.as_object().into_iter().flatten().filter_map(|(name, value)| {
        let plain = name.to_lowercase();
        let is_state = STATE_FIELDS.iter().any(|it| plain.ends_with(it))
            && !["last", "previous", "desired"].iter().any(|it| plain.starts_with(it));
        let nested = || STATE_FIELDS.iter().find_map(|field| value[field].as_str());
        let state = value.as_str().or_else(nested).filter(|it| is_state && !it.is_empty())?;
        Some((name.as_str(), state, Meaning::of(state)))
    })
}

/// The state of a part speaks for the whole object only if that has no state of its own.
pub(super) fn is_settled(status: &Value) -> bool {
    let (main, parts): (Vec<_>, Vec<_>) =
        states(status).partition(|(name, ..)| MAIN_FIELDS.contains(name));
    let deciding = if main.is_empty() { parts } else { main };
    deciding.iter().any(|(.., meaning)| *meaning == Meaning::Settled)
}

/// A failed state is not final for most controllers, so it is waited for like any other, up to the deadline.
pub(super) fn health(status: &Value) -> Health {
    if let Some((name, state, _)) = states(status).find(|(.., it)| *it == Meaning::Trouble) {
        let detail =
            ["message", "reason"].iter().map(|it| text(&status[it])).find(|it| !it.is_empty());
        let detail = detail.map(|it| format!(": {it}")).unwrap_or_default();
        return Err(progressing(format!("its {name} is {state}{detail}")));
    }
    // Some resources have a status for each controller that serves them.
    status["statuses"].as_object().into_iter().flatten().try_for_each(|(_, it)| health(it))
}

/// For an object that shows no other sign of health.
pub(super) fn require_known(status: &Value) -> Health {
    states(status).try_for_each(|(name, state, meaning)| {
        require(meaning != Meaning::Unknown || !MAIN_FIELDS.contains(&name), || {
            format!(
                "its {name} is {state}, and Chary does not know whether that is healthy; \
                 an Object or Bundle can say so in spec.readiness"
            )
        })
    })
}
