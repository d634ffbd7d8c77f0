//! Which hooks a rollout runs, in which order, and what has to be read of each.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::application::is_running;
use super::history::Presence;
use super::progress::job_or_pod;
use super::stage::kind_rank;
use super::{
    Approval, Goal, History, HookState, Mode, Observation, Observed, Occasion, Phase, Policy,
    Provenance, RolloutGoal, RolloutPhase, RolloutStatus, RolloutStep, Stage,
};
use crate::kubernetes::hook::{DeleteWhen, Dialect, HookRules};
use crate::kubernetes::{self, Keep, job};
use crate::{
    Desired, Failure, Health, Inventory, InventoryState, Live, Mark, Method, Prediction, Record,
    Ref,
};

/// A manifest that is run as a step of a rollout, and not kept in sync.
#[derive(Clone)]
pub struct Hook {
    pub desired: Desired,
    pub rules: HookRules,
}

/// What a Bundle asks of a rollout.
pub struct RolloutRequest {
    pub goal: RolloutGoal,
    pub history: History,
    pub provenance: Provenance,
    /// The hooks of all occasions.
    pub hooks: Vec<Hook>,
    /// After this long without progress, the rollout has failed.
    pub progress_deadline: Duration,
}

/// A rollout, and the hooks of its occasion in the order in which they run.
pub struct Schedule {
    pub(super) status: RolloutStatus,
    pub(super) provenance: Provenance,
    /// The stored rollout, if this one has not begun.
    pub(super) last: Option<RolloutStatus>,
    pub(super) hooks: Vec<Scheduled>,
    /// The hooks for the Bundle's deletion, if they have changed and that needs approval.
    pub(super) new_delete_hooks: Vec<Scheduled>,
    pub(super) is_adopted: bool,
    pub(super) earlier_runs: EarlierRuns,
}

/// What is known of hooks that may have run for this very revision before its rollout was stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EarlierRuns {
    /// No hook can have.
    None,
    /// Release 0.1.0 kept hooks as targets, so the inventory has those that it ran.
    InInventory,
    /// The status was lost, as in a restore.
    Unknown,
}

/// One run of a hook. The stage of `desired` is its place in the order.
pub struct Scheduled {
    pub desired: Desired,
    pub(super) rules: HookRules,
    pub(super) event: &'static str,
}

/// What was found out about one [`Scheduled`] hook.
pub enum HookObservation {
    /// The hook has ended, and has left nothing that is to be deleted.
    NotRead,
    Unreadable(Failure),
    /// The hook has not begun. `live` is the object that has its name now.
    NotBegun {
        live: Option<Live>,
        prediction: Result<Box<Prediction>, Failure>,
    },
    /// The hook's object has this `id`. `live` is missing if it is gone.
    Begun {
        id: String,
        live: Option<Live>,
        result: Health,
    },
}

/// What is to be found out about a hook, once the object with its name has been read.
pub enum Inquiry {
    /// Whether the hook could be written.
    Prediction,
    /// How the hook's object, which has this uid, is doing.
    Result(String),
    /// Nothing: the object with this uid has ended.
    Nothing(String),
    /// Whether an object was created since then, and has gone by its time to live.
    GoneSince(Timestamp),
}

impl RolloutRequest {
    /// `None` for a deletion that runs no hooks.
    pub fn schedule(
        &self,
        desired: &[Desired],
        observed: &Observed,
        inventory: &Inventory,
        policy: &Policy,
    ) -> Option<Schedule> {
        let (status, earlier_runs) = match policy.goal {
            Goal::Converge => self.rollout(desired, observed, inventory, policy),
            Goal::Deletion => {
                let mut status = self.history.deletion()?;
                // This is stored, since the next plan no longer sees the workload that was released.
                if !status.has_begun() && policy.leaves_a_workload(inventory) {
                    status.advance_to(RolloutPhase::Applied);
                }
                (status, EarlierRuns::None)
            }
        };
        let hooks = if status.is_applied() { Vec::new() } else { self.hooks_on(status.occasion) };
        let approved = self.history.last.as_ref().and_then(|last| last.goal.delete_hooks.as_ref());
        let asks = policy.approval == Approval::Required
            && policy.mode != Mode::Observe
            && !status.has_begun();
        let new_delete_hooks = match asks && status.goal.delete_hooks.as_ref() != approved {
            true => self.hooks_on(Occasion::Deletion),
            false => Vec::new(),
        };
        Some(Schedule {
            last: self.history.last.clone().filter(|_| !status.has_begun()),
            status,
            provenance: self.provenance.clone(),
            hooks,
            new_delete_hooks,
            is_adopted: self.history.is_adopted,
            earlier_runs,
        })
    }

