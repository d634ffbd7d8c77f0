//! The tour of sharing: a second cluster binds a CRD of the first, and uses it.

use anyhow::Result;
use serde_json::json;
use testbed::text;

use super::{Sandbox, heading};

const BINDING: &str = "APIBinding/shop";
const DATABASE: &str = "Database.example.com/orders";

pub async fn tour(provider: &mut Sandbox) -> Result<()> {
    heading("Starting a second cluster, and sharing a CRD with it");
    let consumer = Sandbox::start(&provider.binary).await?;
    provider.apply_example("sharing.yaml", &[]).await?;
    let grant = provider.api.wait("APIGrant/shop", "Ready=True").await?;

    println!("$ chary bind shop --accept-related | kubectl --kubeconfig CONSUMER apply -f -");
    consumer
        .api
        .apply_as("kubectl", provider.chary("bind shop --accept-related").stdout().await?)
        .await?;
    consumer.api.wait(BINDING, "Ready=True").await?;
    println!("On the consumer:");
    consumer.apply_example("sharing/database.yaml", &[]).await?;

    let namespace = text(&grant["status"]["namespaces"]["demo"]);
    provision(&provider.api.in_namespace(namespace)).await?;
    consumer.api.wait_until(DATABASE, |database| database["status"]["phase"] == "Ready").await?;
    consumer.api.get("Secret/orders-login").await?;
    println!("Database orders went to the provider's namespace {namespace}.");
    println!("Its status and the Secret orders-login came back.");

    println!("\nThe provider removes spec.engine from its CRD. On the consumer:");
    let engine = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/engine";
    let removal = json!([{"op": "remove", "path": engine}]);
    provider.api.patch("CustomResourceDefinition/databases.example.com", removal).await?;
    consumer.api.wait(BINDING, "UpToDate=False/UpdateRestricted").await?;
    consumer.show("diff apibinding/shop").await?;

    let on_consumer = format!("--kubeconfig '{}'", consumer.plane.kubeconfig_path().display());
    provider.suggest("The consumer's objects, and their copies here", &format!("kubectl {on_consumer} -n demo get databases,secrets\nkubectl -n {namespace} get databases"));
    provider.suggest(
        "Let the held schema change through",
        &format!("chary {on_consumer} approve apibinding/shop"),
    );
    provider.keep(consumer);
    Ok(())
}

/// What a database operator on the provider would do.
async fn provision(api: &testbed::Api) -> Result<()> {
    let copy = api.wait_until(DATABASE, |_| true).await?;
    api.apply("{apiVersion: v1, kind: Secret, metadata: {name: orders-login}, stringData: {user: orders}}").await?;
    let status = json!({"phase": "Ready", "secretName": "orders-login", "observedGeneration": copy["metadata"]["generation"]});
    api.patch_status(DATABASE, json!({"status": status})).await.map(drop).map_err(Into::into)
}
