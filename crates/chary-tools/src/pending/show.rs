//! A pending plan as a report, a summary and JSON.

use chary_api::status::{PendingChange, PendingFinding, PendingPlan, PendingResource};
use chary_plan::render::{Detail, Line, Report, Section, Sign};
use chary_plan::schema::Finding;
use chary_plan::{Action, Blocked, Failure, Op, Plan, ResourcePlan, Summary};
use serde_json::{Value, json};

use super::Pending;

impl Pending {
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
            // Only a record has the manifest of a new workload, with its containers.
            Detail::Brief => has_record && (is_cut || self.resources().iter().any(is_new_workload)),
            Detail::Page | Detail::Full => is_cut || has_record,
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
                let heading = recorded
                    .find(|it| (&it.at, &it.hook) == (&heading.at, &heading.hook))
                    .unwrap_or(&heading);
                Section::with_lines(heading, lines.collect(), detail)
            };
            let sections = self.resources().iter().filter_map(section).collect();
            let mut report = Report::of_sections(self.summary(), sections, detail);
            report.notes = self.cuts().into_iter().map(|cut| format!("{cut}.")).collect();
            report
        };
        let kubeconfig = self.resource.expose()["spec"]["kubeconfigSecretRef"]["name"].as_str();
        report.heading.extend(kubeconfig.map(|name| {
            format!(
                "Its targets are in the cluster that the kubeconfig in the Secret {name} leads to."
            )
        }));
        report.heading.extend(self.plan.iter().flat_map(|plan| plan.heading.clone()));
        report.notes.extend(self.rejection.iter().map(|rejection| format!("The {rejection}")));
        report.notes.extend(self.plan.iter().filter_map(|plan| {
            let names = plan.approvers.iter().map(|name| format!(", {name}")).collect::<String>();
            Some(format!(
                "Approvals: {} of {}{names}",
                plan.approvers.len(),
                plan.approvers_needed?
            ))
        }));
        report.notes.extend(self.plan.iter().map(|plan| format!("Plan id: {}", plan.id)));
        Ok(report.for_cluster(self.cluster.clone()))
    }

    pub(super) fn resources(&self) -> &[PendingResource] {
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
                word => summary
                    .add(serde_json::from_value(word.into()).unwrap_or(Action::Update), count),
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
            json["resources"] = whole.resources.iter().map(as_in_status).collect();
            for cut in ["omitted", "shortened", "omittedResources"] {
                json.as_object_mut().map(|fields| fields.remove(cut));
            }
        }
        (json["summary"], json["cluster"]) = (json!(self.summary()), json!(self.cluster));
        json
    }
}

fn is_new_workload(resource: &PendingResource) -> bool {
    resource.action == Action::Create
        && chary_plan::kubernetes::pods::makes_pods(&resource.target.clone().into())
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

/// All of a resource's plan but its changes, whose values the status has as text.
fn heading(resource: &PendingResource) -> ResourcePlan {
    let blocked =
        resource.blocked.clone().map(|it| Blocked { reason: it.reason, message: it.message });
    ResourcePlan {
        blocked,
        hook: resource.hook.clone(),
        adopt: resource.adopt,
        effects: resource.effects.iter().copied().collect(),
        findings: resource.findings.iter().map(|it| finding(resource, it)).collect(),
        warnings: resource.warnings.clone(),
        ..ResourcePlan::new(resource.target.clone().into(), resource.action)
    }
}

fn change_line(change: &PendingChange) -> Line {
    let sign = match change.op {
        Op::Add => Sign::Add,
        Op::Remove => Sign::Remove,
        Op::Replace => Sign::Replace,
    };
    let values: Vec<_> = change.before.iter().chain(&change.after).cloned().collect();
    Line::field(sign, &change.path, &values, &change.owners)
}

fn finding(crd: &PendingResource, finding: &PendingFinding) -> Finding {
    let PendingFinding { version, path, class, message, affected, unchecked, .. } = finding.clone();
    Finding { crd: crd.target.name.clone(), version, path, class, message, affected, unchecked }
}
