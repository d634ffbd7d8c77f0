//! Secrets and ConfigMaps that a resource hands to others: more targets, written as the operator.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chary_apply::{Done, Journal, execute, observe_and_plan};
use chary_cluster::Dependents;
use chary_plan::{
    Action, Desired, Doc, Failure, Health, Inventory, Path, Policy, Record, Ref, Unhealthy,
};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{Output, OutputContent, Reconciliation};
use crate::runtime::{Event, Runtime};

impl Output {
    fn desired(&self) -> Desired {
        let (kind, data) = match &self.content {
            OutputContent::Secret(data) => {
                let encoded = data
                    .iter()
                    .map(|(key, value)| (key, BASE64_STANDARD.encode(value.expose_secret())));
                ("Secret", encoded.collect())
            }
            OutputContent::ConfigMap(data) => ("ConfigMap", json!(data)),
        };
        let doc = Doc::new(json!({"data": data})).masking([Path::of(["data"])]);
        Desired::new(Ref::new("v1", kind, Some(&self.namespace), &self.name), doc)
    }
}

/// An output's form in `status.outputs`.
fn label(at: &Ref) -> String {
    format!("{}/{}/{}", at.kind, at.namespace.as_deref().unwrap_or_default(), at.name)
}

fn record(label: &str) -> Option<Record> {
    let [kind, namespace, name] = label.split('/').collect::<Vec<_>>()[..] else { return None };
    Some(Record::marked(Ref::new("v1", kind, Some(namespace), name), None))
}

/// Outputs have an owner reference, so nothing need be stored ahead of them.
struct LeaseOnly<'a>(&'a Runtime);

#[async_trait]
impl Journal for LeaseOnly<'_> {
    type Error = Failure;

    async fn record_intent(&mut self, _: &Inventory) -> Result<(), Failure> {
        self.may_write()
    }

    fn may_write(&self) -> Result<(), Failure> {
        self.0.gate.check()
    }
}

impl Reconciliation<'_> {
    /// Writes `outputs`, whatever the mode, and deletes the earlier ones that are not among them.
    pub(super) async fn write_outputs(&mut self, outputs: &[Output]) -> Health {
        let (owner, listed) = (&self.writer.found, &mut self.writer.status.common.outputs);
        if outputs.is_empty() && listed.is_empty() {
            return Ok(());
        }
        let target = Dependents {
            cluster: self.runtime.cluster.clone(),
            watches: self.inputs.watches(),
            manager: owner.id.field_manager(),
            owner: owner.id.to_ref(),
            owner_uid: owner.uid.clone(),
        };
        let desired: Vec<_> = outputs.iter().map(Output::desired).collect();
        let inventory = listed.iter().filter_map(|label| record(label)).collect();
        // What bears the mark is ours to delete, though the status may have been lost.
        let policy = Policy { deletion: chary_plan::DeletionPolicy::Delete, ..Policy::default() };
        let changes = observe_and_plan(&target, &desired, &inventory, &policy).await;
        let outcome = execute(changes.unattended(), &target, &mut LeaseOnly(&self.runtime)).await?;

        let changes = &outcome.rest.changes;
        let remaining = changes.iter().filter(|it| !it.is_prune() || it.hold.is_some());
        *listed = remaining.map(|change| label(change.at())).collect();
        self.events.extend(outcome.done.iter().map(|Done { plan, .. }| match plan.action {
            Action::Delete => Event::normal("OutputDeleted", format!("Deleted {}", plan.at)),
            _ => Event::normal("OutputWritten", format!("Wrote {}", plan.at)),
        }));
        Unhealthy::gravest(changes.iter().filter_map(|change| change.problem())).map_or(Ok(()), Err)
    }
}
