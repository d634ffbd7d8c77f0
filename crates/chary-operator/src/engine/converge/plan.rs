//! Looking: what it would take for each target to be as wanted. No target is written here.

use chary_plan::{Action, Failure, Live, Reason, Record, Ref, ResourcePlan, Step, Target, Want};

use crate::engine::decide::{self, Need};
use crate::engine::outcome::{State, TargetOutcome};
use crate::engine::pass::Pass;
use crate::engine::{Wanted, inventory};

/// A target that moves while it is being planned gets this many looks.
const LOOKS: usize = 3;

pub(super) struct Planned {
    pub(super) outcome: TargetOutcome,
    pub(super) work: Work,
}

pub(super) enum Work {
    None,
    /// It waits for an earlier target.
    Later,
    Apply(Box<Step>),
    Prune(Record),
}

impl Planned {
    fn waiting(at: &Ref, earlier: &Ref) -> Self {
        let waiting = Failure::new(Reason::DependencyNotReady, format!("{at} waits for {earlier}"));
        Self::unread(at, None, waiting, Work::Later)
    }

    fn unread(at: &Ref, live: Option<Live>, failure: Failure, work: Work) -> Self {
        let plan = ResourcePlan::new(at.clone(), Action::Unchanged);
        Self {
            outcome: TargetOutcome {
                plan,
                need: Need::Nothing,
                hold: None,
                live,
                state: State::Unread(failure),
            },
            work,
        }
    }
}

impl Pass {
    pub(super) async fn plan(&mut self, target: &dyn Target, wanted: &Wanted) -> Vec<Planned> {
        let mut planned = Vec::new();
        for want in &wanted.targets {
            let next = match want.after.as_ref().filter(|it| !self.stands_as_ours(it, &planned)) {
                Some(earlier) => Planned::waiting(&want.at, earlier),
                None => self.plan_want(target, want).await,
            };
            planned.push(next);
        }
        let is_wanted = |at: &Ref| {
            wanted
                .targets
                .iter()
                .map(|want| &want.at)
                .chain(&wanted.kept)
                .any(|it| it.same_target(at))
        };
        for record in inventory::records(&self.ledger.status.common)
            .into_iter()
            .filter(|record| !is_wanted(&record.at))
        {
            planned.extend(self.plan_prune(target, record).await);
        }
        planned
    }

    /// The record alone is not enough: ours may be gone, and a stranger's have its name.
    fn stands_as_ours(&self, at: &Ref, planned: &[Planned]) -> bool {
        let record = inventory::find(&self.ledger.status.common, at);
        let seen = planned.iter().find(|it| it.outcome.plan.at.same_target(at));
        let live = seen.and_then(|it| it.outcome.live.as_ref());
        record.zip(live).is_some_and(|(record, live)| record.id.as_ref() == Some(&live.id))
    }

    async fn plan_want(&mut self, target: &dyn Target, want: &Want) -> Planned {
        let status = &self.ledger.status.common;
        let (record, mut looks) = (inventory::find(status, &want.at), 1..LOOKS);
        loop {
            let live = match target.observe(&want.at, Some(want), record.as_ref()).await {
                Ok(live) => live,
                Err(failure) => return Planned::unread(&want.at, None, failure, Work::None),
            };
            match self.plan_against(target, want, live.clone(), record.clone()).await {
                Err(failure) if failure.reason == Reason::Progressing && looks.next().is_some() => {
                }
                Err(failure) => return Planned::unread(&want.at, live, failure, Work::None),
                Ok(planned) => return planned,
            }
        }
    }

    pub(super) async fn plan_against(
        &self,
        target: &dyn Target,
        want: &Want,
        live: Option<Live>,
        record: Option<Record>,
    ) -> Result<Planned, Failure> {
        let prediction = match target.predict(want, live.as_ref(), record.as_ref()).await {
            Err(refusal) if matches!(refusal.reason, Reason::Invalid | Reason::Unsupported) => {
                let after =
                    live.as_ref().map_or_else(Default::default, |live| live.content.clone());
                chary_plan::Prediction {
                    refusal: Some(refusal),
                    ..chary_plan::Prediction::of(after)
                }
            }
            prediction => prediction?,
        };
        let step = Step { want: want.clone(), live, record, prediction };
        let mut plan = step.plan();
        let need = need(&step, &plan);
        plan.adopt = need.adopts();
        if plan.action == Action::Unchanged && need.changes_content() {
            plan.action = Action::Update;
        }
        let mut hold = None;
        if need.changes_content() || need.adopts() {
            let review = self.kind.review(&step);
            let by_rule = || need.hold(self.inputs.policy().approval).map(Into::into);
            hold = moved(target, &step)
                .or(review.hold)
                .or_else(by_rule)
                .or(step.prediction.hold.clone());
            plan.findings = review.findings;
        }
        let outcome =
            TargetOutcome { plan, need, hold, live: step.live.clone(), state: State::Matches };
        Ok(Planned { outcome, work: Work::Apply(Box::new(step)) })
    }

    /// `None` if there is nothing to delete, and the record is forgotten.
    async fn plan_prune(&mut self, target: &dyn Target, record: Record) -> Option<Planned> {
        let live = match self.doomed(target, &record).await {
            Ok(Some(live)) => live,
            Ok(None) => {
                if self.inputs.may_write() {
                    inventory::forget(&mut self.ledger.status.common, &record.at);
                }
                return None;
            }
            Err(failure) => {
                let mut planned = Planned::unread(&record.at, None, failure, Work::None);
                planned.outcome.need = Need::Prune;
                return Some(planned);
            }
        };
        let (plan, need) = (ResourcePlan::new(record.at.clone(), Action::Delete), Need::Prune);
        let hold = need.hold(self.inputs.policy().approval).map(Into::into);
        Some(Planned {
            outcome: TargetOutcome { plan, need, hold, live: Some(live), state: State::Matches },
            work: Work::Prune(record),
        })
    }
}

fn need(step: &Step, plan: &ResourcePlan) -> Need {
    let Some(live) = &step.live else { return Need::Create };
    // A refused dry run leaves no diff, yet shows that there is one. A target that takes no writes does not.
    let is_refused = step
        .prediction
        .refusal
        .as_ref()
        .is_some_and(|refusal| refusal.reason != Reason::Unsupported);
    match (decide::is_ours(live, step.record.as_ref()), is_refused || !plan.changes.is_empty()) {
        (true, true) => Need::Update,
        (true, false) if step.prediction.rewrite => Need::Rewrite,
        (true, false) => Need::Nothing,
        (false, true) => Need::AdoptAndUpdate,
        (false, false) => Need::Adopt,
    }
}

/// Why it must be approved, if the spec now leads elsewhere. Finding the recorded id proves that it does not.
fn moved(target: &dyn Target, step: &Step) -> Option<String> {
    let record = step.record.as_ref().filter(|record| record.place != target.place())?;
    let is_same_target =
        step.live.as_ref().is_some_and(|live| record.id.as_ref() == Some(&live.id));
    (!is_same_target).then(|| {
        "it now leads to a different cluster or gateway, and what was written to the old one stays there"
            .into()
    })
}
