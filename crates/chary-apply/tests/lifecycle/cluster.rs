//! A cluster in memory. As in a real one, a delete takes a Namespace's contents, a CRD's objects and an
//! owner's dependents along.

use chary_plan::Deleted;
use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;
use chary_plan::kubernetes::{self, identity};
use chary_plan::*;
use parking_lot::Mutex;
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct Cluster {
    pub objects: BTreeMap<Ref, Value>,
    /// Whether Bundles lack the right to list anything.
    pub forbids_lists: bool,
    uids_used: usize,
}

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

pub fn owner_uid(object: &Value) -> Option<&str> {
    object["metadata"]["ownerReferences"][0]["uid"].as_str()
}

/// Whether `object` can exist only while `container` does.
pub fn contains(container: &Value, object: &Value) -> bool {
    match container["kind"].as_str().unwrap() {
        "Namespace" => object["metadata"]["namespace"] == container["metadata"]["name"],
        "CustomResourceDefinition" => object["kind"] == container["spec"]["names"]["kind"],
        _ => owner_uid(object) == Some(uid(container)),
    }
}

impl Cluster {
    /// Whether the Namespace and the CRD of `object` exist.
    pub fn has_room_for(&self, object: &Value) -> bool {
        let has = |kind: &str| self.objects.keys().any(|at| at.kind == kind);
        (object["metadata"]["namespace"] != "app" || has("Namespace"))
            && (object["kind"] != "Database" || has("CustomResourceDefinition"))
    }

    /// Creates or overwrites an object.
    pub fn put(&mut self, mut object: Value, manager: &str) -> &Value {
        let at = identity(&object);
        self.uids_used += 1;
        let kept = self.objects.get(&at).map(|it| uid(it).to_owned());
        object["metadata"]["uid"] = kept.unwrap_or(format!("uid-{}", self.uids_used)).into();
        object["metadata"]["managedFields"] =
            json!([{"manager": manager, "operation": "Apply", "fieldsV1": {}}]);
        self.objects.entry(at).and_modify(|it| *it = object.clone()).or_insert(object)
    }

    /// `object`, and all that deleting it takes along.
    pub fn cascade(&self, object: &Value) -> Vec<Value> {
        let inside = self.objects.values().filter(|it| contains(object, it));
        [object.clone()].into_iter().chain(inside.flat_map(|it| self.cascade(it))).collect()
    }
}

/// The cluster, as one Bundle reaches it.
pub struct Connection {
    pub cluster: Mutex<Cluster>,
    pub manager: String,
}

impl Connection {
    fn live(&self, object: &Value) -> Live {
        let is_ours = object["metadata"]["managedFields"][0]["manager"] == self.manager;
        Live {
            // No controller of this model reports, and a prune waits for health.
            verdict: Some(Ok(())),
            id: uid(object).into(),
            content: kubernetes::content(object),
            whole: kubernetes::whole(object.clone()),
            mark: if is_ours { Mark::Ours } else { Mark::Missing },
            ..Live::default()
        }
    }
}

#[async_trait]
impl Target for Connection {
    async fn observe(
        &self,
        at: &Ref,
        _: Option<&Desired>,
        _: Option<&Record>,
    ) -> Result<Option<Live>, Failure> {
        Ok(self.cluster.lock().objects.get(at).map(|it| self.live(it)))
    }

    async fn predict(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        _: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        let before = live.filter(|_| kubernetes::is_crd(&desired.at));
        let findings = before.map(|it| schema::check(it.whole.expose(), desired.doc.expose()));
        let findings = findings.unwrap_or_default();
        Ok(Prediction { findings, ..Prediction::of(desired.doc.clone()) })
    }

    async fn write(&self, step: &Step, _: Permit) -> Result<Written, Failure> {
        let (mut cluster, manifest) = (self.cluster.lock(), step.desired.doc.expose());
        if !cluster.has_room_for(manifest) {
            return Err(Failure::new(Reason::NotFound, "its Namespace or CRD is missing"));
        }
        let live = self.live(cluster.put(manifest.clone(), &self.manager));
        Ok(WriteResult { live, memo: Memo::new(), refusal: None }.into())
    }

    async fn delete(&self, _: &Ref, live: &Live, _: Permit) -> Result<Deleted, Failure> {
        let mut cluster = self.cluster.lock();
        for object in cluster.cascade(live.whole.expose()) {
            cluster.objects.remove(&identity(&object));
        }
        Ok(Deleted::Accepted)
    }

    async fn survey(&self, scope: &Scope, _: &HashSet<String>) -> Result<Listing, Failure> {
        let cluster = self.cluster.lock();
        if cluster.forbids_lists {
            return Ok(Listing { gap: Some("it is forbidden".into()), ..Listing::default() });
        }
        let is_in_scope = |it: &Neighbor| match scope {
            Scope::Namespace(name) => it.at.namespace.as_ref() == Some(name),
            Scope::StoredObjects { kind, .. } => it.at.kind == *kind,
            Scope::Storage(namespace) => {
                it.holds_data() && (namespace.is_none() || it.at.namespace == *namespace)
            }
        };
        let all =
            cluster.objects.iter().map(|(at, it)| Neighbor::new(&at.api_version, &at.kind, it));
        let (objects, owners) = all.partition(is_in_scope);
        Ok(Listing { objects, owners, ..Listing::default() })
    }

    fn claims(&self, _: &Ref, _: Option<&str>) -> Vec<Claim> {
        Vec::new()
    }
}
