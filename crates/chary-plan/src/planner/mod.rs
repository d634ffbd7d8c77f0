//! The one planner. Nothing else knows modes, approval, adoption, pruning or order.

mod application;
mod approval_policy;
mod change;
mod change_set;
mod draft;
mod heading;
mod history;
mod hooks;
mod observation;
mod policy;
mod progress;
mod prune;
mod repair;
mod replacement;
mod result;
mod rivals;
mod rollout;
mod schedule;
mod stage;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::approval_policy::{AllowRule, AllowedAction, ApprovalPolicy};
pub use self::change::{Change, Hold, Operation, State, Write};
use self::change::{Found, Role};
pub use self::change_set::ChangeSet;
pub use self::draft::Draft;
pub use self::heading::Provenance;
pub use self::history::History;
pub use self::observation::{Observation, Observed, Review, Settled};
pub use self::policy::{
    Approval, DeletionPolicy, Goal, Mode, PlannedBy, Policy, PruneRule, Strategy, Succession,
    TargetSet,
};
pub use self::progress::{
    FailedRevision, HookRun, HookState, Occasion, RolloutGoal, RolloutPhase, RolloutResult,
    RolloutStatus,
};
pub use self::rivals::CORRECT_THE_MANIFEST;
pub use self::rollout::{Approvals, Approved, ApprovedRun, Permit, Rejection, Rollout};
pub use self::schedule::{Hook, HookObservation, Inquiry, RolloutRequest, Schedule, Scheduled};
pub use self::stage::{Phase, RolloutStep, Stage};
use crate::kubernetes::job::{self, Absence, Ending};
use crate::schema::Class;
use crate::{
    Action, Basis, Desired, Failure, Inventory, Live, Mark, Memo, Preconditions, Prediction,
    Reason, Record, Ref, ResourcePlan, Step, kubernetes, manifest_digest,
};

/// Why a change waits, if nothing about the change itself calls for a person.
const BY_RULE: &str = "spec.approval is Required";

/// What it takes to get from `observed` to `desired`, as far as `policy` allows.
///
/// `observed` has each desired target, and each of [`Policy::prunable`]. One that it lacks counts as
/// unreadable, never as absent.
pub fn plan(
    desired: &[Desired],
    observed: &Observed,
    inventory: &Inventory,
    policy: &Policy,
) -> Draft {
    plan_rollout(desired, observed, inventory, policy, None)
}

/// As [`plan`], with a rollout's hooks and what was observed of each.
pub fn plan_rollout(
    desired: &[Desired],
    observed: &Observed,
    inventory: &Inventory,
    policy: &Policy,
    hooks: Option<(Schedule, Vec<HookObservation>)>,
) -> Draft {
    let (mut schedule, of_hooks) = hooks.unzip();
    let of_hooks = of_hooks.unwrap_or_default();
    schedule.iter_mut().for_each(|schedule| hooks::note_results(schedule, &of_hooks));
    let has_lost_status = policy.strategy.has_owner()
        && inventory.iter().next().is_none()
        && (policy.has_lost_status || observed.bears_our_mark(desired));
    let mut planner = Planner {
        observed,
        policy,
        schedule: schedule.as_ref(),
        has_lost_status,
        inventory: inventory.clone(),
    };
    let mut changes: Vec<_> = desired.iter().map(|it| planner.apply(it)).collect();
    changes.extend(schedule.as_ref().map(|it| planner.hooks(it, of_hooks)).unwrap_or_default());
    changes.extend(policy.unwanted(desired, inventory).filter_map(|it| planner.prune(it)));
    if let Some(schedule) = schedule.as_ref().filter(|_| !changes.iter().any(Change::is_left)) {
        changes.extend(schedule.new_delete_hooks.iter().map(|hook| planner.announce(hook)));
    }
    // An observer keeps its inventory unchanged, so that it still owns those targets when its mode is Manage again.
    let inventory =
        if policy.mode == Mode::Observe { inventory.clone() } else { planner.inventory };
    let mut set = ChangeSet {
        place: observed.place.clone(),
        changes,
        inventory,
        policy: policy.clone(),
        last_rollout: schedule.as_mut().and_then(|it| it.last.take()),
        provenance: schedule.as_ref().map(|it| it.provenance.clone()).unwrap_or_default(),
        rollout: schedule.map(|it| it.status),
        approval_cause: None,
    };
    set.restrict_hooks();
    set.judge_stability();
    let has_findings = |it: &Observation| matches!(it, Observation::Predicted { review, .. } if !review.findings.is_empty());
    let reviewed = observed.targets.iter().filter(|(_, it)| has_findings(it)).map(|(at, _)| at);
    Draft::new(set, reviewed.collect())
}

