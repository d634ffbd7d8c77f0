//! From manifests to distinct resources of this cluster.

use std::collections::{HashMap, HashSet};

use chary_plan::{Doc, Failure, Ref, kubernetes};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{CONCURRENCY, is_crd};
use crate::manifest::{Manifest, Origin};
use crate::{Cluster, Error, Missing, Resource};

/// Where resources go that name no namespace.
pub enum Namespace {
    /// The context's.
    Default(String),
    /// Given with `-n`. As in kubectl, a resource that names another is an error.
    Required(String),
}

impl Namespace {
    pub fn name(&self) -> &str {
        let (Self::Default(name) | Self::Required(name)) = self;
        name
    }
}

/// What is known of the kinds in some input: from the server, or else from a CRD in that input.
pub struct Scopes {
    served: HashMap<(String, String), Result<Resource, Error>>,
    announced: Vec<Resource>,
}

impl Scopes {
    pub async fn discover(cluster: &Cluster, resources: impl Iterator<Item = &Value>) -> Self {
        let (mut kinds, mut announced) = (HashSet::new(), Vec::new());
        for resource in resources {
            let at = kubernetes::identity(resource);
            announced.extend(defined_by(resource));
            kinds.insert((at.api_version, at.kind));
        }
        let resolved = stream::iter(kinds).map(async |kind| {
            let resource = cluster.resolve(&kind.0, &kind.1).await;
            (kind, resource)
        });
        Self { served: resolved.buffer_unordered(CONCURRENCY).collect().await, announced }
    }

    /// The kind of `at`, which must be one of those discovered.
    pub fn resource(&self, at: &Ref) -> Result<&Resource, Error> {
        self.served(at).or_else(|error| {
            let is_it = |it: &&Resource| (&it.api_version, &it.kind) == (&at.api_version, &at.kind);
            let announced = self.announced.iter().find(is_it);
            announced.filter(|_| error.missing == Some(Missing::Kind)).ok_or(error)
        })
    }

    fn served(&self, at: &Ref) -> Result<&Resource, Error> {
        match self.served.get(&(at.api_version.clone(), at.kind.clone())) {
            Some(answer) => answer.as_ref().map_err(Error::clone),
            None => Err(Failure::invalid(format!("{} was not looked up", at.kind)).into()),
        }
    }

    /// `at` with a namespace exactly if its kind has one. An unknown kind stays as it is.
    pub fn locate(&self, at: Ref, default_namespace: &str) -> Ref {
        match self.resource(&at).map(|resource| resource.namespaced) {
            Ok(true) => Ref { namespace: at.namespace.or(Some(default_namespace.into())), ..at },
            Ok(false) => Ref { namespace: None, ..at },
            Err(_) => at,
        }
    }
}

/// The kinds that a resource defines, if it is a CRD.
pub fn defined_by(resource: &Value) -> impl Iterator<Item = Resource> {
    let crd_spec =
        if is_crd(&kubernetes::identity(resource)) { &resource["spec"] } else { &Value::Null };
    let versions = crd_spec["versions"].as_array().into_iter().flatten();
    versions.filter(|version| version["served"] == true).filter_map(|version| {
        Some(Resource {
            api_version: format!("{}/{}", crd_spec["group"].as_str()?, version["name"].as_str()?),
            kind: crd_spec["names"]["kind"].as_str()?.into(),
            plural: crd_spec["names"]["plural"].as_str()?.into(),
            namespaced: crd_spec["scope"] == "Namespaced",
        })
    })
}

/// One resource of the input.
pub(super) struct Entry {
    pub at: Ref,
    pub standing: Standing,
    /// What to apply: the manifest, without what `kubectl get` adds.
    pub body: Doc,
    pub origin: Origin,
    pub preconditions: Preconditions,
}

pub(super) enum Standing {
    Served(Resource),
    /// Not served yet, but a CRD in the input defines it.
    Announced,
    Unknown(Error),
}

/// What a saved copy of a live object carries, and kubectl would send along.
pub(super) struct Preconditions {
    uid: Value,
    resource_version: Value,
    has_managed_fields: bool,
}

impl Entry {
    pub fn new(manifest: Manifest, scopes: &Scopes, namespace: &Namespace) -> Self {
        let Manifest { mut value, origin, .. } = manifest;
        let at = scopes.locate(kubernetes::identity(&value), namespace.name());
        let standing = match (scopes.served(&at), scopes.resource(&at)) {
            (Ok(resource), _) => Standing::Served(resource.clone()),
            (Err(_), Ok(_)) => Standing::Announced,
            (Err(_), Err(error)) => Standing::Unknown(error),
        };
        let metadata = &value["metadata"];
        let preconditions = Preconditions {
            uid: metadata["uid"].clone(),
            resource_version: metadata["resourceVersion"].clone(),
            has_managed_fields: !metadata["managedFields"].is_null(),
        };
        if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
            metadata.remove("namespace");
            metadata.extend(at.namespace.clone().map(|name| ("namespace".into(), name.into())));
        }
        Self { at, standing, body: kubernetes::content(value), origin, preconditions }
    }

    /// Why kubectl would refuse this file, although the plan of its content is sound.
    pub fn objection(&self, live: Option<&Value>) -> Option<String> {
        let Preconditions { uid, resource_version, has_managed_fields } = &self.preconditions;
        let differs = |given: &Value, field: &str| {
            given.as_str().is_some_and(|given| !given.is_empty())
                && live.is_none_or(|live| live["metadata"][field] != *given)
        };
        let field = if differs(uid, "uid") {
            "an outdated metadata.uid"
        } else if live.is_some() && differs(resource_version, "resourceVersion") {
            "an outdated metadata.resourceVersion"
        } else {
            has_managed_fields.then_some("metadata.managedFields")?
        };
        let Self { origin, at, .. } = self;
        Some(format!(
            "{origin}: {at} has {field}; the plan leaves it out, and so must you, or kubectl refuses it"
        ))
    }
}

/// Fails on a resource that kubectl would not even send.
pub(super) fn check(entries: &[Entry], namespace: &Namespace) -> Result<(), Failure> {
    entries.iter().try_for_each(|Entry { at, origin, .. }| {
        let Ref { kind, name, .. } = at;
        let problem = match (&at.namespace, namespace) {
            _ if name.is_empty() => {
                format!("this {kind} has no metadata.name, which an apply needs")
            }
            (Some(own), Namespace::Required(given)) if own != given => {
                format!(
                    "{kind} {name} is in the namespace {own}, but -n says {given}; leave -n out"
                )
            }
            _ => return Ok(()),
        };
        Err(Failure::invalid(problem).context(origin))
    })
}

/// What `base` has and `entries` lack. Fails if `entries` has a resource twice.
pub(super) fn dropped(
    entries: &[Entry],
    base: impl Iterator<Item = Entry>,
) -> Result<Vec<Entry>, Failure> {
    let key = |at: &Ref| Ref { api_version: at.group().into(), ..at.clone() };
    let mut seen = HashMap::new();
    for Entry { at, origin, .. } in entries {
        if let Some(first) = seen.insert(key(at), origin.clone()) {
            let message = format!("{at} is given twice, in {first} and in {origin}; remove one");
            return Err(Failure::invalid(message));
        }
    }
    let is_new = |old: &Entry| seen.insert(key(&old.at), old.origin.clone()).is_none();
    Ok(base.filter(|old| !old.at.name.is_empty()).filter(is_new).collect())
}
