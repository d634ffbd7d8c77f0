//! What became of a run and of each resource, for people and for programs.

use std::collections::{BTreeMap, HashMap};

use chary_apply::Execution;
use chary_plan::render::{Detail, Report};
use chary_plan::{
    Action, Change, ClusterInfo, Difference, FieldChange, Health, Hold, Reason, Ref, ResourcePlan,
    SavedPlan, State, Summary,
};
use serde::Serialize;

const FORMAT_VERSION: u32 = 1;
/// So many of the changes that were not begun are named in text.
const NOT_STARTED_NAMED: usize = 20;

pub struct RunRecord {
    pub ending: Ending,
    shown: SavedPlan,
    /// Why the reviewed plan is not for this run at all.
    mismatch: Option<String>,
    differences: Vec<Difference>,
    results: HashMap<Ref, (Status, Option<String>)>,
    health: BTreeMap<Ref, Health>,
    writes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Applied,
    Declined,
    Blocked,
    /// The plan is no longer the one that was shown, and nothing was written.
    Stale,
    /// A write failed, or a target moved after others were written.
    Stopped,
    Interrupted,
    Unhealthy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Status {
    Done,
    Unchanged,
    Blocked,
    Failed,
    /// The write got no answer.
    Unknown,
    NotStarted,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    format_version: u32,
    id: &'a str,
    cluster: &'a ClusterInfo,
    result: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    summary: Summary,
    resources: Vec<Resource<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    differences: &'a [Difference],
}

#[derive(Serialize)]
struct Resource<'a> {
    #[serde(flatten)]
    at: &'a Ref,
    action: Action,
    result: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    healthy: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    changes: &'a [FieldChange],
}

impl RunRecord {
    pub(super) fn not_begun(shown: SavedPlan, ending: Ending) -> Self {
        let (results, health) = Default::default();
        Self { ending, shown, mismatch: None, differences: Vec::new(), results, health, writes: 0 }
    }

    pub(super) fn stale(
        now: SavedPlan,
        mismatch: Option<String>,
        differences: Vec<Difference>,
    ) -> Self {
        Self { mismatch, differences, ..Self::not_begun(now, Ending::Stale) }
    }

    pub(super) fn add(&mut self, outcome: &Execution, is_interrupted: bool) {
        let changes = &outcome.rest.changes;
        self.writes += outcome.done.len();
        self.results.extend(changes.iter().filter_map(|it| Some((it.at().clone(), result(it)?))));
        let reasons: Vec<_> = changes.iter().filter_map(|it| Some(it.failure()?.reason)).collect();
        self.ending = match reasons[..] {
            [] if !changes.iter().any(Change::is_due) => self.ending,
            _ if is_interrupted => Ending::Interrupted,
            _ if self.writes == 0 && reasons.iter().all(|it| *it == Reason::Stale) => Ending::Stale,
            _ => Ending::Stopped,
        };
    }

    pub(super) fn add_health(&mut self, health: BTreeMap<Ref, Health>, is_interrupted: bool) {
        if is_interrupted {
            self.ending = Ending::Interrupted;
        } else if health.values().any(Health::is_err) {
            self.ending = Ending::Unhealthy;
        }
        self.health.extend(health);
    }

