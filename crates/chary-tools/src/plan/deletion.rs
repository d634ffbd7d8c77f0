//! What deleting an Object or a Bundle would do to its targets: the operator's plan, with the user's rights.

use chary_api::common::{Common, DeletionPolicy, ResourcePolicy};
use chary_api::object::{KubeconfigRef, Propagation as Asked};
use chary_api::status::Status;
use chary_apply::observe_and_plan;
use chary_cluster::{Cluster, Effect, Installation, KubeTarget, Propagation};
use chary_plan::{Action, Failure, OnFailure, Policy, Ref, ResourcePlan, kubernetes};
use serde::Deserialize;
use serde_json::Value;

use crate::object::cluster_of;

/// The fields that decide a deletion, which Objects and Bundles have alike.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(flatten)]
    common: Common,
    kubeconfig_secret_ref: Option<KubeconfigRef>,
    home_namespace: Option<String>,
    #[serde(default)]
    propagation_policy: Asked,
}

pub(crate) fn has_targets_of_its_own(at: &Ref) -> bool {
    at.group() == chary_api::GROUP
        && matches!(at.kind.as_str(), "Object" | "ClusterObject" | "Bundle")
}

/// `owner` is the resource as it is stored. A ClusterObject that names no home has it in `operator_namespace`.
pub(crate) async fn of(
    cluster: &Cluster,
    owner: &Value,
    operator_namespace: &str,
) -> Result<Vec<ResourcePlan>, Failure> {
    let at = kubernetes::identity(owner);
    // The parser's own message could quote an inline Secret.
    let unreadable = |_| Failure::invalid(format!("{at} cannot be read; its status says why"));
    let spec = Spec::deserialize(&owner["spec"]).map_err(unreadable)?;
    let inventory =
        Status::deserialize(&owner["status"]).map(|it| it.inventory()).unwrap_or_default();
    let usual = ResourcePolicy::of(
        &spec.common,
        DeletionPolicy::DeleteIfCreated,
        ResourcePolicy::CLUSTER_INTERVAL,
    );
    let on_failure = if at.kind == "Bundle" { OnFailure::Stop } else { OnFailure::Continue };
    let policy = Policy { on_failure, planned_by: chary_plan::PlannedBy::Preview, ..usual.into() }
        .for_deletion();
    if policy.leaves_everything() || policy.prunable(&[], &inventory).is_empty() {
        let listed = inventory.iter().filter(|_| policy.is_application());
        return Ok(listed.map(|it| ResourcePlan::new(it.at.clone(), Action::Release)).collect());
    }

    let home =
        at.namespace.clone().or(spec.home_namespace).unwrap_or_else(|| operator_namespace.into());
    let place = cluster_of(cluster, &home, spec.kubeconfig_secret_ref.as_ref()).await?;
    let installation = Installation { key: None, home: cluster.place().into(), owner: at };
    let orphans = spec.propagation_policy == Asked::Orphan;
    let target = KubeTarget::for_owner(&place.read_only(), installation)
        .deleting_with(if orphans { Propagation::Orphan } else { Propagation::Background })
        .limited_to(Effect::DryRun);
    let changes = observe_and_plan(&target, &[], &inventory, &policy).await.changes;
    Ok(changes.into_iter().map(|change| change.plan).collect())
}
