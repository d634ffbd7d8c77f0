//! The changes for a rollout's hooks: running each, waiting for its result, and deleting it by its policy.

use serde_json::Value;

use super::progress::target_name;
use super::schedule::{EarlierRuns, HookObservation, Schedule, Scheduled};
use super::{
    Approval, BY_RULE, Change, ChangeSet, Found, Hold, HookState, Operation, Planner, Role,
    RolloutPhase, RolloutStatus, RolloutStep, Settled, State, Write, unplanned,
};
use crate::kubernetes::health::Stabilizing;
use crate::kubernetes::hook::{DeleteWhen, Dialect, is_hook};
use crate::kubernetes::{self, Keep, job, managers};
use crate::render::truncate;
use crate::{
    Action, Basis, Failure, HookPlan, InventoryState, Live, Managers, Mark, Memo, Method,
    Preconditions, Prediction, Reason, Record, Ref, ResourcePlan, Step, Unhealthy,
};

pub(super) const MAX_MESSAGE_BYTES: usize = 1024;

/// Enters the result of each hook that has begun in `schedule`.
pub(super) fn note_results(schedule: &mut Schedule, observations: &[HookObservation]) {
    for (hook, observation) in schedule.hooks.iter().zip(observations) {
        let HookObservation::Begun { id, live, result } = observation else { continue };
        let run = schedule.status.run_mut(hook.step(), &hook.desired.at);
        if matches!(run.state, HookState::Starting | HookState::Running) {
            (run.state, run.message) = match result {
                Ok(()) => (HookState::Succeeded, None),
                Err(Unhealthy::Progressing { .. }) => (HookState::Running, None),
                Err(Unhealthy::Failed(failure)) => {
                    (HookState::Failed, Some(truncate(&failure.message, MAX_MESSAGE_BYTES)))
                }
            };
        }
        run.id = live.is_some().then(|| id.clone());
        // A run that release 0.1.0 has begun makes this a rollout that can fail, and be retried.
        if result.is_err() {
            schedule.status.advance_to(RolloutPhase::Preparing);
        }
    }
}

