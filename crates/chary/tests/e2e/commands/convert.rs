//! What `convert` prints is accepted, and works.

use super::*;

/// The examples of docs/guides/migrating.md.
fn old_resources() -> String {
    code_blocks(&repo("docs/guides/migrating.md"), "yaml").join("---\n")
}

#[tokio::test]
async fn the_manuals_examples_convert_and_observe() {
    let t = Scenario::shared().await;
    let old = old_resources().replace("namespace: shop", &format!("namespace: {}", t.ns));
    let output = chary(&format!("convert -f - --connection {}", t.ns)).stdin(old).await.expect(0);
    let converted = documents(&output.stdout);
    let kinds: Vec<_> = converted.iter().map(|it| text(&it["kind"])).collect();
    assert_eq!(kinds, ["Object", "Vault", "SubscriptionPlan", "Subscription"]);
    assert!(converted.iter().all(|it| it["spec"]["mode"] == "Observe"));
    assert_mentions(
        &output.stderr,
        &["managementPolicies", "Kong Ingress Controller", "finalizers"],
    );
    t.kubectl("apply --server-side --dry-run=server -f -").stdin(&output.stdout).await.expect(0);

    t.accounts().await;
    t.apply(config_map("database", json!({"host": "db"}))).await;
    t.apply_as(
        "provider-kubernetes/settings",
        config_map("settings", json!({"theme": "dark", "host": "db"})),
    )
    .await;
    t.apply(converted[0].clone()).await;
    let observed = t.wait("Object/settings", "UpToDate=True/ObserveMatched").await;
    assert_eq!(condition(&observed, "PreviousOwner")["reason"], "Crossplane");
    t.finish().await;
}

#[tokio::test]
async fn input_with_nothing_to_convert_is_an_error() {
    let output = chary("convert -f -").stdin(config_map("c", json!({}))).await.expect(2);
    assert_mentions(&output.stderr, &["ConfigMap/c: not converted"]);
    assert_eq!(output.stdout, "");
}

#[tokio::test]
async fn the_manuals_composition_converts_as_it_shows_and_its_object_is_accepted() {
    let blocks = code_blocks(&repo("docs/guides/migrating.md"), "yml");
    let [before, after, observer] =
        [0, 1, 2].map(|index| serde_saphyr::from_str::<Value>(&blocks[index]).unwrap());
    let composition = json!({"apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition", "metadata": {"name": "app"}, "spec": {"resources": [before]}});
    let output = chary("convert -f -").stdin(composition).await.expect(0);
    assert_eq!(documents(&output.stdout)[0]["spec"]["resources"], json!([observer, after]));

    let (t, mut object) = (Scenario::shared().await, after["base"].clone());
    object["metadata"] = json!({"name": t.ns});
    t.kubectl("apply --server-side --dry-run=server -f -").stdin(object).await.expect(0);
    t.finish().await;
}
