//! Executing a plan for a resource, and keeping in its status what must survive a crash.

use std::time::Duration;

use async_trait::async_trait;
use chary_api::status::{PendingPlan, Status};
use chary_apply::{Done, Execution, Journal, execute};
use chary_kinds::{NameCheck, Output};
use chary_plan::{
    ApprovalPolicy, Approvals, Approved, Change, ChangeSet, Claim, Failure, Health, Inventory,
    Rejection, Rollout, Strategy, Target, Unhealthy,
};

use super::context::OperatorContext;
use super::records::Records;
use super::status_writer::{Interrupt, StatusWriter};
use super::{claims, outputs, status};
use crate::notify::Notice;
use crate::runtime::Event;

const RETRY_RECORD_AFTER: Duration = Duration::from_secs(10);

/// Makes a reconcile's writes. It keeps the inventory, the approvals, the open PlanRecord and the list of outputs in
/// the status, and gathers the Events to post.
pub(super) struct Executor<'a> {
    context: &'a OperatorContext,
    pub writer: StatusWriter,
    pub rollout: Rollout,
    pub events: Vec<Event>,
    pub notices: Vec<Notice>,
}

impl<'a> Executor<'a> {
    pub fn new(context: &'a OperatorContext) -> Self {
        let (stored, status) = (context.stored(), context.status());
        let is_annotated = |plan: &&PendingPlan| stored.approval.as_ref() == Some(&plan.id);
        let rollout = Rollout::new(Approvals {
            key: context.key.clone(),
            owner: stored.uid.clone(),
            generation: stored.generation,
            annotation: stored.approval.clone(),
            used: status.approvals_used,
            run: status.approved.clone(),
            approvers: status
                .plan
                .iter()
                .filter(is_annotated)
                .flat_map(|it| it.approvers.clone())
                .collect(),
            rejection: status.rejection.clone(),
        });
        Self {
            context,
            writer: StatusWriter::new(context.runtime.clone(), stored.clone()),
            rollout,
            events: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// The status as it stands now, saved or not.
    pub fn status(&self) -> &Status {
        &self.writer.status.common
    }

    pub fn inventory(&self) -> Inventory {
        self.status().inventory()
    }

    pub fn set_inventory(&mut self, inventory: &Inventory) {
        self.writer.status.common.set_inventory(inventory);
    }

    /// Executes as much of `changes` as the resource's approval lets through. `claims` are stored ahead of the first write.
    pub async fn execute(
        &mut self,
        target: &dyn Target,
        changes: ChangeSet,
        claims: &[Claim],
    ) -> Result<Execution, Interrupt> {
        let strategy = changes.policy.strategy;
        let (approved, id) = self.admit(changes).await?;
        let execution =
            execute(approved, target, &mut Intent { writer: &mut self.writer, claims }).await?;
        store_progress(&execution.rest, &mut self.writer.status.common);
        self.events.extend(status::written(&execution.done));
        let has_used_approval = execution.done.iter().any(|done| done.was_approved);
        if let Some(id) = id.filter(|_| has_used_approval && strategy != Strategy::Application) {
            self.events.push(Event::normal("Approved", format!("Applied the approved plan {id}")));
        }
        self.rollout.finish(&execution.rest, has_used_approval);
        status::store_approvals(&self.rollout, &mut self.writer.status.common);
        Ok(execution)
    }

    /// Makes those of `changes` that need no approval, and leaves the approvals and the rollout as they are.
    pub async fn repair(
        &mut self,
        target: &dyn Target,
        changes: ChangeSet,
    ) -> Result<Vec<Done>, Interrupt> {
        if !changes.pending().any(Change::is_due) {
            return Ok(Vec::new());
        }
        let journal = &mut Intent { writer: &mut self.writer, claims: &[] };
        let Execution { done, rest } =
            execute(Rollout::unattended(changes), target, journal).await?;
        self.set_inventory(&rest.inventory);
        self.events.extend(status::written(&done));
        Ok(done)
    }

    /// Enters in the status how the rollout of the executed plan `rest` stands. Returns when its deadline comes.
    pub fn judge_rollout(&mut self, rest: &mut ChangeSet, deadline: Duration) -> Option<Duration> {
        let time_left = rest.judge_rollout(jiff::Timestamp::now(), deadline);
        store_progress(rest, &mut self.writer.status.common);
        time_left
    }

    /// Also returns the plan's id, if a person has just approved it. An approval or a rollout is recorded before any write.
    async fn admit(&mut self, changes: ChangeSet) -> Result<(Approved, Option<String>), Interrupt> {
        if let Some(open) =
            self.writer.status.common.record.as_ref().filter(|it| it.state.has_begun())
        {
            self.rollout.note_earlier_approval(&open.id, &changes);
        }
        self.rollout.expire_rejection(&changes);
        self.read_decisions(&changes).await.map_err(Interrupt::Failed)?;
        let accepted = self.rollout.accepts(&changes).map(String::from);
        let mut records = Records::new(self.context, self.status().record.clone());
        let mut recorded = Ok(());
        if let Some(id) = &accepted {
            recorded = records.record_approval(id, &changes, &self.rollout.approvers(id)).await;
        } else if records.is_unrecorded_rollout(&changes, self.status()) {
            recorded =
                records.record_rollout(&self.rollout.unattended_id(&changes), &changes).await;
        }
        self.writer.status.common.record = records.open;
        if let Err(failure) = recorded {
            let reason =
                if accepted.is_some() { "ApprovalNotRecorded" } else { "RolloutNotRecorded" };
            self.events
                .push(Event::warning(reason, format!("{failure}; until then it is not applied")));
            return Err(Interrupt::Failed(failure));
        }
        if let Some(id) =
            accepted.as_ref().filter(|_| changes.policy.strategy == Strategy::Application)
        {
            self.events.push(Event::normal("Approved", format!("Applying the approved plan {id}")));
        }
        let approved = self.rollout.admit(changes);
        status::store_approvals(&self.rollout, &mut self.writer.status.common);
        Ok((approved, accepted))
    }

    /// Takes in who has approved or rejected `changes`, by the annotations. A name counts only if it is vouched for.
    async fn read_decisions(&mut self, changes: &ChangeSet) -> Result<(), Failure> {
        let stored = self.context.stored();
        if !changes.awaits_approval() || (stored.approvers.is_empty() && stored.rejection.is_none())
        {
            return Ok(());
        }
        let id = self.rollout.id(changes);
        let rejection = stored
            .rejection
            .as_deref()
            .filter(|it| it.id == id && self.rollout.rejection().is_none());
        if rejection.is_none() && !self.rollout.names(&id) {
            return Ok(());
        }
        let is_vouched = NameCheck::Approver.is_installed(self.context).await?;
        self.rollout.add_approvers(stored.approvers.iter().filter(|_| is_vouched).cloned());
        if let Some(rejection) = rejection {
            self.rollout.reject(Rejection {
                by: rejection.by.clone().filter(|_| is_vouched),
                ..rejection.clone()
            });
        }
        Ok(())
    }

    /// Closes the open PlanRecord of a resource that is about to go, since a Bundle's records outlive it.
    pub async fn close_record(&mut self) {
        let mut records = Records::new(self.context, self.status().record.clone());
        if let Err(failure) = records.close_for_deletion().await {
            tracing::warn!(resource = %self.context.id(), error = failure.message, "cannot close a PlanRecord");
        }
        self.notices.append(&mut records.notices);
    }

    /// Updates the PlanRecord of the plan that is pending or being applied, to match the status. If that fails, nothing
    /// else is held up, and this returns when to try again.
    pub async fn update_record(&mut self, rest: &ChangeSet) -> Option<Duration> {
        let mut records = Records::new(self.context, self.status().record.clone());
        let followed = records.follow(rest, self.status(), self.rollout.has_written()).await;
        self.writer.status.common.record = records.open;
        self.notices.append(&mut records.notices);
        let error = self.context.scrubber().scrub(&followed.err()?.message);
        tracing::warn!(resource = %self.context.id(), error, "cannot write a PlanRecord");
        Some(RETRY_RECORD_AFTER)
    }

    /// Writes `outputs`, whatever the mode, and deletes the earlier outputs that are not among them. Also returns
    /// their plan, if one of `policies` makes it wait.
    pub async fn write_outputs(
        &mut self,
        outputs: &[Output],
        policies: &[ApprovalPolicy],
    ) -> Result<(Health, Option<ChangeSet>), Interrupt> {
        let changes = outputs::plan(self.context, outputs, &self.status().outputs, policies).await;
        let approved = match changes.awaits_approval() {
            true => self.admit(changes).await?.0,
            false => Rollout::unattended(changes),
        };
        let Execution { done, rest } = match outputs::write(self.context, approved).await {
            Ok(execution) => execution,
            Err(failure) => return Ok((Err(failure.into()), None)),
        };
        if done.iter().any(|it| it.was_approved) {
            self.rollout.finish(&rest, true);
        }
        self.writer.status.common.outputs = outputs::listed(&rest);
        self.events.extend(done.iter().map(outputs::event));
        let problem = Unhealthy::gravest(rest.changes.iter().filter_map(Change::problem));
        Ok((problem.map_or(Ok(()), Err), Some(rest).filter(ChangeSet::awaits_approval)))
    }
}

fn store_progress(set: &ChangeSet, status: &mut Status) {
    status.set_inventory(&set.inventory);
    status.rollout = set.stored_rollout().cloned().or(status.rollout.take());
}

/// The status as the executor's journal: the claims, the rollout and each `Creating` are stored ahead of the writes.
struct Intent<'a> {
    writer: &'a mut StatusWriter,
    claims: &'a [Claim],
}

#[async_trait]
impl Journal for Intent<'_> {
    type Error = Interrupt;

    async fn record_intent(&mut self, set: &ChangeSet) -> Result<(), Interrupt> {
        let status = &mut self.writer.status.common;
        store_progress(set, status);
        status.claims = claims::with(std::mem::take(&mut status.claims), self.claims);
        self.writer.save().await?;
        if !self.writer.is_still_asked() {
            return Err(Interrupt::Superseded);
        }
        self.check_may_go_on().map_err(Interrupt::Failed)
    }

    fn check_may_go_on(&self) -> Result<(), Failure> {
        self.writer.runtime.gate.check()
    }
}
