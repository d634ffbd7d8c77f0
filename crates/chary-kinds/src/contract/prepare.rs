//! The one way from a resource to its plan, for the operator and for every preview.

use std::sync::Arc;

use chary_plan::{
    ChangeSet, Failure, Goal, Inventory, Observation, Observed, Policy, Step, Target,
};

use super::{Context, DesiredState, DynKind, Kind};

/// The planner's input for one resource: its Target, its desired state and its policy.
pub struct Wanted {
    pub target: Arc<dyn Target>,
    pub desired: DesiredState,
    pub policy: Policy,
}

/// Asks the kind where its targets are and what it wants there. In a deletion it wants nothing.
/// `None` if the kind has no targets.
pub async fn prepare(
    kind: &mut dyn DynKind,
    context: &dyn Context,
    goal: Goal,
) -> Result<Option<Wanted>, Failure> {
    kind.connect(context).await?;
    let desired = match goal {
        Goal::Converge => kind.desired(context).await?,
        Goal::Deletion => Some(DesiredState::default()),
    };
    let Some((target, desired)) = kind.target().zip(desired) else { return Ok(None) };
    let mut policy = policy_for(kind.kind(), &context.inventory(), goal);
    policy.kept = desired.kept.iter().collect();
    desired.spared.iter().for_each(|(at, keep)| policy.spare(at, keep.clone()));
    Ok(Some(Wanted { target, desired, policy }))
}

/// The part of the planner's policy that follows from the spec alone.
pub fn policy_for(kind: &dyn Kind, inventory: &Inventory, goal: Goal) -> Policy {
    let retained = inventory.iter().map(|it| &it.at).filter(|at| kind.retains(at)).collect();
    let policy = Policy { prune_rule: kind.prune_rule(), retained, ..kind.policy().into() };
    match goal {
        Goal::Converge => policy,
        Goal::Deletion => policy.for_deletion(),
    }
}

impl Wanted {
    /// The Target to observe and predict with.
    pub fn planning_target(&self) -> &dyn Target {
        &**self.desired.planned_with.as_ref().unwrap_or(&self.target)
    }

    /// Plans from what was `observed`, with the kind's review of each prediction, and looks at what would be lost.
    pub async fn plan(&self, mut observed: Observed, inventory: &Inventory) -> ChangeSet {
        for desired in &self.desired.targets {
            if let Some(judge) = &self.desired.review
                && let Some(Observation::Predicted { live, prediction, review }) =
                    observed.targets.get_mut(&desired.at)
            {
                *review = judge(&Step {
                    desired: desired.clone(),
                    live: live.clone(),
                    record: inventory.get(&desired.at).cloned(),
                    prediction: (**prediction).clone(),
                });
            }
        }
        let draft = chary_plan::plan(&self.desired.targets, &observed, inventory, &self.policy);
        drop(observed);
        chary_apply::finish(draft, self.planning_target()).await
    }
}
