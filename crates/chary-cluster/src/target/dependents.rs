//! Secrets and ConfigMaps that belong to another object, as a [`Target`].

use std::sync::Arc;

use async_trait::async_trait;
use chary_client::{Cluster, Effect, Patch, Reader};
use chary_plan::{
    Claim, Deleted, Desired, Doc, Failure, Live, Mark, Memo, Path, Permit, Prediction, Reason,
    Record, Ref, Step, Target, WriteResult, Written, kubernetes,
};
use serde_json::{Value, json};

use super::version;

/// The mark is an owner reference, and all of `data` is the owner's. A stranger's object is never adopted.
///
/// What is desired of one is a document with its `data` alone.
pub struct Dependents {
    pub cluster: Cluster,
    pub reader: Arc<Reader>,
    pub manager: String,
    pub owner: Ref,
    pub owner_uid: String,
}

impl Dependents {
    fn reference(&self) -> Value {
        let Ref { api_version, kind, name, .. } = &self.owner;
        json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": self.owner_uid, "controller": true})
    }

    /// By name, not by uid: the garbage collector can miss that an owner was deleted and made again, and
    /// then never removes what the first one left.
    fn is_owner(&self, reference: &Value) -> bool {
        let Ref { api_version, kind, name, .. } = &self.owner;
        reference["apiVersion"] == *api_version
            && reference["kind"] == *kind
            && reference["name"] == *name
    }

    fn live(&self, object: Value) -> Live {
        let data = object.get("data").cloned().unwrap_or_else(|| json!({}));
        Live {
            id: object["metadata"]["uid"].as_str().unwrap_or_default().into(),
            mark: if owners(&object).any(|it| self.is_owner(it)) {
                Mark::Ours
            } else {
                Mark::Missing
            },
            content: Doc::new(json!({"data": data})).masking([Path::of(["data"])]),
            whole: kubernetes::whole(object),
            ..Live::default()
        }
    }
}

fn owners(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

#[async_trait]
impl Target for Dependents {
    async fn observe(
        &self,
        at: &Ref,
        desired: Option<&Desired>,
        _: Option<&Record>,
    ) -> Result<Option<Live>, Failure> {
        let object = match desired {
            Some(_) => self.reader.get(&self.cluster, at).await?,
            None => self.cluster.get(at).await?,
        };
        Ok(object.map(|object| self.live(object)))
    }

    async fn predict(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        _: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        let mut prediction = Prediction::of(desired.doc.clone());
        let Some(live) = live else { return Ok(prediction) };
        prediction.rewrite = !owners(live.whole.expose()).any(|it| it["uid"] == self.owner_uid);
        prediction.refusal = (live.mark == Mark::Missing).then(|| {
            let at = &desired.at;
            let message = format!(
                "{at} exists and is not this resource's output; choose another name, or delete it"
            );
            Failure::new(Reason::Conflict, message)
        });
        Ok(prediction)
    }

    async fn write(
        &self,
        Step { desired, live, .. }: &Step,
        _: Permit,
    ) -> Result<Written, Failure> {
        let (at, data) = (&desired.at, &desired.doc.expose()["data"]);
        let reply = match live.as_ref().map(|live| &live.whole) {
            None => {
                let metadata = json!({"name": at.name, "namespace": at.namespace, "ownerReferences": [self.reference()]});
                let object = json!({"apiVersion": at.api_version, "kind": at.kind, "metadata": metadata, "data": data});
                self.cluster.create(&object, &self.manager).await
            }
            Some(whole) => {
                let live = whole.expose();
                let others = owners(live).filter(|it| !self.is_owner(it)).cloned();
                let owners: Value = others.chain([self.reference()]).collect();
                let patch = json!([
                    {"op": "replace", "path": "/metadata/ownerReferences", "value": owners},
                    {"op": "replace", "path": "/metadata/resourceVersion", "value": version(live)},
                    {"op": "add", "path": "/data", "value": data},
                ]);
                let patch = Patch::of(at, whole, &patch).making(&desired.doc);
                self.cluster.json_patch(patch, &self.manager, Effect::Real).await
            }
        };
        let reply = reply.map_err(|error| error.failure.context(format!("cannot write {at}")))?;
        Ok(WriteResult { live: self.live(reply.body), memo: Memo::new(), refusal: None }.into())
    }

    async fn delete(&self, _: &Ref, live: &Live, _: Permit) -> Result<Deleted, Failure> {
        self.cluster.delete(live.whole.expose()).await?;
        Ok(Deleted::Accepted)
    }

    fn claims(&self, _: &Ref, _: Option<&str>) -> Vec<Claim> {
        Vec::new()
    }
}
