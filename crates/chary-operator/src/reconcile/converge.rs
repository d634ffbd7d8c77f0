//! Bringing a resource's targets to what it wants: claim, observe, plan, execute.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use chary_apply::{Done, Journal, execute, finish};
use chary_plan::{
    Action, Change, ChangeSet, Claim, Desired, Draft, Failure, Hold, Inventory, Observation,
    Observed, Policy, Step, Target, TargetSet, plan,
};
use tokio::time::Instant;

use super::findings::Findings;
use super::outcome::{Outcome, Targets};
use super::status_writer::{Interrupt, StatusWriter};
use super::{DesiredState, Kind, Reconciliation, claims, status};

/// How often a reconcile plans: again when a target changed under it, or when one waited for another.
const ROUNDS: usize = 4;

impl Reconciliation<'_> {
    pub(super) async fn converge(&mut self) -> Result<Outcome, Interrupt> {
        if self.policy().suspend {
            self.state_named_wishes(None).await;
            return Ok(Outcome::Suspended);
        }
        if self.inputs.may_write()
            && !self.writer.found.has_finalizer()
            && let Err(interrupt) = self.writer.add_finalizer().await
        {
            self.state_named_wishes(None).await;
            return Err(interrupt);
        }
        if !self.inputs.may_write() && !self.is_forced_to_observe() {
            self.writer.status.common.claims.clear();
        }
        match self.kind.defaults(&self.inputs).await {
            Ok(Some(spec)) if self.inputs.may_write() => {
                return self.writer.patch_spec(spec).await.and(Err(Interrupt::Superseded));
            }
            Ok(_) => {}
            Err(failure) => return Ok(Outcome::Stopped(failure)),
        }
        let target = match self.kind.connect(&self.inputs).await {
            Ok(Some(target)) => target,
            Ok(None) => return Ok(Outcome::Passive),
            Err(failure) => return Ok(self.stopped(None, failure).await),
        };
        let desired = match self.ask_for_desired(&*target).await {
            Ok(desired) => desired,
            Err(failure) => return Ok(self.stopped(Some(target), failure).await),
        };
        let mut claims = claims::expected(&*target, &desired, &self.writer.inventory());
        let lost = self.compete(&claims);
        if !matches!(lost, Ok(None)) {
            self.state_wishes(
                Some(&*target),
                desired.targets.iter().map(|it| it.at.clone()).collect(),
            )
            .await;
        }
        if let Some(lost) = lost? {
            return self.hand_over(&*target, &desired.targets, lost).await;
        }
        self.withdraw_wishes();
        let mut standing = Policy {
            kept: desired.kept.iter().collect(),
            prune_rule: self.kind.prune_rule(),
            ..self.policy().into()
        };
        self.spare_moving(&*target, &desired.targets, &mut standing).await?;
        desired.spared.iter().for_each(|(at, keep)| standing.spare(at, keep.clone()));
        let mut findings = Findings::new(desired.recall, self.look, &desired.targets, &self.inputs);
        let mut rest = ChangeSet::default();
        for _ in 0..ROUNDS {
            let inventory = self.writer.inventory();
            let planned_with = desired.planned_with.as_ref().unwrap_or(&target);
            let policy = self.policy_of_round(&standing, &**planned_with, &inventory);
            let observed =
                findings.observe(&**planned_with, &desired.targets, &inventory, &policy).await;
            let changes =
                plan_reviewed(&*self.kind, &desired.targets, observed, &inventory, &policy);
            let changes = finish(changes, &**planned_with).await;
            if claims::add_discovered(&mut claims, &*target, &changes)
                && let Some(lost) = self.compete(&claims)?
            {
                return Ok(Outcome::Lost(lost));
            }
            let outcome = self.execute(&*target, changes, &claims).await?;
            findings.note_outcome(&outcome);
            let is_waiting =
                |it: &Change| matches!(it.hold, Some(Hold::Waiting(_) | Hold::Queued(_)));
            let has_progressed = !outcome.done.is_empty() || outcome.rest.inventory != inventory;
            let plan_again = outcome.is_stale()
                || (has_progressed && outcome.rest.changes.iter().any(is_waiting));
            rest = outcome.rest;
            // What it estimates by is outdated now, so the kind must be asked again.
            if plan_again && has_progressed && desired.planned_with.is_some() {
                self.inputs.waker()();
                break;
            }
            if !plan_again {
                break;
            }
        }
        self.verified = findings.all_evidence();
        self.record_claims(&*target, &desired, &rest);
        let foreseen = self.foresee_conflict(&claims);
        Ok(Outcome::Targets(Box::new(Targets { rest, shortfall: desired.shortfall, foreseen })))
    }

    async fn stopped(&mut self, target: Option<Arc<dyn Target>>, failure: Failure) -> Outcome {
        self.state_named_wishes(target).await;
        Outcome::Stopped(failure)
    }

    async fn ask_for_desired(&mut self, target: &dyn Target) -> Result<DesiredState, Failure> {
        self.rename_former_place(target);
        let desired = self.kind.desired(&self.inputs).await?;
        let mut hasher = DefaultHasher::new();
        // After an edit, or at a person's request, a repair waits for nothing.
        (self.writer.found.generation, self.inputs.request()).hash(&mut hasher);
        desired.targets.iter().for_each(|it| it.doc.expose().hash(&mut hasher));
        self.drift.reset_unless(hasher.finish());
        Ok(desired)
    }

    fn policy_of_round(
        &mut self,
        standing: &Policy,
        target: &dyn Target,
        inventory: &Inventory,
    ) -> Policy {
        let mut policy = Policy { retained: self.retained(target, inventory), ..standing.clone() };
        for (at, left) in self.drift.waiting(Instant::now()) {
            policy.backing_off.insert(at);
            self.requeue_after = self.requeue_after.min(left);
        }
        policy
    }

    /// What the kind never deletes, and what another resource holds by now.
    pub(super) fn retained(&self, target: &dyn Target, inventory: &Inventory) -> TargetSet {
        let is_anothers = self.inputs.held_by_another();
        let retained = inventory.iter().filter(|record| {
            self.kind.retains(&record.at)
                || target.claims(&record.at, record.id.as_deref()).iter().any(&*is_anothers)
        });
        retained.map(|record| &record.at).collect()
    }

    /// Executes as much of `changes` as the resource's approval lets through.
    pub(super) async fn execute(
        &mut self,
        target: &dyn Target,
        changes: ChangeSet,
        claims: &[Claim],
    ) -> Result<chary_apply::Outcome, Interrupt> {
        let approved = self.approve(changes).await?;
        let outcome =
            execute(approved, target, &mut Intent { writer: &mut self.writer, claims }).await?;
        self.writer.status.common.set_inventory(&outcome.rest.inventory);
        self.events.extend(status::written(&outcome.done));
        self.spend_approval(&outcome);

        let known = self.inputs.inventory();
        for Done { plan, .. } in &outcome.done {
            // Creating what was never there repairs nothing.
            let is_update = plan.action == Action::Update && !plan.adopt;
            if !matches!(plan.action, Action::Delete | Action::Release)
                && (is_update || known.get(&plan.at).is_some())
            {
                self.drift.repaired(&plan.at, Instant::now());
            }
        }
        Ok(outcome)
    }
}

