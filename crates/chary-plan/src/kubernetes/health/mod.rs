//! Whether an object is healthy. One function serves Objects, Bundles and `apply --wait`.
//!
//! Kubernetes' own kinds each have a rule. Any other is judged by the conventions that controllers share, unless it is
//! one of a few widely used kinds that follow none.

mod built_in;
mod conditions;
mod conventions;
mod known_kinds;
mod stability;
mod state;
#[cfg(test)]
mod tests;

use crate::json::items;
use serde_json::Value;

pub use self::stability::{STABLE_AFTER, Stabilizing};
use super::{identity, is_custom, is_terminating, job};
use crate::{Failure, Health, Unhealthy};

/// The names of the printer columns in which a CRD sums a resource up, in lower case.
const SUMMARY_COLUMNS: [&str; 4] = ["ready", "available", "healthy", "programmed"];
/// These show readiness too, but some kinds leave them empty while all is well.
const OTHER_READINESS_COLUMNS: [&str; 6] =
    ["health", "phase", "state", "status", "synced", "accepted"];

/// What only the cluster can tell about an object whose status does not show its health.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// Whether its kind has a printer column for readiness, which is still empty. It is then waited for.
    ReportsReadiness,
    /// Whether an object that has begun to report still has an empty column such as `Ready`.
    ReportsSummary,
    /// Whether this StorageClass binds a claim only with its first Pod. The claim is then not waited for.
    BindsWithFirstPod(String),
}

impl Question {
    /// What there is to ask about `object`. For most objects there is nothing.
    pub fn about(object: &Value) -> Option<Self> {
        let (view, at) = (View(object), identity(object));
        if (at.group(), at.kind.as_str()) == ("", "PersistentVolumeClaim") {
            // The scheduler names a node once the claim has a Pod, and from then on the claim has to be bound.
            let has_pod =
                object["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string();
            let is_free = view.status()["phase"] == "Pending"
                && !has_pod
                && object["spec"]["volumeName"].is_null();
            let class =
                object["spec"]["storageClassName"].as_str().filter(|it| is_free && !it.is_empty());
            return class.map(|name| Self::BindsWithFirstPod(name.into()));
        }
        let is_silent = view.status().as_object().is_none_or(|status| {
            status.iter().all(|(name, it)| name == "conditions" && items(it).is_empty())
        });
        if !is_custom(&at) || known_kinds::rule(&at).is_some() {
            return None;
        }
        // A column that counts the ready replicas stays empty if none is wanted, and Strimzi drops `Ready` in a pause.
        let is_partial = || {
            !conventions::shows_health(view)
                && object["spec"]["replicas"] != 0
                && view.condition("ReconciliationPaused", "True").is_none()
                && health(object).is_ok()
        };
        match is_silent {
            true => Some(Self::ReportsReadiness),
            false => is_partial().then_some(Self::ReportsSummary),
        }
    }

    /// Whether the answer is yes, given that the printer column `name` is empty.
    pub fn is_answered_by_empty(&self, name: &str) -> bool {
        *self == Self::ReportsReadiness || SUMMARY_COLUMNS.contains(&name.to_lowercase().as_str())
    }
}

/// Whether a printer column of this name shows an object's readiness.
pub fn is_readiness_column(name: &str) -> bool {
    SUMMARY_COLUMNS.iter().chain(&OTHER_READINESS_COLUMNS).any(|it| it.eq_ignore_ascii_case(name))
}

/// The health of `object`, where the answer to its [`Question`] is no, or not known.
pub fn health(object: &Value) -> Health {
    let (view, at) = (View(object), identity(object));
    // A Job keeps its result while its time to live removes it.
    if job::is_job(&at) && built_in::has_job_ended(view) {
        return built_in::job(view);
    }
    require(!is_terminating(object), || "it is being deleted".into())?;
    view.require_current(view.status())?;
    view.refuse("Stalled", "True", failed)?;
    view.refuse("Reconciling", "True", progressing)?;
    match known_kinds::rule(&at) {
        Some(rule) => rule(view),
        None if is_custom(&at) => conventions::health(view),
        None => built_in::health(view, &at),
    }
}

/// The health of `object`, where the answer to `question` is yes.
pub fn health_given(object: &Value, question: &Question) -> Health {
    match question {
        _ if is_terminating(object) => health(object),
        Question::ReportsReadiness => Err(progressing(NOT_REPORTED.into())),
        Question::ReportsSummary => {
            Err(progressing("its controller has not said yet whether it is ready".into()))
        }
        Question::BindsWithFirstPod(_) => Ok(()),
    }
}

/// A number that grows as a rollout of `object` goes on, as when one more Pod is updated or becomes ready.
pub fn progress(object: &Value) -> i64 {
    let view = View(object);
    let counts = [
        "updatedReplicas",
        "readyReplicas",
        "updatedNumberScheduled",
        "numberReady",
        "succeeded",
        "readyInstances",
    ];
    let is_current = view.require_current(view.status()).is_ok();
    counts.iter().filter(|_| is_current).map(|field| view.count(field).clamp(0, 1 << 20)).sum()
}

/// Whether the workload `object` runs Pods of an earlier template. One that is paused, or updates only on delete, is
/// healthy with those.
pub fn has_old_pods(object: &Value) -> bool {
    let (view, at) = (View(object), identity(object));
    (at.group() == "apps" && at.kind != "ReplicaSet"
        || (at.group(), at.kind.as_str()) == ("argoproj.io", "Rollout"))
        && (view.count("replicas") > view.count("updatedReplicas")
            || view.count("currentNumberScheduled") > view.count("updatedNumberScheduled"))
}

const NOT_SEEN: &str = "its controller has not seen this generation yet";
const NOT_REPORTED: &str = "its controller has not reported on it yet";

fn progressing(message: String) -> Unhealthy {
    Unhealthy::progressing(message)
}

fn failed(message: String) -> Unhealthy {
    Failure::invalid(message).labelled("Unhealthy").into()
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Health {
    if holds { Ok(()) } else { Err(progressing(otherwise())) }
}

/// A condition in words, such as `Ready is False: Pending: no quota`.
fn describe(condition: &Value) -> String {
    let text = |field: &str| condition[field].as_str().unwrap_or_default();
    let words = ["reason", "message"].into_iter().map(text).filter(|it| !it.is_empty());
    words.fold(format!("{} is {}", text("type"), text("status")), |all, more| {
        format!("{all}: {more}")
    })
}

/// An object whose health is being judged, with helpers to read its status.
#[derive(Clone, Copy)]
struct View<'a>(&'a Value);

impl<'a> View<'a> {
    fn status(self) -> &'a Value {
        &self.0["status"]
    }

