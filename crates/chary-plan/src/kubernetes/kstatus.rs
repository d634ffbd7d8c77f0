//! Whether an object is healthy, by the conventions of kstatus.

use serde_json::Value;

use super::job;
use crate::{Failure, Health, Unhealthy, kubernetes};

pub fn health(object: &Value) -> Health {
    let view = View(object);
    let at = kubernetes::identity(object);
    // A Job keeps its result while its time to live removes it.
    if job::is_job(&at) && view.has_job_ended() {
        return view.job();
    }
    require(!kubernetes::is_terminating(object), || "it is being deleted".into())?;
    let observed = &object["status"]["observedGeneration"];
    require(!observed.is_i64() || *observed == object["metadata"]["generation"], || {
        NOT_SEEN.into()
    })?;
    view.refuse("Stalled", "True", stalled)?;
    view.refuse("Reconciling", "True", progressing)?;
    match (at.group(), at.kind.as_str()) {
        ("apps", _) if observed.is_null() && at.kind != "ControllerRevision" => {
            Err(progressing(NOT_SEEN.into()))
        }
        ("apps", "Deployment") => view.deployment(),
        ("apps", "StatefulSet") => view.stateful_set(),
        ("apps", "DaemonSet") => view.all_of(
            view.count("desiredNumberScheduled"),
            &["updatedNumberScheduled", "numberAvailable", "numberReady"],
        ),
        ("apps", "ReplicaSet") => {
            view.all_of(view.replicas(), &["readyReplicas", "availableReplicas"])
        }
        ("batch", "Job") => view.job(),
        ("", "Pod") if object["status"]["phase"] == "Succeeded" => Ok(()),
        ("", "Pod") if object["status"]["phase"] == "Failed" => {
            Err(stalled("the pod has failed".into()))
        }
        ("", "Pod") if kubernetes::hook::is_hook(object) => {
            Err(progressing("the pod is a hook, and has not succeeded yet".into()))
        }
        ("", "Pod") => view.expect("Ready"),
        ("", "PersistentVolumeClaim") => {
            require(object["status"]["phase"] == "Bound", || "the claim is not bound".into())
        }
        ("apiextensions.k8s.io", _) => {
            view.refuse("NamesAccepted", "False", stalled).and(view.expect("Established"))
        }
        _ => view.refuse("Ready", "False", progressing).and(view.refuse(
            "Ready",
            "Unknown",
            progressing,
        )),
    }
}

const NOT_SEEN: &str = "its controller has not seen this generation yet";

fn progressing(message: String) -> Unhealthy {
    Unhealthy::progressing(message)
}

fn stalled(message: String) -> Unhealthy {
    Failure::invalid(message).labelled("Unhealthy").into()
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Health {
    if holds { Ok(()) } else { Err(progressing(otherwise())) }
}

/// An object whose health is being judged, with helpers to read its status.
struct View<'a>(&'a Value);

