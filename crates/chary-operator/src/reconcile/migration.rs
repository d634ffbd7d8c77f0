//! The one migration of what an earlier release stored in a status.
//!
//! The first release named another cluster by its CA alone. Inventories and claims from then still have that name.

use chary_client::Cluster;
use chary_plan::{Claim, Inventory, Record};

use super::context::OperatorContext;

/// The resource's inventory with the present name of its cluster. `None` if it has no former name to replace.
pub(super) fn inventory(context: &OperatorContext) -> Option<Inventory> {
    let (cluster, status) = (context.target_cluster()?, context.status());
    let former = cluster.former_place()?;
    let was_up_to_date = status.observed_generation == Some(context.stored().generation)
        && status.condition("UpToDate").is_some_and(|it| it.status == "True");
    // The operator's own cluster still has that name, and an edit may have just moved the resource away from it.
    if former == context.runtime.cluster.place() && !was_up_to_date {
        return None;
    }
    let renamed = |record: &Record| match record.place.as_deref() == Some(former) {
        true => Record { place: Some(cluster.place().into()), ..record.clone() },
        false => record.clone(),
    };
    Some(status.inventory().iter().map(renamed).collect())
}

/// `claims` under their cluster's former name. A resource that has recorded one of those still holds the claim.
pub(super) fn aliases(context: &OperatorContext, claims: &[Claim]) -> Vec<Claim> {
    let cluster = context.target_cluster();
    // Claims in the operator's own cluster still go by its name, and are no rivals of claims in another cluster.
    let former =
        cluster.as_ref().and_then(Cluster::former_place).filter(|it| !Cluster::is_local(it));
    former
        .iter()
        .flat_map(|place| claims.iter().map(move |claim| Claim::new(*place, &claim.key)))
        .collect()
}
