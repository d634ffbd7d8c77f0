//! A Chary resource of any kind, as the engine holds it.

use std::borrow::Cow;
use std::fmt;

use chary_api::status::Status;
use chary_api::{API_VERSION, APPROVE_ANNOTATION, FINALIZER, RECONCILE_ANNOTATION};
use chary_plan::{Failure, Ref};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::core::{ApiResource, DynamicResourceScope};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Outline;

/// Ordered by namespace and name first, which breaks a tie between claimants of one age.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceId {
    pub namespace: Option<String>,
    pub name: String,
    pub kind: String,
}

impl ResourceId {
    pub fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { namespace: namespace.map(Into::into), name: name.into(), kind: kind.into() }
    }

    pub fn of<K: kube::Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> Self {
        Self::new(&K::kind(&()), namespace, name)
    }

    pub fn to_ref(&self) -> Ref {
        Ref::new(API_VERSION, &self.kind, self.namespace.as_deref(), &self.name)
    }

    pub fn field_manager(&self) -> String {
        chary_cluster::field_manager(&self.kind, self.namespace.as_deref(), &self.name)
    }

    /// Whether a resource may learn this one's name: tenants do not see each other's.
    pub fn is_visible_to(&self, other: &Self) -> bool {
        self.namespace.is_none() || self.namespace == other.namespace
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_ref().fmt(f)
    }
}

/// A resource as it comes over the wire.
#[derive(Clone, Deserialize)]
pub(super) struct Raw {
    metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// `spec` and `status` stay JSON text until a pass needs them: parsed, they take several times the memory.
pub struct Stored {
    pub id: ResourceId,
    pub uid: String,
    pub generation: i64,
    pub outline: Outline,
    pub(super) version: u64,
    pub(super) created: Option<Time>,
    pub(super) deleted: Option<Time>,
    pub(super) finalizers: Vec<String>,
    pub(super) approval: Option<String>,
    pub(super) reconcile: Option<String>,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// The engine's status fields, and the kind's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WholeStatus {
    #[serde(flatten)]
    pub common: Status,
    #[serde(flatten)]
    pub own: Map<String, Value>,
}

impl Stored {
    pub(super) fn new(kind: &str, Raw { metadata, spec, status }: Raw) -> Self {
        let mut annotations = metadata.annotations.unwrap_or_default();
        Self {
            id: ResourceId {
                namespace: metadata.namespace,
                name: metadata.name.unwrap_or_default(),
                kind: kind.into(),
            },
            uid: metadata.uid.unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            outline: Outline::default(),
            version: metadata
                .resource_version
                .and_then(|version| version.parse().ok())
                .unwrap_or_default(),
            created: metadata.creation_timestamp,
            deleted: metadata.deletion_timestamp,
            finalizers: metadata.finalizers.unwrap_or_default(),
            approval: annotations.remove(APPROVE_ANNOTATION),
            reconcile: annotations.remove(RECONCILE_ANNOTATION),
            spec,
            status,
        }
    }

    pub fn is_deleting(&self) -> bool {
        self.deleted.is_some()
    }

    pub(super) fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    pub fn status(&self) -> WholeStatus {
        self.status
            .as_ref()
            .and_then(|status| serde_json::from_str(status.get()).ok())
            .unwrap_or_default()
    }

    /// Whether `other` asks the same of the engine.
    pub(super) fn asks_the_same(&self, other: &Self) -> bool {
        (&self.uid, self.generation, &self.deleted, &self.approval, &self.reconcile)
            == (&other.uid, other.generation, &other.deleted, &other.approval, &other.reconcile)
    }

    /// The typed resource. Its metadata has no labels or annotations.
    pub fn parse<K: DeserializeOwned>(&self) -> Result<K, Failure> {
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
            ..ObjectMeta::default()
        };
        let whole = Whole { metadata, spec: self.spec.as_deref(), status: self.status.as_deref() };
        // The parser's own message could quote a secret.
        serde_json::to_string(&whole).and_then(|text| serde_json::from_str(&text)).map_err(|_| {
            Failure::invalid(format!("{} does not have the fields that this operator expects; install the CRDs of its version", self.id))
        })
    }
}

impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Raw").field("name", &self.metadata.name).finish_non_exhaustive()
    }
}

impl kube::Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(api: &ApiResource) -> Cow<'_, str> {
        api.kind.as_str().into()
    }

    fn group(api: &ApiResource) -> Cow<'_, str> {
        api.group.as_str().into()
    }

    fn version(api: &ApiResource) -> Cow<'_, str> {
        api.version.as_str().into()
    }

    fn plural(api: &ApiResource) -> Cow<'_, str> {
        api.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
