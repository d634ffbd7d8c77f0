//! From an outcome to conditions.

use chary_api::APPROVE_ANNOTATION;
use chary_api::common::Mode;
use chary_api::status::Condition;
use chary_plan::{Failure, Reason, Scrubber};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::decide::Need;
use super::outcome::{Outcome, State, TargetOutcome, Targets};
use super::pending::{self, MAX_MESSAGE_BYTES};
use super::{Report, ResourceId, Truth, Verdict};

/// The conditions that are the engine's to give.
pub(super) const OWN_CONDITIONS: [&str; 5] =
    ["Ready", "UpToDate", "Reconciling", "Stalled", "Conflict"];
const PAUSED: &str = "ReconcilePaused";

pub(super) struct Summary<'a> {
    pub(super) id: &'a ResourceId,
    pub(super) mode: Mode,
    /// Whether `mode` comes from `--observe-only`, and not from the spec.
    pub(super) is_braked: bool,
    pub(super) outcome: &'a Outcome,
    pub(super) plan_id: &'a str,
    pub(super) report: &'a Report,
}

impl Summary<'_> {
    /// What keeps the resource from being Ready: the gravest failure, and else its health.
    pub(super) fn obstacle(&self) -> Option<Failure> {
        let own = match self.outcome {
            Outcome::Suspended => {
                let message = "spec.suspend is true, so nothing is observed or written; set it to false to go on";
                Some(Failure::new(Reason::ApprovalRequired, message).labelled(PAUSED))
            }
            Outcome::Passive => None,
            Outcome::Stopped(failure) | Outcome::Lost(failure) | Outcome::Lingering(failure) => {
                Some(failure.clone())
            }
            Outcome::Targets(Targets { all, shortfall, .. }) => {
                let failures = shortfall
                    .clone()
                    .into_iter()
                    .chain(all.iter().rev().filter_map(|target| self.obstacle_of(target)));
                failures.max_by_key(|failure| failure.reason)
            }
        };
        own.or_else(|| self.report.health.clone().err())
    }

    fn obstacle_of(&self, target: &TargetOutcome) -> Option<Failure> {
        let at = &target.plan.at;
        match &target.state {
            State::Restricted if target.need == Need::Create => Some(Failure::new(
                Reason::NotFound,
                format!("{at} does not exist, and {} does not create it", self.restriction()),
            )),
            State::AwaitsApproval => {
                let why = target.hold.as_deref().unwrap_or_default();
                Some(Failure::new(
                    Reason::ApprovalRequired,
                    format!("{at}: Approval is required: {why}. {}", self.how_to_approve()),
                ))
            }
            _ => target.failure().cloned(),
        }
    }

    pub(super) fn verdicts(&self) -> Vec<Verdict> {
        let mut verdicts = match self.obstacle() {
            None => vec![Verdict::new(
                "Ready",
                Truth::True,
                "Ready",
                self.report.remark.clone().unwrap_or_default(),
            )],
            Some(failure) => {
                let is_unknown = failure.reason == Reason::Unreachable
                    || matches!(self.outcome, Outcome::Suspended);
                let sort = if failure.reason.needs_a_person() { "Stalled" } else { "Reconciling" };
                let verdict =
                    |type_, truth| Verdict::new(type_, truth, failure.label(), &failure.message);
                let conflict = matches!(self.outcome, Outcome::Lost(_))
                    .then(|| verdict("Conflict", Truth::True));
                let ready =
                    verdict("Ready", if is_unknown { Truth::Unknown } else { Truth::False });
                [ready, verdict(sort, Truth::True)].into_iter().chain(conflict).collect()
            }
        };
        verdicts.extend(
            self.up_to_date()
                .map(|(truth, reason, message)| Verdict::new("UpToDate", truth, reason, message)),
        );
        verdicts.extend(self.report.conditions.iter().cloned());
        verdicts
    }

    fn up_to_date(&self) -> Option<(Truth, &'static str, String)> {
        let unknown =
            |failure: &Failure| (Truth::Unknown, "ObserveFailed", failure.message.clone());
        let targets = match self.outcome {
            Outcome::Passive | Outcome::Lingering(_) => return None,
            Outcome::Suspended => {
                return Some((Truth::Unknown, PAUSED, "spec.suspend is true".into()));
            }
            Outcome::Stopped(failure) | Outcome::Lost(failure) => return Some(unknown(failure)),
            Outcome::Targets(targets) => targets,
        };
        let first = |pick: fn(&State) -> Option<&Failure>| {
            targets.all.iter().find_map(|target| pick(&target.state))
        };
        let pending: Vec<_> = targets.all.iter().filter(|target| target.is_pending()).collect();
        let differing = |reason, failure: Option<&Failure>| {
            let plans: Vec<_> = pending.iter().map(|target| &target.plan).collect();
            let way_on = if failure.is_some() {
                "It is tried again, and at once after an edit.".into()
            } else {
                self.way_on(&pending)
            };
            let closing = [Some(way_on), targets.foreseen.clone()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n");
            let opening = failure.map(|failure| failure.message.as_str());
            (Truth::False, reason, pending::message(opening, &plans, &closing, MAX_MESSAGE_BYTES))
        };
        let refused =
            first(|state| if let State::Refused(failure) = state { Some(failure) } else { None });
        let unsettled =
            first(|state| if let State::Unsettled(failure) = state { Some(failure) } else { None });
        let unread =
            first(|state| if let State::Unread(failure) = state { Some(failure) } else { None });
        Some(if refused.is_some() {
            differing("UpdateFailed", refused)
        } else if unsettled.is_some() {
            differing("UpdateRequested", unsettled)
        } else if !pending.is_empty() {
            differing("UpdateRestricted", None)
        } else if let Some(failure) = unread.or(targets.shortfall.as_ref()) {
            unknown(failure)
        } else {
            (
                Truth::True,
                "ObserveMatched",
                targets
                    .foreseen
                    .clone()
                    .unwrap_or_else(|| "An update would change nothing.".into()),
            )
        })
    }

    fn restriction(&self) -> String {
        if self.is_braked {
            "an operator run with --observe-only".into()
        } else {
            format!("mode {:?}", self.mode)
        }
    }

    fn way_on(&self, pending: &[&TargetOutcome]) -> String {
        let is_restricted = pending.iter().any(|target| target.state == State::Restricted);
        let remedy = if self.is_braked {
            "restart the operator without that flag"
        } else {
            "set spec.mode to Manage"
        };
        let by_mode = is_restricted
            .then(|| format!("Held back by {}: to apply it, {remedy}.", self.restriction()));
        let by_approval =
            pending.iter().any(|target| target.hold.is_some()).then(|| self.how_to_approve());
        by_mode.into_iter().chain(by_approval).collect::<Vec<_>>().join(" ")
    }

    fn how_to_approve(&self) -> String {
        let ResourceId { kind, name, namespace } = self.id;
        let flag =
            namespace.as_ref().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        let (kind, id) = (kind.to_lowercase(), self.plan_id);
        format!(
            "Approve it with `chary approve {kind}/{name}{flag}`, or the annotation {APPROVE_ANNOTATION}: \"{id}\"."
        )
    }
}

/// A condition keeps its time for as long as its status stays.
pub(super) fn stamp(
    verdict: Verdict,
    previous: &[Condition],
    generation: i64,
    scrubber: &Scrubber,
) -> Condition {
    let unchanged = previous.iter().find(|condition| verdict.is(condition));
    Condition {
        last_transition_time: unchanged
            .map_or_else(|| Time(jiff::Timestamp::now()), |it| it.last_transition_time.clone()),
        message: pending::cut(&scrubber.scrub(&verdict.message), MAX_MESSAGE_BYTES),
        observed_generation: Some(generation),
        reason: verdict.reason,
        status: verdict.truth.as_str().into(),
        type_: verdict.type_,
    }
}
