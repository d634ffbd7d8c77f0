//! Watching objects whose content anybody may choose.

use std::borrow::Cow;
use std::collections::BTreeMap;

use chary_plan::json::parsed_size;
use futures::StreamExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::api::{ApiResource, DynamicObject, TypeMeta};
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{Config, Event};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::events::{Events, MAX_PARSED_BYTES};
use crate::{Cluster, Resource};

/// An object whose `data` is null if it would take too much memory to parse.
#[derive(Clone, Debug)]
struct Bounded(DynamicObject);

impl Cluster {
    /// Follows whole objects in all namespaces. One that would take too much memory comes with its metadata alone, and
    /// null as its `data`.
    pub fn watch_objects(&self, resource: &Resource) -> Events<DynamicObject> {
        let unwrapped = |event| match event {
            Event::Apply(Bounded(object)) => Event::Apply(object),
            Event::InitApply(Bounded(object)) => Event::InitApply(object),
            Event::Delete(Bounded(object)) => Event::Delete(object),
            Event::Init => Event::Init,
            Event::InitDone => Event::InitDone,
        };
        self.watch(resource, None, Config::default()).map(move |event| event.map(unwrapped)).boxed()
    }
}

impl<'de> Deserialize<'de> for Bounded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head {
            api_version: String,
            kind: String,
            #[serde(deserialize_with = "used_metadata")]
            metadata: ObjectMeta,
        }
        let text = Box::<RawValue>::deserialize(deserializer)?;
        if parsed_size(text.get()) <= MAX_PARSED_BYTES {
            return serde_json::from_str(text.get()).map(Self).map_err(D::Error::custom);
        }
        let Head { api_version, kind, metadata } =
            serde_json::from_str(text.get()).map_err(D::Error::custom)?;
        Ok(Self(DynamicObject {
            types: Some(TypeMeta { api_version, kind }),
            metadata,
            data: Value::Null,
        }))
    }
}

/// Skips `managedFields`. They are as dense and as deep as the object, so one object could make its whole list unreadable.
pub fn used_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Used {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        generation: Option<i64>,
        resource_version: Option<String>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        finalizers: Option<Vec<String>>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
    }
    Used::deserialize(deserializer).map(|it| ObjectMeta {
        name: it.name,
        namespace: it.namespace,
        uid: it.uid,
        generation: it.generation,
        resource_version: it.resource_version,
        creation_timestamp: it.creation_timestamp,
        deletion_timestamp: it.deletion_timestamp,
        finalizers: it.finalizers,
        labels: it.labels,
        annotations: it.annotations,
        ..ObjectMeta::default()
    })
}

impl kube::Resource for Bounded {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(api: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(api)
    }

    fn group(api: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(api)
    }

    fn version(api: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(api)
    }

    fn plural(api: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(api)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0.metadata
    }
}
