//! The life of an approval, from the moment that a person gives it until it is used up.
//!
//! An approval names a plan by its id. For independent targets it lets that one plan through. An application is
//! written over several plans, wave by wave, and each has another id. So its approval is kept as one keyed digest
//! for each change, and a later plan goes through if each of its changes has such a digest.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::change::{Found, Role};
use super::{Change, ChangeSet, Strategy, application};
use crate::{Action, Fingerprinter, Loss};

/// One owner's approvals during one reconcile. It decides what of a plan may be written.
#[derive(Clone)]
pub struct Rollout {
    given: Approvals,
    /// Whether an approval has been used up since `given` was read.
    is_spent: bool,
    has_written: bool,
}

/// What an owner has stored of its approvals, and what they are bound to.
#[derive(Clone)]
pub struct Approvals {
    /// A plan's id covers secret values too, so it is keyed.
    pub key: Fingerprinter,
    /// The owner's uid, so that an approval works for one resource only.
    pub owner: String,
    pub generation: i64,
    /// The plan id in the owner's annotation.
    pub annotation: Option<String>,
    /// How many approvals the owner has used. The count enters each id, so that an approval works once.
    pub used: Option<i64>,
    pub run: Option<ApprovedRun>,
    /// The people who have approved the plan in the annotation, each vouched for by the API server.
    pub approvers: BTreeSet<String>,
    pub rejection: Option<Rejection>,
}

// A plan that a person has refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    /// The plan's id.
    pub id: String,
    /// The generation at which the plan was rejected. Editing the spec gives the plan a new id.
    pub generation: i64,
    /// The user who rejected the plan, verified by the API server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Why the plan was rejected.
    pub reason: String,
}

impl std::fmt::Display for Rejection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { id, by, reason, .. } = self;
        write!(f, "plan {id} was rejected by {}: {reason}", by.as_deref().unwrap_or("(unknown)"))
    }
}

// What is left of an application's approved plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovedRun {
    /// The plan's id.
    pub id: String,
    /// The generation at which the plan was approved. Editing the spec cancels the approval.
    pub generation: i64,
    /// An HMAC for each change that is still to be made.
    pub changes: Vec<String>,
}

/// A plan whose question of approval is settled: each change that is due may be written.
pub struct Approved(ChangeSet);

/// What a [`Target`](crate::Target) asks for before it writes. Only a [`Rollout`] makes one:
///
/// ```compile_fail
/// let permit = chary_plan::Permit(());
/// ```
#[derive(Clone, Copy)]
pub struct Permit(());

/// How much of a change an approval is bound to.
#[derive(Clone, Copy)]
enum Binding {
    /// The manifest, for a target that does not exist yet, and for a hook.
    Manifest,
    /// The target's uid, and each changed field with its values.
    Values,
    /// The uid, the manifest and which fields change. An estimate can promise no more.
    Paths,
}

impl Approved {
    /// A plan that has nothing due gives no permit.
    pub fn into_parts(self) -> (ChangeSet, Option<Permit>) {
        let permit = self.0.changes.iter().any(Change::is_due).then_some(Permit(()));
        (self.0, permit)
    }
}

impl Rollout {
    pub fn new(mut given: Approvals) -> Self {
        given.annotation = given.annotation.map(|id| id.trim().into());
        Self { given, is_spent: false, has_written: false }
    }

    /// Lets through only the changes that need no approval.
    pub fn unattended(mut changes: ChangeSet) -> Approved {
        if changes.policy.strategy == Strategy::Application {
            changes.changes.retain(|it| it.role != Role::DeleteHook || !it.is_due());
            application::queue(&mut changes);
        }
        Approved(changes)
    }

    /// The plan's id. It covers the place, each pending target, its changes and what would be lost with it.
    ///
    /// If only some changes need approval, the id covers only those, and so stays while the others are written.
    pub fn id(&self, changes: &ChangeSet) -> String {
        let needs_approval = changes.pending().any(|change| change.approval().is_some());
        let mut covered: Vec<_> =
            changes.pending().filter(|it| it.approval().is_some() || !needs_approval).collect();
        covered.sort_by_key(|change| change.at());
        let heading =
            json!([self.given.owner, self.approvals_used().unwrap_or_default(), changes.place]);
        let mut parts = vec![heading.to_string().into_bytes()];
        for change in covered {
            let (plan, id) = (&change.plan, bound_id(change));
            parts.push(json!([plan.at, id, plan.action, plan.adopt]).to_string().into());
            parts.extend(plan.digests().map(<[u8]>::to_vec));
            parts.extend(Loss::ids(plan.loss.as_ref()).iter().map(|id| id.clone().into_bytes()));
        }
        self.given.key.of(parts)
    }

