use serde_json::{Value, json};

use super::*;
use crate::schema::{Class, Finding};
use crate::{Doc, Managers, Ref};

const GONE: Value = Value::Null;
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// `kind` is as in `apps/v1 Deployment`. A null revision is absent.
fn between(kind: &str, before: &Value, after: &Value) -> ResourcePlan {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let [before, after] = [before, after].map(|it| (!it.is_null()).then(|| Doc::new(it.clone())));
    let nobody = Managers::default();
    let [before, after] = [&before, &after].map(|it| it.as_ref().map(|doc| (doc, &nobody)));
    ResourcePlan::between(Ref::new(api_version, kind, Some("shop"), "x"), before, after)
}

fn causes(plan: &ResourcePlan, effect: Effect) -> String {
    let effects = Effects::of(plan);
    let causes: Vec<_> = effects.causes().filter(|it| it.0 == effect).map(|it| it.1).collect();
    assert_eq!(effects.iter().any(|it| it == effect), !causes.is_empty());
    causes.join("; ")
}

/// Each case ends in a part of the cause, which is empty where there must be none.
#[track_caller]
fn check(effect: Effect, cases: &[(&str, Value, Value, &str)]) {
    for (kind, before, after, expected) in cases {
        let said = causes(&between(kind, before, after), effect);
        let is_right = if expected.is_empty() { said.is_empty() } else { said.ends_with(expected) };
        assert!(is_right, "{kind}: {before} to {after}: {said:?}");
    }
}

fn spec(spec: Value) -> Value {
    json!({"spec": spec})
}

fn workload(version: u8, mut rest: Value) -> Value {
    rest["template"] = json!({"metadata": {"labels": {"version": version}}});
    spec(rest)
}

