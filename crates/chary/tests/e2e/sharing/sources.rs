//! `schemaSource: OpenAPI`.

use super::fixture::*;
use crate::plan::assert_mentions;
use crate::support::*;

fn schema_of(spec: &Value) -> &Value {
    &spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
}

async fn syncs(pair: &Pair, kind: &Kind, theirs: &Cluster) {
    pair.bind(json!({})).await;
    pair.synced(0).await;
    pair.consumer.apply(kind.object("orders", json!({"size": 3}))).await;
    wait_size(theirs, &kind.at("orders"), 3).await;
    theirs.patch_status(kind.at("orders"), json!({"status": {"phase": "Ready"}})).await;
    pair.consumer.wait_until(kind.at("orders"), |it| it["status"]["phase"] == "Ready").await;
}

/// Waits until `cluster` publishes the schema of `kind`.
async fn published(cluster: &Cluster, kind: &Kind) {
    let read = || cluster.kubectl(&format!("get --raw /openapi/v3/apis/{}/v1", kind.group));
    eventually("the schema is published", async || {
        read().await.stdout.contains(&kind.name).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_crd_comes_out_of_openapi_as_it_went_in_and_is_followed_by_the_interval() {
    let (mut pair, kind) = (Pair::start().await, Kind::new());
    pair.provider_operator.kill();
    pair.provider_operator =
        pair.provider.operator("--controllers provider --schema-sync-interval 10s").await;
    let mut crd = kind.definition();
    let port = json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string", "pattern": "^[a-z]+$"}}});
    *crd.pointer_mut(SPEC_FIELDS).unwrap() = json!({
        "size": {"type": "integer", "format": "int32", "minimum": 1, "x-kubernetes-validations": [{"rule": "self < 100"}]},
        "engine": {"type": "string", "enum": ["pg", "my"], "default": "pg", "description": "The engine."},
        "ports": {"type": "array", "items": port, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "limits": {"type": "object", "default": {}, "additionalProperties": {"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, {"type": "string"}]}},
        "template": {"type": "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true},
        "note": {"type": "string", "nullable": true},
    });
    crd["spec"]["names"]["shortNames"] = json!([&kind.plural[..8]]);
    install(&pair.provider, crd).await;
    published(&pair.provider, &kind).await;
    let theirs =
        pair.export_and_grant(json!({"crds": [kind.crd_name()], "schemaSource": "OpenAPI"})).await;
    syncs(&pair, &kind, &theirs).await;
    let (source, copy) = (pair.provider.get(kind.crd()).await, pair.consumer.get(kind.crd()).await);
    assert_eq!(
        (schema_of(&copy["spec"]), &copy["spec"]["names"]),
        (schema_of(&source["spec"]), &source["spec"]["names"])
    );

    kind.add_field(&pair.provider, "tier", json!({"type": "string"})).await;
    pair.consumer.wait_until(kind.crd(), |crd| has_field(crd, "tier")).await;
    pair.provider
        .patch(&pair.export, json!({"spec": {"crds": ["ingresses.networking.k8s.io"]}}))
        .await;
    assert_mentions(
        message(&pair.provider.wait(&pair.export, "Stalled=True").await, "Ready"),
        &["built into Kubernetes"],
    );
    pair.finish().await;
}

#[tokio::test]
async fn an_aggregated_api_is_shared_through_its_api_service() {
    // An APIService takes its whole group and version, so the provider is no other test's.
    let (provider, kind) = (Scenario::fresh().await, Kind::new());
    provider.install_chart("").await;
    let pair = Pair::on(provider, Scenario::exclusive().await).await;
    // A third API server stands for the extension server. The provider has no CRD of the kind.
    let backend = Scenario::fresh().await;
    install(&backend, kind.definition()).await;
    published(&backend, &kind).await;
    backend.kubectl("create clusterrolebinding aggregator --clusterrole=cluster-admin --user=system:anonymous").await.expect(0);
    let port: u16 = backend.access().server.rsplit(':').next().unwrap().parse().unwrap();
    let provider = &pair.provider;
    provider
        .apply(crate::plan::service(
            "backend",
            json!({"type": "ExternalName", "externalName": "localhost", "selector": null}),
        ))
        .await;
    let service = provider
        .apply(json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": format!("v1.{}", kind.group)},
            "spec": {
                "group": kind.group, "version": "v1", "groupPriorityMinimum": 1000, "versionPriority": 10, "insecureSkipTLSVerify": true,
                "service": {"namespace": provider.ns, "name": "backend", "port": port},
            },
        }))
        .await;
    published(provider, &kind).await;
    let theirs =
        pair.export_and_grant(json!({"crds": [kind.crd_name()], "schemaSource": "OpenAPI"})).await;
    backend.apply(namespace(&theirs.ns)).await;
    syncs(&pair, &kind, &theirs).await;
    assert_eq!(provider.find(kind.crd()).await, None);
    backend.in_namespace(&theirs.ns).get(kind.at("orders")).await;
    provider.delete(address(&service)).await;
    pair.finish().await;
    backend.finish().await;
}
