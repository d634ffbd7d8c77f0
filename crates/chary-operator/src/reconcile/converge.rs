//! Bringing a resource's targets to what it wants: claim, observe, plan, execute.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use chary_apply::{Done, observe_and_plan};
use chary_client::memory;
use chary_kinds::{DynKind, Wanted, prepare};
use chary_plan::{Action, Change, ChangeSet, Claim, Goal, Hold, Inventory, State, TargetSet};
use tokio::time::Instant;

use super::context::OperatorContext;
use super::dry_run_cache::{DryRunCache, Pass};
use super::execute::Executor;
use super::outcome::{Ended, Outcome, Targets};
use super::queued::QueuedSteps;
use super::status_writer::Interrupt;
use super::{claims, migration, moves};
use crate::runtime::DriftBackoff;

/// How often one reconcile plans at most. It plans again when a target changed under it, or when one target waited
/// for another.
const ROUNDS: usize = 4;

pub(super) async fn run(
    kind: &mut dyn DynKind,
    context: &OperatorContext,
    executor: &mut Executor<'_>,
    drift: &mut DriftBackoff,
    pass: Pass,
) -> Result<Ended, Interrupt> {
    if context.policy.suspend {
        moves::state_named_wishes(kind, context).await;
        return Ok(Outcome::Suspended.into());
    }
    if context.mode_allows_writes()
        && !context.stored().has_finalizer()
        && let Err(interrupt) = executor.writer.add_finalizer().await
    {
        moves::state_named_wishes(kind, context).await;
        return Err(interrupt);
    }
    let prepared = match kind.kind().defaults(context).await {
        Ok(Some(spec)) if context.mode_allows_writes() => {
            return executor.writer.patch_spec(spec).await.and(Err(Interrupt::Superseded));
        }
        Ok(_) => prepare(kind, context, Goal::Converge).await,
        Err(failure) => Err(failure),
    };
    if let Some(inventory) = migration::inventory(context) {
        executor.set_inventory(&inventory);
    }
    let mut ended = match prepared {
        Ok(Some(wanted)) => claim_and_apply(kind, wanted, context, executor, drift, pass).await?,
        Ok(None) => Outcome::Passive.into(),
        Err(failure) => {
            moves::state_named_wishes(kind, context).await;
            Outcome::Stopped(failure).into()
        }
    };
    if let Some(target) = kind.target() {
        let has_lost = ended.outcome.has_lost();
        ended.successors =
            moves::successors(context, &*target, &executor.inventory(), has_lost).await;
    }
    // A resource whose spec says Observe gives its claims up. Under `--observe-only` it keeps them.
    if !context.mode_allows_writes() && !context.is_forced_to_observe {
        ended.claims = Some(Vec::new());
    }
    Ok(ended)
}

async fn claim_and_apply(
    kind: &dyn DynKind,
    mut wanted: Wanted,
    context: &OperatorContext,
    executor: &mut Executor<'_>,
    drift: &mut DriftBackoff,
    pass: Pass,
) -> Result<Ended, Interrupt> {
    wanted.policy.mode = context.policy.mode;
    wanted.policy.has_lost_status = context.has_lost_status;
    drift.reset_unless(digest(&wanted, context));
    let inventory = executor.inventory();
    let claims = claims::expected(&*wanted.target, &wanted.desired, &inventory);
    let lost = claims::compete(context, &claims);
    if matches!(lost, Ok(None)) {
        moves::withdraw_wishes(context);
    } else {
        let targets = wanted.desired.targets.iter().map(|it| it.at.clone()).collect();
        moves::state_wishes(context, Some(&*wanted.target), targets).await;
    }
    if let Some(lost) = lost? {
        return moves::hand_over(context, executor, &wanted, lost).await;
    }
    moves::spare_awaited(
        context,
        &*wanted.target,
        &wanted.desired.targets,
        &inventory,
        &mut wanted.policy,
    )
    .await?;
    apply(kind, wanted, claims, context, executor, drift, pass).await
}