#[test]
fn pods_restart_where_a_controller_rolls_them() {
    let (old, new) = (|| workload(1, json!({"replicas": 2})), |rest| workload(2, rest));
    let partition = |at: u8| {
        new(json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": at}}}))
    };
    let pod = |image: &str, seconds: u8| {
        spec(
            json!({"containers": [{"name": "a", "image": image}], "activeDeadlineSeconds": seconds}),
        )
    };
    let rolls = "its Pod template changes";
    check(
        Effect::RestartsPods,
        &[
            ("apps/v1 Deployment", old(), new(json!({"replicas": 2})), rolls),
            ("apps/v1 DaemonSet", workload(1, json!({})), new(json!({})), rolls),
            ("apps/v1 StatefulSet", old(), partition(1), rolls),
            ("v1 Pod", pod("a:1", 9), pod("a:2", 9), "image changes"),
            ("v1 Pod", pod("a:1", 9), pod("a:1", 5), ""),
            ("apps/v1 StatefulSet", old(), partition(2), ""),
            ("apps/v1 DaemonSet", old(), new(json!({"updateStrategy": {"type": "OnDelete"}})), ""),
            ("apps/v1 Deployment", old(), new(json!({"paused": true})), ""),
            ("apps/v1 Deployment", old(), new(json!({"replicas": 0})), ""),
            ("apps/v1 Deployment", old(), workload(1, json!({"replicas": 5})), ""),
            ("apps/v1 Deployment", GONE, old(), ""),
            ("apps/v1 Deployment", old(), GONE, ""),
            ("apps/v1 ReplicaSet", old(), new(json!({"replicas": 2})), ""),
            ("example.com/v1 Deployment", old(), new(json!({"replicas": 2})), ""),
            (
                "batch/v1 CronJob",
                spec(json!({"jobTemplate": 1})),
                spec(json!({"jobTemplate": 2})),
                "",
            ),
        ],
    );
}

#[test]
fn a_replacement_has_the_effects_of_a_delete_and_an_ignored_change_has_none() {
    let (old, new) = (workload(1, json!({})), workload(2, json!({"replicas": 3})));
    let replaced = |kind| ResourcePlan { action: Action::Replace, ..between(kind, &old, &new) };
    assert!(causes(&replaced("batch/v1 Job"), Effect::RestartsPods).contains("created again"));
    assert!(causes(&replaced("v1 PersistentVolumeClaim"), Effect::DeletesData).contains("data"));
    assert_eq!(Effects::of(&replaced("v1 ConfigMap")), Effects::default());

    let update = between("apps/v1 Deployment", &old, &new).with_effects();
    assert_eq!(json!(update)["effects"], json!(["restartsPods"]));
    assert_eq!(json!(update.without(&["**.version".parse().unwrap()]))["effects"], json!([]));
}

#[test]
fn data_goes_with_what_holds_it() {
    let volume = |policy: &str| spec(json!({"persistentVolumeReclaimPolicy": policy}));
    let set = |replicas: u8, policy: &str| {
        spec(json!({
            "replicas": replicas, "volumeClaimTemplates": [{}],
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy, "whenScaled": policy},
        }))
    };
    let mut renumbered = set(3, "Delete");
    renumbered["spec"]["ordinals"] = json!({"start": 1});
    let (any, shared) = (|| spec(json!({})), "chary.dev/v1alpha1 BoundSchema");
    check(
        Effect::DeletesData,
        &[
            ("v1 PersistentVolumeClaim", any(), GONE, "policy is Retain"),
            ("snapshot.storage.k8s.io/v1 VolumeSnapshotContent", any(), GONE, "not Retain"),
            ("v1 PersistentVolume", volume("Delete"), GONE, "not Retain"),
            ("snapshot.storage.k8s.io/v1 VolumeSnapshot", any(), GONE, "says Retain"),
            ("apps/v1 StatefulSet", set(3, "Delete"), GONE, "whenDeleted is Delete"),
            ("apps/v1 StatefulSet", set(3, "Delete"), set(2, "Delete"), "those Pods"),
            ("apps/v1 StatefulSet", set(3, "Delete"), renumbered, "those Pods"),
            ("apps/v1 StatefulSet", set(2, "Delete"), set(3, "Delete"), ""),
            ("apps/v1 StatefulSet", set(3, "Retain"), set(2, "Retain"), ""),
            ("apps/v1 StatefulSet", set(3, "Retain"), GONE, ""),
            ("apps/v1 StatefulSet", GONE, set(3, "Delete"), ""),
            ("v1 PersistentVolume", volume("Retain"), GONE, ""),
            ("v1 PersistentVolumeClaim", any(), spec(json!({"resources": 2})), ""),
            ("v1 ConfigMap", any(), GONE, ""),
            ("apps/v1 Deployment", any(), GONE, ""),
        ],
    );
    for (class, is_marked) in [(Class::LosesData, true), (Class::RejectsWrites, false)] {
        let mut plan = between(shared, &any(), &spec(json!({"versions": []})));
        let [crd, version, path, message] = Default::default();
        plan.findings.push(Finding {
            affected: None,
            unchecked: None,
            crd,
            version,
            path,
            class,
            message,
        });
        assert_eq!(!causes(&plan, Effect::DeletesData).is_empty(), is_marked);
    }
}

#[test]
fn a_role_widens_only_by_what_no_earlier_rule_allows() {
    let rule = |verbs: &[&str], resources: &[&str]| json!({"apiGroups": [""], "verbs": verbs, "resources": resources});
    let role = |verbs, resources| json!({"rules": [rule(verbs, resources)]});
    let pods = || role(&["get", "list"], &["pods"]);
    let split = json!({"rules": [rule(&["list"], &["pods"]), rule(&["get"], &["pods"])]});
    let named = |names: &[&str]| {
        let mut role = pods();
        role["rules"][0]["resourceNames"] = json!(names);
        role
    };
    let url = |url: &str| json!({"rules": [{"verbs": ["get"], "nonResourceURLs": [url]}]});
    let labelled =
        |label: &str| json!({"metadata": {"labels": {label: "true"}}, "rules": pods()["rules"]});
    let selecting = json!({"aggregationRule": {"clusterRoleSelectors": [{}]}});
    let kind = &format!("{RBAC} ClusterRole");
    check(
        Effect::WidensAccess,
        &[
            (kind, pods(), role(&["get", "list", "delete"], &["pods"]), "allows delete on pods"),
            (kind, pods(), role(&["get"], &["pods", "secrets"]), "allows get on secrets"),
            (kind, pods(), role(&["*"], &["pods"]), "allows * on pods"),
            (kind, pods(), role(&["get"], &["pods/exec"]), "on pods/exec"),
            (kind, GONE, pods(), "allows get, list on pods"),
            (kind, named(&["a"]), pods(), "on pods"),
            (kind, named(&["a"]), named(&["a", "b"]), "on pods \"b\""),
            (kind, url("/metrics"), url("/*"), "get on /*"),
            (
                kind,
                pods(),
                labelled("rbac.authorization.k8s.io/aggregate-to-view"),
                "view gains its rules",
            ),
            (kind, json!({}), selecting, "more ClusterRoles"),
            (kind, url("/metrics/*"), url("/metrics/slis"), ""),
            (kind, pods(), labelled("example.com/managed"), ""),
            (kind, pods(), named(&["a"]), ""),
            (kind, pods(), split, ""),
            (kind, pods(), role(&["get"], &["pods"]), ""),
            (kind, role(&["*"], &["*"]), pods(), ""),
            (kind, role(&["get"], &["*/scale"]), role(&["get"], &["pods/scale"]), ""),
            (kind, pods(), GONE, ""),
        ],
    );
}

