//! What it takes for one target to be as desired, and how far that has got.

use super::{Mode, Settled, Stage};
use crate::kubernetes::{PreviousOwner, health};
use crate::{
    Action, Failure, Health, Live, Reason, Record, Ref, ResourcePlan, Scrubber, Step, Unhealthy,
};

/// The plan for one target. Only the planner makes a change, and the executor moves it from state to state.
#[derive(Clone)]
pub struct Change {
    pub(super) plan: ResourcePlan,
    pub(super) stage: Stage,
    pub(super) role: Role,
    pub(super) found: Found,
    pub(super) state: State,
}

/// What a change's resource is to its owner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Target,
    /// A target whose manifest is the one that was last applied to it.
    Repair,
    /// A target whose write finishes what has been let through already: a hook of the same name has overwritten it,
    /// or a replacement has deleted it.
    FollowUp,
    /// A hook that has not succeeded, or that is still to be deleted. It is in no inventory.
    Hook,
    /// A hook for the owner's deletion, which is only shown now.
    DeleteHook,
}

/// What is known of a change's target as it is now.
#[derive(Clone)]
pub(super) enum Found {
    /// The target is absent, or was not read.
    Nothing,
    Live(Live),
    /// The target as this change's own write has left it, which is not as predicted.
    Written(Live),
    /// A summary, for a target whose content is not kept, or a Job that has run and removed itself.
    Settled(Settled),
}

/// How far a change has got, and what stands in its way.
#[derive(Clone)]
pub enum State {
    /// The target needs no write.
    InSync,
    /// The executor will make this write.
    Due(Write),
    /// The target differs, and something holds the write back.
    Held { write: Write, by: Hold },
    /// The server refuses the write, in a dry run or for real.
    Refused { write: Write, failure: Failure },
    /// The target could not be read, or its server did not answer the write.
    Unknown(Failure),
    /// The target was not read, because the owner does not own this earlier target yet.
    Waiting(Ref),
}

/// A request that a target needs, and whether a person must approve it.
#[derive(Clone)]
pub struct Write {
    pub operation: Operation,
    /// Why a person must approve the write, whether or not the mode allows it.
    pub approval: Option<String>,
}

/// What a write does to its target.
#[derive(Clone)]
pub enum Operation {
    Apply(Box<Step>),
    Delete(Record),
    /// The target stays, and leaves the inventory.
    Release,
    /// A hook is written. By the step's method, the object that has its name is deleted first.
    Run(Box<Step>),
    /// The object of a hook that has ended is deleted, as its policy says.
    CleanUp,
}

/// Why a write that a target needs is not made now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    Mode(Mode),
    /// The mode forbids the write, and the server would refuse it as well.
    WouldBeRefused(Failure),
    Approval,
    /// Another writer keeps undoing the repair, so the next one is delayed.
    Backoff,
    /// An earlier wave is not healthy yet, or a prune waits for the other changes.
    Queued(Unhealthy),
    /// The write was made, but the target still differs or has not gone yet.
    Unsettled(Unhealthy),
}

impl Operation {
    /// What is written, for a target or for a hook.
    pub fn step(&self) -> Option<&Step> {
        if let Self::Apply(step) | Self::Run(step) = self { Some(step) } else { None }
    }
}

impl From<Option<Live>> for Found {
    fn from(live: Option<Live>) -> Self {
        live.map_or(Self::Nothing, Self::Live)
    }
}

impl Change {
    pub fn at(&self) -> &Ref {
        &self.plan.at
    }

    /// What a person is shown of the change.
    pub fn plan(&self) -> &ResourcePlan {
        &self.plan
    }

