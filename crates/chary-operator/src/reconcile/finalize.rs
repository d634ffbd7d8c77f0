//! Deleting a resource: the plan for wanting nothing, and then its finalizer.

use std::time::Duration;

use chary_api::bundle::NO_DELETE_HOOKS_ANNOTATION;
use chary_apply::Execution;
use chary_client::Cluster;
use chary_kinds::{DynKind, Wanted, policy_for, prepare};
use chary_plan::{
    Change, ChangeSet, DeletionPolicy, Failure, Goal, Inventory, Mode, Policy, Reason, Record,
    Unhealthy,
};
use jiff::Timestamp;

use super::context::OperatorContext;
use super::execute::Executor;
use super::outcome::{Ended, Outcome, Targets};
use super::status_writer::Interrupt;
use super::{background, claims, migration, moves};
use crate::runtime::Event;

const DEPENDENTS_NAMED: usize = 5;
/// For this long after its deletion a resource retries its cleanup whatever its policy says, so that one lost request
/// skips none of it.
const STUCK_AFTER: Duration = Duration::from_secs(5);
/// No watch tells a resource in a terminating namespace that its role is gone, so it asks again this often.
const RECHECK_WHILE_TERMINATING: Duration = Duration::from_secs(2);

/// Returns why the resource cannot go yet, or `None` once its finalizer is gone.
pub(super) async fn run(
    kind: &mut dyn DynKind,
    context: &OperatorContext,
    executor: &mut Executor<'_>,
) -> Result<Option<Ended>, Interrupt> {
    moves::withdraw_wishes(context);
    if !context.stored().has_finalizer() {
        return Ok(None);
    }
    if let Some(release) = kind.kind().before_deletion(context).await
        && let Err(failure) =
            background::release_objects(release, context, &mut executor.events).await
    {
        let spec = context.stored().common();
        // Only the spec itself, and not a kind's default policy, ends a deletion that is stuck.
        let is_told_to_let_go =
            spec.mode == Mode::Observe || spec.deletion_policy == Some(DeletionPolicy::Retain);
        if !is_stuck(context) || !is_told_to_let_go {
            let recheck = (!is_stuck(context)).then_some(STUCK_AFTER);
            return Ok(Some(Ended { recheck, ..waiting(with_way_out(failure.into(), false)) }));
        }
        executor.events.push(Event::warning("CleanupSkipped", failure.message));
    }
    if !context.stored().is_orphaning() {
        if !Policy::from(context.policy).leaves_everything() {
            if let delay @ Some(_) = delete_targets(kind, context, executor).await? {
                return Ok(delay);
            }
            let offboarded = match kind.kind().after_deletion(context).await {
                Ok(Some(offboarding)) => background::offboard(offboarding, context).await,
                Ok(None) => Ok(()),
                Err(failure) => Err(failure.into()),
            };
            if let Err(unfinished) = offboarded {
                return Ok(Some(waiting(unfinished)));
            }
        }
        // If deleting the outputs fails, the garbage collector takes them.
        let _ = executor.write_outputs(&[], &[]).await;
    }
    executor.close_record().await;
    executor.writer.remove_finalizer().await.map(|()| None)
}

fn waiting(cause: impl Into<Unhealthy>) -> Ended {
    Outcome::Terminating(cause.into()).into()
}

fn is_stuck(context: &OperatorContext) -> bool {
    context.stored().deleted.as_ref().is_some_and(|at| Timestamp::now() - STUCK_AFTER > at.0)
}

/// `None` once nothing is left to delete.
async fn delete_targets(
    kind: &mut dyn DynKind,
    context: &OperatorContext,
    executor: &mut Executor<'_>,
) -> Result<Option<Ended>, Interrupt> {
    let is_terminating = match context.reads().is_namespace_terminating().await {
        Ok(is_terminating) => is_terminating,
        Err(failure) => return Ok(Some(waiting(failure))),
    };
    // A terminating namespace deletes its own contents, and may have deleted the resource's RoleBindings already.
    let goes_anyway = |it: &Record| {
        is_terminating
            && it.place.as_deref().is_some_and(Cluster::is_local)
            && it.at.namespace == context.id().namespace
    };
    let inventory = executor.inventory();
    let policy = policy_for(kind.kind(), &inventory, Goal::Deletion);
    let deletable: Inventory = policy
        .prunable(&[], &inventory)
        .into_iter()
        .filter(|it| !goes_anyway(it))
        .cloned()
        .collect();
    let runs_hooks = kind.kind().has_delete_hooks() && !is_terminating;
    let is_done = deletable.iter().next().is_none() && !runs_hooks;
    if is_terminating && is_done {
        return Ok(None);
    }
    let problem = if context.policy.suspend {
        if is_terminating { kind.connect(context).await.err().map(Unhealthy::from) } else { None }
    } else if let Err(failure) = outlive_dependents(context) {
        return Ok(Some(waiting(failure)));
    } else if is_done {
        return Ok(None);
    } else {
        match prepare(kind, context, Goal::Deletion).await {
            Ok(Some(wanted)) => match delete(wanted, &deletable, context, executor).await? {
                rest if rest.awaits_approval() && !rest.is_stopped() => {
                    let targets = Targets { rest, incomplete: None, foreseen_conflict: None };
                    return Ok(Some(Outcome::DeletionWaits(targets.into()).into()));
                }
                rest => obstacle(&rest),
            },
            Ok(None) => None,
            Err(failure) => Some(failure.into()),
        }
    };
    // A terminating namespace takes the resource's account, roles and kubeconfig for good.
    let has_lost_access = is_terminating
        && kind.kind().acts_as_account()
        && matches!(
            problem.as_ref().and_then(Unhealthy::reason),
            Some(Reason::Forbidden | Reason::NotFound)
        );
    if has_lost_access && is_stuck(context) {
        log_left_behind(context, &deletable, &executor.inventory());
        return Ok(None);
    }
    let recheck = (is_terminating && problem.is_some()).then_some(RECHECK_WHILE_TERMINATING);
    let ended = match problem {
        _ if context.policy.suspend => Some(Outcome::Suspended.into()),
        problem => problem
            .map(|it| waiting(with_hooks_way_out(with_way_out(it, is_terminating), runs_hooks))),
    };
    Ok(ended.map(|ended| Ended { recheck, ..ended }))
}

