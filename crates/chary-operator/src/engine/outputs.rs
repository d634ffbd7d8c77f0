//! Secrets and ConfigMaps that a resource hands to others. The operator writes them, the resource owns them,
//! and they are never adopted.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use chary_api::API_VERSION;
use chary_cluster::Propagation;
use chary_plan::{Failure, Reason, Ref, kubernetes};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::events::Event;
use super::pass::Pass;
use super::{Output, OutputContent};

impl Output {
    fn at(&self) -> Ref {
        let kind =
            if matches!(self.content, OutputContent::Secret(_)) { "Secret" } else { "ConfigMap" };
        Ref::new("v1", kind, Some(&self.namespace), &self.name)
    }

    fn data(&self) -> Value {
        match &self.content {
            OutputContent::Secret(data) => data
                .iter()
                .map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value.expose_secret())))
                .collect(),
            OutputContent::ConfigMap(data) => json!(data),
        }
    }
}

/// An output's form in `status.outputs`.
fn label(at: &Ref) -> String {
    format!("{}/{}/{}", at.kind, at.namespace.as_deref().unwrap_or_default(), at.name)
}

impl Pass {
    /// Writes `outputs`, and deletes the earlier ones that are not among them.
    pub(super) async fn write_outputs(&mut self, outputs: &[Output]) -> Result<(), Failure> {
        let wanted: Vec<_> = outputs.iter().map(|output| label(&output.at())).collect();
        for earlier in self
            .ledger
            .status
            .common
            .outputs
            .clone()
            .iter()
            .filter(|earlier| !wanted.contains(earlier))
        {
            if let [kind, namespace, name] = earlier.split('/').collect::<Vec<_>>()[..] {
                self.delete_output(&Ref::new("v1", kind, Some(namespace), name)).await?;
            }
        }
        self.ledger.status.common.outputs = wanted;
        for output in outputs {
            self.write_output(output).await?;
        }
        Ok(())
    }

    /// By name, not by uid: the garbage collector can miss that an owner was deleted and made again, and
    /// then never removes what the first one left.
    fn owns(&self, object: &Value) -> bool {
        let id = &self.ledger.found.id;
        let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        owners.any(|it| {
            it["apiVersion"] == API_VERSION && it["kind"] == id.kind && it["name"] == id.name
        })
    }

    async fn delete_output(&mut self, at: &Ref) -> Result<(), Failure> {
        if let Some(object) = self.engine.cluster.get(at).await?.filter(|object| self.owns(object))
        {
            let uid = object["metadata"]["uid"].as_str().unwrap_or_default();
            self.engine.cluster.delete(at, uid, Propagation::Background).await?;
            self.events.push(Event::normal("OutputDeleted", format!("Deleted {at}")));
        }
        Ok(())
    }

    async fn write_output(&mut self, output: &Output) -> Result<(), Failure> {
        let (at, data, owner) = (output.at(), output.data(), self.ledger.found.clone());
        let (cluster, manager) = (&self.engine.cluster, owner.id.field_manager());
        let reference = json!({"apiVersion": API_VERSION, "kind": owner.id.kind, "name": owner.id.name, "uid": owner.uid, "controller": true});
        let metadata =
            json!({"name": at.name, "namespace": at.namespace, "ownerReferences": [&reference]});
        let object =
            json!({"apiVersion": "v1", "kind": at.kind, "metadata": metadata, "data": data});
        let reply = match self.inputs.get(&at).await? {
            None => cluster.create(&object, &manager).await,
            Some(live) if !self.owns(&live) => {
                let message = format!(
                    "{at} exists and is not this resource's output; choose another name, or delete it"
                );
                return Err(Failure::new(Reason::Conflict, message));
            }
            Some(live) => {
                let mut owners =
                    live["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
                let is_current = owners.iter().any(|it| it["uid"] == owner.uid);
                if is_current && live.get("data").unwrap_or(&json!({})) == &data {
                    return Ok(());
                }
                owners.retain(|it| {
                    it["kind"] != reference["kind"] || it["name"] != reference["name"]
                });
                owners.push(reference);
                let patch = json!([
                    {"op": "replace", "path": "/metadata/ownerReferences", "value": owners},
                    {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]},
                    {"op": "add", "path": "/data", "value": data},
                ]);
                cluster.json_patch(&at, &patch, &manager, chary_cluster::Effect::Real).await
            }
        };
        reply.map_err(|error| {
            error
                .failure
                .scrubbed(&kubernetes::whole(object).scrubber())
                .context(format!("cannot write {at}"))
        })?;
        self.events.push(Event::normal("OutputWritten", format!("Wrote {at}")));
        Ok(())
    }
}
