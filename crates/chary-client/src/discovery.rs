//! From a kind to its URL. Groups are asked for one at a time, so a broken one harms only its own kinds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chary_plan::{Failure, Reason, Ref};
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use kube::api::{ApiResource, GroupVersionKind};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use crate::{Cluster, Error, Missing, Request};

const GROUPS_AT_ONCE: usize = 8;

/// A kind that the server serves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    pub fn api_resource(&self) -> ApiResource {
        let (group, version) = self.api_version.split_once('/').unwrap_or(("", &self.api_version));
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group, version, &self.kind),
            &self.plural,
        )
    }

    fn of(api_version: &str, APIResource { kind, name, namespaced, .. }: APIResource) -> Self {
        Self { api_version: api_version.into(), kind, plural: name, namespaced }
    }

    pub fn is_event(&self) -> bool {
        self.kind == "Event" && ["v1", "events.k8s.io/v1"].contains(&self.api_version.as_str())
    }

    /// The collection's path. A namespaced kind without a namespace means all of them.
    pub fn collection_path(&self, namespace: Option<&str>) -> Result<String, Failure> {
        let root = root_path(&self.api_version)?;
        Ok(match namespace.filter(|_| self.namespaced) {
            Some(namespace) => {
                format!("{root}/namespaces/{}/{}", path_segment(namespace)?, self.plural)
            }
            None => format!("{root}/{}", self.plural),
        })
    }

    pub fn object_path(&self, namespace: Option<&str>, name: &str) -> Result<String, Failure> {
        if self.namespaced && namespace.is_none() {
            return Err(Failure::invalid(format!("{} {name} needs a namespace", self.kind)));
        }
        Ok(format!("{}/{}", self.collection_path(namespace)?, path_segment(name)?))
    }
}

fn root_path(api_version: &str) -> Result<String, Failure> {
    Ok(match api_version.split_once('/') {
        Some((group, version)) => {
            format!("/apis/{}/{}", path_segment(group)?, path_segment(version)?)
        }
        None => format!("/api/{}", path_segment(api_version)?),
    })
}

/// A name from a manifest must not lead to another URL, such as a subresource's.
fn path_segment(name: &str) -> Result<String, Failure> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Failure::invalid(format!(
            "{name:?} is not a valid name: it may not be empty, `.` or `..`, or hold `/` or `%`"
        )));
    }
    Ok(url::form_urlencoded::byte_serialize(name.as_bytes())
        .collect::<String>()
        .replace('+', "%20"))
}

#[derive(Default)]
pub(crate) struct Discovery {
    served: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Served>>>>,
    /// By API version, the custom kinds that have no status subresource.
    plain_status: Mutex<HashMap<String, HashSet<String>>>,
}

/// The cached kinds of one API version, with the time and any error of the last discovery request.
#[derive(Default)]
struct Served {
    resources: Vec<Resource>,
    asked: Option<(Instant, Option<Error>)>,
}

impl Discovery {
    /// Drops the cached answer for `api_version`, after a 404 for a kind itself. The kind's CRD is gone, and may come
    /// back with another scope.
    pub(crate) fn forget(&self, api_version: &str) {
        self.served.lock().remove(api_version);
    }
}

impl Cluster {
    /// Looks up a kind, and fails with [`Missing::Kind`] if the server does not serve it. A miss is not cached.
    pub async fn resolve(&self, api_version: &str, kind: &str) -> Result<Resource, Error> {
        let began = Instant::now();
        let entry =
            self.shared.discovery.served.lock().entry(api_version.into()).or_default().clone();
        let mut served = entry.lock().await;
        let find = |served: &Served| {
            served.resources.iter().find(|resource| resource.kind == kind).cloned()
        };
        // Callers that waited for the lock use the discovery answer that arrived while they waited.
        if find(&served).is_none() && served.asked.as_ref().is_none_or(|(when, _)| *when < began) {
            let answer =
                self.resources(api_version).await.map(|resources| served.resources = resources);
            served.asked = Some((Instant::now(), answer.err()));
        }
        find(&served).ok_or_else(|| {
            served.asked.as_ref().and_then(|(_, error)| error.clone()).unwrap_or_else(|| {
                let message = format!("the cluster does not serve {kind} in {api_version}; check the spelling, or install its CRD");
                Error { missing: Some(Missing::Kind), ..Failure::new(Reason::NotFound, message).into() }
            })
        })
    }

