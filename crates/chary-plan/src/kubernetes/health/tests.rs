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

fn verdict(kind: &str, spec: Value, status: Value) -> Option<String> {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status});
    health(&object).err().map(|it| it.message().to_owned())
}

fn conditions(all: &[(&str, &str)]) -> Value {
    json!({"conditions": Value::from_iter(all.iter().map(|(type_, status)| json!({"type": type_, "status": status})))})
}

#[test]
fn a_custom_resource_is_read_by_the_conventions() {
    let stale =
        json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]});
    let unknown = "its phase is Humming, and Chary does not know whether that is healthy; \
                   an Object or Bundle can say so in spec.readiness";
    let parents = |status| json!({"parents": [conditions(&[("Accepted", "True")]), conditions(&[("Accepted", status)])]});
    for (status, expected) in [
        (stale, Some(NOT_SEEN)),
        (json!({"observedGeneration": "1"}), Some(NOT_SEEN)),
        (conditions(&[("Available", "False")]), Some("Available is False")),
        (
            conditions(&[("Accepted", "True"), ("Programmed", "Unknown")]),
            Some("Programmed is Unknown"),
        ),
        (conditions(&[("Ready", "True"), ("Synced", "False")]), Some("Synced is False")),
        (conditions(&[("Available", "True"), ("Degraded", "True")]), Some("Degraded is True")),
        (conditions(&[("FailedScale", "True")]), Some("FailedScale is True")),
        (
            json!({"listeners": [conditions(&[("Programmed", "False")])]}),
            Some("Programmed is False"),
        ),
        (json!({"statuses": {"edge": {"state": "Rejected"}}}), Some("its state is Rejected")),
        (json!({"health": "red"}), Some("its health is red")),
        (json!({"phase": "Initialized"}), None),
        (json!({"desiredNumberScheduled": 2, "numberReady": 1}), Some("numberReady is 1 of 2")),
        (conditions(&[("DatabaseReady", "False")]), Some("DatabaseReady is False")),
        (conditions(&[("NotReady", "False"), ("Invalid", "False"), ("Paused", "False")]), None),
        (
            conditions(&[("Ready", "True"), ("BackupFailed", "True"), ("MetricsReady", "False")]),
            None,
        ),
        (conditions(&[("Ready", "False"), ("Ready", "True")]), None),
        (parents("False"), Some("Accepted is False")),
        (parents("True"), None),
        (json!({"phase": "Provisioning"}), Some("its phase is Provisioning")),
        (
            json!({"state": "CREATE_FAILED", "message": "no quota"}),
            Some("its state is CREATE_FAILED: no quota"),
        ),
        (json!({"health": {"status": "Degraded"}}), Some("its health is Degraded")),
        (json!({"phase": "Running", "lastBackupState": "Failed"}), None),
        (json!({"phase": "Humming"}), Some(unknown)),
        (json!({"phase": "Humming", "ready": true}), None),
        (json!({"phase": "Humming", "conditions": [{"type": "Available", "status": true}]}), None),
        (json!({"phase": "Humming", "backupState": "Disabled"}), Some(unknown)),
        (json!({"state": "UP_TO_DATE"}), None),
        (json!({"state": "Up"}), None),
        (json!({"state": "NeverStarted"}), Some("its state is NeverStarted")),
        (json!({"state": "NotConfigured"}), Some("its state is NotConfigured")),
        (json!({"cacheState": "Warm"}), None),
        (json!({"errorMessage": "no quota"}), Some("status.errorMessage is set: no quota")),
        (json!({"phase": "Ready", "errorMessage": "of last week"}), None),
        (json!({"workersReady": "1/3"}), Some("workersReady is 1 of 3")),
        (json!({"workersReady": "3/3", "step": "1/3"}), None),
        (json!({"expectedNodes": 2}), Some("availableNodes is 0 of 2")),
        (conditions(&[("CopyCompleted", "False")]), Some("CopyCompleted is False")),
        (conditions(&[("UpgradeInProgress", "True")]), Some("UpgradeInProgress is True")),
        (conditions(&[("Progressing", "True")]), None),
        (conditions(&[("Ready", "True"), ("InvalidSpec", "True")]), Some("InvalidSpec is True")),
        (conditions(&[("Healthy", "True"), ("Installed", "False")]), Some("Installed is False")),
        (json!({"ready": false}), Some("status.ready is false")),
        (json!({"readyReplicas": 1}), Some("readyReplicas is 1 of 2")),
    ] {
        assert_eq!(
            verdict("example.com/v1 Thing", json!({"replicas": 2}), status.clone()).as_deref(),
            expected,
            "{status}"
        );
    }
}

#[test]
fn what_is_pending_by_design_is_not_waited_for_and_its_pods_are() {
    let on_delete = json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}});
    for ready in [2, 1] {
        let status = json!({
            "observedGeneration": 2, "replicas": 2, "readyReplicas": ready, "availableReplicas": ready,
            "desiredNumberScheduled": 2, "numberReady": ready, "numberAvailable": ready,
        });
        for (kind, spec) in [
            ("StatefulSet", &on_delete),
            ("DaemonSet", &on_delete),
            ("Deployment", &json!({"replicas": 2, "paused": true})),
        ] {
            assert_eq!(
                verdict(&format!("apps/v1 {kind}"), spec.clone(), status.clone()).is_none(),
                ready == 2,
                "{kind}"
            );
        }
    }
}

