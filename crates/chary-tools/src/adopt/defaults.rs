//! What the API server fills in by itself, and so a manifest need not say.
//!
//! A client that creates or updates, unlike one that applies, is recorded as the owner of the
//! defaults too, so managedFields cannot tell them apart.

use chary_plan::kubernetes::{identity, pods};
use serde_json::{Value, json};

use crate::json::{group, is_empty, items, take, text};

/// Removes the defaults of a built-in kind.
pub(super) fn strip(manifest: &mut Value) {
    let (group, kind) = (group(manifest).to_owned(), text(&manifest["kind"]).to_owned());
    if let Some(path) = pods::template_path(&identity(manifest)) {
        visit(manifest, &path.join("/"), &mut pod);
    }
    match (group.as_str(), kind.as_str()) {
        ("", "Service") => visit(manifest, "spec/ports/*", &mut |port| {
            let same = port["port"].clone();
            drop_if(port, "targetPort", &same);
        }),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            visit(manifest, "spec/names", &mut |names| {
                let list_kind = format!("{}List", text(&names["kind"]));
                drop_if(names, "listKind", &list_kind.into());
            });
        }
        _ => {}
    }
    drop_all(manifest, &of_kind(&group, &kind));
}

/// Defaults by the path of their parent, in which `*` is every item. Children come before parents.
type Table = Vec<(&'static str, Value)>;

fn of_kind(group: &str, kind: &str) -> Table {
    let job = || {
        json!({
            "backoffLimit": 6, "completionMode": "NonIndexed", "manualSelector": false,
            "podReplacementPolicy": "TerminatingOrFailed", "suspend": false,
        })
    };
    match (group, kind) {
        ("", "Namespace") => vec![("", json!({"spec": {"finalizers": ["kubernetes"]}}))],
        ("", "PersistentVolumeClaim") => vec![("spec", json!({"volumeMode": "Filesystem"}))],
        ("", "Service") => vec![
            ("spec/ports/*", json!({"protocol": "TCP"})),
            (
                "spec",
                json!({
                    "allocateLoadBalancerNodePorts": true, "externalTrafficPolicy": "Cluster",
                    "internalTrafficPolicy": "Cluster", "sessionAffinity": "None",
                    "type": "ClusterIP",
                }),
            ),
        ],
        ("apps", "Deployment") => vec![(
            "spec",
            json!({
                "progressDeadlineSeconds": 600, "revisionHistoryLimit": 10,
                "strategy": rolling(json!({"maxSurge": "25%", "maxUnavailable": "25%"})),
            }),
        )],
        ("apps", "DaemonSet") => vec![(
            "spec",
            json!({
                "revisionHistoryLimit": 10,
                "updateStrategy": rolling(json!({"maxSurge": 0, "maxUnavailable": 1})),
            }),
        )],
        ("apps", "StatefulSet") => vec![
            ("spec/volumeClaimTemplates/*/spec", json!({"volumeMode": "Filesystem"})),
            ("spec/volumeClaimTemplates/*/metadata", json!({"creationTimestamp": null})),
            ("spec/volumeClaimTemplates/*", json!({"status": {"phase": "Pending"}})),
            (
                "spec",
                json!({
                    "persistentVolumeClaimRetentionPolicy":
                        {"whenDeleted": "Retain", "whenScaled": "Retain"},
                    "podManagementPolicy": "OrderedReady", "revisionHistoryLimit": 10,
                    "updateStrategy": rolling(json!({"partition": 0})),
                }),
            ),
        ],
        ("autoscaling", "HorizontalPodAutoscaler") => {
            let target = json!({"type": "Utilization", "averageUtilization": 80});
            let metric = json!({"type": "Resource", "resource": {"name": "cpu", "target": target}});
            vec![("spec", json!({"metrics": [metric], "minReplicas": 1}))]
        }
        ("batch", "Job") => vec![("spec", job())],
        ("batch", "CronJob") => vec![
            ("spec/jobTemplate/metadata", json!({"creationTimestamp": null})),
            ("spec/jobTemplate", json!({"metadata": {}})),
            (
                "spec",
                json!({
                    "concurrencyPolicy": "Allow", "failedJobsHistoryLimit": 1,
                    "successfulJobsHistoryLimit": 3, "suspend": false,
                }),
            ),
        ],
        ("networking.k8s.io", "NetworkPolicy") => vec![
            ("spec/ingress/*/ports/*", json!({"protocol": "TCP"})),
            ("spec/egress/*/ports/*", json!({"protocol": "TCP"})),
        ],
        ("admissionregistration.k8s.io", _) => vec![
            ("webhooks/*/rules/*", json!({"scope": "*"})),
            ("webhooks/*/clientConfig/service", json!({"port": 443})),
            (
                "webhooks/*",
                json!({
                    "failurePolicy": "Fail", "matchPolicy": "Equivalent", "namespaceSelector": {},
                    "objectSelector": {}, "reinvocationPolicy": "Never", "timeoutSeconds": 10,
                }),
            ),
        ],
        ("apiextensions.k8s.io", _) => vec![("spec", json!({"conversion": {"strategy": "None"}}))],
        _ => Vec::new(),
    }
}

fn rolling(parameters: Value) -> Value {
    json!({"type": "RollingUpdate", "rollingUpdate": parameters})
}

fn pod(template: &mut Value) {
    for containers in ["spec/containers/*", "spec/initContainers/*"] {
        visit(template, containers, &mut container);
    }
    // An old name for serviceAccountName, which the server mirrors.
    visit(template, "spec", &mut |spec| {
        let same = spec["serviceAccountName"].clone();
        drop_if(spec, "serviceAccount", &same);
    });
    let spec = json!({
        "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
        "securityContext": {}, "terminationGracePeriodSeconds": 30,
    });
    let table = vec![
        ("metadata", json!({"creationTimestamp": null})),
        ("spec/volumes/*/*", json!({"defaultMode": 0o644})),
        ("spec/volumes/*/hostPath", json!({"type": ""})),
        ("spec/volumes/*/downwardAPI/items/*/fieldRef", json!({"apiVersion": "v1"})),
        ("spec", spec),
    ];
    drop_all(template, &table);
}

fn container(container: &mut Value) {
    let probe = json!({
        "failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1,
    });
    let own = json!({
        "imagePullPolicy": pull_policy(text(&container["image"])),
        "resources": {},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    });
    let table = vec![
        ("ports/*", json!({"protocol": "TCP"})),
        ("env/*/valueFrom/fieldRef", json!({"apiVersion": "v1"})),
        ("env/*/valueFrom/resourceFieldRef", json!({"divisor": "0"})),
        ("*/httpGet", json!({"scheme": "HTTP"})),
        ("livenessProbe", probe.clone()),
        ("readinessProbe", probe.clone()),
        ("startupProbe", probe),
        ("", own),
    ];
    drop_all(container, &table);
}

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

/// Removes the defaults that a custom resource's `schema` declares.
pub(super) fn strip_declared(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(list) => {
            list.iter_mut().for_each(|item| strip_declared(item, &schema["items"]));
        }
        Value::Object(fields) => fields.retain(|name, field| {
            let declared =
                schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            let is_required = items(&schema["required"]).iter().any(|required| required == name);
            if declared.get("default") == Some(field) && !is_required {
                return false;
            }
            let was_empty = is_empty(field);
            strip_declared(field, declared);
            // What only held defaults, and is itself one, comes back whole.
            was_empty || !is_empty(field) || declared.get("default") != Some(field)
        }),
        _ => {}
    }
}