    /// What an Object then does to its target is the operator's work, and is listed only if it blocks.
    fn resources(&self) -> impl Iterator<Item = Resource<'_>> {
        let own =
            self.shown.plan.resources.iter().filter(|it| it.via.is_none() || it.blocked.is_some());
        own.map(|ResourcePlan { at, action, changes, blocked, .. }| {
            let (result, message) = match (blocked, self.results.get(at)) {
                (Some(blocked), _) => (Status::Blocked, Some(&*blocked.message)),
                (_, None | Some((Status::Done, _))) if *action == Action::Unchanged => {
                    (Status::Unchanged, None)
                }
                (_, Some((status, message))) => (*status, message.as_deref()),
                (_, None) => (Status::NotStarted, None),
            };
            let health = self.health.get(at);
            let message = message.or(health.and_then(|it| Some(it.as_ref().err()?.message())));
            Resource {
                at,
                action: *action,
                result,
                healthy: health.map(Health::is_ok),
                message,
                changes,
            }
        })
    }

    pub fn json(&self) -> impl Serialize {
        Document {
            format_version: FORMAT_VERSION,
            id: &self.shown.id,
            cluster: &self.shown.cluster,
            result: self.ending,
            message: self.mismatch.as_deref(),
            summary: self.shown.plan.summary(),
            resources: self.resources().collect(),
            differences: &self.differences,
        }
    }

    /// The plan or, where it is not the reviewed one, how the two differ.
    pub fn report(&self, detail: Detail) -> Option<Report> {
        let plan = &self.shown.plan;
        let report = match self.differences[..] {
            _ if self.mismatch.is_some() => return None,
            [] => Report::of(plan, detail),
            _ => Report::of_differences(plan.summary(), &self.differences),
        };
        Some(report.for_cluster(self.shown.cluster.name()))
    }

    /// What went wrong, what was done and what was not, and how to go on.
    pub fn closing_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let (mut done, mut not_started) = (Vec::new(), Vec::new());
        for Resource { at, action, result, healthy, message, .. } in self.resources() {
            let (verb, message) = (action.as_str(), message.unwrap_or_default());
            match result {
                Status::Done => done.push(action),
                Status::NotStarted => not_started.push(format!("not done: {verb} {at}")),
                Status::Failed => lines.push(format!("failed: {verb} {at}: {message}")),
                Status::Unknown => lines.push(format!("perhaps done: {verb} {at}: {message}")),
                Status::Unchanged | Status::Blocked => {}
            }
            if healthy == Some(false) {
                lines.push(format!("not healthy: {at}: {message}"));
            }
        }
        let left = not_started.len();
        if matches!(self.ending, Ending::Stopped | Ending::Interrupted | Ending::Unhealthy) {
            lines.extend(not_started.into_iter().take(NOT_STARTED_NAMED));
            let more = left.saturating_sub(NOT_STARTED_NAMED);
            lines.extend(
                (more > 0).then(|| format!("not done: {more} more, which `chary plan` shows")),
            );
        }
        lines.extend(self.mismatch.clone());
        lines.push(self.verdict(&done));
        lines
    }

    fn verdict(&self, done: &[Action]) -> String {
        let count = |action: Action| {
            let count = done.iter().filter(|it| **it == action).count();
            (count > 0 || !matches!(action, Action::Replace | Action::Release))
                .then(|| format!("{count} {}", action.participle()))
        };
        let actions =
            [Action::Create, Action::Update, Action::Replace, Action::Delete, Action::Release];
        let done = actions.into_iter().filter_map(count).collect::<Vec<_>>().join(", ");
        match self.ending {
            Ending::Applied if self.health.is_empty() => format!("Applied: {done}."),
            Ending::Applied => format!("Applied, and healthy: {done}."),
            Ending::Declined => "Not applied.".into(),
            Ending::Blocked => "Nothing was written, as a part of the plan is blocked.".into(),
            Ending::Stale => "The plan has changed since the review, and nothing was written. Check that the input and any --base are those of the review, or review a new `chary plan`.".into(),
            Ending::Stopped => format!("Stopped after {done}. To go on, run the same command again: it does what is left, or shows what needs a new review."),
            Ending::Interrupted => format!("Interrupted after {done}. The same command finishes the job."),
            Ending::Unhealthy => format!("Not healthy after {done}. Nothing is rolled back: the same command waits again, and then does what is left."),
        }
    }
}

/// `None` if it was not begun.
fn result(change: &Change) -> Option<(Status, Option<String>)> {
    let (status, failure) = match change.state() {
        State::Due(_) | State::Held { by: Hold::Queued(_), .. } => return None,
        State::Unknown(it) if it.reason == Reason::Unreachable => (Status::Unknown, Some(it)),
        _ if change.failure().is_some() => (Status::Failed, change.failure()),
        _ => (Status::Done, None),
    };
    Some((status, failure.map(|it| it.message.clone())))
}
