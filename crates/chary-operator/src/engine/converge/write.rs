//! Acting on a plan: exactly the steps that were shown, as far as mode and approval allow.

use chary_plan::{
    Claim, Failure, Reason, Receipt, Record, ResourcePlan, Step, Target, Tenure, Written,
};
use tokio::time::Instant;

use super::plan::{Planned, Work};
use crate::engine::decide::{self, Decision, Need, decide};
use crate::engine::events::{Event, MAX_NOTE_BYTES};
use crate::engine::ledger::Interrupt;
use crate::engine::outcome::{State, TargetOutcome};
use crate::engine::pass::Pass;
use crate::engine::{inventory, pending};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Done,
    PlanAgain,
}

/// How one write went.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Landed,
    Moved,
    Failed,
}

impl Pass {
    pub(super) async fn write(
        &mut self,
        target: &dyn Target,
        planned: &mut [Planned],
        claims: &[Claim],
    ) -> Result<Progress, Interrupt> {
        let approval = self.approval_for(planned);
        let mut due = Vec::new();
        for (index, item) in planned.iter_mut().enumerate() {
            if self.is_due(item, approval.is_some()) {
                due.push(index);
            }
        }
        let mut effects = Vec::new();
        if !due.is_empty() {
            self.announce(target, planned, &mut due, &mut effects, claims).await?;
        }
        let mut is_approval_used = false;
        for index in due {
            let is_held = planned[index].outcome.hold.is_some();
            let effect = self.carry_out(target, &mut planned[index]).await;
            is_approval_used |= is_held && effect == Effect::Landed;
            effects.push(effect);
        }
        if let Some(id) = approval.filter(|_| is_approval_used) {
            self.spend_approval();
            self.events.push(Event::normal("Approved", format!("Applied the approved plan {id}")));
        }
        let is_recovered = planned.iter().fold(false, |any, item| self.recover(target, item) | any);
        let has_waiting = planned.iter().any(|item| matches!(item.work, Work::Later));
        let is_unblocked = has_waiting && (is_recovered || effects.contains(&Effect::Landed));
        Ok(if is_unblocked || effects.contains(&Effect::Moved) {
            Progress::PlanAgain
        } else {
            Progress::Done
        })
    }

    /// The annotation's value, if it names this very plan.
    fn approval_for(&self, planned: &[Planned]) -> Option<String> {
        let held: Vec<_> = planned
            .iter()
            .map(|item| &item.outcome)
            .filter(|outcome| outcome.hold.is_some())
            .collect();
        self.ledger
            .found
            .approval
            .clone()
            .filter(|id| !held.is_empty() && id.trim() == self.plan_id(&held))
    }

    /// Whether `item` is to be written now. If not, its state says why.
    fn is_due(&mut self, item: &mut Planned, is_approved: bool) -> bool {
        let (outcome, refusal) = match &item.work {
            Work::None | Work::Later => return false,
            Work::Apply(step) => (&mut item.outcome, step.prediction.refusal.clone()),
            Work::Prune(_) => (&mut item.outcome, None),
        };
        let decision =
            decide(self.inputs.policy().mode, outcome.need, outcome.hold.is_some() && !is_approved);
        let truce = self
            .fight
            .truce(Instant::now())
            .filter(|_| matches!(outcome.need, Need::Update | Need::Create));
        outcome.state = match (decision, refusal, truce) {
            (Decision::Rest, ..) => State::Matches,
            // An observer does not mind that the target takes no writes, or that what it would go into is missing.
            (Decision::Restricted, Some(refusal), _)
                if matches!(refusal.reason, Reason::Unsupported | Reason::NotFound) =>
            {
                State::Restricted
            }
            (_, Some(refusal), _) => State::Refused(refusal),
            (Decision::Restricted, ..) => State::Restricted,
            (Decision::AwaitApproval, ..) => State::AwaitsApproval,
            (Decision::Write, None, Some(truce)) => {
                self.longest_pause = self.longest_pause.min(truce);
                State::Unsettled(fighting(&outcome.plan, &self.inputs.id().field_manager()))
            }
            (Decision::Write, None, None) => return true,
        };
        false
    }

