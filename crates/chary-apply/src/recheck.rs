//! Planning one target again in the middle of a run.

use std::time::Duration;

use chary_plan::{
    Action, Change, ChangeSet, Desired, Difference, Failure, Inventory, Observation, Observed,
    Policy, Reason, Target, Write, plan,
};
use tokio::time::{Instant, sleep};

use crate::observe::{NO_EVIDENCE, observe_desired};
use crate::{Journal, finish};

/// For a new CRD to be served, or a new namespace to get its ServiceAccount.
const PATIENCE: Duration = Duration::from_secs(30);
/// For a changed schema to come into force. A manifest that is really invalid fails after this.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(250);

/// Dry-runs what could only be estimated, now that what it needs has been written.
pub(crate) async fn validate(
    target: &dyn Target,
    journal: &impl Journal,
    set: &ChangeSet,
    estimated: &Change,
) -> Result<Change, Failure> {
    let began = Instant::now();
    loop {
        let mut result = recheck(target, set, estimated).await;
        // A controller may still create it first, and then the estimate is what was shown.
        if let Some(change) = result.as_mut().ok().filter(|it| it.plan.action == Action::Create) {
            change.plan.validated = false;
        }
        let patience = match result.as_ref().map_err(|failure| failure.reason) {
            Err(Reason::NotFound | Reason::Forbidden | Reason::Unreachable) => PATIENCE,
            Err(Reason::Invalid) => SCHEMA_PATIENCE,
            _ => return result,
        };
        if began.elapsed() >= patience || journal.may_write().is_err() {
            return result;
        }
        sleep(PAUSE).await;
    }
}

/// `shown` as it has to be written now. Fails as `Stale` if that takes a change that was not shown.
pub(crate) async fn recheck(
    target: &dyn Target,
    set: &ChangeSet,
    shown: &Change,
) -> Result<Change, Failure> {
    let Some(Write::Apply(step)) = &shown.write else { return Ok(shown.clone()) };
    let observation =
        observe_desired(NO_EVIDENCE, target, &step.desired, step.record.as_ref()).await;
    let inventory = step.record.iter().cloned().collect();
    let now = plan_alone(target, set, &step.desired, observation, &inventory).await;
    let now = now.ok_or_else(|| Failure::stale(shown.at()))?;
    if let Some(failure) = now.failure() {
        return Err(failure.clone());
    }
    let is_taken_over = now.plan.adopt && !shown.plan.adopt;
    if is_taken_over || (now.approval.is_some() && shown.approval.is_none()) {
        return Err(Failure::stale(shown.at()));
    }
    let live = now.live.as_ref().map(|live| &live.content);
    match Difference::between(&shown.plan, &now.plan, live) {
        Some(difference) => Err(Failure::new(Reason::Stale, difference.to_string())),
        None => Ok(Change { hold: None, approval: shown.approval.clone(), ..now }),
    }
}

/// The change for `desired`, whatever the mode.
pub(crate) async fn plan_alone(
    target: &dyn Target,
    set: &ChangeSet,
    desired: &Desired,
    observation: Observation,
    inventory: &Inventory,
) -> Option<Change> {
    let targets = [(desired.at.clone(), observation)].into();
    let observed = Observed { place: set.place.clone(), targets };
    let Policy { approval, fields, .. } = set.policy;
    let policy = Policy { approval, fields, ..Policy::default() };
    finish(plan(std::slice::from_ref(desired), &observed, inventory, &policy), target)
        .await
        .changes
        .pop()
}
