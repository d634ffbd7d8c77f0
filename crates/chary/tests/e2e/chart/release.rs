//! The chart in a cluster: its operator's flags and rights, upgrades, and removal.

use super::Rendered;
use crate::support::*;

const SETTINGS: &str = "
apiVersion: chary.dev/v1alpha1
kind: Object
metadata: {name: settings}
spec:
  manifest: {apiVersion: v1, kind: ConfigMap, data: {colour: blue}}
";

#[tokio::test]
async fn the_operator_may_act_as_the_named_accounts_only() {
    let t = Scenario::exclusive().await;
    let operator = t.with_access(&t.operator_access().await.in_namespace(&t.ns));
    t.accounts().await;
    operator.as_account("chary-manager").list("ConfigMap").await;

    let refusal = operator.as_account("default").api().list("ConfigMap").await.unwrap_err();
    assert!(refusal.message.contains("cannot impersonate"), "{refusal}");
    for (verb, resource) in
        [("impersonate", "users"), ("impersonate", "groups"), ("get", "deployments.apps")]
    {
        assert!(!t.allowed(OPERATOR_USER, verb, resource).await, "{verb} {resource}");
    }
    t.finish().await;
}

#[tokio::test]
async fn the_binary_runs_with_the_deployments_arguments() {
    let t = Scenario::exclusive().await;
    let values = "--set webhook.enabled=false,observeOnly=true,allowKubeconfigExec=true,schemaSyncInterval=5m";
    let rendered = Rendered::with(values).await;
    let mut arguments = rendered.arguments();
    assert_eq!(arguments.remove(0), "run");
    // The harness gives these two itself.
    arguments.retain(|flag| {
        !flag.starts_with("--metrics-address=") && !flag.starts_with("--operator-namespace=")
    });
    let _operator = t.operator(&arguments.join(" ")).await;

    t.accounts().await;
    t.apply(SETTINGS).await;
    t.wait("Object/settings", "UpToDate=False/UpdateRestricted").await;
    assert_eq!(t.find("ConfigMap/settings").await, None);
    t.finish().await;
}

#[tokio::test]
async fn an_upgrade_updates_the_crds_and_an_uninstall_deletes_nothing_of_the_users() {
    const CRD: &str = "CustomResourceDefinition/objects.chary.dev";
    let t = Scenario::fresh().await;
    t.run("cp", "-R").arg(repo("charts/chary")).arg("older").await.expect(0);
    let current = std::fs::read_to_string(t.dir().join("older/files/crds/objects.yaml")).unwrap();
    t.file("older/files/crds/objects.yaml", current.replace("chobj", "chold"));
    let helm = |arguments| t.helm(arguments).arg("--namespace").arg(OPERATOR_NAMESPACE);
    helm("install chary ./older --create-namespace --set webhook.enabled=false").await.expect(0);
    assert_eq!(t.get(CRD).await["spec"]["names"]["shortNames"], json!(["chold"]));

    // With the rights of this controller alone, the operator must still do all of its work.
    t.install_chart("--set controllers={object}").await;
    assert_eq!(t.get(CRD).await["spec"]["names"]["shortNames"], json!(["chobj"]));
    let operator = t.operator("--controllers object").await;
    t.accounts().await;
    t.apply(SETTINGS).await;
    t.wait("Object/settings", "Ready=True").await;
    let refused =
        t.audit().await.into_iter().find(|request| request.by_operator() && request.code == 403);
    assert!(refused.is_none(), "{refused:?}");
    operator.terminate().await;

    let kept = ["Object/settings", "ConfigMap/settings", "Secret/chary-system/chary-keys", CRD];
    let snapshot = async || futures::future::join_all(kept.map(|at| t.get(at))).await;
    let before = snapshot().await;
    helm("uninstall chary").await.expect(0);
    t.gone("Deployment/chary-system/chary").await;
    assert_eq!(snapshot().await, before);
    let write = t.as_account("chary-observer").try_patch("ConfigMap/settings", json!({})).await;
    assert_eq!(write.unwrap_err().code, 403);

    t.install_chart("").await;
    t.finish().await;
}