    fn rollout(
        &self,
        desired: &[Desired],
        observed: &Observed,
        inventory: &Inventory,
        policy: &Policy,
    ) -> (RolloutStatus, EarlierRuns) {
        let mut history = self.history.clone();
        let restored = history.last.take_if(|last| last.phase == RolloutPhase::Restored);
        let is_written = inventory.iter().any(|it| it.state != InventoryState::Adopted);
        let earlier_runs = match () {
            _ if history.last.is_some() => EarlierRuns::None,
            _ if restored.is_some() => EarlierRuns::Unknown,
            _ if is_written => EarlierRuns::InInventory,
            _ if observed.bears_our_mark(desired)
                || (policy.has_lost_status && desired.is_empty()) =>
            {
                EarlierRuns::Unknown
            }
            _ => EarlierRuns::None,
        };
        // Only a Bundle that has written nothing can tell from the cluster that its revision has been rolled out.
        let has_no_past = match &restored {
            Some(restored) => restored.goal.has_content_of(&self.goal),
            None => {
                inventory.iter().next().is_none()
                    && (history.last.is_none() || policy.mode == Mode::Observe)
            }
        };
        let presence = match presence(desired, observed) {
            Presence::Complete if !has_no_past => Presence::Differing,
            // Release 0.1.0 was in the middle of an install if it has written something and applied no revision.
            Presence::Differing
                if earlier_runs == EarlierRuns::InInventory && self.goal.revision.is_some() =>
            {
                Presence::Absent
            }
            presence => presence,
        };
        let mut status = history.rollout_to(self.goal.clone(), presence);
        if earlier_runs == EarlierRuns::Unknown {
            status.advance_to(RolloutPhase::Restored);
        }
        (status, earlier_runs)
    }

    fn hooks_on(&self, occasion: Occasion) -> Vec<Scheduled> {
        let mut hooks = Vec::new();
        for Hook { desired, rules } in &self.hooks {
            // A Job cannot be run again in place. Any other hook is dry-run in place, which takes fewer rights.
            let allowed =
                if job::runs_to_an_end(&desired.at) { Method::Replace } else { Method::InPlace };
            for (event, stage) in rules.stages(desired.doc.expose(), occasion) {
                let desired = Desired { stage, allowed, ..desired.clone() };
                hooks.push(Scheduled { desired, rules: rules.clone(), event });
            }
        }
        hooks.sort_by_cached_key(Scheduled::order);
        hooks
    }
}

/// A workload shows that an application is there. Configuration alone may have been put there for its install.
fn presence(desired: &[Desired], observed: &Observed) -> Presence {
    let observations = || desired.iter().map(|it| (it, observed.targets.get(&it.at)));
    let is_settled = |it: &Observation| matches!(it, Observation::Settled(_));
    let exists =
        |it: Option<&Observation>| it.is_some_and(|it| is_settled(it) || it.live().is_some());
    let matches =
        |it: Option<&Observation>| it.is_some_and(|it| is_settled(it) || it.has_desired_content());
    let has_workload =
        observations().any(|(it, found)| it.stage.phase == Phase::Workloads && exists(found));
    let has_own = observed.bears_our_mark(desired);
    let has_all = observations().all(|(_, found)| exists(found))
        && desired.iter().any(|it| !kubernetes::is_container(&it.at));
    match has_workload || has_own || has_all {
        true if observations().all(|(_, found)| matches(found)) => Presence::Complete,
        true => Presence::Differing,
        false => Presence::Absent,
    }
}

impl Observed {
    /// Whether the owner has written one of `desired` that its deletion would not have left behind.
    pub(super) fn bears_our_mark(&self, desired: &[Desired]) -> bool {
        let targets = desired.iter().filter(|it| !kubernetes::is_container(&it.at));
        let mut found = targets.filter_map(|it| self.targets.get(&it.at)?.live());
        found.any(|live| {
            let object = live.whole.expose();
            live.mark == Mark::Ours
                && !live.is_terminating()
                && Keep::of(object).is_none()
                && !kubernetes::hook::is_hook(object)
        })
    }
}

impl Policy {
    /// Whether a deletion leaves a workload running, because it was adopted or another resource takes it over. A
    /// hook that cleans up would then destroy the data of an application that goes on.
    fn leaves_a_workload(&self, inventory: &Inventory) -> bool {
        let stays =
            |it: &&Record| !self.deletes(it) || self.spared.contains_key(&it.at.unversioned());
        inventory.iter().filter(stays).any(|it| Stage::of(&it.at).phase == Phase::Workloads)
    }
}