impl Planner<'_> {
    /// One change for each hook that has not succeeded, and for each that is to be deleted now.
    pub(super) fn hooks(
        &self,
        schedule: &Schedule,
        observations: Vec<HookObservation>,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        for (hook, observation) in schedule.hooks.iter().zip(observations) {
            let (at, stage) = (&hook.desired.at, hook.desired.stage);
            let run = schedule.status.run_of(hook.step(), at);
            let unfinished = match (&observation, run.map(|run| run.state)) {
                (_, Some(HookState::Failed)) => {
                    Some(failed(hook, schedule, run.and_then(|run| run.message.as_deref())))
                }
                (HookObservation::Begun { result, .. }, Some(HookState::Running)) => result
                    .clone()
                    .err()
                    .map(|it| it.context(format!("its {} hook runs", hook.event))),
                _ => None,
            };
            changes.extend(unfinished.map(|cause| Change {
                plan: ResourcePlan::new(at.clone(), Action::Unchanged),
                stage,
                role: Role::Hook,
                found: Found::Settled(Settled::of_result(Err(cause))),
                state: State::InSync,
            }));
            changes.extend(match observation {
                HookObservation::NotRead => None,
                HookObservation::Unreadable(failure) => Some(unknown(hook, failure)),
                HookObservation::NotBegun { live, prediction } => {
                    Some(self.run(hook, schedule, live, prediction))
                }
                HookObservation::Begun { live, .. } => live
                    .filter(|live| schedule.is_spent(hook) && !hook.must_stay(live))
                    .map(|live| self.clean_up(hook, live)),
            });
        }
        changes
    }

    /// The change that runs `hook`. `live` is the object that has its name now.
    fn run(
        &self,
        hook: &Scheduled,
        schedule: &Schedule,
        live: Option<Live>,
        prediction: Result<Box<Prediction>, Failure>,
    ) -> Change {
        let (desired, has_begun) = (&hook.desired, schedule.status.has_begun());
        let replaces = live.as_ref().is_some_and(|live| hook.replaces(live));
        let estimate =
            || Prediction { basis: Basis::Estimated, ..Prediction::of(desired.doc.clone()) };
        // A hook may be refused now for want of what an earlier step brings, so once the rollout has begun only its
        // real write counts. An object that is deleted first may be refused a change that its successor is not.
        let is_in_place_dry_run = replaces && desired.allowed == Method::InPlace;
        let mut prediction = match prediction {
            Ok(prediction) if prediction.basis == Basis::Malformed => *prediction,
            Ok(prediction)
                if prediction.refusal.is_some() && (has_begun || is_in_place_dry_run) =>
            {
                estimate()
            }
            Ok(prediction) => *prediction,
            Err(_) if has_begun => estimate(),
            Err(failure) => return unknown(hook, failure),
        };
        prediction.method = if replaces { Method::Replace } else { Method::InPlace };
        let step = Step { desired: desired.clone(), live, record: None, prediction };
        let mut plan = hook.plan(&step);
        let stranger = step.live.as_ref().filter(|live| !schedule.may_take(live));
        plan.adopt = stranger.is_some();
        plan.preconditions = Preconditions::of(&plan, stranger);
        plan.preconditions.cover_masked(desired);

        let of_stranger =
            stranger.map(|_| "something that is no hook of this Bundle has its name".to_owned());
        // An owner's own secrets may go with it, as its data may.
        let doubt = desired
            .doubt
            .as_ref()
            .filter(|_| !schedule.is_deletion())
            .and_then(|it| it.about(&plan));
        plan.warnings.extend(doubt.clone());
        let of_restore = match schedule.earlier_runs {
            EarlierRuns::Unknown => Some("the Bundle's status was lost, so this hook may have run already".into()),
            EarlierRuns::InInventory if self.inventory.get(&desired.at).is_some() => {
                Some("an earlier release of Chary has run a hook of this name, which may have been this one".into())
            }
            EarlierRuns::InInventory | EarlierRuns::None => None,
        };
        let by_rule = (self.policy.approval == Approval::Required).then(|| BY_RULE.into());
        let approval = of_stranger.or(doubt).or(of_restore).or(by_rule);
        let (found, operation) = (step.live.clone().into(), Operation::Run(step.into()));
        let mut change = Change {
            state: self.policy.state_of(&plan, Write { operation, approval }),
            plan,
            stage: desired.stage,
            role: Role::Hook,
            found,
        };
        // Nobody is asked in a deletion.
        if let Some(why) = change.approval().filter(|_| schedule.is_deletion()) {
            change.refuse(Failure::new(Reason::Conflict, format!("{}: {why}", desired.at)));
        }
        change
    }

    /// The change that shows a new hook for the Bundle's deletion. Nobody is asked in a deletion, so a revision that
    /// changes nothing else would otherwise get it past `approval: Required`.
    pub(super) fn announce(&self, hook: &Scheduled) -> Change {
        let desired = hook.desired.clone();
        let prediction =
            Prediction { basis: Basis::Estimated, ..Prediction::of(desired.doc.clone()) };
        let step = Step { desired, live: None, record: None, prediction };
        let mut plan = hook.plan(&step);
        plan.warnings.push("it runs only when the Bundle is deleted".into());
        let write =
            Write { operation: Operation::Run(step.into()), approval: Some(BY_RULE.into()) };
        let state = self.policy.state_of(&plan, write);
        Change {
            plan,
            stage: hook.desired.stage,
            role: Role::DeleteHook,
            found: Found::Nothing,
            state,
        }
    }

    fn clean_up(&self, hook: &Scheduled, live: Live) -> Change {
        let plan = ResourcePlan::new(hook.desired.at.clone(), Action::Unchanged);
        let state = match self.policy.mode.allows(Action::Delete) {
            true => State::Due(Write { operation: Operation::CleanUp, approval: None }),
            false => State::InSync,
        };
        Change {
            plan,
            stage: hook.desired.stage,
            role: Role::Hook,
            found: Found::Live(live),
            state,
        }
    }
}

fn unknown(hook: &Scheduled, failure: Failure) -> Change {
    let change =
        unplanned(&hook.desired.at, Action::Run, hook.desired.stage, None, State::Unknown(failure));
    Change { role: Role::Hook, ..change }
}