impl View<'_> {
    fn condition(&self, type_: &str, status: &str) -> Option<&Value> {
        self.0["status"]["conditions"]
            .as_array()?
            .iter()
            .find(|it| it["type"] == type_ && it["status"] == status)
    }

    /// Fails with the condition's own message, if the object has the condition `type_` with this status.
    fn refuse(&self, type_: &str, status: &str, failure: fn(String) -> Unhealthy) -> Health {
        let Some(condition) = self.condition(type_, status) else { return Ok(()) };
        let words = ["reason", "message"]
            .into_iter()
            .filter_map(|field| condition[field].as_str())
            .filter(|text| !text.is_empty());
        Err(failure(
            words.fold(format!("{type_} is {status}"), |text, more| format!("{text}: {more}")),
        ))
    }

    fn expect(&self, type_: &str) -> Health {
        require(self.condition(type_, "True").is_some(), || format!("it is not {type_} yet"))
    }

    fn count(&self, field: &str) -> i64 {
        self.0["status"][field].as_i64().unwrap_or_default()
    }

    fn replicas(&self) -> i64 {
        self.0["spec"]["replicas"].as_i64().unwrap_or(1)
    }

    fn all_of(&self, wanted: i64, fields: &[&str]) -> Health {
        let at_least = |field: &&str| {
            require(self.count(field) >= wanted, || {
                format!("{field} is {} of {wanted}", self.count(field))
            })
        };
        fields.iter().try_for_each(at_least)?;
        require(self.count("replicas") <= wanted, || "old pods are still terminating".into())
    }

    fn deployment(&self) -> Health {
        if self
            .condition("Progressing", "False")
            .is_some_and(|it| it["reason"] == "ProgressDeadlineExceeded")
        {
            self.refuse("Progressing", "False", stalled)?;
        }
        self.all_of(self.replicas(), &["updatedReplicas", "availableReplicas", "readyReplicas"])?;
        self.refuse("Available", "False", progressing)
    }

    fn stateful_set(&self) -> Health {
        let strategy = &self.0["spec"]["updateStrategy"];
        if strategy["type"] == "OnDelete" {
            return Ok(());
        }
        self.all_of(self.replicas(), &["readyReplicas"])?;
        let to_update = self
            .replicas()
            .saturating_sub(strategy["rollingUpdate"]["partition"].as_i64().unwrap_or_default());
        require(self.count("updatedReplicas") >= to_update, || {
            format!("updatedReplicas is {} of {to_update}", self.count("updatedReplicas"))
        })
    }

    fn has_job_ended(&self) -> bool {
        ["Complete", "Failed"].iter().any(|type_| self.condition(type_, "True").is_some())
    }

    /// A Job is healthy only once it is complete, since whatever waits for it needs its result. kstatus is content once
    /// a Job has started.
    fn job(&self) -> Health {
        self.refuse("Failed", "True", stalled)?;
        self.expect("Complete")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn health_by_kind() {
        let condition = |type_, status, reason| json!({"observedGeneration": 2, "conditions": [{"type": type_, "status": status, "reason": reason}]});
        let rollout = |generation, updated, all| json!({"observedGeneration": generation, "replicas": all, "updatedReplicas": updated, "readyReplicas": 2, "availableReplicas": 2});
        for (kind, status, expected) in [
            ("v1 ConfigMap", json!(null), None),
            ("apps/v1 Deployment", json!({}), Some("Progressing")),
            ("apps/v1 Deployment", rollout(2, 2, 2), None),
            ("apps/v1 Deployment", rollout(1, 2, 2), Some("Progressing")),
            ("apps/v1 Deployment", rollout(2, 1, 2), Some("Progressing")),
            ("apps/v1 Deployment", rollout(2, 2, 3), Some("Progressing")),
            (
                "apps/v1 Deployment",
                condition("Progressing", "False", "ProgressDeadlineExceeded"),
                Some("Unhealthy"),
            ),
            ("apps/v1 StatefulSet", rollout(2, 2, 2), None),
            ("apps/v1 StatefulSet", rollout(2, 1, 2), Some("Progressing")),
            (
                "apps/v1 DaemonSet",
                json!({"observedGeneration": 2, "desiredNumberScheduled": 1}),
                Some("Progressing"),
            ),
            ("batch/v1 Job", json!({"active": 1}), Some("Progressing")),
            ("batch/v1 Job", condition("Suspended", "True", ""), Some("Progressing")),
            ("batch/v1 Job", condition("Complete", "True", ""), None),
            ("batch/v1 Job", condition("Failed", "True", ""), Some("Unhealthy")),
            ("v1 PersistentVolumeClaim", json!({"phase": "Pending"}), Some("Progressing")),
            ("example.com/v1 Thing", condition("Ready", "False", ""), Some("Progressing")),
            ("example.com/v1 Thing", condition("Stalled", "True", ""), Some("Unhealthy")),
            ("example.com/v1 Thing", condition("Ready", "True", ""), None),
        ] {
            let (api_version, kind) = kind.split_once(' ').unwrap();
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status});
            assert_eq!(health(&object).err().as_ref().map(Unhealthy::label), expected, "{object}");
        }
    }
}
