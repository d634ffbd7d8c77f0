//! What the chart renders.

use std::collections::BTreeSet;

use super::{Rendered, template};
use crate::support::*;

/// The operator's cluster-wide rights, each as `verb resource.group`.
async fn rights(flags: &str) -> BTreeSet<String> {
    let rendered = Rendered::with(flags).await;
    let mut rights = BTreeSet::new();
    for rule in items(&rendered.find("ClusterRole").unwrap()["rules"]) {
        let each = |field: &str| items(&rule[field]).iter().map(text);
        for (verb, resource) in each("verbs").flat_map(|v| each("resources").map(move |r| (v, r))) {
            rights.extend(each("apiGroups").map(|group| format!("{verb} {resource}.{group}")));
        }
    }
    rights
}

#[tokio::test]
async fn rights_shrink_with_the_controllers() {
    let all = rights("").await;
    let unbounded = |right: &&String| right.contains('*') || right.starts_with("escalate");
    assert_eq!(all.iter().find(unbounded), None);

    let object = rights("--set controllers={object}").await;
    assert!(object.is_subset(&all));
    let writes =
        object.iter().filter(|r| !["get ", "list ", "watch "].iter().any(|v| r.starts_with(v)));
    assert_eq!(
        writes.collect::<Vec<_>>(),
        [
            "create events.events.k8s.io",
            "create planrecords.chary.dev",
            "create secrets.",
            "delete planrecords.chary.dev",
            "delete secrets.",
            "impersonate serviceaccounts.",
            "patch bundles.chary.dev",
            "patch bundles/status.chary.dev",
            "patch clusterobjects.chary.dev",
            "patch clusterobjects/status.chary.dev",
            "patch objects.chary.dev",
            "patch objects/status.chary.dev",
            "patch planrecords.chary.dev",
            "patch secrets.",
            "update clusterobjects/finalizers.chary.dev",
            "update objects/finalizers.chary.dev",
        ]
    );

    let vault = rights("--set controllers={vault}").await;
    for right in ["impersonate serviceaccounts.", "patch objects.chary.dev"] {
        assert!(!vault.contains(right), "{right}");
    }
}

#[tokio::test]
async fn no_account_names_means_no_impersonation_rather_than_any() {
    let rights = rights("--set-json serviceAccountNames=[]").await;
    assert!(!rights.contains("impersonate serviceaccounts."));
}

#[tokio::test]
async fn the_schema_names_a_bad_value() {
    for (flag, named) in [
        ("controllers={objects}", "/controllers/0"),
        ("replica=3", "replica"),
        ("log.format=xml", "/log/format"),
        ("metrics.port=80", "/metrics/port"),
        ("serviceAccountNames={*}", "/serviceAccountNames/0"),
        ("sharedGroups={*}", "/sharedGroups/0"),
    ] {
        let stderr = template(&format!("--set {flag}")).await.expect(1).stderr;
        assert!(stderr.contains("schema") && stderr.contains(named), "{flag}: {stderr}");
    }
}

#[tokio::test]
async fn the_defaults_suit_production() {
    let rendered = Rendered::with("").await;
    let container = &rendered.pod()["containers"][0];
    assert_eq!(container["image"], concat!("chary:", env!("CARGO_PKG_VERSION")));
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    assert_eq!(container["livenessProbe"]["httpGet"]["path"], "/healthz");
    assert_eq!(container["readinessProbe"]["httpGet"]["path"], "/readyz");
    assert!(container["resources"]["limits"]["memory"].is_string());
    for flag in ["--leader-elect", "--webhook-address=0.0.0.0:9443"] {
        assert!(rendered.arguments().contains(&flag), "{flag}");
    }
    assert_eq!(rendered.find("PodDisruptionBudget").unwrap()["spec"]["maxUnavailable"], 1);
    assert_eq!(rendered.find("PrometheusRule"), None);
}

#[tokio::test]
async fn the_pod_meets_the_restricted_standard_with_every_option_set() {
    let t = Scenario::bare().await;
    let enforce =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    t.patch(format!("Namespace/{}", t.ns), enforce).await;
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: chary}}").await;
    let values = t.file(
        "values.yaml",
        "
image: {pullSecrets: [{name: registry}]}
webhook: {certificateSecret: tls}
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
extraEnv: [{name: SSL_CERT_DIR, value: /roots}]
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /roots}]
",
    );
    let rendered = Rendered::with(&format!("--values {}", values.display())).await;
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "chary"}, "spec": rendered.pod()});
    let pod = t.kubectl("create --dry-run=server -o json -f -").stdin(pod).await.expect(0).json();

    let names = |list: &Value| {
        items(list).iter().map(|item| text(&item["name"]).to_owned()).collect::<Vec<_>>()
    };
    let container = &pod["spec"]["containers"][0];
    let [arenas, threshold] = testbed::ALLOCATOR;
    assert_eq!(
        names(&container["env"]),
        ["RUST_LOG", "CHARY_MEMORY_LIMIT", arenas.0, threshold.0, "SSL_CERT_DIR"]
    );
    assert_eq!(
        [2, 3].map(|index| text(&container["env"][index]["value"])),
        [arenas.1, threshold.1]
    );
    assert_eq!(container["env"][1]["valueFrom"]["resourceFieldRef"]["resource"], "limits.memory");
    assert_eq!(names(&container["volumeMounts"])[..2], ["webhook", "roots"]);
    assert_eq!(pod["spec"]["nodeSelector"]["pool"], "system");
}

#[tokio::test]
async fn alerts_are_rendered_on_request() {
    let rendered =
        Rendered::with("--set metrics.alerts.enabled=true,metrics.podMonitor.enabled=true").await;
    let rules = items(&rendered.find("PrometheusRule").unwrap()["spec"]["groups"][0]["rules"]);
    let names: Vec<_> = rules.iter().map(|rule| text(&rule["alert"])).collect();
    assert_eq!(names, ["CharyDriftPending", "CharyConflict", "CharyRolloutFailed", "CharyFailing"]);
    let scraped = &rendered.find("PodMonitor").unwrap()["spec"]["podMetricsEndpoints"][0]["port"];
    assert_eq!(*scraped, rendered.pod()["containers"][0]["ports"][0]["name"]);
}