/// The state of one call of [`plan`]. It corrects its copy of the inventory as it goes.
struct Planner<'a> {
    observed: &'a Observed,
    policy: &'a Policy,
    schedule: Option<&'a Schedule>,
    has_lost_status: bool,
    inventory: Inventory,
}

impl Planner<'_> {
    /// The change for a desired target. If it needs none, its manifest counts as applied from now on.
    fn apply(&mut self, desired: &Desired) -> Change {
        let digest = repair::applied_digest(desired, self.policy.key.as_ref());
        let record = self.inventory.get(&desired.at).filter(|it| it.place == self.observed.place);
        let was_applied = digest.is_some() && record.is_some_and(|it| it.applied == digest);
        let change =
            self.change_for(desired, if was_applied { Role::Repair } else { Role::Target });
        if !was_applied
            && change.is_in_sync()
            && let Some(record) = self.inventory.get(&desired.at)
        {
            self.inventory.insert(Record { applied: digest, ..record.clone() });
        }
        change
    }

    fn change_for(&mut self, desired: &Desired, role: Role) -> Change {
        let at = &desired.at;
        let stage = self.stage_of(desired);
        let unplanned =
            |action, live: Option<&Live>, state| unplanned(at, action, stage, live, state);
        let (live, prediction, review) = match self.observed.targets.get(at) {
            Some(Observation::Predicted { live, prediction, review }) => (live, prediction, review),
            Some(Observation::Settled(known)) => return settled(desired, known.clone()),
            Some(Observation::Waiting(earlier)) => {
                return unplanned(Action::Update, None, State::Waiting(earlier.clone()));
            }
            Some(Observation::Unpredictable(live, failure)) => {
                let action = if live.is_some() { Action::Update } else { Action::Create };
                return unplanned(action, live.as_ref(), State::Unknown(failure.clone()));
            }
            other => return unplanned(Action::Update, None, unreadable(at, other)),
        };
        let absence = live.is_none().then(|| self.absence(desired, prediction.ending.as_ref()));
        if let Some(Absence::Ran(health)) = absence {
            return settled(desired, Settled::of_result(health));
        }
        let mut step = Step {
            desired: desired.clone(),
            live: live.clone(),
            record: self.inventory.get(at).cloned(),
            prediction: (**prediction).clone(),
        };
        // A manifest that only names its target is not meant to create it.
        if live.is_none()
            && !self.policy.mode.allows(Action::Create)
            && kubernetes::is_identity_only(desired.doc.expose())
        {
            step.prediction = Prediction::default();
        }
        let mut plan = step.plan();
        let written = (plan.action == Action::Unchanged).then_some(desired);
        live.iter().for_each(|live| self.correct_record(at, live, written, &prediction.memo));
        plan.adopt = live.as_ref().is_some_and(|live| !self.is_ours(live, step.record.as_ref()));
        // A refused dry run gives no diff, but proves that the target differs, unless the server refuses every write.
        let is_refused =
            prediction.refusal.as_ref().is_some_and(|it| it.reason != Reason::Unsupported);
        if is_refused && plan.action == Action::Unchanged {
            plan.action = Action::Update;
        }
        let is_after_hook = self.schedule.is_some_and(|it| it.status.has_hook_at(at))
            && matches!(plan.action, Action::Create | Action::Update)
            && !plan.adopt;
        let is_replacing = replacement::is_under_way(&step);
        let role = match role {
            _ if is_after_hook || is_replacing => Role::FollowUp,
            _ if plan.adopt => Role::Target,
            role => role,
        };
        let mut approval = None;
        if (plan.action != Action::Unchanged || plan.adopt) && role != Role::FollowUp {
            let doubt = self.doubt(desired, &plan).filter(|_| role != Role::Repair);
            plan.warnings.extend(doubt.clone());
            let may_have_run = matches!(absence, Some(Absence::MayHaveRun))
                .then(|| "the Job is gone, and whether it has succeeded is not known, so it would run again".into());
            approval = (self.moved(&step).or(review.hold.clone()))
                .or(live.as_ref().and_then(foreign))
                .or(doubt.filter(|_| self.policy.strategy.has_owner()))
                .or(may_have_run)
                .or(self.policy.approval_by_rule(&plan))
                .or(prediction.hold.clone());
            let findings =
                if review.findings.is_empty() { &prediction.findings } else { &review.findings };
            plan.findings.clone_from(findings);
        }
        plan = plan.with_effects();
        if self.policy.strategy == Strategy::Kubectl {
            plan = as_kubectl_user_sees_it(plan, &step);
        } else if kubernetes::pods::makes_pods(at) {
            plan = without_defaults(plan, &step);
        }
        plan.preconditions = Preconditions::of(&plan, live.as_ref());
        // An estimate's values may differ from the server's, so a saved plan is compared by the manifest instead.
        plan.preconditions.manifest = (!plan.validated).then(|| manifest_digest(desired));
        if plan.action != Action::Unchanged {
            plan.preconditions.cover_masked(desired);
        }
        let needs_write = plan.action != Action::Unchanged || plan.adopt || prediction.rewrite;
        let is_allowed = self.policy.mode.allows(plan.action);
        // A write that changes no content is left out of the plan if the mode forbids it.
        let state = if needs_write && (is_allowed || plan.action != Action::Unchanged) {
            self.policy
                .state_of(&plan, Write { operation: Operation::Apply(step.into()), approval })
        } else {
            State::InSync
        };
        let mut change = Change { plan, stage, role, found: live.clone().into(), state };
        if is_replacing && live.is_some() && change.is_due() {
            change.await_finalizers();
        }
        change
    }

    /// In a rollout, a target that does not exist yet may go ahead of its stage.
    fn stage_of(&self, desired: &Desired) -> Stage {
        let is_new = matches!(
            self.observed.targets.get(&desired.at),
            Some(Observation::Predicted { live: None, .. })
        );
        let is_a_hook_too =
            |it: &Schedule| it.hooks.iter().any(|hook| hook.desired.at.same_target(&desired.at));
        let schedule = self.schedule.filter(|it| is_new && !is_a_hook_too(it));
        schedule.and_then(|it| desired.stage.if_new(it.has_pre_hooks())).unwrap_or(desired.stage)
    }

    /// What the inventory says of the absent target `desired`, once `ending` is noted in it.
    fn absence(&mut self, desired: &Desired, ending: Option<&Ending>) -> Absence {
        if !job::is_job(&desired.at) {
            return Absence::Due;
        }
        let place = &self.observed.place;
        let recorded = self.inventory.get(&desired.at).filter(|it| it.place == *place).cloned();
        let of_lost_status =
            || self.has_lost_status.then(|| job::of_lost_status(desired, place.clone()));
        let Some(mut record) = recorded.or_else(of_lost_status) else { return Absence::Due };
        ending.into_iter().for_each(|ending| ending.note_in(&mut record.memo));
        let absence = job::absence(desired, &record);
        self.inventory.insert(record);
        absence
    }

    /// Why a Secret's new value may not be meant. Going back to a value that was rolled out is meant.
    fn doubt(&self, desired: &Desired, plan: &ResourcePlan) -> Option<String> {
        let is_repair = self.schedule.is_some_and(|it| it.status.is_applied());
        desired.doubt.as_ref().filter(|_| !is_repair)?.about(plan)
    }

    fn is_ours(&self, live: &Live, record: Option<&Record>) -> bool {
        self.policy.strategy == Strategy::Kubectl || live.is_ours(record)
    }

    /// Corrects the inventory's record of `at`, which may be wrong after a crash, a lost reply or a lost status.
    /// `written` is the target's manifest, if the target is as that says.
    fn correct_record(&mut self, at: &Ref, live: &Live, written: Option<&Desired>, noted: &Memo) {
        let (record, place) = (self.inventory.get(at), &self.observed.place);
        if self.is_ours(live, record) {
            let mut memo = record.map(|record| record.memo.clone()).unwrap_or_default();
            memo.extend(noted.clone());
            job::note(live.whole.expose(), written, &mut memo);
            self.inventory.confirm(at, &live.id, place.clone(), memo);
        } else if record.is_some_and(|record| record.place == *place) {
            // The recorded target is gone, and a stranger's target has its name.
            self.inventory.remove(at);
        }
    }

    /// Why `step` must be approved, if the spec now leads to another cluster or gateway. A live target with the
    /// recorded id proves that the place is the same under a new name.
    fn moved(&self, step: &Step) -> Option<String> {
        let record = step.record.as_ref().filter(|record| record.place != self.observed.place)?;
        (!step.live.as_ref().is_some_and(|live| record.has_id(&live.id))).then(|| {
            "it now leads to a different cluster or gateway, and what was written to the old one stays there"
                .into()
        })
    }
}

