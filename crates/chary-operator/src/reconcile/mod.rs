//! One reconcile of one resource, from its spec to its status.
//!
//! ```text
//! prepare ──► claims ──► observe ──► plan ──► Executor ──► Ended ──► Kind::report ──► status, Events
//! └───────────────── converge, or finalize ────────────────┘         background work
//! ```
//!
//! Each step takes values and returns values. Only the [`Executor`] and [`Reconciliation::write_status`] change the status.

mod admission;
mod background;
mod cache_key;
mod claims;
mod context;
mod converge;
mod dependencies;
mod dry_run_cache;
mod execute;
mod finalize;
mod migration;
mod moves;
mod outcome;
mod outputs;
mod queued;
mod read_cache;
mod records;
mod status;
mod status_writer;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_client::memory::{Priority, Refusal, Reservation};
use chary_kinds::{DynKind, Registration, Report, ResourceId, Stored, approval_policies};
use chary_plan::{Failure, Goal, Reason, Scrubber, Unhealthy};
use futures::FutureExt;
use tokio::time::Instant;

use self::context::{OperatorContext, Retained};
use self::dry_run_cache::Pass;
use self::execute::Executor;
use self::outcome::{Ended, Outcome};
use self::status::Facts;
use self::status_writer::Interrupt;
use crate::runtime::{DriftBackoff, Ending, Reconcile, Reconciled, Request};

pub(crate) fn reconciler(registration: Arc<Registration>) -> Box<dyn Reconcile> {
    Box::new(Reconciler {
        registration,
        retained: Retained::default(),
        drift: DriftBackoff::default(),
        next_resync: None,
        priority: Priority::Usual,
    })
}

/// What one reconcile of a resource leaves to the next.
struct Reconciler {
    registration: Arc<Registration>,
    retained: Retained,
    drift: DriftBackoff,
    /// `None` before the first reconcile.
    next_resync: Option<Instant>,
    priority: Priority,
}

#[async_trait]
impl Reconcile for Reconciler {
    fn has_news(&self) -> bool {
        self.retained.has_news()
    }

    async fn reconcile(&mut self, mut request: Request) -> Reconciled {
        let tenant = request.stored.id.namespace.as_deref().unwrap_or_default();
        let memory = request.runtime.memory.reservation(tenant, self.priority);
        let refusal = match admission::admit(&mut request, &memory).await {
            Ok(refusal) => refusal,
            Err(interrupt) => return self.interrupted(&request.stored, interrupt),
        };
        let kind = self.registration.open(&request.stored, request.runtime.settings());
        let context = OperatorContext::new(request, kind.kind().policy(), &self.retained);
        let interval = context.policy.interval;
        let is_due = self.next_resync.is_some_and(|due| due <= Instant::now());
        let pass = if is_due || !context.is_routine() { Pass::Resync } else { Pass::Changes };
        let reconciliation = Reconciliation {
            executor: Executor::new(&context),
            context: &context,
            kind,
            pass,
            requeue_after: interval,
            memory: &memory,
        };
        let (mut reconciled, has_status) = reconciliation.run(refusal, &mut self.drift).await;
        self.priority =
            if reconciled.result == YIELDED { self.priority.lowered() } else { Priority::Usual };
        // The last reconcile's watches are held until here, so that no watch stops between two reconciles.
        self.retained = context.into_retained();

        let now = Instant::now();
        let due = match (pass, self.next_resync) {
            (Pass::Changes, Some(due)) => due,
            _ => now + interval,
        };
        // A resync that did not get as far as its status is repeated by the next reconcile. A cancelled reconcile is
        // followed by a resync too, since the dry-run cache may know of writes that the stored inventory lacks.
        let is_unfinished = !has_status && (pass == Pass::Resync || reconciled.result == YIELDED);
        self.next_resync = Some(if is_unfinished { now } else { due });
        reconciled.requeue_after = reconciled.requeue_after.min(due - now);
        reconciled
    }
}

impl Reconciler {
    /// The end of a reconcile that did not get as far as reading its spec.
    fn interrupted(&mut self, stored: &Stored, interrupt: Interrupt) -> Reconciled {
        let (ending, result) = interrupt.conclusion(&stored.id, &Scrubber::default());
        self.priority = if result == YIELDED { self.priority.lowered() } else { self.priority };
        let (requeue_after, handled_version) = (Duration::MAX, stored.version);
        Reconciled { ending, result, wrote: false, requeue_after, handled_version }
    }
}

