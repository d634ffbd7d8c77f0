//! Secrets and ConfigMaps that a resource hands to others: more targets, written as the operator.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chary_apply::{Done, Execution, Journal, execute, observe_and_plan};
use chary_cluster::Dependents;
use chary_kinds::{Output, OutputContent};
use chary_plan::{
    Action, ApprovalPolicy, Approved, ChangeSet, DeletionPolicy, Desired, Doc, Failure, Path,
    Policy, Record, Ref,
};
use secrecy::ExposeSecret;
use serde_json::json;

use super::context::OperatorContext;
use crate::runtime::{Event, Runtime};

fn desired(output: &Output) -> Desired {
    let (kind, data) = match &output.content {
        OutputContent::Secret(data) => {
            let encoded = data
                .iter()
                .map(|(key, value)| (key, BASE64_STANDARD.encode(value.expose_secret())));
            ("Secret", encoded.collect())
        }
        OutputContent::ConfigMap(data) => ("ConfigMap", json!(data)),
    };
    let doc = Doc::new(json!({"data": data})).masking([Path::of(["data"])]);
    Desired::new(Ref::new("v1", kind, Some(&output.namespace), &output.name), doc)
}

/// An output's form in `status.outputs`.
fn label(at: &Ref) -> String {
    format!("{}/{}/{}", at.kind, at.namespace.as_deref().unwrap_or_default(), at.name)
}

fn record(label: &str) -> Option<Record> {
    let [kind, namespace, name] = label.split('/').collect::<Vec<_>>()[..] else { return None };
    Some(Record::marked(Ref::new("v1", kind, Some(namespace), name), None))
}

/// A journal that only checks the Lease. Outputs have an owner reference, so nothing need be stored ahead of them.
struct LeaseOnly<'a>(&'a Runtime);

#[async_trait]
impl Journal for LeaseOnly<'_> {
    type Error = Failure;

    async fn record_intent(&mut self, _: &ChangeSet) -> Result<(), Failure> {
        self.check_may_go_on()
    }

    fn check_may_go_on(&self) -> Result<(), Failure> {
        self.0.gate.check()
    }
}

fn target(context: &OperatorContext) -> Dependents {
    let owner = context.stored();
    Dependents {
        cluster: context.runtime.cluster.clone(),
        reader: context.reads().base().reader.clone(),
        manager: owner.id.field_manager(),
        owner: owner.id.to_ref(),
        owner_uid: owner.uid.clone(),
    }
}

/// The plan that writes `outputs`, and deletes those of `listed` that are not among them.
pub(super) async fn plan(
    context: &OperatorContext,
    outputs: &[Output],
    listed: &[String],
    policies: &[ApprovalPolicy],
) -> ChangeSet {
    let desired: Vec<_> = outputs.iter().map(desired).collect();
    let inventory = listed.iter().filter_map(|label| record(label)).collect();
    // An output with the resource's owner reference may be deleted even if the status that listed it was lost.
    let policy = Policy {
        deletion: DeletionPolicy::Delete,
        approval_policies: policies.into(),
        ..Policy::default()
    };
    observe_and_plan(&target(context), &desired, &inventory, &policy).await
}

pub(super) async fn write(context: &OperatorContext, plan: Approved) -> Result<Execution, Failure> {
    execute(plan, &target(context), &mut LeaseOnly(&context.runtime)).await
}

/// The next `status.outputs`, after the executed plan `rest`.
pub(super) fn listed(rest: &ChangeSet) -> Vec<String> {
    let remaining = rest.changes.iter().filter(|it| !it.is_prune() || !it.is_in_sync());
    remaining.map(|change| label(change.at())).collect()
}

pub(super) fn event(Done { plan, .. }: &Done) -> Event {
    match plan.action {
        Action::Delete => Event::normal("OutputDeleted", format!("Deleted {}", plan.at)),
        _ => Event::normal("OutputWritten", format!("Wrote {}", plan.at)),
    }
}
