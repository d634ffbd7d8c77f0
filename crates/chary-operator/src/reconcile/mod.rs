//! One reconcile of one resource, from its spec to its status.
//!
//! ```text
//! Kind ──► claims ──► observe ──► plan ──► execute ──► Outcome ──► status ──► StatusWriter, Events
//!          └────────── converge, or finalize ───────┘      Kind::report ┘
//! ```
//!
//! The planner decides and the executor writes, for targets, deletion and outputs alike. `status` is pure.

mod approval;
mod claims;
mod converge;
mod evidence;
mod finalize;
mod findings;
mod former_place;
mod inputs;
mod kind;
mod moves;
mod outcome;
mod outputs;
mod preview;
mod read_cache;
mod records;
mod registration;
mod remotes;
mod status;
mod status_writer;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_api::common::Mode;
use chary_plan::{Failure, IdScope, Reason, Unhealthy};
use futures::FutureExt;
use tokio::time::Instant;

use self::findings::Look;
pub(crate) use self::inputs::Inputs;
use self::inputs::RetainedWatches;
pub(crate) use self::kind::*;
use self::outcome::Outcome;
pub(crate) use self::preview::Intent;
pub use self::preview::Preview;
pub(crate) use self::registration::Registration;
use self::status::Facts;
use self::status_writer::{Interrupt, StatusWriter};
use crate::runtime::{DriftBackoff, Ending, Event, Reconcile, Reconciled, Request, Runtime};
pub(crate) use crate::runtime::{IndexKeys, ResourceId, SecretKey, Wants};

/// What one reconcile of a resource leaves to the next.
struct Reconciler {
    registration: Arc<Registration>,
    watches: RetainedWatches,
    drift: DriftBackoff,
    /// `None` before its first reconcile.
    next_full_look: Option<Instant>,
}

#[async_trait]
impl Reconcile for Reconciler {
    fn has_news(&self) -> bool {
        self.watches.has_news()
    }

    async fn reconcile(&mut self, request: Request) -> Reconciled {
        let (runtime, stored) = (request.runtime.clone(), request.stored.clone());
        let memory = runtime.memory.reservation(stored.id.namespace.as_deref().unwrap_or_default());
        memory.grow(stored.parsed_size()).await;
        let kind = self.registration.open(&stored, &runtime.settings);
        let mut policy = kind.policy();
        if runtime.settings.observe_only {
            policy.mode = Mode::Observe;
        }
        let inputs = Inputs::new(request, policy, memory, &self.watches);
        let is_due = self.next_full_look.is_some_and(|due| due <= Instant::now());
        let look = if is_due || !inputs.is_routine() { Look::Full } else { Look::Changes };
        let mut reconciliation = Reconciliation {
            writer: StatusWriter::new(runtime.clone(), stored),
            events: Vec::new(),
            verified: Vec::new(),
            requeue_after: policy.interval,
            used_approval: false,
            drift: &mut self.drift,
            runtime,
            kind,
            inputs,
            look,
        };
        let (mut reconciled, is_complete) = reconciliation.run().await;
        // The last ones are held until here, so that no watch stops between two reconciles.
        self.watches = reconciliation.inputs.into_watches();

        let now = Instant::now();
        let due = match (look, self.next_full_look) {
            (Look::Changes, Some(due)) => due,
            _ => now + policy.interval,
        };
        // One that was cut short is made up for.
        let is_owed = look == Look::Full && !is_complete;
        self.next_full_look = Some(if is_owed { now } else { due });
        reconciled.requeue_after = reconciled.requeue_after.min(due - now);
        reconciled
    }
}

/// A reconcile that is under way.
struct Reconciliation<'a> {
    runtime: Arc<Runtime>,
    kind: Box<dyn Kind>,
    inputs: Inputs,
    writer: StatusWriter,
    look: Look,
    events: Vec<Event>,
    /// For `status.verified`.
    verified: Vec<String>,
    drift: &'a mut DriftBackoff,
    requeue_after: Duration,
    /// Whether it has made a write that took an approval.
    used_approval: bool,
}

