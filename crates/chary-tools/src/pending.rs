//! The plan in a Chary resource's status: showing it, and approving it.

use chary_api::status::{PendingChange, PendingFinding, PendingPlan, PendingResource};
use chary_api::{APPROVE_ANNOTATION, APPROVER_ANNOTATION};
use chary_cluster::{Cluster, Patch, field_manager};
use chary_plan::render::{Detail, Line, Report, Section, Sign};
use chary_plan::schema::{Class, Finding};
use chary_plan::{
    Action, Blocked, Difference, Doc, Failure, Plan, Reason, Ref, ResourcePlan, SavedPlan, Summary,
    kubernetes,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::catalog::{Catalog, existing};
use super::history::Records;
use super::overview::current_status;
use super::plan::describe;

const FIELD_MANAGER: &str = "chary-approve";

/// What the operator says that it would do for one resource, at its current generation.
pub struct Pending {
    pub at: Ref,
    /// `None` if nothing differs.
    pub plan: Option<PendingPlan>,
    /// The mode, if it would keep even an approved plan from being applied.
    pub restricting_mode: Option<String>,
    /// All of the plan, from its record. One that waits for no approval has none.
    pub whole: Option<Plan>,
    targets: usize,
    resource: Doc,
}

impl Pending {
    /// Reads `KIND/NAME`. It fails where the status cannot say whether anything differs.
    pub async fn read(cluster: &Cluster, address: &str, namespace: &str) -> Result<Self, Failure> {
        let at = Catalog::of_chary(cluster).await?.locate(address, namespace)?;
        let resource = existing(cluster, &at).await?;
        let mut pending = Self::of(at.clone(), &resource)?;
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
                "the whole plan of {} is not at hand: only one that waits for approval has a PlanRecord, and reading it takes the right to list those",
                self.at
            ))
        })
    }

    fn of(at: Ref, resource: &Value) -> Result<Self, Failure> {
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
        let restricts = |mode: &&str| match *mode {
            "Observe" => true,
            "CreateOnly" => {
                resources().any(|it| matches!(&*it.action, "update" | "replace") || it.adopt)
            }
            "UpdateOnly" => resources().any(|it| matches!(&*it.action, "create" | "replace")),
            _ => false,
        };
        let restricting_mode =
            resource["spec"]["mode"].as_str().filter(restricts).map(str::to_owned);
        // An observer keeps no inventory, but has a target.
        let pruned = resources().filter(|it| matches!(&*it.action, "delete" | "release")).count();
        let wanted =
            resource["status"]["resources"]["total"].as_u64().map(|it| it as usize + pruned);
        let targets = wanted.unwrap_or(status.inventory.len().max(1));
        Ok(Self {
            at,
            plan: status.plan,
            restricting_mode,
            whole: None,
            targets,
            resource: kubernetes::whole(resource.clone()),
        })
    }

    /// What the status had no room for, in words.
    pub fn cuts(&self) -> Vec<String> {
        let Some(PendingPlan { omitted, shortened, omitted_resources, .. }) = &self.plan else {
            return Vec::new();
        };
        let resources = omitted_resources
            .iter()
            .map(|(action, count)| format!("{count} more resources ({action}) were cut for size"));
        let omitted = omitted.map(|count| format!("{count} more changes were cut for size"));
        let shortened = shortened.map(|count| {
            format!("{count} long values were cut for size, and may differ in more than is shown")
        });
        resources.chain(omitted).chain(shortened).collect()
    }

    /// From the record, where the status has only a part. In full, it fails if there is none then.
    pub fn report(&self, detail: Detail) -> Result<Report, Failure> {
        let (is_cut, has_record) = (!self.cuts().is_empty(), self.whole.is_some());
        let needs_record = match detail {
            Detail::Brief => is_cut && has_record,
            Detail::Full => is_cut || has_record,
        };
        let mut report = if needs_record {
            let mut report = Report::of(self.recorded()?, detail);
            (report.summary, report.notes) = (self.summary(), Vec::new());
            report
        } else {
            let section = |resource: &PendingResource| {
                // Only a record has the causes of the effects.
                let (heading, lines) =
                    (heading(resource), resource.changes.iter().map(change_line));
                let mut recorded = self.whole.iter().flat_map(|plan| &plan.resources);
                let heading = recorded.find(|it| it.at == heading.at).unwrap_or(&heading);
                Section::with_lines(heading, lines.collect(), detail)
            };
            let sections = self.resources().iter().filter_map(section).collect();
            let mut report = Report::of_sections(self.summary(), sections, detail);
            report.notes = self.cuts().into_iter().map(|cut| format!("{cut}.")).collect();
            report
        };
        report.notes.extend(self.plan.iter().map(|plan| format!("Plan id: {}", plan.id)));
        Ok(report)
    }

    fn resources(&self) -> &[PendingResource] {
        self.plan.as_ref().map_or(&[], |plan| &plan.resources)
    }

    pub fn summary(&self) -> Summary {
        let resources = self.resources();
        let plan = Plan { resources: resources.iter().map(heading).collect(), skipped: None };
        let mut summary = plan.summary();
        let mut listed = resources.len();
        for (word, count) in self.plan.iter().flat_map(|plan| &plan.omitted_resources) {
            let count = usize::try_from(*count).unwrap_or_default();
            listed += count;
            match word.as_str() {
                "blocked" => summary.blocked += count,
                word => summary.add(action(word), count),
            }
        }
        summary.unchanged += self.targets.saturating_sub(listed);
        summary
    }

    /// `status.plan` under a summary, in the form of `chary plan -o json`.
    pub fn json(&self) -> Value {
        let mut json =
            self.plan.as_ref().map_or_else(|| json!({"resources": []}), |plan| json!(plan));
        if let Some(whole) = self.whole.as_ref().filter(|_| !self.cuts().is_empty()) {
            json = json!({"id": json["id"], "resources": whole.resources.iter().map(as_in_status).collect::<Value>()});
        }
        json["summary"] = json!(self.summary());
        json
    }

    /// Lets the plan `id` through. If the plan has changed since, nothing is.
    pub async fn approve(&self, cluster: &Cluster, id: &str) -> Result<(), Failure> {
        // Without a name it is an approval all the same, and its record says so.
        let approver = cluster.user_name().await.ok().flatten().map(|name| format!("{id} {name}"));
        let patch = json!({"metadata": {"annotations": {APPROVE_ANNOTATION: id, APPROVER_ANNOTATION: approver}}});
        let patched = cluster
            .merge_patch::<Value>(Patch::of(&self.at, &self.resource, &patch), FIELD_MANAGER)
            .await;
        patched
            .map(drop)
            .map_err(|error| error.failure.context(format!("cannot approve {}", self.at)))
    }
}