    /// The id of the record of a rollout that needs no approval. Two rollouts may make the very same changes.
    pub fn unattended_id(&self, changes: &ChangeSet) -> String {
        let number = changes.rollout.as_ref().map(|it| it.number);
        self.given.key.of([json!([self.id(changes), number, self.given.generation]).to_string()])
    }

    /// The id in the annotation, if `changes` waits for approval, has that id and has enough approvers.
    pub fn accepts(&self, changes: &ChangeSet) -> Option<&str> {
        let id = self
            .given
            .annotation
            .as_deref()
            .filter(|id| self.rejection().is_none_or(|it| it.id != *id))?;
        let has_enough = changes
            .approvers_needed()
            .is_none_or(|it| self.given.approvers.len() >= it.get() as usize);
        (has_enough && changes.awaits_approval() && id == self.id(changes)).then_some(id)
    }

    pub fn add_approvers(&mut self, names: impl IntoIterator<Item = String>) {
        self.given.approvers.extend(names);
    }

    /// The people who have approved the plan `id`.
    pub fn approvers(&self, id: &str) -> Vec<String> {
        self.given.approvers.iter().filter(|_| self.names(id)).cloned().collect()
    }

    pub fn reject(&mut self, rejection: Rejection) {
        self.given.rejection = Some(rejection);
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        self.given.rejection.as_ref()
    }

    /// Ends a rejection whose plan is known to be pending no longer. That counts as a used approval, so the rejected
    /// id never comes back.
    pub fn expire_rejection(&mut self, changes: &ChangeSet) {
        let is_over = |it: &Rejection| {
            it.generation != self.given.generation
                || (changes.is_known() && (!changes.awaits_approval() || it.id != self.id(changes)))
        };
        if self.rejection().is_some_and(is_over) {
            (self.given.rejection, self.is_spent) = (None, true);
        }
    }

    /// Tells that the plan `recorded` was approved earlier. If that plan is still pending and the annotation no
    /// longer names it, it gets a new id, so that a second approval gets a record of its own.
    pub fn note_earlier_approval(&mut self, recorded: &str, changes: &ChangeSet) {
        self.is_spent |= !self.names(recorded) && recorded == self.id(changes);
    }

    /// Lets through what needs no approval, and what the annotation or the approved run covers.
    pub fn admit(&mut self, mut changes: ChangeSet) -> Approved {
        let accepted = self.accepts(&changes).map(String::from);
        let is_approved = if changes.policy.strategy == Strategy::Application {
            let generation = self.given.generation;
            if let Some(id) = accepted {
                self.given.run =
                    Some(ApprovedRun { id, generation, changes: self.digests(&changes) });
                self.is_spent = true;
            }
            self.given.run.take_if(|run| run.generation != generation);
            self.run().is_some_and(|run| self.covers(run, &changes))
        } else {
            accepted.is_some()
        };
        if is_approved {
            changes
                .changes
                .iter_mut()
                .filter(|it| it.awaits_approval())
                .for_each(Change::let_through);
        }
        Self::unattended(changes)
    }

    /// Uses up the approval of what was executed. `rest` is the plan after its execution, and `has_written` tells
    /// whether a change that needed approval was made.
    pub fn finish(&mut self, rest: &ChangeSet, has_written: bool) {
        self.has_written |= has_written;
        let Some(mut run) = self.given.run.take() else {
            self.is_spent |= has_written && self.given.annotation.is_some();
            return;
        };
        // While a target cannot be read, its approved change may or may not have been made.
        if !rest.changes.iter().any(|it| it.failure().is_some() && !it.is_pending()) {
            let all = [Binding::Manifest, Binding::Values, Binding::Paths];
            let open = rest
                .pending()
                .filter(|it| !it.is_terminating() && !matches!(it.found, Found::Written(_)));
            let open: HashSet<_> = open.flat_map(|it| self.digests_of(it, &all, rest)).collect();
            run.changes.retain(|digest| open.contains(digest));
        }
        self.given.run = Some(run).filter(|run| !run.changes.is_empty());
    }

