//! A Chary resource of any kind, as the operator holds it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Instant;

use chary_api::bundle::{
    ADOPTED_ANNOTATION, NO_DELETE_HOOKS_ANNOTATION, RETRY_ANNOTATION, ROLLBACK_ANNOTATION,
};
use chary_api::common::Common;
use chary_api::status::{Condition, InventoryEntry, Status};
use chary_api::{
    APPROVE_ANNOTATION, APPROVER_ANNOTATION, FINALIZER, HAND_OVER_ANNOTATION, RECONCILE_ANNOTATION,
    REJECT_ANNOTATION, REJECTER_ANNOTATION,
};
use chary_plan::kubernetes::Identity;
use chary_plan::render::truncate;
use chary_plan::{Doc, Failure, Rejection, kubernetes};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::lenient::{read_leniently, readable_fields};
use super::{IndexKeys, Raw, ResourceId, Wants};

/// How many segments of an unreadable field's path an error names.
const SEGMENTS_NAMED: usize = 4;
const MAX_REASON_BYTES: usize = 512;

/// The finalizer that `kubectl delete --cascade=orphan` adds. An admission policy of the Helm chart keeps it in place
/// until Chary has released the targets.
pub const ORPHAN_FINALIZER: &str = "orphan";

/// `spec` and `status` stay JSON text until a reconcile needs them: parsed, they take several times the memory.
#[derive(Clone)]
pub struct Stored {
    pub id: ResourceId,
    pub uid: String,
    pub generation: i64,
    pub index_keys: IndexKeys,
    pub version: u64,
    /// When this version of the resource arrived.
    pub received: Instant,
    pub created: Option<Time>,
    pub deleted: Option<Time>,
    pub finalizers: Vec<String>,
    pub approval: Option<String>,
    /// The users who gave the current approval, by the annotation `chary.dev/approved-by`.
    pub approvers: Vec<String>,
    /// What the annotations `chary.dev/reject` and `chary.dev/rejected-by` say.
    pub rejection: Option<Box<Rejection>>,
    pub reconcile: Option<String>,
    /// The Bundle that may take over this resource's targets.
    pub hands_over_to: Option<ResourceId>,
    /// The annotations that only a Bundle reads.
    of_bundle: BTreeMap<String, String>,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
    is_outline: bool,
    /// Cached, because a resource with many dependencies asks each of them whenever one of them changes.
    is_ready: OnceLock<bool>,
}

/// The operator's status fields, and the kind's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WholeStatus {
    #[serde(flatten)]
    pub common: Status,
    #[serde(flatten)]
    pub own: Map<String, Value>,
}

impl Stored {
    pub fn new(kind: &str, Raw { metadata, spec, status }: Raw) -> Self {
        let mut annotations = metadata.annotations.unwrap_or_default();
        let hands_over_to = annotations
            .remove(HAND_OVER_ANNOTATION)
            .filter(|_| kind.ends_with("Object"))
            .map(|bundle| {
                let (namespace, name) = match bundle.split_once('/') {
                    Some((namespace, name)) => (Some(namespace), name),
                    None => (metadata.namespace.as_deref(), &*bundle),
                };
                ResourceId::new("Bundle", namespace, name)
            });
        let approval = annotations.remove(APPROVE_ANNOTATION);
        let names = |key: &str, id: &str| -> Vec<String> {
            let names = annotations.get(key).map(|value| chary_api::names_for(id, value));
            names.into_iter().flatten().map(Into::into).collect()
        };
        let approvers = approval.iter().flat_map(|id| names(APPROVER_ANNOTATION, id)).collect();
        let rejection = annotations.get(REJECT_ANNOTATION).map(|value| {
            let (id, reason) = value.split_once(' ').unwrap_or((value, "no reason was given"));
            Box::new(Rejection {
                id: id.into(),
                generation: metadata.generation.unwrap_or_default(),
                by: names(REJECTER_ANNOTATION, id).pop(),
                reason: truncate(reason, MAX_REASON_BYTES),
            })
        });
        let of_bundle =
            [ADOPTED_ANNOTATION, RETRY_ANNOTATION, ROLLBACK_ANNOTATION, NO_DELETE_HOOKS_ANNOTATION];
        Self {
            of_bundle: of_bundle.iter().filter_map(|key| annotations.remove_entry(*key)).collect(),
            approvers,
            rejection,
            hands_over_to,
            id: ResourceId::new(
                kind,
                metadata.namespace.as_deref(),
                &metadata.name.unwrap_or_default(),
            ),
            uid: metadata.uid.unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            index_keys: IndexKeys::default(),
            version: metadata
                .resource_version
                .and_then(|version| version.parse().ok())
                .unwrap_or_default(),
            received: Instant::now(),
            created: metadata.creation_timestamp,
            deleted: metadata.deletion_timestamp,
            finalizers: metadata.finalizers.unwrap_or_default(),
            approval,
            reconcile: annotations.remove(RECONCILE_ANNOTATION),
            spec,
            status,
            is_outline: false,
            is_ready: OnceLock::new(),
        }
    }