/// A status has each value as text.
fn as_in_status(resource: &ResourcePlan) -> Value {
    let mut json = json!(resource);
    for change in json["changes"].as_array_mut().into_iter().flatten() {
        for side in ["before", "after"] {
            if let Some(value) = change.get_mut(side).filter(|it| !it.is_string()) {
                *value = value.to_string().into();
            }
        }
    }
    json
}

/// One that this release does not know reads as an update.
fn action(word: &str) -> Action {
    from_word(word).unwrap_or(Action::Update)
}

fn from_word<T: DeserializeOwned>(word: &str) -> Option<T> {
    serde_json::from_value(word.into()).ok()
}

/// All of a resource's plan but its changes, whose values the status has as text.
fn heading(resource: &PendingResource) -> ResourcePlan {
    let action = action(&resource.action);
    let blocked =
        resource.blocked.clone().map(|it| Blocked { reason: it.reason, message: it.message });
    ResourcePlan {
        blocked,
        adopt: resource.adopt,
        effects: resource.effects.iter().filter_map(|it| from_word(it)).collect(),
        findings: resource.findings.iter().map(|it| finding(resource, it)).collect(),
        warnings: resource.warnings.clone(),
        ..ResourcePlan::new(resource.target.clone().into(), action)
    }
}

fn change_line(change: &PendingChange) -> Line {
    let sign = match change.op.as_str() {
        "add" => Sign::Add,
        "remove" => Sign::Remove,
        _ => Sign::Replace,
    };
    let values: Vec<_> = change.before.iter().chain(&change.after).cloned().collect();
    Line::field(sign, &change.path, &values, &change.owners)
}

fn finding(crd: &PendingResource, finding: &PendingFinding) -> Finding {
    let PendingFinding { version, path, class, message, .. } = finding.clone();
    let class = from_word(&class).unwrap_or(Class::Unknown);
    Finding { crd: crd.target.name.clone(), version, path, class, message }
}
