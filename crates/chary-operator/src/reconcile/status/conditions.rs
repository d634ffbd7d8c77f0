//! From an outcome to conditions.

use chary_api::{APPROVE_ANNOTATION, status as api};
use chary_kinds::{Condition, ConditionStatus};
use chary_plan::render::truncate;
use chary_plan::{Action, Change, Failure, Hold, Reason, Rejection, State, Strategy, Unhealthy};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::Facts;
use super::plan::{self, MAX_MESSAGE_BYTES};
use crate::reconcile::outcome::{Outcome, Targets};

/// The conditions that the reconciler sets for every kind. Any other is the kind's own.
pub(super) const OWN_CONDITIONS: [&str; 5] =
    ["Ready", "UpToDate", "Reconciling", "Stalled", "Conflict"];
const REJECTED: &str = "Rejected";
pub(super) const PAUSED: &str = "ReconcilePaused";

/// Derives the conditions of one status.
pub(super) struct Summary<'a> {
    pub facts: Facts<'a>,
    pub plan: Option<&'a api::PendingPlan>,
    pub rejection: Option<&'a Rejection>,
}

impl Summary<'_> {
    /// What keeps the resource from being Ready.
    pub(super) fn obstacle(&self) -> Option<Unhealthy> {
        match self.facts.outcome {
            Outcome::Targets(targets) if let Some(rollout) = &targets.rest.rollout => {
                rollout.readiness(self.cause().map_or(Ok(()), Err)).err()
            }
            _ => self.cause(),
        }
    }

    /// The gravest problem, and else the resource's health.
    pub(super) fn cause(&self) -> Option<Unhealthy> {
        let own = match self.facts.outcome {
            Outcome::Suspended => {
                let message = "spec.suspend is true, so nothing is observed or written; set it to false to go on";
                Some(Failure::new(Reason::ApprovalRequired, message).labelled(PAUSED).into())
            }
            Outcome::Targets(targets)
            | Outcome::HandingOver(targets)
            | Outcome::DeletionWaits(targets) => {
                let of_changes = targets.rest.changes.iter().filter_map(|it| self.obstacle_of(it));
                Unhealthy::gravest(targets.incomplete.clone().into_iter().chain(of_changes))
            }
            other => other.early_end(),
        };
        let queued = self.facts.outcome.changes().iter().filter(|it| self.only_waits(it));
        own.or_else(|| self.facts.report.health.clone().err())
            .or_else(|| queued.min_by_key(|it| (it.is_prune(), it.stage()))?.problem())
    }

    /// Whether `change` waits for another part of its application, of which the health tells more.
    fn only_waits(&self, change: &Change) -> bool {
        self.is_application()
            && matches!(change.hold(), Some(Hold::Queued(_)))
            && !change.is_half_replaced()
    }

    fn obstacle_of(&self, change: &Change) -> Option<Unhealthy> {
        let at = change.at();
        let failure = match change.hold() {
            Some(Hold::Mode(_) | Hold::WouldBeRefused(_))
                if change.plan().action == Action::Create =>
            {
                let message =
                    format!("{at} does not exist, and {} does not create it", self.restriction());
                Failure::new(Reason::NotFound, message)
            }
            Some(Hold::Approval) if self.facts.report.pinned.contains(at) => return None,
            Some(Hold::Queued(_)) if self.only_waits(change) => return None,
            Some(Hold::Approval) if self.rejection.is_some() => {
                Failure::new(Reason::ApprovalRequired, self.how_to_approve()).labelled(REJECTED)
            }
            Some(Hold::Approval) => {
                let (why, how) = (change.approval().unwrap_or_default(), self.how_to_approve());
                let message = match self
                    .facts
                    .outcome
                    .change_set()
                    .and_then(|set| set.approval_cause.as_ref())
                {
                    Some(cause) => format!("Approval is required: {cause}. {how}"),
                    None => format!("{at}: Approval is required: {why}. {how}"),
                };
                Failure::new(Reason::ApprovalRequired, message)
            }
            // A server's refusal may not say which of an application's many targets it is about.
            None if self.is_application() && change.failure().is_some() => {
                return change.problem().map(|it| it.context(at));
            }
            _ => return change.problem(),
        };
        Some(failure.into())
    }

    pub(super) fn conditions(&self, previous: &[api::Condition]) -> Vec<api::Condition> {
        let all = self.readiness().into_iter().chain(self.up_to_date());
        all.chain(self.facts.report.conditions.iter().cloned())
            .map(|it| self.dated(it, previous))
            .collect()
    }

    fn readiness(&self) -> Vec<Condition> {
        let Facts { outcome, report, .. } = self.facts;
        let Some(obstacle) = self.obstacle() else {
            let remark = report.remark.clone().unwrap_or_default();
            return vec![Condition::new("Ready", ConditionStatus::True, "Ready", remark)];
        };
        let is_unknown = matches!(obstacle.reason(), Some(Reason::Unreachable | Reason::Internal))
            || matches!(outcome, Outcome::Suspended);
        let condition =
            |type_, status| Condition::new(type_, status, obstacle.label(), obstacle.message());
        let ready = condition(
            "Ready",
            if is_unknown { ConditionStatus::Unknown } else { ConditionStatus::False },
        );
        let sort = if obstacle.needs_a_person() { "Stalled" } else { "Reconciling" };
        let conflict = outcome.has_lost().then_some("Conflict");
        let flags =
            [sort].into_iter().chain(conflict).map(|type_| condition(type_, ConditionStatus::True));
        [ready].into_iter().chain(flags).collect()
    }

    fn up_to_date(&self) -> Option<Condition> {
        let (status, reason, message) = match self.facts.outcome {
            Outcome::Passive | Outcome::Terminating(_) => return None,
            Outcome::Suspended => (ConditionStatus::Unknown, PAUSED, "spec.suspend is true".into()),
            Outcome::Stopped(failure) | Outcome::Lost(failure) => {
                (ConditionStatus::Unknown, "ObserveFailed", failure.message.clone())
            }
            Outcome::Targets(targets)
            | Outcome::HandingOver(targets)
            | Outcome::DeletionWaits(targets) => self.compare(targets),
        };
        Some(Condition::new("UpToDate", status, reason, message))
    }

    fn compare(
        &self,
        Targets { rest, incomplete, foreseen_conflict }: &Targets,
    ) -> (ConditionStatus, &'static str, String) {
        let pending: Vec<_> = rest.pending().collect();
        let differing = |reason, problem: Option<Unhealthy>| {
            let plans: Vec<_> = pending.iter().map(|change| change.plan()).collect();
            let way_on = match problem {
                Some(_) => "It is tried again, and at once after an edit.".into(),
                None => self.way_on(&pending),
            };
            let closing = [way_on]
                .into_iter()
                .chain(foreseen_conflict.clone())
                .collect::<Vec<_>>()
                .join("\n");
            let opening = problem.as_ref().map(Unhealthy::message);
            (
                ConditionStatus::False,
                reason,
                plan::message(opening, &plans, &closing, MAX_MESSAGE_BYTES),
            )
        };
        let refusal = rest.changes.iter().find_map(|change| match change.state() {
            State::Refused { failure, .. }
            | State::Held { by: Hold::WouldBeRefused(failure), .. } => Some(failure.clone().into()),
            _ => None,
        });
        let mut held = rest.changes.iter().filter(|change| change.hold().is_some());
        if refusal.is_some() {
            differing("UpdateFailed", refusal)
        } else if let cause @ Some(_) = held.find_map(Change::problem) {
            differing("UpdateRequested", cause)
        } else if !pending.is_empty() {
            differing("UpdateRestricted", None)
        } else if let Some(cause) =
            rest.changes.iter().find_map(Change::problem).or(incomplete.clone())
        {
            (ConditionStatus::Unknown, "ObserveFailed", cause.message().into())
        } else {
            let message = foreseen_conflict.as_deref().unwrap_or("An update would change nothing.");
            (ConditionStatus::True, "ObserveMatched", message.into())
        }
    }

    fn is_application(&self) -> bool {
        self.facts
            .outcome
            .change_set()
            .is_some_and(|set| set.policy.strategy == Strategy::Application)
    }

    fn restriction(&self) -> String {
        if self.facts.is_forced_to_observe {
            "an operator run with --observe-only".into()
        } else {
            format!("mode {:?}", self.facts.mode)
        }
    }

    fn way_on(&self, pending: &[&Change]) -> String {
        let is_restricted =
            pending.iter().any(|change| matches!(change.hold(), Some(Hold::Mode(_))));
        let remedy = if self.facts.is_forced_to_observe {
            "restart the operator without that flag"
        } else {
            "set spec.mode to Manage"
        };
        let by_mode = is_restricted
            .then(|| format!("Held back by {}: to apply it, {remedy}.", self.restriction()));
        let by_approval =
            pending.iter().any(|change| change.approval().is_some()).then(|| self.how_to_approve());
        by_mode.into_iter().chain(by_approval).collect::<Vec<_>>().join(" ")
    }

    fn how_to_approve(&self) -> String {
        if let Some(rejection) = self.rejection {
            return format!(
                "The {rejection}. A new revision or an edit of the spec makes a new plan."
            );
        }
        let Some(api::PendingPlan { id, approvers_needed, approvers, .. }) = self.plan else {
            return String::new();
        };
        let command = format!("`chary approve {}`", self.facts.resource.id.address());
        match approvers_needed {
            None => format!(
                "Approve it with {command}, or the annotation {APPROVE_ANNOTATION}: \"{id}\"."
            ),
            Some(needed) => format!(
                "Approve plan {id} with {command}. It has {} of {needed} approvals by people whose names the API server vouches for.",
                approvers.len()
            ),
        }
    }

    /// A condition keeps its time for as long as its status stays.
    fn dated(&self, condition: Condition, previous: &[api::Condition]) -> api::Condition {
        let Condition { type_, status, reason, message } = condition;
        let unchanged =
            previous.iter().find(|it| it.type_ == type_ && it.status == status.as_str());
        api::Condition {
            last_transition_time: unchanged
                .map_or(Time(self.facts.now), |it| it.last_transition_time.clone()),
            message: truncate(&self.facts.scrubber.scrub(&message), MAX_MESSAGE_BYTES),
            observed_generation: Some(self.facts.resource.generation),
            status: status.as_str().into(),
            reason,
            type_,
        }
    }
}