impl Scheduled {
    /// Helm goes by weight and then by name, and Argo CD by wave and then by kind.
    fn order(&self) -> impl Ord + use<> {
        let (at, rank) = (&self.desired.at, kind_rank(&self.desired.at));
        let by_kind = (self.rules.dialect == Dialect::ArgoCd).then_some(rank);
        (self.desired.stage, by_kind, at.name.clone(), rank, at.clone())
    }

    pub(super) fn step(&self) -> RolloutStep {
        self.desired.stage.step
    }

    /// Whether a delete policy removes this hook's object `when`. A CRD or Namespace would take others' objects along.
    pub(super) fn is_deleted(&self, when: DeleteWhen) -> bool {
        let is_kept = matches!(Keep::by_marks(self.desired.doc.expose()), Some(Keep::Always(_)));
        self.rules.deletes(when)
            && kubernetes::can_be_replaced(&self.desired.at)
            && (job::runs_to_an_end(&self.desired.at) || !is_kept)
    }
}

impl Schedule {
    pub fn hooks(&self) -> &[Scheduled] {
        &self.hooks
    }

    /// The hook of an earlier rollout that may still run, if this rollout has hooks that would wait for it.
    pub fn earlier_hook(&self) -> Option<Ref> {
        job_or_pod(self.status.earlier_hook.as_ref().filter(|_| !self.hooks.is_empty())?)
    }

    /// `live` is the object that has the name of the [earlier hook](Self::earlier_hook).
    pub fn note_earlier_hook(&mut self, live: Option<&Live>) {
        self.status.earlier_hook.take_if(|_| !live.is_some_and(is_running));
    }

    /// Whether the object with the name of `hook` has to be read.
    pub fn must_read(&self, hook: &Scheduled) -> bool {
        let Some(run) = self.status.run_of(hook.step(), &hook.desired.at) else { return true };
        match run.state {
            HookState::Starting | HookState::Running => true,
            HookState::Succeeded => run.id.is_some() && hook.is_deleted(DeleteWhen::Succeeded),
            HookState::Failed => run.id.is_some() && hook.is_deleted(DeleteWhen::Failed),
        }
    }

    /// `live` is the object that has the name of `hook`.
    pub fn inquiry(&self, hook: &Scheduled, live: Option<&Live>, inventory: &Inventory) -> Inquiry {
        let ours = live.filter(|live| live.mark == Mark::Ours);
        let begun = match self.status.run_of(hook.step(), &hook.desired.at) {
            // The write was made, and the operator stopped before it could note that.
            Some(run) if run.state == HookState::Starting => {
                if let Some(since) =
                    run.started_at.filter(|_| live.is_none() && job::removes_itself(&hook.desired))
                {
                    return Inquiry::GoneSince(since);
                }
                ours.filter(|live| Some(&live.id) != run.id.as_ref()).map(|live| live.id.clone())
            }
            Some(run) if run.state == HookState::Running => run.id.clone(),
            Some(run) => return Inquiry::Nothing(run.id.clone().unwrap_or_default()),
            None if self.earlier_runs == EarlierRuns::InInventory => {
                let record = inventory.get(&hook.desired.at);
                match (ours, record) {
                    (None, Some(record))
                        if matches!(
                            job::absence(&hook.desired, record),
                            job::Absence::Ran(Ok(()))
                        ) =>
                    {
                        return Inquiry::Nothing(String::new());
                    }
                    (Some(live), Some(_)) => Some(live.id.clone())
                        .filter(|_| contains(live.whole.expose(), hook.desired.doc.expose())),
                    _ => None,
                }
            }
            None => None,
        };
        begun.map_or(Inquiry::Prediction, Inquiry::Result)
    }

    pub(super) fn has_pre_hooks(&self) -> bool {
        self.hooks.iter().any(|hook| hook.step() == RolloutStep::PreHooks)
    }

    pub(super) fn is_deletion(&self) -> bool {
        self.status.occasion == Occasion::Deletion
    }
}

/// Whether `live` has all that `manifest` says. The server drops empty values, rewrites quantities, and never returns a
/// Secret's `stringData`, so those are not compared.
fn contains(live: &Value, manifest: &Value) -> bool {
    let matches = |live: &Value, wanted: &Value| {
        wanted.is_null()
            || live == wanted
            || (live.is_null() && (*wanted == "" || *wanted == false || *wanted == 0))
    };
    crate::json::contains(
        live,
        manifest,
        |name| ["stringData", "resources"].contains(&name),
        matches,
    )
}
