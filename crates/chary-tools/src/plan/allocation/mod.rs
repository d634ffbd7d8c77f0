//! What no dry run sees: each is made alone, and reserves nothing. These are warnings, since a delete of the
//! same plan, or anybody else, may make room in time.

mod quota;
mod unique;

use std::collections::BTreeSet;

use chary_apply::CONCURRENCY;
use chary_client::Cluster;
use chary_cluster::defined_by;
use chary_plan::{Action, ResourcePlan};
use futures::{StreamExt, stream};
use serde_json::Value;

/// What it may not read goes unchecked: a plan needs no right that its apply does not.
pub(crate) async fn warn(cluster: &Cluster, resources: &mut [ResourcePlan]) {
    let services = match resources.iter().any(unique::pins_address) {
        true => list(cluster, "Service", None).await,
        false => Vec::new(),
    };
    unique::warn(resources, &services);

    let crowded = quota::crowded_namespaces(resources);
    let quotas =
        stream::iter(crowded).map(async |it| list(cluster, "ResourceQuota", Some(&it)).await);
    let quotas = quota::with_planned(quotas.buffered(CONCURRENCY).concat().await, resources);
    if !quotas.is_empty() {
        let kinds: BTreeSet<_> =
            resources.iter().map(|it| (it.at.api_version.clone(), it.at.kind.clone())).collect();
        let mut known: Vec<_> = resources
            .iter()
            .flat_map(|it| it.after.as_deref().into_iter().flat_map(defined_by))
            .collect();
        for (api_version, kind) in kinds {
            known.extend(cluster.resolve(&api_version, &kind).await);
        }
        quota::warn(resources, &quotas, &known);
    }

    for resource in resources.iter_mut().filter(|it| it.action == Action::Create) {
        let Some(new) = resource.after.as_deref().into_iter().flat_map(defined_by).next() else {
            continue;
        };
        if let Ok(served) = cluster.resolve(&new.api_version, &new.kind).await {
            let (kind, plural) = (new.kind, served.plural);
            resource.warnings.push(format!("the kind {kind} is that of {plural} already, so this CRD would not be served; rename it"));
        }
    }
}

async fn list(cluster: &Cluster, kind: &str, namespace: Option<&str>) -> Vec<Value> {
    let Ok(resource) = cluster.resolve("v1", kind).await else { return Vec::new() };
    cluster.list(&resource, namespace, None).await.unwrap_or_default()
}