    fn condition(self, type_: &str, status: &str) -> Option<&'a Value> {
        items(&self.status()["conditions"])
            .iter()
            .find(|it| it["type"] == type_ && it["status"] == status)
    }

    /// Fails with the condition's own message, if the object has the condition `type_` with this status.
    fn refuse(self, type_: &str, status: &str, failure: fn(String) -> Unhealthy) -> Health {
        self.condition(type_, status).map_or(Ok(()), |condition| Err(failure(describe(condition))))
    }

    fn expect(self, type_: &str) -> Health {
        self.refuse(type_, "False", progressing)?;
        require(self.condition(type_, "True").is_some(), || format!("it is not {type_} yet"))
    }

    /// Fails if `report`, a status or a condition, is about an earlier generation.
    fn require_current(self, report: &Value) -> Health {
        let number = |it: &Value| it.as_i64().or_else(|| it.as_str()?.parse().ok());
        let generations =
            number(&report["observedGeneration"]).zip(self.0["metadata"]["generation"].as_i64());
        require(generations.is_none_or(|(observed, current)| observed >= current), || {
            NOT_SEEN.into()
        })
    }

    fn count(self, field: &str) -> i64 {
        self.status()[field].as_i64().unwrap_or_default()
    }

    fn at_least(self, wanted: i64, fields: &[&str]) -> Health {
        fields.iter().try_for_each(|field| {
            require(self.count(field) >= wanted, || {
                format!("{field} is {} of {wanted}", self.count(field))
            })
        })
    }
}
