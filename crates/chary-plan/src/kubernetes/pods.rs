//! A workload's Pods: what they run, and why they do not.

use serde_json::Value;

use crate::json::{items, text};
use crate::{HookContainer, Path, Ref, Segment, kubernetes};

/// A container that has ended this often, and is not ready, is in a loop even while it runs.
const RESTARTS_OF_A_LOOP: i64 = 2;

/// Whether `at` is a workload, whose `spec.selector` picks the Pods that its health depends on.
pub fn is_workload(at: &Ref) -> bool {
    matches!(
        (at.group(), at.kind.as_str()),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch", "Job")
    )
}

/// The fields that lead to the Pod template, in a Pod itself and in Kubernetes' own kinds that make Pods.
pub fn template_path(at: &Ref) -> Option<&'static [&'static str]> {
    match (at.group(), &*at.kind) {
        ("", "Pod") => Some(&[]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
        kind if is_workload(at) || kind == ("", "ReplicationController") => {
            Some(&["spec", "template"])
        }
        _ => None,
    }
}

/// Whether `at` is a Pod, or one of Kubernetes' own kinds that make Pods.
pub fn makes_pods(at: &Ref) -> bool {
    template_path(at).is_some()
}

/// The images and commands that `object` runs, if it is one of the kinds that [make Pods](makes_pods).
pub fn containers(object: &Value) -> Vec<HookContainer> {
    let Some(path) = template_path(&super::identity(object)) else { return Vec::new() };
    let pod = &path.iter().fold(object, |it, field| &it[field])["spec"];
    // A word with white space in it is quoted, so that a script stays on one line and reads as one argument.
    let word = |word: &Value| match word.as_str() {
        Some(text) if !text.is_empty() && !text.contains(char::is_whitespace) => text.to_owned(),
        _ => word.to_string(),
    };
    let container = |it: &Value| {
        let words: Vec<_> =
            items(&it["command"]).iter().chain(items(&it["args"])).map(word).collect();
        HookContainer { image: word(&it["image"]), command: words.join(" ") }
    };
    items(&pod["initContainers"]).iter().chain(items(&pod["containers"])).map(container).collect()
}

/// Whether the field at `path` of the workload `at` is only the server's own bookkeeping.
pub fn is_counted_by_server(at: &Ref, path: &Path) -> bool {
    let [.., Segment::Field(map), Segment::Field(key)] = path.segments() else { return false };
    matches!(
        (at.group(), &*at.kind, &**map, &**key),
        (
            "batch",
            "Job",
            "labels" | "matchLabels",
            "controller-uid" | "batch.kubernetes.io/controller-uid"
        ) | ("apps", "DaemonSet", "annotations", "deprecated.daemonset.template.generation")
    ) && (at.kind == "Job" || path.segments().len() == 3)
}

/// A workload's selector, as a query takes it.
pub fn selector(workload: &Value) -> Option<String> {
    let selector = &workload["spec"]["selector"];
    let labels = selector["matchLabels"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| format!("{key}={}", text(value)));
    let expressions = items(&selector["matchExpressions"]).iter().map(|expression| {
        let key = text(&expression["key"]);
        let values = items(&expression["values"]).iter().map(text).collect::<Vec<_>>().join(",");
        match text(&expression["operator"]) {
            "Exists" => key.into(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        }
    });
    let query = labels.chain(expressions).collect::<Vec<_>>().join(",");
    (is_workload(&kubernetes::identity(workload)) && !query.is_empty()).then_some(query)
}

/// What keeps a Pod from running, in words that stay the same from one try of the kubelet to the next.
/// They quote nothing that a container wrote.
pub fn obstacle(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    if status["phase"] == "Failed" {
        return exit_code(pod);
    }
    if kubernetes::is_terminating(pod) {
        return None;
    }
    let unschedulable = items(&status["conditions"])
        .iter()
        .find(|it| it["type"] == "PodScheduled" && it["reason"] == "Unschedulable")
        .map(|it| format!("Unschedulable: {}", text(&it["message"])));
    let containers = items(&status["initContainerStatuses"]).iter();
    unschedulable.or(containers.chain(items(&status["containerStatuses"])).find_map(of_container))
}

/// The step that frees a StatefulSet, if `pod` is of an earlier template and not ready. A rolling update waits for
/// such a Pod, even when the new template is the one that would mend it.
pub fn left_behind(workload: &Value, pod: &Value) -> Option<String> {
    let (metadata, wanted) = (&pod["metadata"], workload["status"]["updateRevision"].as_str()?);
    let is_outdated =
        metadata["labels"]["controller-revision-hash"].as_str().is_some_and(|it| it != wanted);
    let obstacle = obstacle(pod).filter(|_| is_outdated).or_else(|| {
        let is_unready = |it: &Value| it["type"] == "Ready" && it["status"] == "False";
        (is_outdated
            && !kubernetes::is_terminating(pod)
            && items(&pod["status"]["conditions"]).iter().any(is_unready))
        .then(|| "it is not ready".into())
    })?;
    let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
    Some(format!(
        "{obstacle}. It is of an earlier template, and is replaced only after `kubectl delete pod -n {namespace} {name}`"
    ))
}

/// The first container of `pod` that has exited with an error, now or before a restart.
pub fn exit_code(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    items(&status["initContainerStatuses"])
        .iter()
        .chain(items(&status["containerStatuses"]))
        .find_map(|it| {
            let mut ends =
                [&it["lastState"], &it["state"]].into_iter().map(|state| &state["terminated"]);
            let ended =
                ends.find(|ended| ended["exitCode"].as_i64().is_some_and(|code| code != 0))?;
            let (name, code, reason) =
                (text(&it["name"]), &ended["exitCode"], text(&ended["reason"]));
            Some(format!("container {name} ended with exit code {code} ({reason})"))
        })
}

/// Why the workload's controller cannot make Pods, as under a quota.
pub fn refusal(workload: &Value) -> Option<String> {
    items(&workload["status"]["conditions"])
        .iter()
        .find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True")
        .map(|it| format!("{}: {}", text(&it["reason"]), text(&it["message"])))
}

fn of_container(status: &Value) -> Option<String> {
    let (name, waiting) = (text(&status["name"]), &status["state"]["waiting"]);
    let ended = status["state"].get("terminated").unwrap_or(&status["lastState"]["terminated"]);
    let is_looping = status["ready"] != true
        && status["restartCount"].as_i64() >= Some(RESTARTS_OF_A_LOOP)
        && status["state"]["terminated"]["exitCode"] != 0;
    let crash = || {
        let (code, reason) = (&ended["exitCode"], text(&ended["reason"]));
        format!("CrashLoopBackOff: container {name} keeps exiting with {code} ({reason})")
    };
    match text(&waiting["reason"]) {
        "ErrImagePull" | "ImagePullBackOff" => Some(format!(
            "ImagePullBackOff: container {name} cannot pull {}",
            text(&status["image"])
        )),
        "CrashLoopBackOff" => Some(crash()),
        "" | "ContainerCreating" | "PodInitializing" => is_looping.then(crash),
        reason => Some(format!("{reason}: container {name}: {}", text(&waiting["message"]))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_becomes_a_query() {
        let of = |api_version, kind, selector| {
            super::selector(
                &json!({"apiVersion": api_version, "kind": kind, "spec": {"selector": selector}}),
            )
        };
        let every_form = json!({"matchLabels": {"app": "web"}, "matchExpressions": [
            {"key": "a", "operator": "NotIn", "values": ["x", "y"]},
            {"key": "b", "operator": "Exists"}, {"key": "c", "operator": "DoesNotExist"},
        ]});
        let query = of("apps/v1", "Deployment", every_form.clone());
        assert_eq!(query.unwrap(), "app=web,a notin (x,y),b,!c");
        assert_eq!(of("apps/v1", "Deployment", json!({})), None);
        assert_eq!(of("policy/v1", "PodDisruptionBudget", every_form), None);
    }

    #[test]
    fn a_cause_reads_the_same_in_each_of_its_states() {
        let waiting = |reason| json!({"waiting": {"reason": reason, "message": "no secret s"}});
        let exit = |code| json!({"terminated": {"exitCode": code, "reason": "Error", "message": "private"}});
        let crash = Some("CrashLoopBackOff: container c keeps exiting with 3 (Error)");
        let pull = Some("ImagePullBackOff: container c cannot pull web:1");
        let config = Some("CreateContainerConfigError: container c: no secret s");
        for (state, restarts, ready, expected) in [
            (waiting("CrashLoopBackOff"), 1, false, crash),
            (exit(3), 2, false, crash),
            (json!({"running": {}}), 2, false, crash),
            (json!({"running": {}}), 1, false, None),
            (json!({"running": {}}), 9, true, None),
            (exit(0), 2, false, None),
            (waiting("ErrImagePull"), 0, false, pull),
            (waiting("ImagePullBackOff"), 0, false, pull),
            (waiting("CreateContainerConfigError"), 0, false, config),
            (waiting("ContainerCreating"), 0, false, None),
        ] {
            let container = json!({
                "name": "c", "image": "web:1", "ready": ready, "restartCount": restarts,
                "state": state, "lastState": exit(3),
            });
            for list in ["containerStatuses", "initContainerStatuses"] {
                let mut pod = json!({"status": {list: [container]}});
                assert_eq!(obstacle(&pod).as_deref(), expected, "{pod}");
                pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
                assert_eq!(obstacle(&pod), None);
            }
        }
    }
}
