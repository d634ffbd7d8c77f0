//! Letting a resource go: the plan for wanting nothing.

use std::time::Duration;

use chary_apply::observe_and_plan;
use chary_cluster::Cluster;
use chary_plan::{
    DeletionPolicy, Failure, Inventory, Mode, Policy, Reason, Record, Ref, Unhealthy, kubernetes,
};
use jiff::Timestamp;

use super::Reconciliation;
use super::outcome::Outcome;
use super::status_writer::Interrupt;
use crate::runtime::Event;

const DEPENDENTS_NAMED: usize = 5;
/// Until then a kind's cleanup is retried whatever the policy, so that one lost request skips none of it.
const STUCK_AFTER: Duration = Duration::from_secs(5);
/// No watch tells that a role is gone.
const RECHECK_WHILE_TERMINATING: Duration = Duration::from_secs(2);

impl Reconciliation<'_> {
    /// `None` once the finalizer is gone.
    pub(super) async fn finalize(&mut self) -> Result<Option<Outcome>, Interrupt> {
        self.withdraw_wishes();
        if !self.writer.found.has_finalizer() {
            return Ok(None);
        }
        let is_stuck = self.is_stuck();
        match self.kind.finalize(&self.inputs).await {
            Err(failure) if is_stuck && self.is_told_to_let_go() => {
                self.events.push(Event::warning("CleanupSkipped", failure.message));
            }
            Err(failure) => {
                if !is_stuck {
                    self.requeue_after = self.requeue_after.min(STUCK_AFTER);
                }
                return Ok(Some(Outcome::Terminating(with_way_out(failure.into(), false))));
            }
            Ok(()) => {}
        }
        let policy =
            Policy { prune_rule: self.kind.prune_rule(), ..self.policy().into() }.for_deletion();
        let is_orphaning = self.writer.found.is_orphaning();
        if !policy.leaves_everything() && !is_orphaning {
            if let Some(delay) = self.delete_targets(policy).await? {
                return Ok(Some(delay));
            }
            if let Err(unfinished) = self.kind.clean_up(&self.inputs).await {
                return Ok(Some(Outcome::Terminating(unfinished)));
            }
        }
        // Where this fails, the garbage collector takes the outputs.
        if !is_orphaning {
            let _ = self.write_outputs(&[]).await;
        }
        self.writer.remove_finalizer().await.map(|()| None)
    }

    fn is_stuck(&self) -> bool {
        self.writer.found.deleted.as_ref().is_some_and(|at| Timestamp::now() - STUCK_AFTER > at.0)
    }

    /// Whether the spec itself, and not a kind's default, ends a deletion that is stuck.
    fn is_told_to_let_go(&self) -> bool {
        let spec = self.writer.found.common();
        spec.mode == Mode::Observe || spec.deletion_policy == Some(DeletionPolicy::Retain)
    }

    /// `None` once nothing is left to delete.
    async fn delete_targets(&mut self, mut policy: Policy) -> Result<Option<Outcome>, Interrupt> {
        let waiting = |failure: Failure| Ok(Some(Outcome::Terminating(failure.into())));
        let is_terminating = match self.is_namespace_terminating().await {
            Ok(is_terminating) => is_terminating,
            Err(failure) => return waiting(failure),
        };
        // A terminating namespace takes its RoleBindings first, and its contents with it in any case.
        let inventory = self.writer.inventory();
        let goes_anyway = |it: &Record| {
            is_terminating
                && it.place.as_deref().is_some_and(Cluster::is_local)
                && it.at.namespace == self.inputs.id().namespace
        };
        let mut deletable = policy.prunable(&[], &inventory);
        deletable.retain(|record| !self.kind.retains(&record.at) && !goes_anyway(record));
        let deletable: Inventory = deletable.into_iter().cloned().collect();
        let is_done = deletable.iter().next().is_none();
        if is_terminating && is_done {
            return Ok(None);
        }
        if self.policy().suspend {
            if is_terminating
                && let Err(failure) = self.kind.connect(&self.inputs).await
                && self.gives_up(&failure.into(), &deletable)
            {
                return Ok(None);
            }
            return Ok(Some(Outcome::Suspended));
        }
        if let Err(failure) = self.outlive_dependents() {
            return waiting(failure);
        }
        if is_done {
            return Ok(None);
        }
        let problem = match self.kind.connect(&self.inputs).await {
            Ok(None) => None,
            Err(failure) => Some(failure.into()),
            Ok(Some(target)) => {
                self.rename_former_place(&*target);
                let inventory = self.writer.inventory();
                // The others stay on record, in case the deletion policy is changed meanwhile.
                policy.kept = inventory
                    .iter()
                    .map(|it| &it.at)
                    .filter(|at| deletable.get(at).is_none())
                    .collect();
                policy.retained = self.retained(&*target, &deletable);
                self.spare_moving(&*target, &[], &mut policy).await?;
                let changes = observe_and_plan(&*target, &[], &inventory, &policy).await;
                let rest = self.execute(&*target, changes, &[]).await?.rest;
                Unhealthy::gravest(rest.changes.iter().filter_map(|change| change.problem()))
            }
        };
        let left = self.writer.inventory();
        let left = deletable.iter().filter(|it| left.get(&it.at).is_some()).cloned().collect();
        let problem = problem.filter(|problem| !(is_terminating && self.gives_up(problem, &left)));
        Ok(problem.map(|problem| Outcome::Terminating(with_way_out(problem, is_terminating))))
    }

    /// For a resource in a terminating namespace, which takes its account, its roles and its kubeconfig for good:
    /// whether `problem` is of that sort, so that it must go without deleting what is `left`.
    fn gives_up(&mut self, problem: &Unhealthy, left: &Inventory) -> bool {
        let has_lost_access = self.kind.acts_as_account()
            && matches!(problem.reason(), Some(Reason::Forbidden | Reason::NotFound));
        if !has_lost_access || !self.is_stuck() {
            self.requeue_after = self.requeue_after.min(RECHECK_WHILE_TERMINATING);
            return false;
        }
        let names: Vec<_> = left.iter().map(|it| it.at.to_string()).collect();
        tracing::warn!(
            resource = %self.inputs.id(),
            left = names.join(", "),
            "its namespace is being deleted and it can no longer act, so these targets are left behind"
        );
        true
    }

    fn outlive_dependents(&self) -> Result<(), Failure> {
        let dependents = self.runtime.store.dependents(self.inputs.id());
        if dependents.is_empty() {
            return Ok(());
        }
        // A cluster-scoped resource is an administrator's, who may know every name.
        let id = self.inputs.id();
        let visible =
            dependents.iter().filter(|other| id.namespace.is_none() || other.is_visible_to(id));
        let mut names: Vec<_> = visible.take(DEPENDENTS_NAMED).map(ToString::to_string).collect();
        names.extend((names.len() < dependents.len()).then(|| "others".into()));
        Err(Failure::new(
            Reason::DependencyNotReady,
            format!("its deletion waits for what still needs it: {}", names.join(", ")),
        ))
    }

    async fn is_namespace_terminating(&self) -> Result<bool, Failure> {
        let Some(name) = &self.inputs.id().namespace else { return Ok(false) };
        let namespace = self.runtime.cluster.get(&Ref::new("v1", "Namespace", None, name)).await?;
        Ok(namespace.as_ref().is_none_or(kubernetes::is_terminating))
    }
}

fn with_way_out(problem: Unhealthy, is_namespace_terminating: bool) -> Unhealthy {
    let Unhealthy::Failed(failure) = problem else { return problem };
    let reason = match failure.reason {
        Reason::Stale => return failure.into(),
        // The rights that it needs are not coming back.
        reason if is_namespace_terminating && !reason.needs_a_person() => Reason::Forbidden,
        reason => reason,
    };
    let message = format!(
        "cannot delete: {failure}. To leave the target as it is, set spec.deletionPolicy to Retain"
    );
    Failure::new(reason, message).into()
}
