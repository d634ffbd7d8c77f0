//! One look at one resource, from its spec to its status.

use std::sync::Arc;
use std::time::Duration;

use chary_api::common::Mode;
use chary_plan::{Fingerprinter, Reason, Scrubber, Tenure};
use serde_json::Value;

use super::bell::Bell;
use super::events::Event;
use super::fight::Fight;
use super::inputs::Vigil;
use super::ledger::{Interrupt, Ledger};
use super::outcome::{Outcome, State, TargetOutcome};
use super::pace::Ending;
use super::resource::WholeStatus;
use super::summary::{self, OWN_CONDITIONS, Summary};
use super::worker::Memory;
use super::{Engine, Inputs, Kind, Policy, Registration, Report, Stored, inventory, pending};

pub(super) struct Pass {
    pub(super) engine: Arc<Engine>,
    pub(super) kind: Box<dyn Kind>,
    pub(super) inputs: Inputs,
    pub(super) ledger: Ledger,
    pub(super) events: Vec<Event>,
    pub(super) fight: Fight,
    /// Look again after this long at the latest.
    pub(super) longest_pause: Duration,
    /// Held until the end, so that no watch stops between two passes.
    _last_vigil: Vigil,
}

pub(super) struct End {
    pub(super) ending: Ending,
    /// The metric's label.
    pub(super) result: &'static str,
    pub(super) wrote: bool,
    pub(super) longest_pause: Duration,
    pub(super) handled_version: u64,
    pub(super) memory: Memory,
}

impl Pass {
    pub(super) fn new(
        engine: Arc<Engine>,
        registration: Arc<Registration>,
        stored: Arc<Stored>,
        key: Fingerprinter,
        bell: Arc<Bell>,
        Memory { mut vigil, fight }: Memory,
    ) -> Self {
        let kind = registration.open(&stored, &engine.settings);
        let policy = if engine.settings.observe_only {
            Policy { mode: Mode::Observe, ..kind.policy() }
        } else {
            kind.policy()
        };
        let kept = std::mem::take(&mut vigil.kept);
        Self {
            inputs: Inputs::new(engine.clone(), stored.clone(), policy, key, bell, kept),
            ledger: Ledger::new(engine.clone(), registration, stored),
            events: Vec::new(),
            longest_pause: policy.interval,
            _last_vigil: vigil,
            engine,
            kind,
            fight,
        }
    }

    pub(super) async fn run(mut self) -> End {
        let outcome = if self.ledger.found.is_deleting() {
            self.wind_up().await
        } else {
            self.converge().await.map(Some)
        };
        let is_in_line = matches!(outcome, Ok(Some(Outcome::Lost(_))) | Err(Interrupt::Undecided));
        let concluded = match outcome {
            Ok(Some(outcome)) => self.conclude(outcome).await,
            Ok(None) => Ok((Ending::Settled, "deleted")),
            Err(interrupt) => Err(interrupt),
        };
        let (id, scrubber) = (self.inputs.id(), self.inputs.scrubber());
        if !is_in_line {
            self.engine.store.claims(|index| index.withdraw(id));
        }
        if concluded.is_err() {
            self.inputs.keep_everything();
        }
        let (ending, result) = concluded.unwrap_or_else(|interrupt| match interrupt {
            Interrupt::Superseded | Interrupt::Undecided => (Ending::Interrupted, "repeated"),
            Interrupt::Failed(failure) => {
                tracing::warn!(resource = %id, error = scrubber.scrub(&failure.message), "cannot update the resource");
                (Ending::Failed(Reason::Unreachable), "error")
            }
        });
        tracing::debug!(resource = %id, result, "reconciled");
        let wrote = !self.events.is_empty();
        for event in self.events {
            event.publish(&self.engine, &self.ledger.found, &scrubber).await;
        }
        let (handled_version, memory) = (
            self.ledger.handled_version(),
            Memory { vigil: self.inputs.into_vigil(), fight: self.fight },
        );
        End { ending, result, wrote, longest_pause: self.longest_pause, handled_version, memory }
    }

    /// Whether `--observe-only` overrides the spec's mode.
    pub(super) fn is_braked(&self) -> bool {
        self.inputs.policy().mode != self.kind.policy().mode
    }

    pub(super) fn plan_id(&self, pending: &[&TargetOutcome]) -> String {
        let used = self.ledger.status.common.approvals_used.unwrap_or_default();
        pending::plan_id(self.inputs.fingerprinter(), &self.ledger.found.uid, used, pending)
    }

