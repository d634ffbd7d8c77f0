//! One judgement of health for `apply --wait`, Objects and Bundles.

use super::*;
use crate::bundle::{SHOP, annotated, at, grant, push};
use crate::object::object;
use crate::plan::{free_form, install_widgets, widget, widget_crd};

/// Installs widgets with a status subresource and these printer columns. Returns the address of the widget `queue`.
async fn install(t: &Cluster, columns: Value) -> String {
    let mut crd = widget_crd(t, free_form());
    let version = &mut crd["spec"]["versions"][0];
    version["schema"]["openAPIV3Schema"]["properties"]["status"] = free_form();
    version["subresources"] = json!({"status": {}});
    version["additionalPrinterColumns"] = columns;
    install_widgets(t, crd).await;
    format!("Widget.{}.example.com/queue", t.ns)
}

/// What `apply --wait` says of `manifests`, whose exit code must be `code`.
async fn wait_for(t: &Cluster, manifests: &[Value], code: i32) -> String {
    let timeout = if code == 0 { "60s" } else { "1s" };
    let output =
        t.chary(&format!("apply -f - --yes --timeout {timeout}")).stdin(list(manifests)).await;
    let Output { stdout, stderr, .. } = output.expect(code);
    stdout + &stderr
}

#[tokio::test]
async fn a_kind_that_reports_readiness_is_waited_for_at_each_generation() {
    let t = Scenario::shared().await;
    let column = json!({"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"});
    let queue = install(&t, json!([column])).await;
    let input = |size| {
        [
            widget(&t, "queue", json!({"size": size})),
            annotated(at(size, "later"), "chary.dev/wave", "1"),
        ]
    };
    grant(&t, &input(1)).await;
    for (generation, cause) in
        [(1, "has not reported on it yet"), (2, "has not seen this generation")]
    {
        push(&t, "", &input(generation), 0).await;
        let waiting = t.wait_until(SHOP, |it| message(it, "Ready").contains(cause)).await;
        assert_mentions(message(&waiting, "Ready"), &["wave 1 waits"]);
        assert_mentions(wait_for(&t, &input(generation)[..1], 2).await, &[cause]);

        let ready = json!({"type": "Ready", "status": "True", "observedGeneration": generation});
        t.patch_status(&queue, json!({"status": {"conditions": [ready]}})).await;
        t.wait(SHOP, "Ready=True").await;
        wait_for(&t, &input(generation)[..1], 0).await;
    }
    t.finish().await;
}

#[tokio::test]
async fn a_first_report_that_says_nothing_of_readiness_is_not_health() {
    let t = Scenario::shared().await;
    t.accounts().await;
    let column = |name, path| json!({"name": name, "type": "string", "jsonPath": path});
    let columns = [column("Ready", ".status.verdict"), column("Status", ".status.lastError")];
    let (queue, manifest) = (install(&t, json!(columns)).await, widget(&t, "queue", json!({})));
    t.apply(object("queue", manifest.clone(), json!({}))).await;
    t.wait("Object/queue", "Ready=False").await;
    for (status, cause) in [
        (json!({"conditions": [{"type": "Synced", "status": "True"}]}), "whether it is ready"),
        (json!({"phase": "Quarantined"}), "its phase is Quarantined"),
    ] {
        t.patch_status(&queue, json!({"status": status})).await;
        t.wait_until("Object/queue", |it| message(it, "Ready").contains(cause)).await;
        assert_mentions(wait_for(&t, std::slice::from_ref(&manifest), 2).await, &[cause]);
    }
    // The column `Status` stays empty, which is no reason to wait.
    t.patch_status(&queue, json!({"status": {"phase": null, "verdict": "True"}})).await;
    t.wait("Object/queue", "Ready=True").await;
    wait_for(&t, &[manifest], 0).await;
    t.finish().await;
}

#[tokio::test]
async fn a_kind_that_never_reports_is_not_waited_for_and_a_refusal_is_seen() {
    let t = Scenario::shared().await;
    t.accounts().await;
    let (queue, manifest) = (install(&t, json!([])).await, widget(&t, "queue", json!({})));
    t.apply(object("queue", manifest.clone(), json!({}))).await;
    t.wait("Object/queue", "Ready=True").await;
    wait_for(&t, std::slice::from_ref(&manifest), 0).await;

    let refused = json!({"type": "Accepted", "status": "False", "reason": "NotAllowedByListeners"});
    t.patch_status(&queue, json!({"status": {"parents": [{"conditions": [refused]}]}})).await;
    assert_mentions(wait_for(&t, &[manifest], 2).await, &["NotAllowedByListeners"]);
    assert_mentions(
        message(&t.wait("Object/queue", "Ready=False").await, "Ready"),
        &["NotAllowedByListeners"],
    );
    t.finish().await;
}

#[tokio::test]
async fn a_claim_that_binds_with_its_first_pod_is_not_waited_for() {
    let t = Scenario::shared().await;
    let claim = async |mode: &str| {
        let name = format!("{}-{}", t.ns, mode.to_lowercase());
        t.apply(json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
            "provisioner": "example.com/none", "volumeBindingMode": mode,
        }))
        .await;
        [json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
            "spec": {"storageClassName": name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        })]
    };
    let late = claim("WaitForFirstConsumer").await;
    grant(&t, &late).await;
    push(&t, "--wait", &late, 0).await;
    wait_for(&t, &late, 0).await;
    assert_mentions(wait_for(&t, &claim("Immediate").await, 2).await, &["the claim is not bound"]);
    t.finish().await;
}