    /// Records the claims and each `Creating` ahead of the writes, so that a crash at any point strands nothing.
    async fn announce(
        &mut self,
        target: &dyn Target,
        planned: &mut [Planned],
        due: &mut Vec<usize>,
        effects: &mut Vec<Effect>,
        claims: &[Claim],
    ) -> Result<(), Interrupt> {
        for index in due.clone() {
            let Planned { outcome, work: Work::Apply(step) } = &mut planned[index] else {
                continue;
            };
            let status = &mut self.ledger.status.common;
            match outcome.need {
                Need::Create => match target.before_create(&step.want).await {
                    Ok(memo) => {
                        let record = Record {
                            at: step.want.at.clone(),
                            id: None,
                            tenure: Tenure::Creating,
                            place: target.place(),
                            memo,
                        };
                        step.record = Some(record.clone());
                        inventory::put(status, record);
                    }
                    Err(failure) => {
                        effects.push(if failure.reason == Reason::Progressing {
                            Effect::Moved
                        } else {
                            Effect::Failed
                        });
                        outcome.state = State::Unread(failure);
                        due.retain(|other| *other != index);
                    }
                },
                // Otherwise a stranger's target would pass for the one that we were creating.
                need if need.adopts()
                    && step.record.as_ref().is_some_and(|it| it.tenure == Tenure::Creating) =>
                {
                    step.record = None;
                    inventory::forget(status, &step.want.at);
                }
                _ => {}
            }
        }
        self.add_claims(claims);
        self.ledger.save().await?;
        let latest = self.engine.store.get(self.inputs.id());
        let is_current = self.ledger.is_current()
            && latest.is_some_and(|latest| latest.asks_the_same(&self.ledger.found));
        if is_current {
            self.engine.check_term().map_err(Interrupt::Failed)
        } else {
            Err(Interrupt::Superseded)
        }
    }

    async fn carry_out(&mut self, target: &dyn Target, item: &mut Planned) -> Effect {
        let (at, need) = (item.outcome.plan.at.clone(), item.outcome.need);
        let result = match (self.engine.check_term(), &item.work, &item.outcome.live) {
            (Err(failure), ..) => Err(failure),
            (_, Work::Apply(step), _) => match target.write(step).await {
                Ok(Written::Done(receipt)) => {
                    item.outcome = self.accept(target, step, &item.outcome, *receipt).await;
                    return Effect::Landed;
                }
                Ok(Written::Moved) => Err(Failure::new(
                    Reason::Progressing,
                    format!("{at} keeps changing while it is being planned"),
                )),
                Err(failure) => Err(failure),
            },
            (_, Work::Prune(record), Some(live)) => self.destroy(target, record, live).await,
            _ => Ok(()),
        };
        let Err(failure) = result else { return Effect::Landed };
        let is_refused = !matches!(failure.reason, Reason::Unreachable | Reason::Progressing);
        // A create that is known not to have happened: what stands there, if anything, is not ours.
        if need == Need::Create && is_refused {
            inventory::forget(&mut self.ledger.status.common, &at);
        }
        let effect = if failure.reason == Reason::Progressing && need != Need::Prune {
            Effect::Moved
        } else {
            Effect::Failed
        };
        item.outcome.state = match failure.reason {
            Reason::Progressing if need == Need::Prune => State::Unsettled(failure),
            _ if is_refused => {
                item.outcome.plan.blocked = Some((&failure).into());
                State::Refused(failure)
            }
            _ => State::Unread(failure),
        };
        effect
    }