    /// The kind's report. Its outputs are written here, since they may spoil its health.
    async fn report(&mut self, outcome: &Outcome) -> Report {
        let status = &self.ledger.status.common;
        // A resource that waits to be deleted goes on serving those who need it only if it has no targets.
        if matches!(outcome, Outcome::Suspended)
            || (matches!(outcome, Outcome::Lingering(_)) && !status.inventory.is_empty())
        {
            return Report::default();
        }
        let is_ours = |target: &TargetOutcome| {
            inventory::find(status, &target.plan.at).is_some_and(|it| it.tenure != Tenure::Creating)
        };
        let mut report = self.kind.report(&outcome.seen(is_ours), &self.inputs).await;
        if let Some(outputs) =
            report.outputs.take().filter(|_| !matches!(outcome, Outcome::Lingering(_)))
        {
            report.health = self.write_outputs(&outputs).await.and(report.health);
        }
        self.longest_pause = self.longest_pause.min(report.recheck.unwrap_or(Duration::MAX));
        report
    }

    async fn conclude(&mut self, outcome: Outcome) -> Result<(Ending, &'static str), Interrupt> {
        let report = self.report(&outcome).await;
        self.inputs.drop_unkept();
        let scrubber = self.inputs.scrubber();
        let plan_id = self.publish_plan(&outcome, &scrubber);
        let (mode, is_braked) = (self.inputs.policy().mode, self.is_braked());
        let summary = Summary {
            id: self.inputs.id(),
            mode,
            is_braked,
            outcome: &outcome,
            plan_id: &plan_id,
            report: &report,
        };

        let (found, before, status) =
            (&self.ledger.found, self.inputs.status(), &mut self.ledger.status);
        let stamp =
            |verdict| summary::stamp(verdict, &before.conditions, found.generation, &scrubber);
        status.common.conditions = summary.verdicts().into_iter().map(stamp).collect();
        if matches!(outcome, Outcome::Suspended) {
            // They keep their older generation, which says that they are not current.
            let of_the_kind = before
                .conditions
                .iter()
                .filter(|condition| !OWN_CONDITIONS.contains(&condition.type_.as_str()));
            status.common.conditions.extend(of_the_kind.cloned());
        }
        status.common.observed_generation = Some(found.generation);
        status.common.last_handled_reconcile =
            found.reconcile.clone().or(before.last_handled_reconcile.clone());
        if let Some(whole) =
            report.status.clone().and_then(|own| serde_json::from_value::<WholeStatus>(own).ok())
        {
            status.own = whole.own.into_iter().filter(|(_, value)| *value != Value::Null).collect();
        }
        let stalled = Event::newly_stalled(before, &status.common);
        let obstacle = summary.obstacle();
        self.ledger.save().await?;
        self.events.extend(stalled);

        let Some(obstacle) = obstacle else { return Ok((Ending::Settled, "ready")) };
        let result = if obstacle.reason.needs_a_person() { "stalled" } else { "reconciling" };
        // A watch tells of a rollout's progress, an approval and a holder's leaving.
        let is_watched = matches!(outcome, Outcome::Lost(_))
            || obstacle.reason == Reason::ApprovalRequired
                && outcome.targets().iter().all(|target| target.failure().is_none());
        Ok((if is_watched { Ending::Settled } else { Ending::Failed(obstacle.reason) }, result))
    }

    /// Sets `status.plan`, and returns its id.
    fn publish_plan(&mut self, outcome: &Outcome, scrubber: &Scrubber) -> String {
        let pending: Vec<_> =
            outcome.targets().iter().filter(|target| target.is_pending()).collect();
        let last = self.inputs.status().plan.as_ref();
        let is_known = matches!(outcome, Outcome::Targets(_))
            && !outcome.targets().iter().any(|it| matches!(it.state, State::Unread(_)));
        // An approval is spent once its plan is no longer pending, however that came about: a crash right
        // after the write must not leave it valid for the same drift later.
        let approved = last.filter(|last| self.ledger.found.approval.as_ref() == Some(&last.id));
        match approved {
            // Its write may have landed unseen, so it stays on record until a look tells.
            Some(approved) if !is_known && pending.is_empty() => return approved.id.clone(),
            Some(approved) if is_known && approved.id != self.plan_id(&pending) => {
                self.spend_approval();
            }
            _ => {}
        }
        let id = self.plan_id(&pending);
        let plans: Vec<_> = pending.iter().map(|target| &target.plan).collect();
        let mut plan = (!plans.is_empty()).then(|| pending::status_plan(id.clone(), &plans));
        for blocked in plan
            .iter_mut()
            .flat_map(|plan| &mut plan.resources)
            .filter_map(|resource| resource.blocked.as_mut())
        {
            blocked.message = scrubber.scrub(&blocked.message);
        }
        self.ledger.status.common.plan = plan;
        id
    }

    /// Changes every plan id from now on. It counts once a pass.
    pub(super) fn spend_approval(&mut self) {
        self.ledger.status.common.approvals_used =
            Some(self.inputs.status().approvals_used.unwrap_or_default() + 1);
    }
}
