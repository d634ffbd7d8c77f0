//! Warnings where an apply, like kubectl's, works against an autoscaler of the same input.

use std::collections::HashMap;

use chary_plan::kubernetes::autoscaler::{replicas, scale_target};
use chary_plan::{Action, ResourcePlan};

use super::input::Entry;

/// `resources` are the plans of `entries`, in the same order.
pub(super) fn warn(entries: &[Entry], resources: &mut [ResourcePlan]) {
    let autoscalers: HashMap<_, _> = entries
        .iter()
        .filter_map(|it| Some((scale_target(&it.at, it.body.expose())?, &it.at)))
        .collect();
    if autoscalers.is_empty() {
        return;
    }
    for (entry, plan) in
        entries.iter().zip(resources).filter(|(_, it)| it.action != Action::Unchanged)
    {
        let Some(autoscaler) = autoscalers.get(&entry.at.unversioned()) else { continue };
        if replicas().get(entry.body.expose()).is_some_and(|it| !it.is_null()) {
            plan.warnings.push(format!(
                "{autoscaler} scales it, and each apply sets spec.replicas back; remove the field, or use a Bundle"
            ));
        } else if plan.changes.iter().any(|it| it.path == replicas()) {
            plan.warnings.push(format!(
                "dropping spec.replicas resets it until {autoscaler} acts; apply the autoscaler first, and drop \
                 the field once that has scaled it, or use a Bundle"
            ));
        }
    }
}