fn drop_all(root: &mut Value, table: &Table) {
    for (at, defaults) in table {
        visit(root, at, &mut |parent| {
            for (key, default) in defaults.as_object().into_iter().flatten() {
                drop_if(parent, key, default);
            }
        });
    }
}

fn drop_if(parent: &mut Value, key: &str, default: &Value) {
    if parent.get(key) == Some(default) {
        take(parent, key);
    }
}

fn visit(value: &mut Value, path: &str, action: &mut dyn FnMut(&mut Value)) {
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    match (step, value) {
        ("", value) => action(value),
        ("*", Value::Array(items)) => items.iter_mut().for_each(|item| visit(item, rest, action)),
        ("*", Value::Object(map)) => map.values_mut().for_each(|item| visit(item, rest, action)),
        (key, value) => value.get_mut(key).into_iter().for_each(|item| visit(item, rest, action)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pull_policy_follows_the_tag() {
        for (image, policy) in [
            ("web", "Always"),
            ("localhost:5000/web", "Always"),
            ("web:latest", "Always"),
            ("web:1", "IfNotPresent"),
            ("web@sha256:00", "IfNotPresent"),
        ] {
            assert_eq!(pull_policy(image), policy, "{image}");
        }
    }

    #[test]
    fn declared_defaults_go_and_choices_stay() {
        let item = json!({"properties": {"weight": {"default": 1}}});
        let schema = json!({"properties": {
            "size": {"default": "S"},
            "colour": {"default": "red"},
            "tuning": {"default": {}, "properties": {"level": {"default": 3}}},
            "switch": {"properties": {"level": {"default": 3}}},
            "backends": {"items": item},
        }});
        let mut value = json!({
            "size": "S", "colour": "blue", "tuning": {"level": 3}, "switch": {"level": 3},
            "backends": [{"name": "a", "weight": 1}, {"name": "b", "weight": 2}],
        });
        strip_declared(&mut value, &schema);
        let backends = json!([{"name": "a"}, {"name": "b", "weight": 2}]);
        assert_eq!(value, json!({"colour": "blue", "switch": {}, "backends": backends}));
    }
}
