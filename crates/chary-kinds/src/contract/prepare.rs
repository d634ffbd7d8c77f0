//! The one way from a resource to its plan, for the operator and for every preview.

use std::collections::HashMap;
use std::sync::Arc;

use chary_apply::{observe, observe_hooks};
use chary_plan::{
    ChangeSet, DeletionPolicy, Failure, Goal, Inventory, Mark, Observation, Observed, Policy, Ref,
    Step, Target, plan_rollout,
};

use futures::StreamExt;

use super::{Context, DesiredState, DynKind, Kind};

/// The planner's input for one resource: its Target, its desired state and its policy.
pub struct Wanted {
    pub target: Arc<dyn Target>,
    pub desired: DesiredState,
    pub policy: Policy,
    has_users_manifests: bool,
}

/// Asks the kind where its targets are and what it wants there. `None` if the kind has no targets.
pub async fn prepare(
    kind: &mut dyn DynKind,
    context: &dyn Context,
    goal: Goal,
) -> Result<Option<Wanted>, Failure> {
    kind.connect(context).await?;
    let desired = kind.desired(context, goal).await?;
    let Some((target, desired)) = kind.target().zip(desired) else { return Ok(None) };
    let mut policy = policy_for(kind.kind(), &context.inventory(), goal);
    policy.approval_policies = crate::approval_policies(context, goal).await?;
    policy.key.clone_from(&context.base().key);
    policy.now = jiff::Timestamp::now();
    policy.kept = desired.kept.iter().collect();
    desired.spared.iter().for_each(|(at, keep)| policy.spare(at, keep.clone()));
    Ok(Some(Wanted { target, desired, policy, has_users_manifests: kind.kind().acts_as_account() }))
}

/// The part of the planner's policy that follows from the spec alone.
pub fn policy_for(kind: &dyn Kind, inventory: &Inventory, goal: Goal) -> Policy {
    let retained = inventory.iter().map(|it| &it.at).filter(|at| kind.retains(at)).collect();
    let policy = Policy { prune_rule: kind.prune_rule(), retained, ..kind.policy().into() };
    match goal {
        Goal::Converge
            if policy.deletion == DeletionPolicy::Retain && !kind.retains_dropped_targets() =>
        {
            Policy { deletion: DeletionPolicy::DeleteIfCreated, ..policy }
        }
        Goal::Converge => policy,
        Goal::Deletion => policy.for_deletion(),
    }
}

impl Wanted {
    /// The Target to observe and predict with.
    pub fn planning_target(&self) -> &dyn Target {
        &**self.desired.planned_with.as_ref().unwrap_or(&self.target)
    }

    /// Reads every target, and plans.
    pub async fn observe_and_plan(&self, inventory: &Inventory) -> ChangeSet {
        let (target, desired) = (self.planning_target(), &self.desired.targets);
        let targets = observe(target, desired, inventory, &self.policy).collect().await;
        self.plan(Observed { place: target.place(), targets }, &HashMap::new(), inventory).await
    }

    /// Plans from what was `observed` of the targets, with the kind's review of each prediction. It reads the hooks
    /// that are due, and looks at what would be lost. A hook among the `earlier` steps is not read again.
    pub async fn plan(
        &self,
        mut observed: Observed,
        earlier: &HashMap<Ref, Step>,
        inventory: &Inventory,
    ) -> ChangeSet {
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
                // An owner that was restored without its status is that earlier owner.
                match live.as_mut().filter(|_| review.is_predecessors) {
                    Some(_) if self.policy.has_lost_status => review.hold = None,
                    Some(live) => live.mark = Mark::Missing,
                    None => {}
                }
            }
        }
        let (desired, policy) = (&self.desired.targets, &self.policy);
        let rollout = self.desired.rollout.as_ref();
        let mut hooks = None;
        if let Some(mut schedule) =
            rollout.and_then(|it| it.schedule(desired, &observed, inventory, policy))
        {
            let observations =
                observe_hooks(self.planning_target(), &mut schedule, earlier, inventory).await;
            hooks = Some((schedule, observations));
        }
        let draft = plan_rollout(desired, &observed, inventory, policy, hooks);
        drop(observed);
        let mut set = chary_apply::finish(draft, self.planning_target()).await;
        // The roles of other kinds are Chary's own, and come with their bindings.
        if self.has_users_manifests {
            chary_apply::name_holders(&mut set, desired, self.planning_target()).await;
        }
        set
    }
}
