//! ApprovalPolicies: lists of what may pass without a person. A change that no rule covers waits.

#[cfg(test)]
mod tests;

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Change, ChangeSet, Goal, Hold, Role};
use crate::kubernetes::{autoscaler, pods};
use crate::{Action, Effect, Pattern};

/// One ApprovalPolicy that selects the owner.
#[derive(Clone, Debug, PartialEq)]
pub struct ApprovalPolicy {
    pub name: String,
    /// The rules, or why they cannot be understood. Then they cover nothing.
    pub rules: Result<Vec<AllowRule>, String>,
    pub approvers: NonZeroU32,
}

/// A rule covers a change if each of its fields fits. An empty list fits every change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllowRule {
    /// Each is `Kind`, or `Kind.group`.
    pub kinds: Vec<String>,
    pub actions: Vec<AllowedAction>,
    pub paths: Vec<Pattern>,
    pub effects: Vec<Effect>,
    pub drift: Option<bool>,
}

// An action as a rule names it. Taking over what exists is `adopt`, whatever else it changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AllowedAction {
    Create,
    Update,
    Replace,
    Delete,
    Release,
    Run,
    Adopt,
}

impl AllowRule {
    /// Whether all fields but `paths` fit.
    fn fits(&self, change: &Change) -> bool {
        let (plan, action) = (&change.plan, change.allowed_action());
        let is_its_kind = |kind: &String| match kind.split_once('.') {
            Some((kind, group)) => kind == plan.at.kind && group == plan.at.group(),
            None => *kind == plan.at.kind,
        };
        let may_have = |effect| match effect {
            Effect::DeletesData => false,
            Effect::ReplacesSecret | Effect::WidensAccess => self.effects.contains(&effect),
            Effect::RestartsPods => true,
        };
        (self.kinds.is_empty() || self.kinds.iter().any(is_its_kind))
            && (self.actions.is_empty() || self.actions.contains(&action))
            && (self.paths.is_empty() || action == AllowedAction::Update)
            && (self.effects.is_empty() || plan.effects.iter().any(|it| self.effects.contains(&it)))
            && plan.effects.iter().all(may_have)
            && self.drift.is_none_or(|drift| drift == change.is_drift())
    }
}

impl ApprovalPolicy {
    /// Why this policy makes `change` wait, if it does.
    fn objection(&self, change: &Change) -> Option<String> {
        let (name, plan) = (&self.name, &change.plan);
        let rules = match &self.rules {
            Ok(rules) => rules,
            Err(why) => return Some(format!("ApprovalPolicy {name} cannot be understood: {why}")),
        };
        let fitting: Vec<_> = rules.iter().filter(|rule| rule.fits(change)).collect();
        if fitting.iter().any(|rule| rule.paths.is_empty()) {
            return None;
        }
        let paths: Vec<_> = fitting.iter().flat_map(|rule| rule.paths.clone()).collect();
        let mut outside = plan.clone().without(&paths).changes;
        outside.retain(|it| !pods::is_counted_by_server(&plan.at, &it.path));
        let what = match outside.first().filter(|_| !paths.is_empty()) {
            Some(field) => format!("the change of {}", field.path),
            None if !paths.is_empty() && !plan.changes.is_empty() => return None,
            None => {
                let action = if plan.adopt { "adoption" } else { plan.action.as_str() };
                let effect = plan.effects.iter().find(|it| *it != Effect::RestartsPods);
                let effect = effect.map(|it| format!(", which has the effect {}", it.as_str()));
                format!("this {action}{}", effect.unwrap_or_default())
            }
        };
        Some(format!("ApprovalPolicy {name} does not allow {what}"))
    }
}

impl Change {
    fn allowed_action(&self) -> AllowedAction {
        match self.plan.action {
            _ if self.plan.adopt => AllowedAction::Adopt,
            Action::Create => AllowedAction::Create,
            Action::Update | Action::Unchanged => AllowedAction::Update,
            Action::Replace => AllowedAction::Replace,
            Action::Delete => AllowedAction::Delete,
            Action::Release => AllowedAction::Release,
            Action::Run => AllowedAction::Run,
        }
    }

    /// A create also sets the ignored paths, whose values no plan may have shown. Replicas are harmless.
    fn is_drift(&self) -> bool {
        let sets_unseen_values = self.step().is_some_and(|step| {
            step.live.is_none()
                && step.desired.ignore.iter().any(|it| *it != autoscaler::replicas().into())
        });
        self.is_repair() && !sets_unseen_values
    }

    /// Whether the change begins something, and does not finish what has been let through already.
    fn is_subject_to_policies(&self, goal: Goal) -> bool {
        let follows_up =
            self.role == Role::FollowUp || (self.is_hook() && self.plan.action != Action::Run);
        // Whoever may edit a resource can make it let go of its targets anyway, by removing its finalizer.
        let only_lets_go = goal == Goal::Deletion && self.plan.action == Action::Release;
        self.is_pending()
            && !self.is_terminating()
            && !follows_up
            && !only_lets_go
            && self.role != Role::DeleteHook
    }
}

impl ChangeSet {
    /// Makes each change wait for approval that one of the policies does not cover.
    pub(super) fn hold_for_policies(&mut self) {
        let (policies, goal) = (&self.policy.approval_policies, self.policy.goal);
        for change in self.changes.iter_mut().filter(|it| it.is_subject_to_policies(goal)) {
            let objections: Vec<_> =
                policies.iter().filter_map(|it| it.objection(change)).collect();
            if let Some((write, first)) = change.write_mut().zip(objections.first()) {
                write.approval = write
                    .approval
                    .take()
                    .filter(|why| why != super::BY_RULE)
                    .or(Some(first.clone()));
                if change.is_due() || change.hold() == Some(&Hold::Backoff) {
                    change.hold_back(Hold::Approval);
                }
            }
            change.plan.warnings.extend(objections);
        }
    }

    /// How many named people must approve. `None` if no policy selects the owner: one approval then does, even
    /// without a name.
    pub fn approvers_needed(&self) -> Option<NonZeroU32> {
        self.policy.approval_policies.iter().map(|it| it.approvers).max()
    }
}