    pub fn into_plan(self) -> ResourcePlan {
        self.plan
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn live(&self) -> Option<&Live> {
        if let Found::Live(live) | Found::Written(live) = &self.found { Some(live) } else { None }
    }

    pub fn settled(&self) -> Option<&Settled> {
        if let Found::Settled(settled) = &self.found { Some(settled) } else { None }
    }

    pub fn write(&self) -> Option<&Write> {
        match &self.state {
            State::Due(write) | State::Held { write, .. } | State::Refused { write, .. } => {
                Some(write)
            }
            State::InSync | State::Unknown(_) | State::Waiting(_) => None,
        }
    }

    pub(super) fn write_mut(&mut self) -> Option<&mut Write> {
        match &mut self.state {
            State::Due(write) | State::Held { write, .. } | State::Refused { write, .. } => {
                Some(write)
            }
            State::InSync | State::Unknown(_) | State::Waiting(_) => None,
        }
    }

    /// The create or update that the change consists of, if it is one.
    pub fn step(&self) -> Option<&Step> {
        if let Operation::Apply(step) = &self.write()?.operation { Some(step) } else { None }
    }

    pub fn hold(&self) -> Option<&Hold> {
        if let State::Held { by, .. } = &self.state { Some(by) } else { None }
    }

    /// Why a person must approve the change.
    pub fn approval(&self) -> Option<&str> {
        self.write()?.approval.as_deref()
    }

    pub fn manifest_digest(&self) -> Option<String> {
        Some(crate::manifest_digest(&self.write()?.operation.step()?.desired))
    }

    pub fn is_hook(&self) -> bool {
        matches!(self.role, Role::Hook | Role::DeleteHook)
    }

    /// The health of the target as it is now.
    pub fn health(&self) -> Health {
        match &self.found {
            Found::Settled(settled) => settled.health.clone(),
            _ if self.is_hook() => Err(Unhealthy::progressing("this hook has not finished")),
            Found::Live(live) | Found::Written(live) => live.health(),
            Found::Nothing => Err(Unhealthy::progressing("it does not exist yet")),
        }
    }

    /// The target's summary, unless it is absent or unread.
    pub(super) fn summary(&self) -> Option<Settled> {
        self.live().map(Settled::of).or_else(|| self.settled().cloned())
    }

    pub(super) fn set_health(&mut self, health: Health) {
        match &mut self.found {
            Found::Settled(settled) => settled.health = health,
            Found::Live(live) | Found::Written(live) => live.verdict = Some(health),
            Found::Nothing => {}
        }
    }

    pub(super) fn has_old_pods(&self) -> bool {
        self.live().is_some_and(|live| health::has_old_pods(live.whole.expose()))
            || self.settled().is_some_and(|it| it.has_old_pods)
    }

    pub fn previous_owner(&self) -> Option<PreviousOwner> {
        self.live()
            .filter(|_| !self.is_hook())
            .map(Settled::of)
            .or_else(|| self.settled().cloned())?
            .previous_owner
    }

    /// Whether the target is no longer desired.
    pub fn is_prune(&self) -> bool {
        matches!(self.plan.action, Action::Delete | Action::Release)
    }

    /// Whether the target has been deleted already, and waits for its finalizers.
    pub fn is_terminating(&self) -> bool {
        self.plan.action == Action::Delete && self.live().is_some_and(Live::is_terminating)
    }

    pub fn is_in_sync(&self) -> bool {
        matches!(self.state, State::InSync)
    }

    pub fn is_due(&self) -> bool {
        matches!(self.state, State::Due(_))
    }

    pub fn awaits_approval(&self) -> bool {
        self.hold() == Some(&Hold::Approval)
    }

    /// Whether it is not known if the target differs.
    pub fn is_unknown(&self) -> bool {
        matches!(self.state, State::Unknown(_) | State::Waiting(_))
    }

    /// Whether the target is known to differ, and so belongs in the plan that a person sees. A write that only
    /// changes field ownership does not.
    pub fn is_pending(&self) -> bool {
        match self.state {
            State::Due(_) => self.plan.action != Action::Unchanged || self.plan.adopt,
            State::Held { .. } | State::Refused { .. } => true,
            State::InSync | State::Unknown(_) | State::Waiting(_) => false,
        }
    }

    /// Whether the owner may still have a write to make. A write that was made is not left, even if its target
    /// waits for a finalizer or has been changed back.
    pub fn is_left(&self) -> bool {
        (self.is_pending() || self.is_unknown()) && !matches!(self.hold(), Some(Hold::Unsettled(_)))
    }

    /// Why the change could not be planned or written.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.state {
            State::Refused { failure, .. } | State::Unknown(failure) => Some(failure),
            _ => None,
        }
    }

    /// What has gone wrong, as opposed to what the policy holds back.
    pub fn problem(&self) -> Option<Unhealthy> {
        match &self.state {
            State::InSync | State::Due(_) => None,
            State::Refused { failure, .. } | State::Unknown(failure) => {
                Some(failure.clone().into())
            }
            State::Waiting(earlier) => {
                let message = format!("{} waits for {earlier}", self.at());
                Some(Failure::new(Reason::DependencyNotReady, message).into())
            }
            State::Held { by, .. } => match by {
                Hold::Mode(_) | Hold::WouldBeRefused(_) | Hold::Approval => None,
                Hold::Backoff => Some(self.contested().into()),
                Hold::Queued(cause) | Hold::Unsettled(cause) => Some(cause.clone()),
            },
        }
    }

    fn contested(&self) -> Failure {
        let is_ours = |owner: &&String| owner.starts_with("chary/");
        let mut fields = self.plan.changes.iter();
        let rival =
            fields.find_map(|field| Some((field.owners.iter().min_by_key(is_ours)?, &field.path)));
        let (who, way_out) = match rival {
            Some((rival, path)) => (
                format!("{rival} keeps changing {path} of"),
                "stop that writer, or leave the field to it",
            ),
            None => ("something keeps changing".into(), "find that writer in the audit log"),
        };
        let message = format!("{who} {}, so repairs are backing off; {way_out}", self.at());
        Failure::new(Reason::Conflict, message)
    }
}

