//! The second half of planning: what each delete, replacement and narrowed schema takes with it, and what
//! follows from that.

use std::collections::{BTreeSet, HashSet};

use super::{
    Change, ChangeSet, Goal, Hold, Mode, PlannedBy, Policy, PruneRule, RolloutStep, Strategy,
    TargetSet, Write, application,
};
use crate::kubernetes::{Contents, Keep, is_container, is_crd, managers};
use crate::loss::{Cascade, Taken};
use crate::{Action, Failure, Loss, Neighbor, Reason, Ref, Scope, Survey};

/// A plan that does not know yet what its changes take with them. Only [`finish`](Self::finish) makes a
/// [`ChangeSet`] of it, so nothing can be deleted without that look.
pub struct Draft {
    set: ChangeSet,
    /// The targets whose schema findings their kind has judged by rules of its own, such as a binding's `autoApprove`.
    /// Their loss needs no further approval.
    reviewed: TargetSet,
}

/// The targets that are still there once a plan is done.
struct Staying<'a> {
    targets: TargetSet,
    contents: Contents<'a>,
    /// The field managers of the Chary resources that the plan deletes.
    leaving_managers: HashSet<String>,
}

impl Draft {
    pub(super) fn new(mut set: ChangeSet, reviewed: TargetSet) -> Self {
        // A Namespace or CRD that holds a target which stays is released right away, which saves listing its contents.
        while set.release_where(|change, staying| staying.first_in(change)) {}
        Self { set, reviewed }
    }

    /// The scopes that must be listed before [`finish`](Self::finish), and the uids of what the plan deletes.
    pub fn scopes(&self) -> (BTreeSet<Scope>, HashSet<String>) {
        (self.set.changes.iter().flat_map(Scope::of).collect(), self.set.deleted_uids())
    }

    pub fn finish(self, survey: &Survey) -> ChangeSet {
        let Self { mut set, reviewed } = self;
        // Releasing one target leaves it in the cluster, which may in turn keep its Namespace or CRD from being
        // deleted. So this repeats until nothing more is released.
        let mut has_released = !survey.is_empty();
        while has_released {
            let (deleted, policy) = (set.deleted_uids(), set.policy.clone());
            let cascade = Cascade::new(survey, &deleted, policy.strategy);
            has_released = set.release_where(|change, staying| {
                let taken = cascade.takes(change).ok()?;
                let holds_data = || {
                    !change.plan.effects.data_losses().is_empty()
                        || change.loss_of(&taken).is_some()
                };
                let for_rival =
                    policy.contested.get(&change.at().unversioned()).filter(|_| holds_data());
                staying
                    .first_in(change)
                    .or_else(|| staying.objection(&taken, &policy))
                    .or(for_rival.cloned())
            });
        }
        let deleted = set.deleted_uids();
        let cascade = Cascade::new(survey, &deleted, set.policy.strategy);
        for change in &mut set.changes {
            match cascade.takes(change) {
                Ok(taken) => change.record_loss(&taken),
                Err(failure) => change.block(failure),
            }
            let asks = set.policy.strategy.has_owner() && set.policy.goal == Goal::Converge;
            if asks && !reviewed.contains(change.at()) {
                change.hold_for_loss();
            }
        }
        set.name_rivals();
        set.hold_for_policies();
        if set.policy.strategy == Strategy::Application {
            set.approval_cause =
                application::hold_together(&mut set.changes, set.policy.mode == Mode::Observe);
        }
        set
    }
}

impl ChangeSet {
    /// The scopes to list again before the changes at `positions`, and the uids of what the plan deletes.
    pub fn scopes(&self, positions: &[usize]) -> (BTreeSet<Scope>, HashSet<String>) {
        let changes = positions.iter().filter_map(|position| self.changes.get(*position));
        (changes.flat_map(Scope::of).collect(), self.deleted_uids())
    }

    /// Stops each change at `positions` that by `survey` would now take more with it than the plan says.
    pub fn check_losses(&mut self, positions: &[usize], survey: &Survey) {
        let deleted = self.deleted_uids();
        let cascade = Cascade::new(survey, &deleted, self.policy.strategy);
        for &position in positions {
            let Some(change) = self.changes.get_mut(position) else { continue };
            let grown = cascade.takes(change).and_then(|taken| {
                let now = change.loss_of(&taken);
                let is_kept = change.is_prune() && taken.all().objects.iter().any(|it| is_kept(it));
                if !is_kept && Loss::covers(change.plan.loss.as_ref(), now.as_ref()) {
                    return Ok(());
                }
                let what =
                    now.and_then(|it| it.counted("resource").or(it.unknown)).unwrap_or_default();
                let message = format!(
                    "{} would now take more with it than the plan showed: {what}",
                    change.at()
                );
                Err(Failure::new(Reason::Stale, message))
            });
            if let Err(failure) = grown {
                change.mark_unknown(failure);
            }
        }
    }

    fn deleted_uids(&self) -> HashSet<String> {
        let deletes = |it: &&Change| it.plan.deletes_live();
        self.changes.iter().filter(deletes).filter_map(|it| Some(it.live()?.id.clone())).collect()
    }

