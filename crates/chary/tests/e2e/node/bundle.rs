//! docs/guides/bundle.md, run as it is written.

use super::*;

#[tokio::test]
#[ignore = "needs root, for a real node: .ci/node"]
async fn a_helm_release_is_adopted_upgraded_broken_and_rolled_back() {
    let Some(t) = Scenario::on_node().await else { return };
    let mut shop = web("shop", 1);
    let container = &mut shop["spec"]["template"]["spec"]["containers"][0];
    container["image"] = "{{ .Values.image }}".into();
    container["env"] = json!([{"name": "VERSION", "value": "{{ .Values.version }}"}]);
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "job", "image": BUSYBOX, "args": ["true"]}]});
    let migration = json!({
        "apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": pod}},
        "metadata": {"name": "migrate-{{ .Values.version }}", "annotations": {"helm.sh/hook": "pre-upgrade"}},
    });
    t.file("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    t.file("chart/values.yaml", json!({"image": BUSYBOX, "version": 1}));
    for (name, manifest) in [("shop", shop), ("migration", migration)] {
        t.file(
            &format!("chart/templates/{name}.yaml"),
            serde_saphyr::to_string(&manifest).unwrap(),
        );
    }
    t.helm("install shop ./chart --wait").await.expect(0);

    let blocks = code_blocks(&repo("docs/guides/bundle.md"), "sh");
    let [adopt, manage, upgrade, spoil, roll_back] = &blocks[..] else {
        panic!("the manual has {} steps", blocks.len());
    };
    let follow = async |step: &str| {
        shell(&t, &step.replace("chary approve", "echo y | chary approve")).await
    };
    let deployment = async || t.get("Deployment/shop").await;
    follow(adopt).await;
    follow(manage).await;
    assert_eq!(t.list("ReplicaSet").await.len(), 1);

    follow(upgrade).await;
    let (upgraded, migration) = (deployment().await, t.get("Job/migrate-2").await);
    let mut sets = t.list("ReplicaSet").await;
    sets.retain(|it| it["spec"]["replicas"] == 1);
    assert!(
        text(&migration["status"]["completionTime"])
            <= text(&sets[0]["metadata"]["creationTimestamp"])
    );
    assert_eq!(t.get("Bundle/shop").await["status"]["approvalsUsed"], 1);

    follow(spoil).await;
    t.wait_until("Bundle/shop", |it| {
        message(it, "Ready").contains("cannot pull localhost/absent:1")
    })
    .await;
    follow(roll_back).await;
    assert_eq!(deployment().await["spec"], upgraded["spec"]);
    assert_eq!(t.get("Bundle/shop").await["status"]["appliedRevision"], 2);
    t.finish().await;
}