/// Deletes the targets of `deletable`, and returns the executed plan.
async fn delete(
    mut wanted: Wanted,
    deletable: &Inventory,
    context: &OperatorContext,
    executor: &mut Executor<'_>,
) -> Result<ChangeSet, Interrupt> {
    let inventory = migration::inventory(context).unwrap_or_else(|| executor.inventory());
    let Wanted { target, policy, .. } = &mut wanted;
    // The other targets stay in the inventory, in case the deletion policy is changed meanwhile.
    policy.kept =
        inventory.iter().map(|it| &it.at).filter(|at| deletable.get(at).is_none()).collect();
    claims::retain_lost(context, &**target, deletable, policy);
    moves::spare_awaited(context, &**target, &[], &inventory, policy).await?;
    let changes = wanted.observe_and_plan(&inventory).await;
    let Execution { done, rest } = executor.execute(&*wanted.target, changes, &[]).await?;
    // What comes after a hook, or after the last delete, shows only in the next plan.
    if !done.is_empty() && rest.changes.iter().any(Change::is_hook) {
        (context.reads().base().waker)();
    }
    Ok(rest)
}

/// What keeps any target of the executed plan `rest` from being gone.
fn obstacle(rest: &ChangeSet) -> Option<Unhealthy> {
    let problem = |change: &Change| match change.problem() {
        None if change.is_hook() => change.health().err().map(|it| it.context(change.at())),
        problem => problem,
    };
    Unhealthy::gravest(rest.changes.iter().filter_map(problem))
}

fn log_left_behind(context: &OperatorContext, deletable: &Inventory, now: &Inventory) {
    let left: Vec<_> = deletable
        .iter()
        .filter(|it| now.get(&it.at).is_some())
        .map(|it| it.at.to_string())
        .collect();
    tracing::warn!(
        resource = %context.id(),
        left = left.join(", "),
        "its namespace is being deleted and it can no longer act, so these targets are left behind"
    );
}

fn outlive_dependents(context: &OperatorContext) -> Result<(), Failure> {
    let id = context.id();
    let dependents = context.runtime.store.dependents(id);
    if dependents.is_empty() {
        return Ok(());
    }
    // A cluster-scoped resource is an administrator's, who may know every name.
    let visible =
        dependents.iter().filter(|other| id.namespace.is_none() || other.is_visible_to(id));
    let mut names: Vec<_> = visible.take(DEPENDENTS_NAMED).map(ToString::to_string).collect();
    names.extend((names.len() < dependents.len()).then(|| "others".into()));
    Err(Failure::new(
        Reason::DependencyNotReady,
        format!("its deletion waits for what still needs it: {}", names.join(", ")),
    ))
}

fn with_hooks_way_out(problem: Unhealthy, runs_hooks: bool) -> Unhealthy {
    let way_out = format!(
        "To delete it without its hooks, annotate it {NO_DELETE_HOOKS_ANNOTATION}=true, as `chary bundle delete --no-hooks` does"
    );
    if runs_hooks {
        problem.map_message(|message| format!("{message}. {way_out}"))
    } else {
        problem
    }
}

fn with_way_out(problem: Unhealthy, is_namespace_terminating: bool) -> Unhealthy {
    let Unhealthy::Failed(failure) = problem else { return problem };
    let reason = match failure.reason {
        Reason::Stale => return failure.into(),
        // In a terminating namespace, the rights that the deletion needs are not coming back.
        reason if is_namespace_terminating && !reason.needs_a_person() => Reason::Forbidden,
        reason => reason,
    };
    let message = format!(
        "cannot delete: {failure}. To leave the target as it is, set spec.deletionPolicy to Retain"
    );
    Failure::new(reason, message).into()
}
