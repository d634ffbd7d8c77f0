//! More and more resources of the kinds that are no Object.

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::api::{DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use testbed::kong::Kong;
use testbed::wso2::{Release, StandIn};
use testbed::{PATIENCE, crds, has_condition, poll};

use super::{Growth, Sample};
use crate::bench::subject::Setup;
use crate::bench::{gateways, work};

const HOUR: Duration = Duration::from_secs(3600);

/// What the resource with an index takes, itself last.
type Resources = fn(usize) -> Vec<Value>;

const KINDS: [(&str, usize, Resources); 4] = [
    ("APIGrant", 10, grant),
    ("Vault", 100, |index| vec![gateways::vault(&format!("store-{index}"), index)]),
    ("Subscription", 100, |index| gateways::subscription(index, HOUR).into()),
    ("Exposure", 30, exposure),
];

const SURROUNDINGS: &str = "
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: any}
spec: {controllerName: example.com/any}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec: {gatewayClassName: any, listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: chary.dev/v1alpha1
kind: APIExport
metadata: {name: queues}
spec: {crds: [queues.example.com]}
";

pub async fn prepare(setup: &Setup<'_>) -> Result<()> {
    crds::install_gateway_api(&setup.api).await?;
    setup.plane.install_chart("--set sharedGroups={example.com}").await?;
    // That has started it again. It would edit the Deployments of the larger size while they are timed.
    setup.plane.stop_controller_manager();
    setup.api.apply(SURROUNDINGS).await?;
    Ok(())
}

pub async fn samples(growth: &Growth<'_>) -> Result<Vec<Sample>> {
    let routes = GroupVersionKind::gvk("gateway.networking.k8s.io", "v1", "HTTPRoute");
    tokio::select! {
        measured = add_batches(growth) => measured,
        Err(error) = work::answer(&growth.setup.api, routes, accepted) => Err(error),
    }
}

/// The tenfold batch comes on top of the usual one.
async fn add_batches(growth: &Growth<'_>) -> Result<Vec<Sample>> {
    let (api, kong, wso2) =
        (&growth.setup.api, Kong::start().await?, StandIn::start(Release::Newer).await?);
    let orders = wso2.admin.create_api("orders", &[]).await?;
    // It shows the connection the gateway's version. Learnt later, that would wake every Subscription.
    wso2.admin.subscribe(json!({"apiId": orders, "subscriptionToken": "of-a-stranger"})).await?;
    work::store(api, gateways::around_subscriptions(&wso2, HOUR)).await?;
    api.apply(gateways::connection("Kong", kong.url())).await?;
    api.wait("SubscriptionPlan/gold", "Ready").await?;
    let mut samples = Vec::new();
    for (kind, usual, resources) in KINDS {
        // A grant has no consumer here.
        let goal = if kind == "APIGrant" { "UpToDate" } else { "Ready" };
        let add = async |indexes: std::ops::Range<usize>| {
            work::store(api, indexes.flat_map(resources)).await?;
            poll(3 * PATIENCE, async || {
                tokio::time::sleep(Duration::from_millis(500)).await;
                let late = api.list(kind).await?.into_iter().find(|it| !has_condition(it, goal));
                ensure!(late.is_none(), "{:#}", json!(late)["status"]);
                Ok(())
            })
            .await
        };
        let size = growth.bench.scaled(usual);
        let usual = [("new ones", growth.operator_time(add(0..size)).await?)].into();
        let tenfold = [("new ones", growth.operator_time(add(size..11 * size)).await?)].into();
        samples.push(Sample { work: format!("{} {kind}s", 10 * size), usual, tenfold });
    }
    Ok(samples)
}

/// As a Gateway's controller says it of a route.
fn accepted(route: &DynamicObject) -> Value {
    let conditions = ["Accepted", "ResolvedRefs"].map(|type_| {
        json!({
            "type": type_, "status": "True", "reason": type_, "message": "",
            "observedGeneration": route.metadata.generation,
            "lastTransitionTime": jiff::Timestamp::UNIX_EPOCH.to_string(),
        })
    });
    let parent = json!({"parentRef": {"name": "edge"}, "controllerName": "example.com/any", "conditions": conditions});
    json!({"parents": [parent]})
}

fn grant(index: usize) -> Vec<Value> {
    let spec = json!({"exportRef": {"name": "queues"}, "namespaces": ["shop"]});
    vec![work::chary_resource("APIGrant", &format!("consumer-{index}"), spec)]
}

/// All on one hostname, where each must be held against its neighbours.
fn exposure(index: usize) -> Vec<Value> {
    let name = format!("api-{index}");
    let ports = json!({"clusterIP": "None", "ports": [{"name": "api", "port": 80}]});
    let spec = json!({
        "service": {"name": name, "port": "api"}, "basePath": format!("/{name}"),
        "gateway": {"parentRef": {"name": "edge"}, "hostname": "api.example.com", "path": format!("/{name}")},
    });
    vec![
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": ports}),
        work::chary_resource("Exposure", &name, spec),
    ]
}
