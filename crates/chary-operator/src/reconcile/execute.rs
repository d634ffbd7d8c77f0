//! Executing a plan for a resource, and keeping in its status what must survive a crash.

use std::time::Duration;

use async_trait::async_trait;
use chary_api::record::State;
use chary_api::status::Status;
use chary_apply::{Execution, Journal, execute};
use chary_kinds::Output;
use chary_plan::{
    Approvals, Approved, ChangeSet, Claim, Failure, Health, Inventory, Rollout, Strategy, Target,
};

use super::context::OperatorContext;
use super::records::Records;
use super::status_writer::{Interrupt, StatusWriter};
use super::{claims, outputs, status};
use crate::runtime::Event;

const RETRY_RECORD_AFTER: Duration = Duration::from_secs(10);

/// Makes a reconcile's writes. It keeps the inventory, the approvals, the open PlanRecord and the list of outputs in
/// the status, and gathers the Events to post.
pub(super) struct Executor<'a> {
    context: &'a OperatorContext,
    pub writer: StatusWriter,
    pub rollout: Rollout,
    pub events: Vec<Event>,
}

impl<'a> Executor<'a> {
    pub fn new(context: &'a OperatorContext) -> Self {
        let (stored, status) = (context.stored(), context.status());
        let rollout = Rollout::new(Approvals {
            key: context.key.clone(),
            owner: stored.uid.clone(),
            generation: stored.generation,
            annotation: stored.approval.clone(),
            used: status.approvals_used,
            run: status.approved.clone(),
        });
        Self {
            context,
            writer: StatusWriter::new(context.runtime.clone(), stored.clone()),
            rollout,
            events: Vec::new(),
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

    /// Enters in the status how the rollout of the executed plan `rest` stands. Returns when its deadline comes.
    pub fn judge_rollout(&mut self, rest: &mut ChangeSet, deadline: Duration) -> Option<Duration> {
        let time_left = rest.judge_rollout(jiff::Timestamp::now(), deadline);
        store_progress(rest, &mut self.writer.status.common);
        time_left
    }

    /// Also returns the plan's id, if a person has just approved it. That approval is recorded before any write.
    async fn admit(&mut self, changes: ChangeSet) -> Result<(Approved, Option<String>), Interrupt> {
        if let Some(open) =
            self.writer.status.common.record.as_ref().filter(|it| it.state != State::Pending)
        {
            self.rollout.note_earlier_approval(&open.id, &changes);
        }
        let accepted = self.rollout.accepts(&changes).map(String::from);
        if let Some(id) = &accepted {
            let mut records = Records::new(self.context, self.status().record.clone());
            let recorded = records.record_approval(id, &changes).await;
            self.writer.status.common.record = records.open;
            if let Err(failure) = recorded {
                self.events.push(Event::warning(
                    "ApprovalNotRecorded",
                    format!("{failure}; until then it is not applied"),
                ));
                return Err(Interrupt::Failed(failure));
            }
            if changes.policy.strategy == Strategy::Application {
                self.events
                    .push(Event::normal("Approved", format!("Applying the approved plan {id}")));
            }
        }
        let approved = self.rollout.admit(changes);
        status::store_approvals(&self.rollout, &mut self.writer.status.common);
        Ok((approved, accepted))
    }

    /// Updates the PlanRecord of the plan that is pending or being applied, to match the status. If that fails, nothing
    /// else is held up, and this returns when to try again.
    pub async fn update_record(&mut self, rest: &ChangeSet) -> Option<Duration> {
        let mut records = Records::new(self.context, self.status().record.clone());
        let followed = records.follow(rest, self.status(), self.rollout.has_written()).await;
        self.writer.status.common.record = records.open;
        let error = self.context.scrubber().scrub(&followed.err()?.message);
        tracing::warn!(resource = %self.context.id(), error, "cannot write a PlanRecord");
        Some(RETRY_RECORD_AFTER)
    }

    /// Writes `outputs`, whatever the mode, and deletes the earlier outputs that are not among them.
    pub async fn write_outputs(&mut self, outputs: &[Output]) -> Health {
        let written = outputs::write(self.context, outputs, &self.status().outputs).await?;
        self.writer.status.common.outputs = written.listed;
        self.events.extend(written.events);
        written.health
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
