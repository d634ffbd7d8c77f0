//! What holds a Bundle up: its least healthy target, and what waits for that.

use std::cmp::Reverse;
use std::time::Duration;

use chary_api::bundle::LAST_ROLLOUT_FAILED;
use chary_cluster::ReadOnlyCluster;
use chary_plan::{Change, ChangeSet, Health, Hold, Reason, RolloutStep, Unhealthy};
use jiff::Timestamp;

use crate::{Condition, ConditionStatus};

/// A rollout that has made progress within this time is not stuck, so its Pods are not listed for a cause.
const STUCK_AFTER: Duration = Duration::from_secs(2);

/// A change whose turn has not come is not what holds the Bundle up, so it is only named as waiting.
pub(super) async fn of(rest: &ChangeSet, cluster: Option<&ReadOnlyCluster>) -> Health {
    let is_to_run = |it: &Change| it.is_hook() && it.is_pending();
    let counts = |it: &&Change| !it.is_prune() && !is_queued(it) && !is_to_run(it);
    let unhealthy: Vec<_> = rest
        .changes
        .iter()
        .filter(counts)
        .filter_map(|it| Some((it, it.health().err()?)))
        .collect();
    let Some((change, cause)) = unhealthy.iter().min_by_key(|(_, cause)| Reverse(cause.reason()))
    else {
        return Ok(());
    };
    let cluster = cluster.filter(|_| cause.needs_a_person() || recheck(rest).is_none());
    let cause = with_stuck_cause(change, cause.clone(), cluster).await;
    let cause = match unhealthy.len() {
        1 => cause.context(change.at()),
        count => {
            cause.context(format!("{count} resources are not healthy, such as {}", change.at()))
        }
    };
    Err(match waiting(rest) {
        Some(waiting) => cause.map_message(|message| format!("{message}. Meanwhile {waiting}")),
        None => cause,
    })
}

/// While the next rollout waits, `Ready` speaks of that. This condition then tells that the last one has failed.
pub(super) fn of_last_rollout(rest: &ChangeSet) -> Option<Condition> {
    let last =
        rest.stored_rollout().filter(|it| it.is_failing() && rest.begun_rollout().is_none())?;
    let name =
        last.goal.revision.map_or("The last rollout".into(), |number| format!("Revision {number}"));
    let message =
        format!("{name} has failed: {}", last.message.as_deref().unwrap_or("a hook has failed"));
    Some(Condition::new(
        LAST_ROLLOUT_FAILED,
        ConditionStatus::True,
        Reason::RolloutFailed.as_str(),
        message,
    ))
}

/// When to look for the cause of a stuck rollout, if it is too early for that now.
pub(super) fn recheck(rest: &ChangeSet) -> Option<Duration> {
    let progressed = rest.stored_rollout().filter(|it| it.result.is_none())?.progress_at?;
    (Timestamp::now() - STUCK_AFTER < progressed).then_some(STUCK_AFTER)
}

async fn with_stuck_cause(
    change: &Change,
    cause: Unhealthy,
    cluster: Option<&ReadOnlyCluster>,
) -> Unhealthy {
    match (change.live(), cluster.filter(|_| !change.is_hook())) {
        (Some(live), Some(cluster)) => cluster
            .with_stuck_cause(live.whole.expose(), cause)
            .await
            .scrubbed(&live.whole.scrubber()),
        (None, Some(cluster)) if change.settled().is_some() => {
            cluster.with_stuck_cause_at(change.at(), cause).await
        }
        _ => cause,
    }
}

fn is_queued(change: &Change) -> bool {
    matches!(change.hold(), Some(Hold::Queued(_)))
}

/// The next stage and the prunes that wait, in words.
fn waiting(rest: &ChangeSet) -> Option<String> {
    let queued =
        rest.changes.iter().filter(|it| is_queued(it) && it.stage().step != RolloutStep::SyncFail);
    let (prunes, writes): (Vec<_>, Vec<_>) = queued.partition(|it| it.is_prune());
    let stage =
        writes.iter().map(|it| it.stage()).min().map(|stage| format!("the stage {stage} waits"));
    let prunes = prunes.first().map(|first| match prunes.len() {
        1 => format!("{} waits to be pruned", first.at()),
        count => format!("{count} resources wait to be pruned, such as {}", first.at()),
    });
    stage.into_iter().chain(prunes).reduce(|stage, prunes| format!("{stage}, and {prunes}"))
}
