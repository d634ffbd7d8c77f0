//! The plan in a Chary resource's status: reading it, approving or rejecting it, and following its run.

mod decide;
mod follow;
mod show;

use std::collections::HashMap;

use chary_api::record::State;
use chary_api::status::PendingPlan;
use chary_client::Cluster;
use chary_cluster::field_manager;
use chary_plan::{
    Action, Change, Difference, Doc, Failure, Goal, Mode, Plan, Reason, Ref, Rejection, SavedPlan,
    kubernetes,
};
use serde::Deserialize;
use serde_json::Value;

pub use self::follow::{Ending, follow};
use super::catalog::{Catalog, existing};
use super::history::Records;
use super::overview::current_status;
use super::plan::describe;
use super::preview::Previewer;

/// What the operator says that it would do for one resource, at its current generation.
pub struct Pending {
    pub at: Ref,
    /// `None` if nothing differs.
    pub plan: Option<PendingPlan>,
    /// The mode, if it would keep even an approved plan from being applied.
    pub restricting_mode: Option<Mode>,
    /// All of the plan, from its record. One that waits for no approval has none.
    pub whole: Option<Plan>,
    pub awaits_approval: bool,
    pub rejection: Option<Rejection>,
    targets: usize,
    cluster: chary_plan::ClusterName,
    resource: Doc,
}

impl Pending {
    /// Reads `KIND/NAME`. It fails where the status cannot say whether anything differs.
    pub async fn read(cluster: &Cluster, address: &str, namespace: &str) -> Result<Self, Failure> {
        let at = Catalog::of_chary(cluster).await?.locate(address, namespace)?;
        let resource = existing(cluster, &at).await?;
        let mut pending = Self::of(at.clone(), &resource, cluster.name())?;
        let record = current_status(&resource).and_then(|status| status.record);
        if let Some(open) =
            record.filter(|it| pending.plan.as_ref().is_some_and(|plan| plan.id == it.id))
        {
            pending.whole = match Records::of_resource(cluster, at, &resource)
                .read(&open.id, Some(&open.sha256))
                .await
            {
                Ok((_, plan)) => Some(plan),
                // Roles of one's own, from before there were records. The status says what it lacks.
                Err(Failure { reason: Reason::Forbidden | Reason::NotFound, .. }) => None,
                Err(failure) => return Err(failure),
            };
        }
        Ok(pending)
    }

    /// Plans the resource anew, with the user's rights, if the status has only a part and there is no record.
    pub async fn complete(
        &mut self,
        cluster: &Cluster,
        operator_namespace: &str,
    ) -> Result<(), Failure> {
        if self.whole.is_some() || self.cuts().is_empty() {
            return Ok(());
        }
        let previewer = Previewer::new(cluster, operator_namespace, HashMap::new());
        let context = |it: Failure| {
            it.context(format!(
                "the status has only a part of the plan of {}, and planning it anew failed",
                self.at
            ))
        };
        let mut preview =
            previewer.of(self.resource.expose(), Goal::Converge).await.map_err(context)?;
        if let Some(failure) =
            preview.changes.iter().find(|it| it.is_unknown()).and_then(Change::failure)
        {
            return Err(context(failure.clone()));
        }
        preview.changes.retain(Change::is_pending);
        self.whole = Some(Plan { resources: preview.into_plans(), skipped: None });
        Ok(())
    }

    /// How this plan differs from the one that was `reviewed` for the resource.
    pub async fn differences(
        &self,
        cluster: &Cluster,
        reviewed: &SavedPlan,
    ) -> Result<Result<Vec<Difference>, String>, Failure> {
        if let Some(elsewhere) =
            reviewed.mismatch(&describe(cluster).await?, &reviewed.field_manager)
        {
            return Ok(Err(elsewhere));
        }
        let is_own = reviewed.field_manager == field_manager(&self.at);
        Ok(Ok(reviewed.differences_for(&self.at, is_own, self.recorded()?)))
    }

    pub fn recorded(&self) -> Result<&Plan, Failure> {
        self.whole.as_ref().ok_or_else(|| {
            Failure::new(Reason::NotFound, format!(
                "{} has no PlanRecord that you may read. Only a plan that waits for approval has one, and you need permission to list planrecords.chary.dev; `chary diff --full` shows any plan",
                self.at
            ))
        })
    }

    fn of(at: Ref, resource: &Value, cluster: chary_plan::ClusterName) -> Result<Self, Failure> {
        let Some(status) = current_status(resource) else {
            let message = format!(
                "Chary has not reported on {at} as it is now; try again, or check that the operator runs"
            );
            return Err(Failure::new(Reason::DependencyNotReady, message));
        };
        let condition = status.condition("UpToDate").or(status.condition("Ready"));
        if let Some(condition) = condition
            .filter(|it| it.status == "Unknown" || (it.status == "False" && status.plan.is_none()))
        {
            let message = format!("{at} has no plan ({}): {}", condition.reason, condition.message);
            return Err(Failure::new(Reason::DependencyNotReady, message));
        }
        let resources = || status.plan.iter().flat_map(|plan| &plan.resources);
        let mode = Mode::deserialize(&resource["spec"]["mode"]).unwrap_or_default();
        let restricting_mode = resources().any(|it| !mode.allows(it.action)).then_some(mode);
        // An observer keeps no inventory, but has a target.
        let unwanted = resources()
            .filter(|it| matches!(it.action, Action::Delete | Action::Release | Action::Run))
            .count();
        let wanted =
            resource["status"]["resources"]["total"].as_u64().map(|it| it as usize + unwanted);
        let targets = wanted.unwrap_or(status.inventory.len().max(1));
        let awaits_approval = status.record.as_ref().is_some_and(|it| it.state == State::Pending)
            || status
                .condition("Ready")
                .is_some_and(|it| it.reason == Reason::ApprovalRequired.as_str());
        Ok(Self {
            at,
            awaits_approval,
            plan: status.plan,
            rejection: status.rejection,
            restricting_mode,
            whole: None,
            targets,
            cluster,
            resource: kubernetes::whole(resource.clone()),
        })
    }

    /// The `spec.revision` of a Bundle.
    pub fn revision(&self) -> Option<i64> {
        self.resource.expose()["spec"]["revision"].as_i64()
    }
}
