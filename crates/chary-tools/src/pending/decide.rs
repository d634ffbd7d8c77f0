//! Approving and rejecting a pending plan, by annotations on its resource.

use std::collections::BTreeSet;

use chary_api::status::PendingPlan;
use chary_api::{APPROVE_ANNOTATION, APPROVER_ANNOTATION, REJECT_ANNOTATION, REJECTER_ANNOTATION};
use chary_client::{Cluster, Error, Patch};
use chary_plan::{Failure, Reason};
use serde_json::{Value, json};

use super::Pending;
use crate::catalog::existing;
use crate::json::text;

const FIELD_MANAGER: &str = "chary-approve";
/// Against other approvers, and the operator's writes of the status.
const TRIES: usize = 20;

impl Pending {
    /// The plan that waits for a decision.
    pub fn undecided(&self) -> Result<&PendingPlan, Failure> {
        let at = &self.at;
        let plan = self.plan.as_ref().ok_or_else(|| {
            Failure::invalid(format!("{at} has no pending plan to approve or reject"))
        })?;
        // The operator may not have seen the annotation yet.
        let annotation =
            text(&self.resource.expose()["metadata"]["annotations"][REJECT_ANNOTATION]);
        let unseen = annotation
            .strip_prefix(&plan.id)
            .map(|reason| format!("plan {} was rejected:{reason}", plan.id));
        match self.rejection.as_ref().map(ToString::to_string).or(unseen) {
            Some(rejection) => Err(Failure::new(
                Reason::Conflict,
                format!(
                    "{at}: {rejection}. A new revision or an edit of the spec makes a new plan"
                ),
            )),
            None => Ok(plan),
        }
    }

    /// Fails if an approval could let nothing through. One blocked change stops all of a Bundle's.
    pub fn check_not_blocked(&self) -> Result<(), Failure> {
        let resources = self.resources();
        let is_stopped =
            self.at.kind == "Bundle" || resources.iter().all(|it| it.blocked.is_some());
        let Some((resource, blocked)) =
            resources.iter().filter(|_| is_stopped).find_map(|it| Some((it, it.blocked.as_ref()?)))
        else {
            return Ok(());
        };
        Err(Failure::invalid(format!(
            "the plan of {} is blocked, so nothing could be written, and it was not approved: {} {}: {}",
            self.at, resource.target.kind, resource.target.name, blocked.message
        )))
    }

    /// Adds the user's approval of `plan`, and returns how many more it needs. If the plan has changed since, it gets none.
    pub async fn approve(&self, cluster: &Cluster, plan: &PendingPlan) -> Result<usize, Failure> {
        let (id, name) = (&plan.id, cluster.user_name().await.ok().flatten());
        let needed = plan.approvers_needed.map_or(0, |it| it as usize);
        if needed > 0 && name.is_none() {
            return Err(Failure::new(
                Reason::Forbidden,
                "the API server does not tell your name, and an ApprovalPolicy counts no approval without one",
            ));
        }
        let mut resource = self.resource.expose().clone();
        for _ in 0..TRIES {
            let annotations = &resource["metadata"]["annotations"];
            let mut names = BTreeSet::from_iter(name.as_deref());
            let mut metadata = json!({});
            if needed > 1 {
                let earlier = chary_api::names_for(id, text(&annotations[APPROVER_ANNOTATION]));
                names
                    .extend(earlier.into_iter().filter(|_| annotations[APPROVE_ANNOTATION] == *id));
                metadata["resourceVersion"] = resource["metadata"]["resourceVersion"].clone();
            }
            let lines: Vec<_> = names.iter().map(|name| format!("{id} {name}")).collect();
            metadata["annotations"] = json!({APPROVE_ANNOTATION: id, APPROVER_ANNOTATION: (!lines.is_empty()).then(|| lines.join("\n"))});
            names.extend(plan.approvers.iter().map(String::as_str));
            match self.patch(cluster, metadata).await {
                Ok(()) => return Ok(needed.saturating_sub(names.len())),
                Err(error) if error.is_stale() => resource = existing(cluster, &self.at).await?,
                Err(error) => {
                    return Err(error.failure.context(format!("cannot approve {}", self.at)));
                }
            }
        }
        Err(Failure::stale(&self.at))
    }

    pub async fn reject(&self, cluster: &Cluster, id: &str, reason: &str) -> Result<(), Failure> {
        let rejecter = cluster.user_name().await.ok().flatten().map(|name| format!("{id} {name}"));
        let annotations =
            json!({REJECT_ANNOTATION: format!("{id} {reason}"), REJECTER_ANNOTATION: rejecter});
        let patched = self.patch(cluster, json!({"annotations": annotations})).await;
        patched.map_err(|error| {
            error.failure.context(format!("cannot reject the plan of {}", self.at))
        })
    }

    async fn patch(&self, cluster: &Cluster, metadata: Value) -> Result<(), Error> {
        let patch = json!({"metadata": metadata});
        cluster
            .merge_patch::<Value>(Patch::of(&self.at, &self.resource, &patch), FIELD_MANAGER)
            .await
            .map(drop)
    }
}