async fn apply(
    kind: &dyn DynKind,
    mut wanted: Wanted,
    mut claims: Vec<Claim>,
    context: &OperatorContext,
    executor: &mut Executor<'_>,
    drift: &mut DriftBackoff,
    pass: Pass,
) -> Result<Ended, Interrupt> {
    let mut cache = DryRunCache::new(&wanted.desired, pass, context);
    // Only a rollout has stages that wait, and an Object is spared the memory.
    let queued = wanted
        .desired
        .rollout
        .as_ref()
        .map_or_else(Arc::default, |_| context.reads().keep(QueuedSteps::default));
    if pass == Pass::Resync {
        queued.clear();
    }
    let (mut rest, mut recheck) = (ChangeSet::default(), None::<Duration>);
    for round in 1..=ROUNDS {
        let inventory = executor.inventory();
        if let Some(request) = &mut wanted.desired.rollout {
            request.history.last.clone_from(&executor.status().rollout);
        }
        claims::retain_lost(context, &*wanted.target, &inventory, &mut wanted.policy);
        wanted.policy.backing_off = TargetSet::default();
        for (at, left) in drift.waiting(Instant::now()) {
            wanted.policy.backing_off.insert(at);
            recheck = Some(recheck.map_or(left, |sooner| sooner.min(left)));
        }
        // The last round's plan is dropped first, or two would be in memory.
        drop(std::mem::take(&mut rest));
        let earlier = queued.take_unchanged(&wanted);
        wanted.policy.predicted_earlier = earlier.keys().collect();
        let observed = cache.observe(&wanted, &earlier, &inventory).await;
        let changes = wanted.plan(observed, &earlier, &inventory).await;
        drop(earlier);
        if claims::add_discovered(&mut claims, &*wanted.target, &changes)
            && let Some(lost) = claims::compete(context, &claims)?
        {
            let claims = Some(claims::without(&executor.status().claims, [lost.claim]));
            return Ok(Ended { claims, ..Outcome::Lost(lost.conflict).into() });
        }
        let execution = executor.execute(&*wanted.target, changes, &claims).await?;
        cache.note_execution(&execution);
        queued.remember(&execution.rest, context);
        note_repairs(&execution.done, &context.reads().inventory(), drift);

        let has_progressed = !execution.done.is_empty() || execution.rest.inventory != inventory;
        let plan_again = execution.is_stale()
            || (has_progressed && execution.rest.changes.iter().any(waits_for_another));
        let is_idle = execution.done.is_empty();
        rest = execution.rest;
        if is_idle && context.mode_allows_writes() && rest.is_at_a_standstill() {
            let repaired = repair(kind, &wanted, &rest, &inventory, context, executor).await?;
            note_repairs(&repaired, &inventory, drift);
            if !repaired.is_empty() {
                // The waiting plan was made before the repair, and the echo of a write starts no reconcile.
                if round == ROUNDS {
                    (context.reads().base().waker)();
                }
                continue;
            }
        }
        // The kind's estimates rest on what was served before these writes, so a new reconcile must ask it again.
        if plan_again && has_progressed && wanted.desired.planned_with.is_some() {
            (context.reads().base().waker)();
            break;
        }
        if !plan_again {
            break;
        }
    }
    if let Some(request) = &wanted.desired.rollout {
        recheck = recheck
            .into_iter()
            .chain(executor.judge_rollout(&mut rest, request.progress_deadline))
            .min();
    }
    let held =
        claims::held(context, &*wanted.target, &wanted.desired, &rest, &executor.status().claims);
    let targets = Targets {
        rest,
        incomplete: wanted.desired.incomplete,
        foreseen_conflict: claims::foreseen_conflict(context, &claims),
    };
    Ok(Ended {
        claims: held,
        verified: cache.keys(),
        recheck,
        ..Outcome::Targets(targets.into()).into()
    })
}

/// Keeps what runs in sync while the plan `rest` waits. `inventory` is the one that `rest` was planned from.
async fn repair(
    kind: &dyn DynKind,
    wanted: &Wanted,
    rest: &ChangeSet,
    inventory: &Inventory,
    context: &OperatorContext,
    executor: &mut Executor<'_>,
) -> Result<Vec<Done>, Interrupt> {
    // If the running revision is gone or does not fit beside the wanted one, only what is the same in both is repaired.
    let running =
        memory::optional(kind.running(context)).await.and_then(Result::ok).unwrap_or_default();
    let (desired, policy) =
        rest.repairs([wanted.desired.targets.clone(), running].concat(), inventory);
    if desired.is_empty() {
        return Ok(Vec::new());
    }
    // The status is made from `rest`, so a change since that plan must still start another reconcile.
    let plan = observe_and_plan(&*wanted.target, &desired, inventory, &policy);
    let changes = context.reads().base().reader.watches().keeping_earlier_reads(plan).await;
    executor.repair(&*wanted.target, changes).await
}

/// Stands for all that the resource wants. While it stays the same, every write repairs somebody else's change.
fn digest(wanted: &Wanted, context: &OperatorContext) -> u64 {
    let mut hasher = DefaultHasher::new();
    // These two are included so that a repair does not back off after an edit, or at a person's request.
    (context.stored().generation, &context.stored().reconcile).hash(&mut hasher);
    wanted.desired.targets.iter().for_each(|it| it.doc.expose().hash(&mut hasher));
    hasher.finish()
}

fn waits_for_another(change: &Change) -> bool {
    // Whether a hook that was written is done shows only in the next plan.
    let is_written_hook = change.is_hook() && change.is_in_sync() && change.settled().is_none();
    is_written_hook
        || matches!(change.state(), State::Waiting(_) | State::Held { by: Hold::Queued(_), .. })
}

/// `known` is the inventory from before the reconcile. Creating a target that was never in it is no repair.
fn note_repairs(done: &[Done], known: &Inventory, drift: &mut DriftBackoff) {
    for Done { plan, .. } in done {
        let is_update = plan.action == Action::Update && !plan.adopt;
        if !matches!(plan.action, Action::Delete | Action::Release | Action::Run)
            && (is_update || known.get(&plan.at).is_some())
        {
            drift.repaired(&plan.at, Instant::now());
        }
    }
}