    /// Turns each delete for which `why` gives a reason into a release. Returns whether there was any.
    fn release_where(&mut self, why: impl Fn(&Change, &Staying) -> Option<String>) -> bool {
        let is_delete = |it: &Change| it.plan.action == Action::Delete;
        if self.policy.prune_rule == PruneRule::LikeHelm || !self.changes.iter().any(is_delete) {
            return false;
        }
        let kept =
            self.inventory.iter().map(|it| &it.at).filter(|at| self.policy.kept.contains(at));
        // Of the hooks, only one that runs after the deletes needs its Namespace to stay.
        let is_needed = |it: &Change| {
            !it.is_hook()
                || (self.policy.goal == Goal::Deletion && it.stage.step == RolloutStep::PostHooks)
        };
        let others =
            self.changes.iter().filter(|it| !is_delete(it) && is_needed(it)).map(Change::at);
        let targets: Vec<Ref> = others.chain(kept).cloned().collect();
        let deletes = self.changes.iter().filter(|it| is_delete(it)).map(Change::at);
        let staying = Staying {
            targets: targets.iter().collect(),
            contents: targets.iter().collect(),
            leaving_managers: deletes
                .filter(|at| at.group() == "chary.dev")
                .map(managers::field_manager)
                .collect(),
        };
        let mut has_released = false;
        for change in self.changes.iter_mut().filter(|it| is_delete(it) && !it.is_terminating()) {
            if let Some(why) = why(change, &staying) {
                *change = self.policy.release(change.at(), Some(&why));
                has_released = true;
            }
        }
        has_released
    }
}

impl Staying<'_> {
    /// Why the Namespace or CRD of `change` must stay, if it holds one of these targets.
    fn first_in(&self, change: &Change) -> Option<String> {
        let inside = self.contents.first_in(change.live()?.whole.expose())?;
        Some(format!("{inside} does"))
    }

    /// Why a delete that takes `taken` with it must not happen, not even by approval.
    fn objection(&self, taken: &Taken, policy: &Policy) -> Option<String> {
        let first_objection =
            |objects: &[&Neighbor]| objects.iter().find_map(|it| self.objection_to(it, policy));
        if policy.goal == Goal::Converge {
            return first_objection(&taken.all().objects);
        }
        // Nobody is asked in a deletion, so only what is known to be the owner's own may go.
        // The owner may see more than whoever previews its deletion, so a preview shows a delete where it cannot look.
        let unseen = |why: &str| {
            (policy.planned_by == PlannedBy::Owner)
                .then(|| format!("what would go with it could not be looked at: {why}"))
        };
        let contents = Loss::of_deleted(&taken.contents);
        if let Some(loss) = contents.filter(|_| policy.prune_rule != PruneRule::AndStoredObjects) {
            let strangers =
                loss.counted("resource").map(|it| format!("it holds {it} of somebody else's"));
            if let objection @ Some(_) = strangers.or(loss.unknown.as_deref().and_then(unseen)) {
                return objection;
            }
        }
        let may_be_harmless =
            taken.untraced.is_some_and(|claims| first_objection(claims).is_none());
        let untraced = taken.dependents.unknown.as_deref().filter(|_| !may_be_harmless);
        let mut kept_contents = taken.contents.objects.iter().filter(|it| is_kept(it));
        first_objection(&taken.dependents.objects)
            .or_else(|| kept_contents.find_map(|it| self.objection_to(it, policy)))
            .or(untraced.and_then(unseen))
    }

    fn objection_to(&self, object: &Neighbor, policy: &Policy) -> Option<String> {
        let (at, is_deletion) = (&object.at, policy.goal == Goal::Deletion);
        let deployer = object.deployers.iter().find(|it| !self.leaving_managers.contains(*it));
        let why = match (&object.keep, deployer) {
            _ if self.targets.contains(at) => return Some(format!("{at} does")),
            (Some(Keep::Always(why)), _) => why.clone(),
            (Some(Keep::UnlessApproved(why)), _) if is_deletion => why.clone(),
            (_, Some(deployer)) if is_deletion || policy.strategy == Strategy::Kubectl => {
                format!("{deployer} manages that")
            }
            _ if is_deletion && is_container(at) => "that may hold what is somebody else's".into(),
            _ => return None,
        };
        Some(format!("{at} would go with it, and {why}"))
    }
}

fn is_kept(object: &Neighbor) -> bool {
    matches!(object.keep, Some(Keep::Always(_)))
}

impl Change {
    fn loss_of(&self, taken: &Taken) -> Option<Loss> {
        match self.plan.deletes_live() {
            true => Loss::of_deleted(&taken.all()),
            false => Loss::of_narrowed(&self.plan),
        }
    }

    /// Puts what `taken` loses into the plan. The causes are repeated as warnings, since a status stores warnings but
    /// not the causes of effects.
    fn record_loss(&mut self, taken: &Taken) {
        if let loss @ Some(_) = self.loss_of(taken) {
            self.plan.loss = loss;
            self.plan.effects = crate::Effects::of(&self.plan);
        }
        let causes = self.plan.effects.data_losses().to_vec();
        let is_empty_container = causes.is_empty()
            && self.plan.action == Action::Delete
            && is_container(self.at())
            && !Scope::of(self).is_empty();
        let reassurance = match is_crd(self.at()) {
            true => "no other resource of its kind is stored",
            false => "nothing else is in it",
        };
        self.plan
            .warnings
            .splice(..0, causes.into_iter().chain(is_empty_container.then(|| reassurance.into())));
    }

    fn hold_for_loss(&mut self) {
        let causes = self.plan.effects.data_losses();
        if causes.is_empty() || self.is_terminating() || self.is_half_replaced() {
            return;
        }
        let loss = format!("data would be lost: {}", causes.join("; "));
        let Some(Write { approval, .. }) = self.write_mut() else { return };
        *approval = Some(match approval.take() {
            Some(other) => format!("{other}, and {loss}"),
            None => loss,
        });
        if self.is_due() || self.hold() == Some(&Hold::Backoff) {
            self.hold_back(Hold::Approval);
        }
    }
}
