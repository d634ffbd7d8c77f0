//! What becomes of a target that is no longer wanted, as far as the target itself tells: delete or release.

use super::{
    Change, DeletionPolicy, Found, Goal, Observation, Operation, Planner, Policy, PruneRule, Role,
    Stage, State, Strategy, Write, unplanned, unreadable,
};
use crate::kubernetes::{Keep, PreviousOwner, managers};
use crate::{
    Action, Failure, InventoryState, Live, Mark, Preconditions, Reason, Record, Ref, ResourcePlan,
};

const ADOPTED: &str = "Chary adopted it, and did not create it";

impl Planner<'_> {
    /// The delete or release of a target that is no longer desired. `None` if there is nothing to delete, and then its
    /// record is dropped.
    pub(super) fn prune(&mut self, record: &Record) -> Option<Change> {
        let (at, policy) = (&record.at, self.policy);
        let unknown = |state| Some(unplanned(at, Action::Delete, Stage::of(at), None, state));
        // If an id is recorded, the owner's mark is not enough, since a copy of the target bears that mark too.
        let is_that_one = |live: &&Live| {
            self.is_ours(live, Some(record)) && record.id.as_ref().is_none_or(|id| *id == live.id)
        };
        let live = match self.observed.targets.get(at) {
            _ if !policy.deletes(record) && policy.strategy == Strategy::Application => {
                let is_by_adoption = policy.deletion == DeletionPolicy::DeleteIfCreated
                    && record.state == InventoryState::Adopted;
                return Some(policy.release(at, is_by_adoption.then_some(ADOPTED)));
            }
            _ if !policy.deletes(record) => None,
            Some(Observation::Found(live)) => match live.as_ref().filter(is_that_one) {
                None if record.place != self.observed.place => {
                    let message = format!(
                        "{at} was written to another cluster or gateway than the one that the spec leads to now"
                    );
                    return unknown(State::Unknown(Failure::new(Reason::Conflict, message)));
                }
                live => live,
            },
            other => return unknown(unreadable(at, other)),
        };
        let Some(live) = live else {
            self.inventory.remove(at);
            return None;
        };
        Some(match (policy.keep(record, live), policy.goal) {
            (Some(Keep::Always(why)), _) | (Some(Keep::UnlessApproved(why)), Goal::Deletion) => {
                policy.release(at, Some(&why))
            }
            (Some(Keep::UnlessApproved(why)), Goal::Converge) => {
                policy.delete(record, live, Some(why))
            }
            (None, _) => policy.delete(record, live, None),
        })
    }
}

impl Policy {
    /// The change that releases `at`. Its record stays in the inventory until the change is executed, so a plan that is
    /// never approved forgets no target.
    pub(super) fn release(&self, at: &Ref, why: Option<&str>) -> Change {
        let mut plan = ResourcePlan::new(at.clone(), Action::Release);
        plan.warnings.extend(why.map(|why| format!("it stays, because {why}")));
        let approval = self.approval_by_rule(&plan);
        let state = self.state_of(&plan, Write { operation: Operation::Release, approval });
        Change { plan, stage: Stage::of(at), role: Role::Target, found: Found::Nothing, state }
    }

    /// The change that deletes `live`. `doubt` is a reason why a person should decide about that.
    fn delete(&self, record: &Record, live: &Live, doubt: Option<String>) -> Change {
        let before = Some((&live.content, &live.managers));
        let mut plan = ResourcePlan::between(record.at.clone(), before, None).with_effects();
        plan.preconditions = Preconditions::of(&plan, Some(live));
        let approval = match self.strategy {
            Strategy::Application if live.is_terminating() => None,
            Strategy::Application | Strategy::Independent => match doubt {
                Some(why) if !live.is_terminating() => Some(format!("it is pruned, and {why}")),
                _ => self.approval_by_rule(&plan),
            },
            // Whoever runs the command agrees to the whole plan, so the doubt becomes a warning.
            Strategy::Kubectl => {
                plan.warnings.extend(doubt);
                None
            }
        };
        let state =
            self.state_of(&plan, Write { operation: Operation::Delete(record.clone()), approval });
        Change {
            plan,
            stage: Stage::of(&record.at),
            role: Role::Target,
            found: Found::Live(live.clone()),
            state,
        }
    }

    /// The strongest reason not to delete `live`.
    fn keep(&self, record: &Record, live: &Live) -> Option<Keep> {
        let object = live.whole.expose();
        if self.prune_rule == PruneRule::LikeHelm {
            return Keep::by_helm(object);
        }
        // An owner's inventory proves whose the target is. The files of `--base` only name it, so it may be another's by now.
        let taken_over = (self.strategy == Strategy::Kubectl).then(|| {
            let managed = other_owner(live).map(|owner| format!("{owner} manages it now"));
            managed.or_else(|| written_by_others(live))
        });
        let is_adopted = record.state == InventoryState::Adopted;
        let reasons = [
            Keep::of(object),
            self.spared.get(&record.at.unversioned()).cloned(),
            taken_over.flatten().map(Keep::Always),
            (is_adopted && self.deletion == DeletionPolicy::DeleteIfCreated)
                .then(|| Keep::UnlessApproved(ADOPTED.into())),
        ];
        reasons.into_iter().flatten().min_by_key(|it| matches!(it, Keep::UnlessApproved(_)))
    }
}

/// The Chary resource, other tool or controller that `live` belongs to, in words.
fn other_owner(live: &Live) -> Option<String> {
    let object = live.whole.expose();
    // Helm, Argo CD and Flux leave their field manager behind when they are retired. Their marks tell whether they were.
    let may_be_retired = |name: &str| {
        live.mark == Mark::Ours
            && ["helm", "argocd", "kustomize-"].iter().any(|it| name.starts_with(it))
    };
    let by_manager = managers::deployers(object).find(|it| !may_be_retired(it)).map(String::from);
    let by_marks = || PreviousOwner::of(object).first().map(|it| it.tool().to_owned());
    let by_reference = || {
        let references = object["metadata"]["ownerReferences"].as_array()?;
        let controller = references.iter().find(|it| it["controller"] == true)?;
        Some(format!("{} {}", controller["kind"].as_str()?, controller["name"].as_str()?))
    };
    by_manager.or_else(by_marks).or_else(by_reference)
}

/// Why `live` stays, if neither this field manager nor kubectl has ever written `live`.
fn written_by_others(live: &Live) -> Option<String> {
    let writers: Vec<_> = managers::writers(live.whole.expose()).collect();
    let is_strange = live.mark != Mark::Ours && !writers.iter().any(|it| it.starts_with("kubectl"));
    (is_strange && !writers.is_empty()).then(|| {
        let writers = writers.join(" and ");
        format!("only {writers} has written it; if that is you, give it as --field-manager")
    })
}
