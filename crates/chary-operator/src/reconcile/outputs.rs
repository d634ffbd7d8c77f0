//! Secrets and ConfigMaps that a resource hands to others: more targets, written as the operator.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chary_apply::{Done, Journal, execute, observe_and_plan};
use chary_cluster::Dependents;
use chary_kinds::{Output, OutputContent};
use chary_plan::{
    Action, ChangeSet, DeletionPolicy, Desired, Doc, Failure, Health, Path, Policy, Record, Ref,
    Rollout, Unhealthy,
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

/// What came of writing a resource's outputs.
pub(super) struct WrittenOutputs {
    /// The next `status.outputs`.
    pub listed: Vec<String>,
    pub events: Vec<Event>,
    pub health: Health,
}

/// Writes `outputs`, and deletes those of `listed` that are not among them.
pub(super) async fn write(
    context: &OperatorContext,
    outputs: &[Output],
    listed: &[String],
) -> Result<WrittenOutputs, Failure> {
    let owner = context.stored();
    let target = Dependents {
        cluster: context.runtime.cluster.clone(),
        reader: context.reads().base().reader.clone(),
        manager: owner.id.field_manager(),
        owner: owner.id.to_ref(),
        owner_uid: owner.uid.clone(),
    };
    let desired: Vec<_> = outputs.iter().map(desired).collect();
    let inventory = listed.iter().filter_map(|label| record(label)).collect();
    // An output with the resource's owner reference may be deleted even if the status that listed it was lost.
    let policy = Policy { deletion: DeletionPolicy::Delete, ..Policy::default() };
    let changes = observe_and_plan(&target, &desired, &inventory, &policy).await;
    let execution =
        execute(Rollout::unattended(changes), &target, &mut LeaseOnly(&context.runtime)).await?;

    let changes = &execution.rest.changes;
    let remaining = changes.iter().filter(|it| !it.is_prune() || !it.is_in_sync());
    let events = execution.done.iter().map(|Done { plan, .. }| match plan.action {
        Action::Delete => Event::normal("OutputDeleted", format!("Deleted {}", plan.at)),
        _ => Event::normal("OutputWritten", format!("Wrote {}", plan.at)),
    });
    Ok(WrittenOutputs {
        listed: remaining.map(|change| label(change.at())).collect(),
        events: events.collect(),
        health: Unhealthy::gravest(changes.iter().filter_map(|change| change.problem()))
            .map_or(Ok(()), Err),
    })
}
