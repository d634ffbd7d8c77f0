//! The condition that warns of the tool that installed a target.

use chary_plan::Ref;
use chary_plan::kubernetes::PreviousOwner;

use crate::{Condition, ConditionStatus};

pub(super) fn condition(owner: &PreviousOwner, at: &Ref) -> Condition {
    let (reason, danger) = match owner {
        PreviousOwner::Helm { release, .. } => ("Helm", format!("`helm uninstall {release}`")),
        PreviousOwner::FluxHelmRelease { .. } | PreviousOwner::FluxKustomization { .. } => {
            ("Flux", "a Flux prune".into())
        }
        PreviousOwner::ArgoCd { .. } => ("ArgoCD", "an Argo CD prune".into()),
        PreviousOwner::Crossplane { object } => {
            ("Crossplane", format!("deleting the Crossplane Object {object}"))
        }
    };
    let message = format!(
        "{danger} could still delete {at}; `chary adopt` prints the steps that retire that owner safely"
    );
    Condition::new("PreviousOwner", ConditionStatus::True, reason, message)
}