/// Plans with the kind's own opinion of each prediction.
pub(super) fn plan_reviewed(
    kind: &dyn Kind,
    desired: &[Desired],
    mut observed: Observed,
    inventory: &Inventory,
    policy: &Policy,
) -> Draft {
    for desired in desired {
        if let Some(Observation::Predicted { live, prediction, review }) =
            observed.targets.get_mut(&desired.at)
        {
            *review = kind.review(&Step {
                desired: desired.clone(),
                live: live.clone(),
                record: inventory.get(&desired.at).cloned(),
                prediction: (**prediction).clone(),
            });
        }
    }
    plan(desired, &observed, inventory, policy)
}

/// The status as the executor's journal: the claims and each `Creating` are stored ahead of the writes.
struct Intent<'a> {
    writer: &'a mut StatusWriter,
    claims: &'a [Claim],
}

#[async_trait]
impl Journal for Intent<'_> {
    type Error = Interrupt;

    async fn record_intent(&mut self, inventory: &Inventory) -> Result<(), Interrupt> {
        self.writer.status.common.set_inventory(inventory);
        claims::add(&mut self.writer.status.common, self.claims);
        self.writer.save().await?;
        if !self.writer.is_still_asked() {
            return Err(Interrupt::Superseded);
        }
        self.may_write().map_err(Interrupt::Failed)
    }

    fn may_write(&self) -> Result<(), Failure> {
        self.writer.runtime.gate.check()
    }
}