    /// `resource` is a whole resource of the kind `kind`.
    pub fn of_value(kind: &str, resource: &Value) -> Result<Self, Failure> {
        let raw = serde_json::from_str(&resource.to_string());
        Ok(Self::new(
            kind,
            raw.map_err(|_| Failure::invalid(format!("this {kind} cannot be read")))?,
        ))
    }

    /// Whether the resource is Ready at its current generation.
    pub fn is_ready(&self) -> bool {
        *self.is_ready.get_or_init(|| self.status().common.is_ready(Some(self.generation)))
    }

    /// Whether the resource may be waiting for a target that another resource holds. A Ready resource holds all that it
    /// wants.
    pub fn may_have_wishes(&self) -> bool {
        let is_ready = |it: &Condition| {
            it.type_ == "Ready"
                && it.status == "True"
                && it.observed_generation == Some(self.generation)
        };
        self.index_keys.wants != Wants::Nothing
            && !self.is_deleting()
            && !self.conditions().iter().any(is_ready)
    }

    pub fn is_deleting(&self) -> bool {
        self.deleted.is_some()
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// Whether the resource is being deleted with `--cascade=orphan`.
    pub fn is_orphaning(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == ORPHAN_FINALIZER)
    }

    /// The resource's spec, if it can hold a secret inline. Admission may quote that secret when the operator writes
    /// the resource.
    pub fn secrets(&self) -> Doc {
        let spec = self.spec.as_deref().map_or("", RawValue::get);
        let may_have_one =
            ["\"Secret\"", "\"subscriptionToken\""].iter().any(|sign| spec.contains(sign));
        let spec: Option<Value> = may_have_one.then(|| serde_json::from_str(spec).ok()).flatten();
        kubernetes::whole(json!({"kind": self.id.kind, "spec": spec}))
    }

    /// The size of the spec once it is parsed.
    pub fn parsed_spec_size(&self) -> usize {
        self.spec.as_ref().map_or(0, |it| chary_plan::json::parsed_size(it.get()))
    }

    /// The lengths of the spec and of the status, as JSON.
    pub fn lengths(&self) -> [usize; 2] {
        [&self.spec, &self.status].map(|it| it.as_ref().map_or(0, |it| it.get().len()))
    }

    /// This resource with only the identity of each manifest, which is enough to index it and to write its status.
    /// `None` for a kind without manifests.
    pub fn outline(&self) -> Option<Self> {
        let mut fields: BTreeMap<Cow<str>, &RawValue> =
            serde_json::from_str(self.spec.as_ref()?.get()).ok()?;
        let identity = |manifest: &RawValue| {
            serde_json::from_str::<Identity>(manifest.get()).unwrap_or_default()
        };
        let (name, identities) = match (fields.get("manifest"), fields.get("manifests")) {
            (Some(one), _) => ("manifest", to_raw_value(&identity(one))),
            (None, many) => {
                let all: Vec<&RawValue> = serde_json::from_str(many?.get()).ok()?;
                ("manifests", to_raw_value(&all.into_iter().map(identity).collect::<Vec<_>>()))
            }
        };
        let identities = identities.ok()?;
        fields.insert(name.into(), &identities);
        Some(Self { spec: to_raw_value(&fields).ok(), is_outline: true, ..self.clone() })
    }

    pub fn is_outline(&self) -> bool {
        self.is_outline
    }

    pub fn status(&self) -> WholeStatus {
        read_leniently(self.status.as_deref())
    }

    /// Parses only the conditions. Like `claims` and `inventory`, this is much cheaper than parsing the whole
    /// [`status`](Self::status).
    pub fn conditions(&self) -> Vec<Condition> {
        self.status_field("conditions")
    }

    pub fn claims(&self) -> Vec<String> {
        self.status_field("claims")
    }

    pub fn inventory(&self) -> Vec<InventoryEntry> {
        self.status_field("inventory")
    }