impl Reconciliation<'_> {
    /// Also tells whether it got as far as its status.
    async fn run(&mut self) -> (Reconciled, bool) {
        let mut awaits_claim = false;
        let attempt = async {
            let outcome = if self.writer.found.is_deleting() {
                self.finalize().await
            } else {
                self.converge().await.map(Some)
            };
            awaits_claim = matches!(
                outcome,
                Ok(Some(Outcome::Lost(_) | Outcome::HandingOver(_))) | Err(Interrupt::Undecided)
            );
            let Some(outcome) = outcome? else { return Ok((Ending::Settled, "deleted")) };
            let report = self.ask_for_report(&outcome).await;
            self.inputs.drop_unkept();
            self.report(&outcome, &report).await
        };
        let attempted = AssertUnwindSafe(attempt).catch_unwind().await;
        let has_panicked = attempted.is_err();
        let reported = match attempted {
            Ok(reported) => reported,
            Err(panic) => self.report_panic(panic).await,
        };

        let (id, scrubber) = (self.inputs.id(), self.inputs.scrubber());
        // A panic must not leave others waiting for its wishes.
        if has_panicked {
            self.withdraw_wishes();
        }
        if !matches!(reported, Err(Interrupt::Undecided)) {
            self.runtime.store.claims(|index| index.wishes.stop_waiting(id));
        }
        if !awaits_claim {
            self.runtime.store.claims(|index| index.withdraw(id));
        }
        let is_complete = reported.is_ok();
        if !is_complete {
            self.inputs.keep_everything();
        }
        let (ending, result) = reported.unwrap_or_else(|interrupt| match interrupt {
            Interrupt::Superseded | Interrupt::Undecided => (Ending::Interrupted, "repeated"),
            Interrupt::Failed(failure) => {
                tracing::warn!(resource = %id, error = scrubber.scrub(&failure.message), "cannot update the resource");
                (Ending::NotReady, "error")
            }
        });
        tracing::debug!(resource = %id, result, "reconciled");
        let wrote = !self.events.is_empty();
        for event in self.events.drain(..) {
            event
                .scrubbed(&scrubber)
                .post(&self.runtime.cluster, &id.to_ref(), &self.writer.found.uid)
                .await;
        }
        let (requeue_after, handled_version) = (self.requeue_after, self.writer.handled_version());
        (Reconciled { ending, result, wrote, requeue_after, handled_version }, is_complete)
    }

    fn policy(&self) -> ResourcePolicy {
        self.inputs.policy()
    }

    /// Whether `--observe-only` overrides the spec's mode.
    fn is_forced_to_observe(&self) -> bool {
        self.policy().mode != self.kind.policy().mode
    }

    fn id_scope(&self) -> IdScope<'_> {
        let approvals_used = self.writer.status.common.approvals_used.unwrap_or_default();
        IdScope { key: self.inputs.fingerprinter(), owner: &self.writer.found.uid, approvals_used }
    }

    /// Writes the status, and tells how the reconcile ended.
    async fn report(
        &mut self,
        outcome: &Outcome,
        report: &Report,
    ) -> Result<(Ending, &'static str), Interrupt> {
        let facts = Facts {
            resource: &self.writer.found,
            mode: self.inputs.policy().mode,
            is_forced_to_observe: self.is_forced_to_observe(),
            outcome,
            report,
            key: self.inputs.fingerprinter(),
            scrubber: &self.inputs.scrubber(),
            now: jiff::Timestamp::now(),
        };
        let (status, obstacle) =
            status::status(self.inputs.status(), self.writer.status.clone(), facts);
        let stalled = status::newly_stalled(self.inputs.status(), &status.common);
        self.writer.status = status;
        self.update_records(outcome).await;
        // New evidence is worth a write of its own only once an interval.
        if self.look == Look::Full || self.writer.has_changes() {
            self.writer.status.common.verified = std::mem::take(&mut self.verified);
        }
        self.writer.save().await?;
        self.events.extend(stalled);
        Ok(ending(obstacle, outcome, self.inputs.awaits_store()))
    }

    /// A bug in one reconcile must not leave a stale status behind, or end the resource's worker.
    async fn report_panic(
        &mut self,
        panic: Box<dyn Any + Send>,
    ) -> Result<(Ending, &'static str), Interrupt> {
        self.runtime.metrics.panicked(&self.inputs.id().kind);
        self.inputs.keep_everything();
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(panic.downcast_ref().copied()).unwrap_or("no message");
        let message =
            format!("the reconcile panicked ({cause}), and is tried again; this is a bug");
        let outcome = Outcome::Stopped(Failure::new(Reason::Internal, message));
        self.report(&outcome, &Report::default()).await
    }

    /// The kind's report. Its outputs are written here, since they may spoil its health.
    async fn ask_for_report(&mut self, outcome: &Outcome) -> Report {
        let is_terminating = matches!(outcome, Outcome::Terminating(_));
        // A resource that waits to be deleted goes on serving those who need it only if it has no targets.
        if matches!(outcome, Outcome::Suspended)
            || (is_terminating && !self.writer.status.common.inventory.is_empty())
        {
            return Report::default();
        }
        let mut report = self.kind.report(&outcome.observed(), &self.inputs).await;
        if let Some(outputs) = report.outputs.take().filter(|_| !is_terminating) {
            report.health = self.write_outputs(&outputs).await.and(report.health);
        }
        self.requeue_after = self.requeue_after.min(report.recheck.unwrap_or(Duration::MAX));
        report
    }
}

fn ending(
    obstacle: Option<Unhealthy>,
    outcome: &Outcome,
    awaits_store: bool,
) -> (Ending, &'static str) {
    let Some(obstacle) = obstacle else { return (Ending::Settled, "ready") };
    let is_untroubled = || outcome.changes().iter().all(|change| change.problem().is_none());
    let ending = match obstacle.reason() {
        // A watch tells of an approval, the claim index of a holder's leaving, and the store of a dependency.
        _ if awaits_store || outcome.has_lost() => Ending::Settled,
        Some(Reason::ApprovalRequired) if is_untroubled() => Ending::Settled,
        Some(Reason::Invalid | Reason::Unsupported) => Ending::Invalid,
        _ => Ending::NotReady,
    };
    (ending, if obstacle.needs_a_person() { "stalled" } else { "reconciling" })
}