    /// `at` in a version that is served now. `None` proves that the kind, and so the object, is gone.
    pub async fn in_served_version(&self, at: &Ref) -> Result<Option<Ref>, Error> {
        // Only the list of groups proves that a kind is gone. A 404 could come from a proxy whose server is down.
        let groups = self.own().send::<APIGroupList>(Request::get("/apis")).await?.body.groups;
        let mut versions: Vec<_> = (groups.into_iter().filter(|group| group.name == at.group()))
            .flat_map(|group| group.versions)
            .map(|version| version.group_version)
            .collect();
        versions.extend(at.group().is_empty().then(|| "v1".into()));
        for api_version in versions {
            if self.resources(&api_version).await?.iter().any(|resource| resource.kind == at.kind) {
                return Ok(Some(Ref { api_version, ..at.clone() }));
            }
        }
        Ok(None)
    }

    /// The kinds of one group and version, bypassing the cache. The list is empty if that version is not served.
    pub async fn resources(&self, api_version: &str) -> Result<Vec<Resource>, Error> {
        let (kinds, subresources): (Vec<_>, Vec<_>) = self
            .api_resources(api_version)
            .await?
            .into_iter()
            .partition(|it| !it.name.contains('/'));
        let with_status: HashSet<_> =
            subresources.iter().filter_map(|it| it.name.strip_suffix("/status")).collect();
        let plain = kinds.iter().filter(|it| !with_status.contains(it.name.as_str()));
        let plain = plain.map(|it| it.kind.clone()).collect();
        self.shared.discovery.plain_status.lock().insert(api_version.into(), plain);
        Ok(kinds.into_iter().map(|it| Resource::of(api_version, it)).collect())
    }

    async fn api_resources(&self, api_version: &str) -> Result<Vec<APIResource>, Error> {
        match self.own().send::<APIResourceList>(Request::get(root_path(api_version)?)).await {
            Err(error) if error.code == Some(404) => Ok(Vec::new()),
            list => Ok(list?.body.resources),
        }
    }

    /// Whether `status` is an ordinary field of `at`: its kind is custom, and has no status subresource. The kind
    /// must have been resolved.
    pub fn has_plain_status(&self, at: &Ref) -> bool {
        let known = self.shared.discovery.plain_status.lock();
        chary_plan::kubernetes::is_custom(at)
            && known.get(&at.api_version).is_some_and(|it| it.contains(&at.kind))
    }

    /// The kinds whose objects are deleted with their namespace, each in one version. The failure says why the kinds of
    /// some API group are missing from the list.
    pub async fn namespaced_kinds(&self) -> Result<(Vec<Resource>, Option<Failure>), Error> {
        let groups = self.own().send::<APIGroupList>(Request::get("/apis")).await?.body.groups;
        let versions =
            groups.into_iter().flat_map(|group| group.versions).map(|it| it.group_version);
        let versions: Vec<String> = ["v1".into()].into_iter().chain(versions).collect();
        let asked: Vec<_> = versions.iter().map(|it| self.api_resources(it).boxed()).collect();
        let answers: Vec<_> = stream::iter(asked).buffered(GROUPS_AT_ONCE).collect().await;
        let (mut kinds, mut seen, mut unanswered) = (Vec::new(), HashSet::new(), None);
        for (version, answer) in versions.iter().zip(answers) {
            let group = version.rsplit_once('/').map_or("", |(group, _)| group);
            let is_stored = |it: &APIResource| {
                let has = |verb: &str| it.verbs.iter().any(|it| it == verb);
                it.namespaced
                    && has("list")
                    && has("delete")
                    && seen.insert((group, it.name.clone()))
            };
            match answer {
                Ok(all) => kinds
                    .extend(all.into_iter().filter(is_stored).map(|it| Resource::of(version, it))),
                // An aggregated API that is down, or closed to this identity.
                Err(error) if matches!(error.code, Some(403 | 503)) => {
                    unanswered = Some(error.failure.context(version))
                }
                Err(error) => return Err(error),
            }
        }
        Ok((kinds, unanswered))
    }

    /// `at` with a namespace exactly if its kind has one.
    pub async fn locate(&self, at: Ref, default_namespace: &str) -> Result<Ref, Error> {
        let namespaced = self.resolve(&at.api_version, &at.kind).await?.namespaced;
        let namespace =
            namespaced.then(|| at.namespace.unwrap_or_else(|| default_namespace.into()));
        Ok(Ref { namespace, ..at })
    }

    /// The server's version, or null if the server does not tell it. Fails if the server cannot be reached.
    pub async fn server_version(&self) -> Result<Value, Failure> {
        match self.send(Request::get("/version")).await {
            Err(Error { code: Some(403 | 404), .. }) => Ok(Value::Null),
            reply => Ok(reply?.body),
        }
    }
}
