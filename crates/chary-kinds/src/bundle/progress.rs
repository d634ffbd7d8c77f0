//! How far a Bundle has got, from the plan as it stands.

use chary_api::bundle::{BundleStatus, ResourceCounts};
use chary_plan::render::truncate;
use chary_plan::{Change, ChangeSet, Hold, RolloutResult, RolloutStatus, kubernetes};

const MAX_CAUSE_BYTES: usize = 1024;
const REVISIONS_REMEMBERED: usize = 100;

/// The status for a reconcile that could not read the targets: the parts of the `last` status that are still true.
pub(super) fn unknown(last: Option<&BundleStatus>) -> BundleStatus {
    let Some(last) = last else { return BundleStatus::default() };
    BundleStatus {
        applied_revision: last.applied_revision,
        earlier_revisions: last.earlier_revisions.clone(),
        last_healthy_revision: last.last_healthy_revision,
        never_healthy: last.never_healthy.clone(),
        health_unknown: last.revisions_of_unknown_health(),
        chart_crds: last.chart_crds.clone(),
        ..BundleStatus::default()
    }
}

/// The Bundle's own status fields. `chart_crds` are those of the revision's chart.
pub(super) fn status(
    rest: &ChangeSet,
    chart_crds: Vec<String>,
    last: Option<&BundleStatus>,
) -> BundleStatus {
    let count =
        |is_it: fn(&Change) -> bool| rest.changes.iter().filter(|it| is_it(it)).count() as i64;
    let resources = ResourceCounts {
        total: count(|it| !it.is_prune() && !it.is_hook()),
        ready: count(|it| !it.is_prune() && it.health().is_ok()),
        pending: count(Change::is_pending),
    };
    let left = || rest.changes.iter().filter(|it| it.is_left() || it.is_hook());
    let next = left().min_by_key(|it| (it.is_prune(), it.stage()));
    let stage =
        next.map(|it| if it.is_prune() { "Pruning".into() } else { it.stage().to_string() });
    let waiting_for = match (left().find(|it| it.failure().is_some()), next.and_then(Change::hold))
    {
        (Some(failed), _) => Some(format!("{}, which is blocked", failed.at())),
        (None, Some(Hold::Approval)) => Some("approval".into()),
        (None, Some(Hold::Mode(mode))) => Some(format!("a mode other than {mode:?}")),
        (None, Some(Hold::Queued(cause))) => Some(truncate(cause.message(), MAX_CAUSE_BYTES)),
        (None, None) if let Some(hook) = next.filter(|it| it.is_hook()) => {
            hook.health().err().map(|it| truncate(it.context(hook.at()).message(), MAX_CAUSE_BYTES))
        }
        (None, _) => None,
    };
    let mut status =
        BundleStatus { resources: Some(resources), stage, waiting_for, ..unknown(last) };
    let crds = rest.inventory.iter().map(|it| &it.at).filter(|at| kubernetes::is_crd(at));
    let is_of_chart = |name: &String| chart_crds.contains(name) || status.chart_crds.contains(name);
    status.chart_crds = crds.map(|at| at.name.clone()).filter(is_of_chart).collect();
    let has_succeeded = |it: &&RolloutStatus| it.result == Some(RolloutResult::Succeeded);
    if let Some(rollout) = rest
        .rollout
        .as_ref()
        .filter(|_| next.is_none())
        .or(rest.stored_rollout().filter(has_succeeded))
    {
        note_applied(&mut status, rollout);
    }
    status
}

fn note_applied(status: &mut BundleStatus, rollout: &RolloutStatus) {
    let revision = rollout.goal.revision;
    if status.applied_revision != revision {
        let is_new = |number: &i64| !status.earlier_revisions.contains(number);
        status.never_healthy.extend(revision.filter(is_new));
        let earlier = &mut status.earlier_revisions;
        earlier.extend(std::mem::replace(&mut status.applied_revision, revision));
        earlier.drain(..earlier.len().saturating_sub(REVISIONS_REMEMBERED));
        for list in [&mut status.never_healthy, &mut status.health_unknown] {
            list.retain(|it| Some(*it) == revision || earlier.contains(it));
        }
    }
    if rollout.result == Some(RolloutResult::Succeeded) {
        status.last_healthy_revision = revision;
        for list in [&mut status.never_healthy, &mut status.health_unknown] {
            list.retain(|it| Some(*it) != revision);
        }
    }
}