#[test]
fn the_known_kinds_have_their_own_rules() {
    let route = "gateway.networking.k8s.io/v1 HTTPRoute";
    for (kind, spec, status, is_healthy) in [
        (route, json!({"parentRefs": [{"name": "edge"}]}), json!(null), false),
        (route, json!({"parentRefs": [{"kind": "Service", "name": "web"}]}), json!(null), true),
        ("argoproj.io/v1alpha1 Rollout", json!({}), json!({"phase": "Paused"}), true),
        ("argoproj.io/v1alpha1 Workflow", json!({}), json!({"phase": "Running"}), false),
        ("gloo.solo.io/v1 Upstream", json!({}), json!({"state": 1}), true),
        ("gloo.solo.io/v1 Upstream", json!({}), json!({"statuses": {"a": {"state": 3}}}), false),
        ("keda.sh/v1alpha1 ScaledObject", json!({}), conditions(&[("Ready", "True")]), true),
        (
            "keda.sh/v1alpha1 ScaledObject",
            json!({}),
            conditions(&[("Ready", "True"), ("Fallback", "True")]),
            false,
        ),
        (
            "serving.kserve.io/v1beta1 InferenceService",
            json!({}),
            json!({"conditions": [{"type": "Ready", "status": "True"}], "modelStatus": {"transitionStatus": "InProgress"}}),
            false,
        ),
        (
            "elasticsearch.k8s.elastic.co/v1 Elasticsearch",
            json!({"nodeSets": [{"count": 2}, {"count": 1}]}),
            json!({"phase": "Ready", "health": "green", "availableNodes": 2}),
            false,
        ),
        (
            "ceph.rook.io/v1 CephCluster",
            json!({}),
            json!({"phase": "Ready", "ceph": {"health": "HEALTH_WARN"}}),
            true,
        ),
        (
            "ceph.rook.io/v1 CephCluster",
            json!({}),
            json!({"phase": "Ready", "ceph": {"health": "HEALTH_ERR"}}),
            false,
        ),
        ("example.com/v1 Thing", json!({}), json!({"phase": "SettingUp"}), false),
        ("k8s.nginx.org/v1 VirtualServer", json!({}), json!({"state": "Warning"}), true),
        ("k8s.nginx.org/v1 VirtualServer", json!({}), json!({"state": "Invalid"}), false),
        ("source.toolkit.fluxcd.io/v1 HelmRepository", json!({"type": "oci"}), json!({}), true),
        ("source.toolkit.fluxcd.io/v1 HelmRepository", json!({}), json!({}), false),
        (
            "opentelemetry.io/v1beta1 OpenTelemetryCollector",
            json!({}),
            json!({"version": "1", "scale": {}}),
            true,
        ),
        (
            "opentelemetry.io/v1beta1 OpenTelemetryCollector",
            json!({}),
            json!({"version": "1", "scale": {"statusReplicas": "0/1"}}),
            false,
        ),
        ("postgresql.cnpg.io/v1 Cluster", json!({}), json!({"phase": "Setting up primary"}), false),
        (
            "elasticsearch.k8s.elastic.co/v1 Elasticsearch",
            json!({}),
            json!({"phase": "Ready", "health": "red"}),
            false,
        ),
        (
            "configuration.konghq.com/v1 KongPlugin",
            json!({}),
            conditions(&[("Programmed", "Unknown")]),
            true,
        ),
    ] {
        assert_eq!(verdict(kind, spec, status).is_none(), is_healthy, "{kind}");
    }
}

#[test]
fn the_cluster_is_asked_only_about_a_status_that_does_not_show_health() {
    for (spec, status, expected) in [
        (json!({}), json!(null), Some(Question::ReportsReadiness)),
        (json!({}), conditions(&[("Synced", "True")]), Some(Question::ReportsSummary)),
        (json!({}), conditions(&[("Ready", "True")]), None),
        (json!({}), json!({"phase": "Running"}), None),
        (json!({}), conditions(&[("ReconciliationPaused", "True")]), None),
        (json!({"replicas": 0}), json!({"replicas": 0}), None),
    ] {
        let object = json!({"apiVersion": "example.com/v1", "kind": "Thing", "spec": spec, "status": status});
        assert_eq!(Question::about(&object), expected, "{object}");
    }
}

/// `HEALTH_SAMPLES` names a JSON list of `{expected, object}`, as docs/design/testing.md describes.
#[test]
#[ignore = "needs samples of Argo CD's, which are no part of this repository"]
fn few_samples_are_misjudged() {
    let text = std::fs::read_to_string(std::env::var("HEALTH_SAMPLES").unwrap()).unwrap();
    let samples: Vec<Value> = serde_json::from_str(&text).unwrap();
    for (labels, is_healthy, most_percent) in
        [(&["Degraded", "Progressing"][..], false, 18), (&["Healthy"], true, 4)]
    {
        let group: Vec<_> = samples
            .iter()
            .filter(|it| labels.iter().any(|label| it["expected"] == *label))
            .collect();
        let wrong: Vec<_> =
            group.iter().filter(|it| health(&it["object"]).is_ok() != is_healthy).collect();
        for sample in &wrong {
            println!(
                "{} {}: {:?} {}",
                sample["expected"],
                identity(&sample["object"]),
                health(&sample["object"]),
                sample["source"]
            );
        }
        println!("{labels:?}: {} of {} are misjudged", wrong.len(), group.len());
        assert!(wrong.len() * 100 <= group.len() * most_percent && !group.is_empty());
    }
}