/// A reconcile that is under way.
struct Reconciliation<'a> {
    context: &'a OperatorContext,
    kind: Box<dyn DynKind>,
    executor: Executor<'a>,
    pass: Pass,
    requeue_after: Duration,
    memory: &'a Reservation,
}

/// How a reconcile ended, and the label of its metric.
type Conclusion = (Ending, &'static str);

const YIELDED: &str = "yielded";

impl Interrupt {
    fn conclusion(self, id: &ResourceId, scrubber: &Scrubber) -> Conclusion {
        match self {
            Self::Superseded | Self::Undecided => (Ending::Interrupted, "repeated"),
            Self::Yielded => (Ending::Interrupted, YIELDED),
            Self::Failed(failure) => {
                tracing::warn!(resource = %id, error = scrubber.scrub(&failure.message), "cannot update the resource");
                (Ending::NotReady, "error")
            }
        }
    }
}

impl Reconciliation<'_> {
    /// Also returns whether the reconcile got as far as its status. `refusal` tells that the spec is too large to parse.
    async fn run(
        mut self,
        refusal: Option<Failure>,
        drift: &mut DriftBackoff,
    ) -> (Reconciled, bool) {
        let (context, memory) = (self.context, self.memory);
        let mut awaits_claim = false;
        let attempt = async {
            let ended = if context.stored().is_deleting() {
                finalize::run(&mut *self.kind, context, &mut self.executor).await
            } else {
                converge::run(&mut *self.kind, context, &mut self.executor, drift, self.pass)
                    .await
                    .map(Some)
            };
            awaits_claim = match &ended {
                Ok(ended) => ended.as_ref().is_some_and(|it| it.outcome.has_lost()),
                Err(interrupt) => matches!(interrupt, Interrupt::Undecided),
            };
            let Some(mut ended) = ended? else { return Ok((Ending::Settled, "deleted")) };
            let report = self.report(&mut ended.outcome).await?;
            context.drop_unkept();
            self.write_status(ended, &report).await
        };
        let attempt = match refusal {
            Some(failure) => {
                drop(attempt);
                Err(Refusal::TooLarge(failure))
            }
            None => memory.run(AssertUnwindSafe(attempt).catch_unwind()).await,
        };
        let concluded = match attempt {
            Ok(Ok(concluded)) => concluded,
            Ok(Err(panic)) => self.report_panic(panic).await,
            Err(Refusal::TooLarge(failure)) => self.report_too_large(failure).await,
            Err(Refusal::Yielded) => Err(Interrupt::Yielded),
        };
        let (id, scrubber) = (context.id(), context.scrubber());
        context.runtime.store.claims(|index| {
            if !matches!(concluded, Err(Interrupt::Undecided)) {
                index.wishes.stop_waiting(id);
            }
            if !awaits_claim {
                index.withdraw(id);
            }
        });
        let has_status = concluded.is_ok();
        if !has_status {
            context.keep_everything();
        }
        let (ending, result) = concluded.unwrap_or_else(|it| it.conclusion(id, &scrubber));
        tracing::debug!(resource = %id, result, "reconciled");
        let Executor { events, notices, writer, .. } = self.executor;
        // Without its status, the next reconcile finds the same news again.
        for notice in notices.into_iter().filter(|_| has_status) {
            context.runtime.notifier.send(notice);
        }
        let wrote = !events.is_empty();
        for event in events {
            event
                .scrubbed(&scrubber)
                .post(&context.runtime.cluster, &id.to_ref(), &context.stored().uid)
                .await;
        }
        let (requeue_after, handled_version) = (self.requeue_after, writer.handled_version());
        (Reconciled { ending, result, wrote, requeue_after, handled_version }, has_status)
    }

    /// The kind's report, after its background work and its outputs, either of which may spoil its health.
    async fn report(&mut self, outcome: &mut Outcome) -> Result<Report, Interrupt> {
        let is_terminating = matches!(outcome, Outcome::Terminating(_) | Outcome::DeletionWaits(_));
        // A resource whose deletion waits for its dependents goes on reporting only if it has no targets.
        if matches!(outcome, Outcome::Suspended)
            || (is_terminating && !self.executor.status().inventory.is_empty())
        {
            return Ok(Report::default());
        }
        let report =
            self.kind.report(&outcome.for_kind(self.context.policy.mode), self.context).await;
        let mut report = background::run(report, self.context).await;
        if let Some(outputs) = report.outputs.take().filter(|_| !is_terminating) {
            // The outputs of a cluster-scoped kind are an administrator's, such as a grant's token, and follow unasked.
            let mut policies = Vec::new();
            if self.context.id().namespace.is_some()
                && !(outputs.is_empty() && self.executor.status().outputs.is_empty())
            {
                match approval_policies(self.context, Goal::Converge).await {
                    Ok(read) => policies = read,
                    Err(failure) => return Ok(Report { health: Err(failure.into()), ..report }),
                }
            }
            let (health, waiting) = self.executor.write_outputs(&outputs, &policies).await?;
            report.health = health.and(report.health);
            waiting.into_iter().for_each(|plan| outcome.add_outputs(plan));
        }
        Ok(report)
    }

    async fn write_status(
        &mut self,
        ended: Ended,
        report: &Report,
    ) -> Result<Conclusion, Interrupt> {
        let Ended { outcome, claims, successors, verified, recheck } = ended;
        let (context, executor) = (self.context, &mut self.executor);
        let facts = Facts {
            resource: context.stored(),
            mode: context.policy.mode,
            is_forced_to_observe: context.is_forced_to_observe,
            outcome: &outcome,
            report,
            scrubber: &context.scrubber(),
            now: jiff::Timestamp::now(),
        };
        let mut next = executor.writer.status.clone();
        next.common.claims = claims.unwrap_or(next.common.claims);
        next.common.successors = successors;
        next.common.awaited = moves::awaited_targets(context);
        let (next, obstacle) = status::status(context.status(), next, &mut executor.rollout, facts);
        let warnings = [status::newly_stalled, status::newly_failed]
            .map(|it| it(context.status(), &next.common));
        executor.writer.status = next;
        let retry = match outcome.change_set() {
            Some(rest) => executor.update_record(rest).await,
            None => None,
        };
        // New cache keys alone are worth a write of the status only once an interval.
        if self.pass == Pass::Resync || executor.writer.has_changes() {
            executor.writer.status.common.verified = verified;
        }
        self.requeue_after = [recheck, report.recheck, retry]
            .into_iter()
            .flatten()
            .fold(self.requeue_after, Duration::min);
        executor.writer.save().await?;
        executor.events.extend(warnings.into_iter().flatten());
        Ok(conclusion(obstacle, &outcome, context.awaits_dependency()))
    }

    /// The resource goes on wanting the targets that it names, so that none is deleted on its way here.
    async fn report_too_large(&mut self, mut failure: Failure) -> Result<Conclusion, Interrupt> {
        let context = self.context;
        context.keep_everything();
        if context.stored().is_deleting() {
            failure.message +=
                ". To leave its targets as they are, set spec.deletionPolicy to Retain";
        }
        match self.memory.run(moves::state_named_wishes(&mut *self.kind, context)).await {
            Ok(()) => {}
            Err(Refusal::Yielded) => return Err(Interrupt::Yielded),
            Err(Refusal::TooLarge(_)) => moves::withdraw_wishes(context),
        }
        self.write_status(Outcome::Stopped(failure).into(), &Report::default()).await
    }

    /// A bug in one reconcile must not leave a stale status behind, end the resource's worker, or leave other
    /// resources waiting for this one's wishes.
    async fn report_panic(&mut self, panic: Box<dyn Any + Send>) -> Result<Conclusion, Interrupt> {
        self.context.runtime.metrics.panicked(&self.context.id().kind);
        self.context.keep_everything();
        moves::withdraw_wishes(self.context);
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(panic.downcast_ref().copied()).unwrap_or("no message");
        let message =
            format!("the reconcile panicked ({cause}), and is tried again; this is a bug");
        let outcome = Outcome::Stopped(Failure::new(Reason::Internal, message));
        self.write_status(outcome.into(), &Report::default()).await
    }
}

fn conclusion(
    obstacle: Option<Unhealthy>,
    outcome: &Outcome,
    awaits_dependency: bool,
) -> Conclusion {
    let Some(obstacle) = obstacle else { return (Ending::Settled, "ready") };
    let is_untroubled = || outcome.changes().iter().all(|change| change.problem().is_none());
    let ending = match obstacle.reason() {
        // These need no timer. The store wakes a resource when its dependency is Ready, the claim index when a claim
        // is free, and a watch when it is approved.
        _ if awaits_dependency || outcome.has_lost() => Ending::Settled,
        Some(Reason::ApprovalRequired) if is_untroubled() => Ending::Settled,
        Some(Reason::Invalid | Reason::Unsupported) => Ending::Invalid,
        _ => Ending::NotReady,
    };
    (ending, if obstacle.needs_a_person() { "stalled" } else { "reconciling" })
}
