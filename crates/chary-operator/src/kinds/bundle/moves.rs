//! A target that leaves one Bundle for another resource is not deleted on the way.

use std::collections::HashSet;

use chary_api::bundle::Bundle;
use chary_cluster::KubeTarget;
use chary_plan::{Failure, Reason, Ref};

use super::manifests::identities;
use crate::kinds::access::possible_keys;
use crate::reconcile::{Inputs, Moves};
use crate::runtime::Stored;

/// Who else wants the `dropped`, among the resources that reach their targets by the same `via`.
pub(super) async fn of(dropped: &[&Ref], via: &str, inputs: &Inputs) -> Result<Moves, Failure> {
    let mut moves = Moves::default();
    for other in inputs.others().iter().filter(|it| it.index_keys.via == via && !it.is_deleting()) {
        let keys = wanted_keys(other, inputs).await?;
        for at in dropped.iter().filter(|at| keys.contains(&KubeTarget::claim_key(at))) {
            if other.id.is_visible_to(inputs.id()) {
                moves.here.push((*at).clone());
            } else {
                moves.elsewhere.insert(at);
            }
        }
    }
    Ok(moves)
}

async fn wanted_keys(other: &Stored, inputs: &Inputs) -> Result<HashSet<String>, Failure> {
    let bundle = (other.id.kind == "Bundle").then(|| other.parse::<Bundle>().ok()).flatten();
    let Some(bundle) = bundle else { return Ok(other.index_keys.keys.iter().cloned().collect()) };
    let wanted = match identities(&bundle, inputs).await {
        Ok(wanted) => wanted,
        // One whose revision is lost could not take anything over either.
        Err(Failure {
            reason: Reason::NotFound | Reason::Invalid | Reason::Unsupported, ..
        }) => Vec::new(),
        // Its message would name another tenant's Secret.
        Err(failure) => {
            return Err(Failure::new(
                failure.reason,
                "cannot tell whether another Bundle wants what this one prunes",
            ));
        }
    };
    let keys = |at: Ref| possible_keys(&at, other.id.namespace.as_deref().unwrap_or_default());
    Ok(wanted.into_iter().flat_map(keys).collect())
}