/// The moves from one state to another.
impl Change {
    /// Puts the change's write into another state. A change without a write stays as it is.
    fn move_write(&mut self, into: impl FnOnce(Write) -> State) {
        self.state = match std::mem::replace(&mut self.state, State::InSync) {
            State::Due(write) | State::Held { write, .. } | State::Refused { write, .. } => {
                into(write)
            }
            other => other,
        };
    }

    pub fn hold_back(&mut self, by: Hold) {
        self.move_write(|write| State::Held { write, by });
    }

    pub(super) fn let_through(&mut self) {
        self.move_write(State::Due);
    }

    pub fn refuse(&mut self, failure: Failure) {
        self.plan.blocked = Some((&failure).into());
        self.move_write(|write| State::Refused { write, failure });
    }

    pub fn mark_unknown(&mut self, failure: Failure) {
        self.state = State::Unknown(failure);
    }

    /// As [`mark_unknown`](Self::mark_unknown), and the plan shows the change as blocked.
    pub fn block(&mut self, failure: Failure) {
        self.plan.blocked = Some((&failure).into());
        self.mark_unknown(failure);
    }

    /// Removes secrets from the messages that a server or a kind has put on the change.
    pub fn scrub(&mut self, scrubber: &Scrubber) {
        let failure = match &mut self.state {
            State::Refused { failure, .. } | State::Unknown(failure) => Some(&mut failure.message),
            _ => None,
        };
        let blocked = self.plan.blocked.iter_mut().map(|it| &mut it.message);
        for text in blocked.chain(failure).chain(&mut self.plan.warnings) {
            *text = scrubber.scrub(text);
        }
    }

    pub fn name_holders(&mut self, bindings: &crate::Bindings) {
        bindings.name_holders(&mut self.plan);
    }

    /// Keeps a change that was shown as an estimate marked as one.
    pub fn mark_estimated(&mut self) {
        self.plan.validated = false;
    }

    /// Lets this newer plan of a target take the place of `admitted`, with the same approval.
    pub fn succeed(&mut self, admitted: &Self) {
        let approval = admitted.approval().map(String::from);
        self.move_write(|write| State::Due(Write { approval, ..write }));
    }

    /// The change after its write has left the target as `live`. The diff is dropped, which frees its memory.
    #[must_use]
    pub fn done(&self, live: Option<Live>) -> Self {
        let plan = ResourcePlan {
            effects: self.plan.effects.clone(),
            ..ResourcePlan::new(self.at().clone(), self.plan.action)
        };
        Self { plan, stage: self.stage, role: self.role, found: live.into(), state: State::InSync }
    }

    /// The change after a write that has left the target as `live`, which is not what was predicted. The approval
    /// is used up.
    #[must_use]
    pub fn partly_done(&self, live: Live) -> Self {
        let mut change = Self { found: Found::Written(live), ..self.clone() };
        change.move_write(|write| State::Due(Write { approval: None, ..write }));
        change
    }
}