#[test]
fn a_binding_widens_for_whom_it_did_not_name() {
    let binding = |role: &str, names: &[&str]| {
        let subjects: Value =
            names.iter().map(|it| json!({"kind": "ServiceAccount", "name": it})).collect();
        json!({"roleRef": {"kind": "Role", "name": role}, "subjects": subjects})
    };
    let kind = &format!("{RBAC} RoleBinding");
    check(
        Effect::WidensAccess,
        &[
            (kind, GONE, binding("r", &["a"]), "ServiceAccount shop/a gains Role r"),
            (kind, binding("r", &["a"]), binding("r", &["b", "a"]), "shop/b gains Role r"),
            (kind, binding("r", &["a"]), binding("s", &["a"]), "shop/a gains Role s"),
            (kind, binding("r", &["a", "b"]), binding("r", &["b", "a"]), ""),
            (kind, binding("r", &["a", "b"]), binding("r", &["b"]), ""),
            (kind, GONE, binding("r", &[]), ""),
            (kind, binding("r", &["a"]), GONE, ""),
        ],
    );
}

#[test]
fn the_network_widens_where_more_gets_through() {
    let policy = |rules: Value| spec(json!({"policyTypes": ["Ingress"], "ingress": rules}));
    let ports = |ports: &[u16]| policy(json!([{"ports": ports, "from": ["web"]}]));
    let service = |kind: &str, ranges: &[&str]| {
        spec(json!({"type": kind, "loadBalancerSourceRanges": ranges}))
    };
    let (kind, more) = ("networking.k8s.io/v1 NetworkPolicy", "ingress that it did not");
    let both = spec(json!({"policyTypes": ["Ingress", "Egress"], "egress": [{}]}));
    check(
        Effect::WidensAccess,
        &[
            (kind, ports(&[80]), ports(&[80, 81]), more),
            (kind, ports(&[80]), ports(&[]), more),
            (kind, ports(&[80]), policy(json!([{"ports": [80]}])), more),
            (
                kind,
                ports(&[80]),
                spec(json!({"policyTypes": ["Egress"]})),
                "no longer restricts ingress",
            ),
            (kind, ports(&[80]), GONE, "selects them"),
            (kind, ports(&[80, 81]), ports(&[81]), ""),
            (kind, ports(&[]), ports(&[81]), ""),
            (kind, ports(&[80]), both, ""),
            (kind, GONE, ports(&[80]), ""),
            (
                "v1 Service",
                service("ClusterIP", &[]),
                service("NodePort", &[]),
                "outside the cluster",
            ),
            ("v1 Service", GONE, service("LoadBalancer", &[]), "outside the cluster"),
            (
                "v1 Service",
                service("LoadBalancer", &["a"]),
                service("LoadBalancer", &[]),
                "addresses",
            ),
            ("v1 Service", spec(json!({})), spec(json!({"externalIPs": ["a"]})), "external IP"),
            ("v1 Service", service("LoadBalancer", &[]), service("LoadBalancer", &["a"]), ""),
            ("v1 Service", service("LoadBalancer", &[]), service("NodePort", &[]), ""),
            ("v1 Service", GONE, service("ClusterIP", &[]), ""),
            ("v1 Service", service("LoadBalancer", &["a"]), GONE, ""),
        ],
    );
}