    /// Uses up the approval of the plan `last`, if that is known to be no longer pending, however that came about.
    /// A crash right after the write must not leave the approval valid for the same drift later.
    pub fn expire(&mut self, last: &str, rest: &ChangeSet) {
        self.is_spent |= self.names(last) && rest.is_known() && self.id(rest) != last;
    }

    /// Whether the annotation names the plan `id`.
    pub fn names(&self, id: &str) -> bool {
        self.given.annotation.as_deref() == Some(id)
    }

    /// Whether a change that needed approval has been made.
    pub fn has_written(&self) -> bool {
        self.has_written
    }

    /// The next [`Approvals::used`].
    pub fn approvals_used(&self) -> Option<i64> {
        if self.is_spent { Some(self.given.used.unwrap_or_default() + 1) } else { self.given.used }
    }

    /// The next [`Approvals::run`].
    pub fn run(&self) -> Option<&ApprovedRun> {
        self.given.run.as_ref()
    }

    fn digests(&self, changes: &ChangeSet) -> Vec<String> {
        let of_change = |change: &Change| {
            let bindings: &[Binding] = match change.plan.action {
                Action::Create => &[Binding::Manifest],
                Action::Replace | Action::Run => &[Binding::Values, Binding::Manifest],
                _ if change.plan.validated => &[Binding::Values],
                _ => &[Binding::Paths],
            };
            self.digests_of(change, bindings, changes)
        };
        changes.pending().flat_map(of_change).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn covers(&self, run: &ApprovedRun, changes: &ChangeSet) -> bool {
        let approved: HashSet<_> = run.changes.iter().collect();
        let is_approved = |change: &Change| {
            let bindings: &[Binding] = match change.plan.action {
                Action::Create => &[Binding::Manifest],
                Action::Run if !change.plan.adopt => &[Binding::Manifest],
                _ => &[Binding::Values, Binding::Paths],
            };
            let was_shown = |id: &str| approved.contains(&self.digest_of_loss(change, id, changes));
            bindings
                .iter()
                .any(|binding| approved.contains(&self.digest(change, *binding, changes)))
                && Loss::is_within(change.plan.loss.as_ref(), was_shown)
        };
        changes.changes.iter().filter(|it| it.awaits_approval()).all(is_approved)
    }

    /// Each object that would be lost has a digest of its own, so the approval still holds if some have gone meanwhile.
    fn digests_of(&self, change: &Change, bindings: &[Binding], set: &ChangeSet) -> Vec<String> {
        let own = bindings.iter().map(|binding| self.digest(change, *binding, set));
        let lost = Loss::ids(change.plan.loss.as_ref()).iter();
        own.chain(lost.map(|id| self.digest_of_loss(change, id, set))).collect()
    }

    fn digest_of_loss(&self, change: &Change, id: &str, set: &ChangeSet) -> String {
        self.given
            .key
            .of([json!([self.given.owner, set.place, change.at(), "loses", id]).to_string()])
    }

    fn digest(&self, change: &Change, binding: Binding, set: &ChangeSet) -> String {
        let (plan, id) = (&change.plan, bound_id(change));
        let step = change.write().and_then(|write| write.operation.step());
        let manifest = step.map_or(&Value::Null, |step| step.desired.doc.expose());
        let bound = match binding {
            // A hook may run twice in one rollout, and again in the next.
            Binding::Manifest if change.is_hook() => {
                json!([manifest, change.stage.step, set.rollout.as_ref().map(|it| it.number)])
            }
            Binding::Manifest => json!([manifest]),
            Binding::Values => {
                let digests: Vec<_> = plan.digests().map(hex::encode).collect();
                json!([id, plan.action, plan.adopt, digests])
            }
            Binding::Paths => {
                let paths: Vec<_> = plan.changes.iter().map(|it| &it.path).collect();
                json!([id, plan.action, plan.adopt, manifest, paths])
            }
        };
        self.given
            .key
            .of([json!([self.given.owner, set.place, plan.at]).to_string(), bound.to_string()])
    }
}

/// The uid that an approval of `change` is bound to. What a hook's own last run has left may go at any time.
fn bound_id(change: &Change) -> Option<&String> {
    change.live().filter(|_| !change.is_hook() || change.plan.adopt).map(|live| &live.id)
}