    fn status_field<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        let read = |status: &RawValue| {
            let fields: BTreeMap<Cow<str>, &RawValue> = serde_json::from_str(status.get()).ok()?;
            serde_json::from_str(fields.get(name)?.get()).ok()
        };
        self.status.as_deref().and_then(read).unwrap_or_default()
    }

    /// The common fields of the spec, which hold even if [`parse`](Self::parse) fails.
    pub fn common(&self) -> Common {
        read_leniently(self.spec.as_deref())
    }

    /// Whether `other`, another revision of this resource, has the same spec, annotations and deletion.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        (&self.uid, self.generation, &self.deleted, &self.approval, &self.reconcile)
            == (&other.uid, other.generation, &other.deleted, &other.approval, &other.reconcile)
            && (&self.approvers, &self.rejection) == (&other.approvers, &other.rejection)
            && self.of_bundle == other.of_bundle
            && self.is_orphaning() == other.is_orphaning()
    }

    /// The typed resource. Its metadata has no labels and only the annotations that a kind reads, and its status
    /// has no unreadable field.
    pub fn parse<K: DeserializeOwned>(&self) -> Result<K, Failure> {
        let read = |status: Option<&RawValue>| serde_json::from_str::<K>(&self.text(status)).ok();
        let status = self.status.as_deref();
        read(status)
            .or_else(|| read(readable_fields(status, |it| read(Some(it)).is_some()).as_deref()))
            .ok_or_else(|| self.unreadable::<K>())
    }

    /// The error for a spec that does not parse. It names only the field, because the parser's own message could quote
    /// a secret.
    fn unreadable<K: DeserializeOwned>(&self) -> Failure {
        let text = self.text(None);
        let error = serde_path_to_error::deserialize::<_, K>(
            &mut serde_json::Deserializer::from_str(&text),
        )
        .err();
        let segments = error.iter().flat_map(|error| error.path().iter().take(SEGMENTS_NAMED));
        let field = segments.map(ToString::to_string).collect::<Vec<_>>().join(".");
        let way_out = if error.is_some_and(|it| it.to_string().contains("recursion limit")) {
            "it is nested too deeply; use at most 100 levels"
        } else {
            "correct it, or install the CRDs of this operator's version"
        };
        Failure::invalid(format!("cannot read {field} of {}: {way_out}", self.id))
    }

    /// The resource as JSON, with this status.
    fn text(&self, status: Option<&RawValue>) -> String {
        #[derive(Serialize)]
        struct Whole<'a> {
            metadata: ObjectMeta,
            spec: Option<&'a RawValue>,
            status: Option<&'a RawValue>,
        }
        let metadata = ObjectMeta {
            name: Some(self.id.name.clone()),
            namespace: self.id.namespace.clone(),
            uid: Some(self.uid.clone()),
            generation: Some(self.generation),
            creation_timestamp: self.created.clone(),
            deletion_timestamp: self.deleted.clone(),
            annotations: Some(self.of_bundle.clone()),
            ..ObjectMeta::default()
        };
        serde_json::to_string(&Whole { metadata, spec: self.spec.as_deref(), status })
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use chary_api::common::{DeletionPolicy, Mode};
    use chary_api::object::Object;

    use super::*;

    fn object(spec: Value, status: Value) -> Stored {
        let whole = json!({"metadata": {"name": "a"}, "spec": spec, "status": status});
        Stored::new("Object", serde_json::from_str(&whole.to_string()).unwrap())
    }

    #[test]
    fn an_unreadable_field_is_named_and_leaves_the_policy_alone() {
        let deep = (0..200).fold(json!("hunter2"), |inner, _| json!({"k": inner}));
        for (field, value, expected) in [
            ("interval", json!("hunter2"), "cannot read spec of"),
            ("approval", json!("hunter2"), "cannot read spec of"),
            ("ignore", json!("hunter2"), "cannot read spec.ignore of"),
            ("manifest", deep, "spec.manifest.k.k of Object a: it is nested too deeply"),
        ] {
            let mut spec = json!({"mode": "Observe", "deletionPolicy": "Retain", "manifest": {}});
            spec[field] = value;
            let stored = object(spec, Value::Null);
            let message = stored.parse::<Object>().unwrap_err().message;
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
            let Common { mode, deletion_policy, .. } = stored.common();
            assert_eq!((mode, deletion_policy), (Mode::Observe, Some(DeletionPolicy::Retain)));
        }
    }

    #[test]
    fn an_unreadable_condition_leaves_the_inventory_alone() {
        let entry = json!({"apiVersion": "v1", "kind": "Secret", "name": "a", "state": "Created"});
        let status = json!({"conditions": [{"lastTransitionTime": "never"}], "inventory": [entry]});
        let stored = object(json!({"manifest": {}}), status);
        assert_eq!(stored.status().common.inventory.len(), 1);
        assert_eq!(
            stored.parse::<Object>().unwrap().status.unwrap().common,
            stored.status().common
        );
    }
}
