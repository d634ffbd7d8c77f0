//! What a custom resource's conditions say, whatever its kind.

use serde_json::Value;

use super::{View, describe, failed, require};
use crate::Health;
use crate::json::text;

/// A condition of one of these types sums an object up. The first that it has decides.
const SUMMARIES: &[&str] = &["Ready", "Available", "Healthy", "Succeeded"];
/// These must not be false, even beside a summary: an object may be ready with its last spec, and refuse the new one.
const ESSENTIALS: &[&str] = &[
    "Synced",
    "Accepted",
    "Programmed",
    "ResolvedRefs",
    "Reconciled",
    "Valid",
    "Admitted",
    "Healthy",
    "Installed",
];
/// Without a summary, a condition whose type ends in one of these must not be false.
const GOOD_ENDINGS: &[&str] = &[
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
    "complete",
    "completed",
    "promoted",
    "compliant",
    "registered",
    "adopted",
    "advertised",
    "discoverable",
];
/// A condition whose type ends in one of these must not be true.
const BAD_ENDINGS: &[&str] = &[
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
    "partiallyready",
];
/// Nor must one whose type begins with one of these.
const BAD_BEGINNINGS: &[&str] = &["failed", "error", "invalid"];
/// Beside a summary that is true, any other failure is of a part, or of the past.
const BAD_IN_ANY_CASE: &[&str] = &["degraded", "failed", "error", "invalidspec"];

/// Some controllers append a condition at each change, and so the last of a type is the present one.
fn latest<'a>(conditions: &'a [Value], type_: &str) -> Option<&'a Value> {
    conditions.iter().rfind(|it| it["type"] == type_)
}

pub(super) fn summary(conditions: &[Value]) -> Option<&Value> {
    SUMMARIES.iter().find_map(|type_| latest(conditions, type_))
}

pub(super) fn health(view: View, conditions: &[Value]) -> Health {
    let summary = summary(conditions);
    let essentials = ESSENTIALS.iter().filter_map(|type_| latest(conditions, type_));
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
    let is_bad = if summary.is_some() { overrules_summary } else { is_trouble };
    let is_latest = |it: &Value| latest(conditions, text(&it["type"])) == Some(it);
    conditions.iter().try_for_each(|it| require(!is_bad(it) || !is_latest(it), || describe(it)))
}

fn overrules_summary(condition: &Value) -> bool {
    let type_ = text(&condition["type"]).to_lowercase();
    condition["reason"] == "ProgressDeadlineExceeded" && is(condition, "False")
        || BAD_IN_ANY_CASE.contains(&type_.as_str()) && is(condition, "True")
}

/// For a resource without a summary, each of whose conditions counts.
fn is_trouble(condition: &Value) -> bool {
    let type_ = text(&condition["type"]).to_lowercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|it| type_.ends_with(it));
    if ends_in(BAD_ENDINGS) || BAD_BEGINNINGS.iter().any(|it| type_.starts_with(it)) {
        is(condition, "True")
    } else if ends_in(GOOD_ENDINGS) {
        // A run that has failed is complete too.
        is(condition, "False") || text(&condition["reason"]).ends_with("Failed")
    } else if ends_in(&["progressing", "progress"]) && type_ != "progressing" {
        // Plain `Progressing` stays true after the rollout, as on a Deployment.
        is(condition, "True")
    } else {
        overrules_summary(condition)
    }
}

fn is(condition: &Value, status: &str) -> bool {
    match &condition["status"] {
        Value::Bool(flag) => flag.to_string().eq_ignore_ascii_case(status),
        other => text(other).eq_ignore_ascii_case(status),
    }
}