impl Policy {
    fn approval_by_rule(&self, plan: &ResourcePlan) -> Option<String> {
        match (plan.action, self.approval) {
            (Action::Unchanged, _) => None,
            (Action::Replace, _) if self.strategy.has_owner() => {
                Some("an immutable field changes, so it is deleted and created again".into())
            }
            _ if plan.adopt => Some("it exists already, and taking it over would change it".into()),
            (_, Approval::Required) => Some(BY_RULE.into()),
            (_, Approval::Automatic) => None,
        }
    }

    /// Whether `write` is due, or what stands in its way.
    fn state_of(&self, plan: &ResourcePlan, write: Write) -> State {
        let prediction = write.operation.step().map(|step| &step.prediction);
        let is_forbidden = !self.mode.allows(plan.action);
        let is_repair = !plan.adopt && matches!(plan.action, Action::Create | Action::Update);
        let is_malformed = prediction.is_some_and(|it| it.basis == Basis::Malformed);
        let by = match prediction.and_then(|it| it.refusal.clone()) {
            // An observer does not mind that the server takes no writes, or that the target's namespace is missing.
            None | Some(Failure { reason: Reason::Unsupported | Reason::NotFound, .. })
                if is_forbidden =>
            {
                Hold::Mode(self.mode)
            }
            Some(refusal) if is_forbidden && !is_malformed => Hold::WouldBeRefused(refusal),
            Some(failure) => return State::Refused { write, failure },
            None if write.approval.is_some() => Hold::Approval,
            None if is_repair && self.backing_off.contains(&plan.at) => Hold::Backoff,
            None => return State::Due(write),
        };
        State::Held { write, by }
    }
}