    /// Takes a write into the inventory, and looks at its result.
    async fn accept(
        &mut self,
        target: &dyn Target,
        step: &Step,
        planned: &TargetOutcome,
        receipt: Receipt,
    ) -> TargetOutcome {
        let (Receipt { live, memo, refusal }, at) = (receipt, &step.want.at);
        let tenure = inventory::tenure(step.record.as_ref(), &live.id);
        let record = Record {
            at: at.clone(),
            id: Some(live.id.clone()),
            tenure,
            place: target.place(),
            memo,
        };
        inventory::put(&mut self.ledger.status.common, record.clone());
        self.events.push(written(planned));
        // Creating what was never there repairs nothing.
        if planned.need == Need::Update || inventory::find(self.inputs.status(), at).is_some() {
            self.fight.wrote(Instant::now());
        }

        let is_as_predicted =
            refusal.is_none() && live.content.expose() == step.prediction.after.expose();
        let settled = TargetOutcome {
            plan: planned.plan.clone(),
            need: Need::Nothing,
            hold: None,
            live: Some(live.clone()),
            state: State::Matches,
        };
        if is_as_predicted {
            return settled;
        }
        let (outcome, later_refusal) = match self
            .plan_against(target, &step.want, Some(live), Some(record))
            .await
        {
            Ok(Planned { outcome, work: Work::Apply(step) }) => (outcome, step.prediction.refusal),
            Ok(Planned { outcome, .. }) => (outcome, None),
            // Others went on from our write, as a controller does. The watch brings the next look.
            Err(failure) if failure.reason == Reason::Progressing => (settled, None),
            Err(failure) => {
                return TargetOutcome {
                    need: planned.need,
                    state: State::Unsettled(failure),
                    ..settled
                };
            }
        };
        let state = match refusal.or(later_refusal.filter(|_| outcome.need.changes_content())) {
            Some(refusal) => State::Refused(refusal),
            None if outcome.need.changes_content() => State::Unsettled(Failure::new(
                Reason::Progressing,
                format!("{at} was written, and still differs"),
            )),
            None => State::Matches,
        };
        TargetOutcome { state, ..outcome }
    }

    /// Puts right the record of a target that is ours but was not written in this pass: after a crash, a lost
    /// reply or a lost status. True if that changed it.
    fn recover(&mut self, target: &dyn Target, item: &Planned) -> bool {
        let (Work::Apply(step), Some(live), true) =
            (&item.work, &item.outcome.live, self.inputs.may_write())
        else {
            return false;
        };
        let status = &mut self.ledger.status.common;
        let before = inventory::find(status, &step.want.at);
        if decide::is_ours(live, before.as_ref()) {
            let (tenure, memo) = (
                inventory::tenure(before.as_ref(), &live.id),
                before.as_ref().map(|it| it.memo.clone()).unwrap_or_default(),
            );
            inventory::put(
                status,
                Record {
                    at: step.want.at.clone(),
                    id: Some(live.id.clone()),
                    tenure,
                    place: target.place(),
                    memo,
                },
            );
        } else if before.as_ref().is_some_and(|record| record.place == target.place()) {
            // Ours is gone, and a stranger has its name.
            inventory::forget(status, &step.want.at);
        }
        inventory::find(status, &step.want.at) != before
    }
}

fn written(TargetOutcome { plan, need, .. }: &TargetOutcome) -> Event {
    let reason = match need {
        Need::Create => return Event::normal("Created", format!("Created {}", plan.at)),
        Need::Adopt | Need::AdoptAndUpdate => "Adopted",
        _ => "Updated",
    };
    let plans = if plan.changes.is_empty() { vec![] } else { vec![plan] };
    let opening = format!(
        "{reason} {}{}",
        plan.at,
        if plans.is_empty() { ", with no change to its content" } else { "" }
    );
    Event::normal(
        reason,
        pending::message(Some(&opening), &plans, &plan.warnings.join("\n"), MAX_NOTE_BYTES),
    )
}

fn fighting(plan: &ResourcePlan, ours: &str) -> Failure {
    let contested = plan.changes.iter().find_map(|change| {
        Some((change.owners.iter().find(|owner| *owner != ours)?, &change.path))
    });
    let (who, way_out) = match contested {
        Some((rival, path)) => (
            format!("{rival} keeps changing {path} of"),
            "stop that writer, or leave the field to it",
        ),
        None => ("something keeps changing".into(), "find that writer in the audit log"),
    };
    Failure::new(
        Reason::Conflict,
        format!("{who} {}, so repairs are backing off; {way_out}", plan.at),
    )
}
