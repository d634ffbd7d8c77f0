//! Planning one target again in the middle of a run.

use std::time::Duration;

use chary_plan::{
    Action, Change, ChangeSet, Desired, Difference, Failure, Inventory, Observation, Observed,
    Policy, Reason, Strategy, Target, plan,
};
use tokio::time::{Instant, sleep};

use crate::observe::{NEVER_VERIFIED, observe_desired};
use crate::{Journal, finish};

/// How long a dry run is repeated while it waits for a new CRD to be served, or a new namespace to get its ServiceAccount.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long it is repeated while it waits for a changed schema to come into force. A manifest that is really invalid fails after this.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(250);

/// Dry-runs a change that could only be estimated, now that its namespace or CRD has been written.
pub(crate) async fn validate(
    target: &dyn Target,
    journal: &impl Journal,
    set: &ChangeSet,
    estimated: &Change,
) -> Result<Change, Failure> {
    let began = Instant::now();
    loop {
        let mut result = recheck(target, set, estimated).await;
        // A controller may create the same object before Chary's write arrives. The change stays marked as estimated,
        // so that the executor does not take the different result for a stale plan.
        if let Some(change) = result.as_mut().ok().filter(|it| it.plan().action == Action::Create) {
            change.mark_estimated();
        }
        let patience = match result.as_ref().map_err(|failure| failure.reason) {
            Err(Reason::NotFound | Reason::Forbidden | Reason::Unreachable) => PATIENCE,
            Err(Reason::Invalid) => SCHEMA_PATIENCE,
            _ => return result,
        };
        if began.elapsed() >= patience || journal.check_may_go_on().is_err() {
            return result;
        }
        sleep(PAUSE).await;
    }
}

/// Plans the target of `shown` again. Fails as `Stale` if the new plan has a change that `shown` did not.
pub(crate) async fn recheck(
    target: &dyn Target,
    set: &ChangeSet,
    shown: &Change,
) -> Result<Change, Failure> {
    let Some(step) = shown.step() else { return Ok(shown.clone()) };
    let observation =
        observe_desired(NEVER_VERIFIED, target, &step.desired, step.record.as_ref()).await;
    let inventory = step.record.iter().cloned().collect();
    let now = plan_alone(target, set, &step.desired, observation, &inventory).await;
    let mut now = now.ok_or_else(|| Failure::stale(shown.at()))?;
    if let Some(failure) = now.failure() {
        return Err(failure.clone());
    }
    let is_taken_over = now.plan().adopt && !shown.plan().adopt;
    if is_taken_over || (now.approval().is_some() && shown.approval().is_none()) {
        return Err(Failure::stale(shown.at()));
    }
    let live = now.live().map(|live| &live.content);
    if let Some(difference) = Difference::between(shown.plan(), now.plan(), live) {
        return Err(Failure::new(Reason::Stale, difference.to_string()));
    }
    now.succeed(shown);
    Ok(now)
}

/// Plans `desired` on its own, as if the mode were Manage.
pub(crate) async fn plan_alone(
    target: &dyn Target,
    set: &ChangeSet,
    desired: &Desired,
    observation: Observation,
    inventory: &Inventory,
) -> Option<Change> {
    let targets = [(desired.at.clone(), observation)].into();
    let observed = Observed { place: set.place.clone(), targets };
    let strategy =
        if set.policy.strategy.has_owner() { Strategy::Independent } else { Strategy::Kubectl };
    let policy = Policy { approval: set.policy.approval, strategy, ..Policy::default() };
    finish(plan(std::slice::from_ref(desired), &observed, inventory, &policy), target)
        .await
        .changes
        .pop()
}