/// Why taking `live` over must be approved, even with no diff.
fn foreign(live: &Live) -> Option<String> {
    (live.mark == Mark::Foreign)
        .then(|| "another installation of Chary manages it, or last did".into())
}

fn settled(desired: &Desired, known: Settled) -> Change {
    let plan = ResourcePlan::new(desired.at.clone(), Action::Unchanged);
    Change {
        plan,
        stage: desired.stage,
        role: Role::Target,
        found: Found::Settled(known),
        state: State::InSync,
    }
}

/// The change for a target that could not be compared with what is desired.
fn unplanned(at: &Ref, action: Action, stage: Stage, live: Option<&Live>, state: State) -> Change {
    let mut plan = ResourcePlan::new(at.clone(), action);
    if let State::Unknown(failure) = &state {
        plan.blocked = Some(failure.into());
    }
    Change { plan, stage, role: Role::Target, found: live.cloned().into(), state }
}

fn unreadable(at: &Ref, observation: Option<&Observation>) -> State {
    let unseen = || Failure::new(Reason::Internal, format!("{at} was not looked at"));
    State::Unknown(observation.and_then(Observation::failure).cloned().unwrap_or_else(unseen))
}

/// `plan` without what the author of a manifest did not ask about: a new resource's defaults, safe changes
/// to a schema, and ignored paths.
fn as_kubectl_user_sees_it(plan: ResourcePlan, step: &Step) -> ResourcePlan {
    let mut plan = without_defaults(plan, step);
    plan.findings.retain(|finding| finding.class != Class::Safe);
    plan.without(&step.desired.ignore)
}

/// `plan` with only those fields of a new resource that its manifest has.
fn without_defaults(mut plan: ResourcePlan, step: &Step) -> ResourcePlan {
    let (manifest, after) = (step.desired.doc.expose(), &step.prediction.after);
    if plan.action == Action::Create && plan.after.is_some() && !kubernetes::is_secret(manifest) {
        let mut asked = after.clone();
        keep_asked(asked.expose_mut(), manifest);
        let asked = Some((&asked, &step.prediction.managers));
        plan.changes = ResourcePlan::between(plan.at.clone(), None, asked).changes;
    }
    plan
}

fn keep_asked(created: &mut Value, asked: &Value) {
    match (created, asked) {
        (Value::Object(created), Value::Object(asked)) => created.retain(|name, field| {
            asked.get(name).map(|asked| keep_asked(field, asked)).is_some()
                || field == kubernetes::ASSIGNED
        }),
        (Value::Array(created), Value::Array(asked)) if created.len() == asked.len() => {
            created.iter_mut().zip(asked).for_each(|(created, asked)| keep_asked(created, asked));
        }
        _ => {}
    }
}