/// The failure of a hook that has ended with `message`, with the way to its log and the way out.
fn failed(hook: &Scheduled, schedule: &Schedule, message: Option<&str>) -> Unhealthy {
    let Ref { kind, namespace, name, .. } = &hook.desired.at;
    let log = match hook.is_deleted(DeleteWhen::Failed) {
        true => {
            "Its delete policy removes it with its log; without that policy the log is shown by"
        }
        false => "Its log is shown by",
    };
    let way_out = match schedule.is_deletion() {
        true => "",
        false => ". A new revision or `chary bundle retry` runs the hooks again",
    };
    let message = format!(
        "its {} hook has failed: {}. {log} `kubectl logs -n {} {}/{name} --all-containers`{way_out}",
        hook.event,
        message.unwrap_or_default().trim_end_matches('.'),
        namespace.as_deref().unwrap_or_default(),
        kind.to_lowercase(),
    );
    Failure::invalid(message).labelled("Unhealthy").into()
}

impl Schedule {
    /// Whether `live`, which has a hook's name, is what an earlier run has left: of this Bundle, or of the tool that
    /// it was adopted from.
    fn may_take(&self, live: &Live) -> bool {
        let object = live.whole.expose();
        let is_of_another = || managers::writers(object).any(|name| name.starts_with("chary/"));
        live.mark == Mark::Ours || (self.is_adopted && is_hook(object) && !is_of_another())
    }

    /// Whether a delete policy removes the object of `hook` now. A hook that has succeeded may still be needed by the
    /// others: under Helm by those of its event, and under Argo CD by all.
    fn is_spent(&self, hook: &Scheduled) -> bool {
        let state =
            |hook: &Scheduled| Some(self.status.run_of(hook.step(), &hook.desired.at)?.state);
        let has_failed = self.status.hooks.iter().any(|run| run.state == HookState::Failed);
        let mut others =
            self.hooks.iter().filter(|other| match (hook.rules.dialect, other.step()) {
                (_, RolloutStep::SyncFail) => has_failed,
                (Dialect::ArgoCd, _) => !has_failed,
                (Dialect::Helm, step) => !has_failed && step == hook.step(),
            });
        match state(hook) {
            Some(HookState::Failed) => hook.is_deleted(DeleteWhen::Failed),
            Some(HookState::Succeeded) => {
                hook.is_deleted(DeleteWhen::Succeeded)
                    && others.all(|it| {
                        matches!(state(it), Some(HookState::Succeeded | HookState::Failed))
                    })
            }
            _ => false,
        }
    }
}

impl Scheduled {
    /// Whether `live` is deleted before this hook is created. A Job or Pod could not run otherwise. Any other is
    /// updated in place if it is marked to stay, or has paths that the Bundle ignores.
    fn replaces(&self, live: &Live) -> bool {
        let is_deleted = [DeleteWhen::BeforeCreation, DeleteWhen::Succeeded]
            .into_iter()
            .any(|when| self.is_deleted(when));
        job::runs_to_an_end(&self.desired.at)
            || (is_deleted && !self.must_stay(live) && self.desired.ignore.is_empty())
    }

    fn must_stay(&self, live: &Live) -> bool {
        !job::runs_to_an_end(&self.desired.at)
            && matches!(Keep::by_marks(live.whole.expose()), Some(Keep::Always(_)))
    }

    /// What a person is shown. A Job is shown whole, and any other hook as a change of the object that is there.
    fn plan(&self, Step { desired, live, prediction, .. }: &Step) -> ResourcePlan {
        let (at, replaces) = (desired.at.clone(), prediction.method == Method::Replace);
        let manifest = kubernetes::as_it_is_stored(&desired.doc);
        let compared = live.as_ref().filter(|_| !job::runs_to_an_end(&at));
        let mut after = match prediction.basis {
            Basis::Validated if compared.is_some() && prediction.refusal.is_none() => {
                prediction.after.clone()
            }
            _ => manifest.clone(),
        };
        // The dry run was made in place, and so has kept the keys that others have added.
        if replaces && let Some(Value::Object(data)) = after.expose_mut().get_mut("data") {
            data.retain(|key, _| manifest.expose()["data"].get(key).is_some());
        }
        let before = compared.map(|live| (&live.content, &live.managers));
        let mut plan = ResourcePlan::between(at, before, Some((&after, &Managers::default())));
        plan.before = plan.before.or(compared.map(|live| live.content.shown().into()));
        plan.after = plan.after.or_else(|| Some(after.shown().into()));
        let plan = ResourcePlan {
            action: Action::Run,
            hook: Some(HookPlan {
                event: self.event.into(),
                containers: kubernetes::pods::containers(&manifest.shown()),
                replaces,
            }),
            blocked: prediction.refusal.as_ref().map(Into::into),
            warnings: prediction.warnings.clone(),
            findings: prediction.findings.clone(),
            ..plan
        };
        plan.with_effects()
    }
}

