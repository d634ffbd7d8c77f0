//! Following a resource's status until there is nothing more to wait for.

use std::collections::BTreeSet;
use std::time::Duration;

use chary_api::status::PendingPlan;
use chary_api::{APPROVE_ANNOTATION, APPROVER_ANNOTATION, RECONCILE_ANNOTATION, REJECT_ANNOTATION};
use chary_client::Cluster;
use chary_plan::{Failure, Reason, Ref};
use serde_json::Value;

use crate::follow::Follower;
use crate::json::text;
use crate::overview::current_status;

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Ready,
    /// The resource was being deleted, and is gone.
    Deleted,
    /// With the plan's id.
    AwaitsApproval(String),
    /// With the plan's id: the mode does not let it through.
    HeldByMode(String),
}

const NOT_SEEN: &str =
    "the operator has not reconciled this change yet; if that lasts, check that the operator runs";

/// Follows the resource `at`, which fails if its `spec.revision` is no longer `revision`. `progress` is told whenever it
/// has got further.
pub async fn follow(
    cluster: &Cluster,
    at: &Ref,
    revision: Option<i64>,
    limit: Duration,
    progress: &dyn Fn(&str),
) -> Result<Ending, Failure> {
    let (cluster, mut follower) = (cluster.into(), Follower::default());
    // The operator usually answers at once, so this state is not printed. Only a timeout names it.
    let mut said = NOT_SEEN.to_owned();
    let ending = async {
        loop {
            follower.news().await;
            let Some(resource) = follower.read(&cluster, at).await? else {
                return Ok(Ending::Deleted);
            };
            match judge(&resource, revision) {
                Ok(ending) => return ending.map_err(|failure| failure.context(at)),
                Err(state) if state == said => {}
                Err(state) => {
                    progress(&state);
                    said = state;
                }
            }
        }
    };
    tokio::time::timeout(limit, ending).await.unwrap_or_else(|_| {
        Err(Failure::new(Reason::DependencyNotReady, format!("{at} is not ready in time: {said}")))
    })
}

/// How it has ended, or else how far it is.
fn judge(resource: &Value, revision: Option<i64>) -> Result<Result<Ending, Failure>, String> {
    let (spec, annotations) = (&resource["spec"], &resource["metadata"]["annotations"]);
    if spec["revision"].as_i64().is_some_and(|it| Some(it) != revision) {
        return Ok(Err(Failure::new(Reason::Conflict, "it has been pointed at another revision")));
    }
    let request = annotations[RECONCILE_ANNOTATION].as_str();
    let status = current_status(resource)
        .filter(|it| request.is_none() || it.last_handled_reconcile.as_deref() == request);
    let Some((status, ready)) = status.as_ref().and_then(|it| Some((it, it.condition("Ready")?)))
    else {
        return Err(NOT_SEEN.into());
    };
    let is_held = status.condition("UpToDate").is_some_and(|it| it.reason == "UpdateRestricted");
    Ok(match (&status.plan, ready.reason.as_str()) {
        (Some(plan), "ApprovalRequired") if is_decided(plan, annotations) => {
            return Err(format!(
                "waiting for the operator to act on the decision about plan {}",
                plan.id
            ));
        }
        (Some(plan), "ApprovalRequired") => Ok(Ending::AwaitsApproval(plan.id.clone())),
        _ if status.condition("Stalled").is_some() => Err(Failure::invalid(&ready.message)),
        (Some(plan), _) if is_held && spec["mode"] != "Manage" => {
            Ok(Ending::HeldByMode(plan.id.clone()))
        }
        (None, "Ready") => Ok(Ending::Ready),
        _ => {
            let counts = &resource["status"]["resources"];
            let counts = counts
                .is_object()
                .then(|| format!("{} of {} ready; ", counts["ready"], counts["total"]));
            return Err(format!("{}{}", counts.unwrap_or_default(), ready.message));
        }
    })
}

/// Whether the annotations reject `plan`, or give it all the approvals that it needs.
fn is_decided(plan: &PendingPlan, annotations: &Value) -> bool {
    let named = chary_api::names_for(&plan.id, text(&annotations[APPROVER_ANNOTATION]));
    let approvers: BTreeSet<_> = plan.approvers.iter().map(String::as_str).chain(named).collect();
    let is_approved = text(&annotations[APPROVE_ANNOTATION]).trim() == plan.id
        && plan.approvers_needed.is_none_or(|needed| approvers.len() as i64 >= needed);
    is_approved || text(&annotations[REJECT_ANNOTATION]).split(' ').next() == Some(&plan.id)
}
