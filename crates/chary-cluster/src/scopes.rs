//! The kinds of some input, before all of them are served.

use std::collections::{HashMap, HashSet};

use chary_client::{Cluster, Error, Missing, Resource};
use chary_plan::kubernetes::Defaults;
use chary_plan::{Failure, Ref, kubernetes};
use futures::{StreamExt, stream};
use serde_json::Value;

const LOOKUPS_AT_ONCE: usize = 16;

/// What is known of the kinds in some input: from the server, or else from a CRD in that input.
pub struct Scopes {
    served: HashMap<(String, String), Result<Resource, Error>>,
    announced: Vec<Resource>,
    /// Of the announced kinds, by API version and kind.
    defaults: HashMap<(String, String), Defaults>,
    /// The kinds whose `status` is an ordinary field, by API version and kind.
    plain_status: HashSet<(String, String)>,
}

impl Scopes {
    pub async fn discover(cluster: &Cluster, resources: impl Iterator<Item = &Value>) -> Self {
        let (mut kinds, mut announced, mut defaults) = (HashSet::new(), Vec::new(), HashMap::new());
        let mut is_status_plain = HashMap::new();
        for resource in resources {
            let at = kubernetes::identity(resource);
            for (kind, version) in served_versions(resource) {
                // The input comes before its base.
                let key = (kind.api_version.clone(), kind.kind.clone());
                is_status_plain
                    .entry(key.clone())
                    .or_insert(version["subresources"]["status"].is_null());
                let of_kind = defaults.entry(key);
                of_kind.or_insert_with(|| Defaults::of(&version["schema"]["openAPIV3Schema"]));
                announced.push(kind);
            }
            kinds.insert((at.api_version, at.kind));
        }
        let resolved = stream::iter(kinds).map(|kind: (String, String)| async move {
            let resource = cluster.resolve(&kind.0, &kind.1).await;
            (kind, resource)
        });
        let served: HashMap<_, _> = resolved.buffer_unordered(LOOKUPS_AT_ONCE).collect().await;
        for key @ (api_version, kind) in served.keys() {
            let is_plain = cluster.has_plain_status(&Ref::new(api_version, kind, None, ""));
            is_status_plain.entry(key.clone()).or_insert(is_plain);
        }
        let plain_status =
            is_status_plain.into_iter().filter(|(_, is_plain)| *is_plain).map(|(key, _)| key);
        Self { served, announced, defaults, plain_status: plain_status.collect() }
    }

    /// Whether `status` is an ordinary field of `at`, as its custom kind has no status subresource.
    pub fn has_plain_status(&self, at: &Ref) -> bool {
        self.plain_status.contains(&(at.api_version.clone(), at.kind.clone()))
    }

    /// The kind of `at`, which must be one of those discovered.
    pub fn resource(&self, at: &Ref) -> Result<&Resource, Error> {
        self.served(at).or_else(|error| {
            let is_it = |it: &&Resource| (&it.api_version, &it.kind) == (&at.api_version, &at.kind);
            let announced = self.announced.iter().find(is_it);
            announced.filter(|_| error.missing == Some(Missing::Kind)).ok_or(error)
        })
    }

    /// The same, if the server has it now.
    pub fn served(&self, at: &Ref) -> Result<&Resource, Error> {
        match self.served.get(&(at.api_version.clone(), at.kind.clone())) {
            Some(answer) => answer.as_ref().map_err(Error::clone),
            None => Err(Failure::invalid(format!("{} was not looked up", at.kind)).into()),
        }
    }

    /// Does to `object` what the server will, as far as the input has its schema.
    pub(crate) fn fill_defaults(&self, at: &Ref, object: &mut Value) {
        let defaults = self.defaults.get(&(at.api_version.clone(), at.kind.clone()));
        defaults.unwrap_or(&Defaults::default()).fill(object);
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
    served_versions(resource).map(|(kind, _)| kind)
}

fn served_versions(resource: &Value) -> impl Iterator<Item = (Resource, &Value)> {
    let crd = Some(resource).filter(|it| kubernetes::is_crd(&kubernetes::identity(it)));
    let versions = crd.and_then(|it| it["spec"]["versions"].as_array()).into_iter().flatten();
    let served = versions.filter(|version| version["served"] == true);
    served.filter_map(|version| Some((resource_of(resource, version)?, version)))
}

/// The kind that `crd` defines, in one of its `spec.versions`.
pub fn resource_of(crd: &Value, version: &Value) -> Option<Resource> {
    let spec = &crd["spec"];
    Some(Resource {
        api_version: format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?),
        kind: spec["names"]["kind"].as_str()?.into(),
        plural: spec["names"]["plural"].as_str()?.into(),
        namespaced: spec["scope"] == "Namespaced",
    })
}