/// How the executor moves a rollout on.
impl ChangeSet {
    /// Records that the changes which are due are about to be made.
    pub fn begin_rollout(&mut self) {
        let Some(rollout) = &mut self.rollout else { return };
        for change in self.changes.iter().filter(|it| it.is_due()) {
            let is_preparing = change.stage.step < RolloutStep::Waves
                || change.stage.step == RolloutStep::SyncFail
                || change.plan.action == Action::Unchanged;
            rollout.advance_to(if is_preparing {
                RolloutPhase::Preparing
            } else {
                RolloutPhase::Applying
            });
            let workload = change
                .step()
                .and_then(|step| Stabilizing::after(&change.plan, step.desired.doc.expose()));
            rollout.stabilizing.extend(workload.map(|it| (target_name(change.at()), it)));
            if change.plan.action == Action::Run {
                let run = rollout.run_mut(change.stage.step, change.at());
                run.started_at = Some(self.policy.now);
                (run.state, run.id) =
                    (HookState::Starting, change.live().map(|live| live.id.clone()));
            }
        }
    }

    /// Records that the hook of the change at `position` has been written, or deleted by its policy.
    pub fn note_hook_written(&mut self, position: usize) {
        let (Some(rollout), Some(change)) = (&mut self.rollout, self.changes.get(position)) else {
            return;
        };
        let (at, id) = (change.at(), change.live().map(|live| live.id.clone()));
        let run = rollout.run_mut(change.stage.step, at);
        run.id.clone_from(&id);
        if change.plan.action != Action::Run {
            return;
        }
        run.state = if job::runs_to_an_end(at) { HookState::Running } else { HookState::Succeeded };
        // If the resource is an ordinary target too, the object that the hook has made is that target from now on.
        if self.changes.iter().any(|it| !it.is_hook() && !it.is_prune() && it.at().same_target(at))
        {
            let state = match self.inventory.get(at).map(|record| record.state) {
                Some(InventoryState::Adopted) => InventoryState::Adopted,
                _ => InventoryState::Created,
            };
            self.inventory.insert(Record {
                at: at.clone(),
                id,
                state,
                place: self.place.clone(),
                memo: Memo::new(),
                applied: None,
            });
        }
    }

    /// Ends the rollout if nothing is left to do.
    pub fn end_rollout(&mut self) {
        if let Some(rollout) = &mut self.rollout
            && !self.changes.iter().any(|it| it.is_hook() || it.is_left())
        {
            rollout.advance_to(RolloutPhase::Applied);
        }
    }

    /// The rollout for the status, once it has begun.
    pub fn begun_rollout(&self) -> Option<&RolloutStatus> {
        self.rollout.as_ref().filter(|rollout| rollout.phase != RolloutPhase::Planned)
    }

    /// The rollout that the status is to have: this one, or the last until this one has begun.
    pub fn stored_rollout(&self) -> Option<&RolloutStatus> {
        self.begun_rollout().or(self.last_rollout.as_ref())
    }

    /// Leaves out the hooks for a failure once nothing can fail any more, and holds every hook back if the mode
    /// holds back a part of the rollout: a migration must not run for an update that is not made.
    pub(super) fn restrict_hooks(&mut self) {
        let is_for_failure =
            |it: &Change| it.stage.step == RolloutStep::SyncFail && it.plan.action == Action::Run;
        let can_fail = |it: &Change| !is_for_failure(it) && (it.is_hook() || it.is_left());
        if !self.changes.iter().any(can_fail) {
            self.changes.retain(|it| !is_for_failure(it));
        }
        if self.changes.iter().any(|it| matches!(it.hold(), Some(Hold::Mode(_)))) {
            let hooks = self
                .changes
                .iter_mut()
                .filter(|it| it.plan.action == Action::Run && it.failure().is_none());
            hooks.for_each(|it| it.hold_back(Hold::Mode(self.policy.mode)));
        }
    }
}
