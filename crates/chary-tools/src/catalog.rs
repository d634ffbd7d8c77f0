//! The kinds of a cluster, by the names that people type: `deploy`, `Deployment`, `deployments.apps`.

use chary_apply::CONCURRENCY;
use chary_client::{Cluster, Request, Resource};
use chary_plan::{Failure, Reason, Ref};
use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};

pub(super) struct Catalog {
    /// In the server's order of preference, each kind once.
    kinds: Vec<Served>,
    /// The API versions that did not answer.
    pub unavailable: Vec<String>,
}

struct Served {
    resource: Resource,
    group: String,
    details: APIResource,
}

impl Catalog {
    pub async fn of_everything(cluster: &Cluster) -> Result<Self, Failure> {
        let groups = cluster.send::<APIGroupList>(Request::get("/apis")).await?.body.groups;
        let versions =
            groups.into_iter().flat_map(|group| group.versions).map(|it| it.group_version);
        let answers =
            stream::iter(["v1".to_owned()].into_iter().chain(versions)).map(async |version| {
                let root = if version == "v1" { "api" } else { "apis" };
                (cluster.send(Request::get(format!("/{root}/{version}"))).await, version)
            });
        let mut catalog = Self { kinds: Vec::new(), unavailable: Vec::new() };
        for (answer, version) in answers.buffered(CONCURRENCY).collect::<Vec<_>>().await {
            match answer {
                Ok(reply) => catalog.add(reply.body),
                // Its last CRD went away meanwhile.
                Err(error) if error.code == Some(404) => {}
                // An aggregated API that is down, or closed to this user, harms only its own kinds.
                Err(error) if matches!(error.code, Some(403 | 503)) => {
                    catalog.unavailable.push(version);
                }
                Err(error) => return Err(error.failure.context(version)),
            }
        }
        Ok(catalog)
    }

    /// Chary's kinds as the cluster has them, which may be more than this build knows.
    pub async fn of_chary(cluster: &Cluster) -> Result<Self, Failure> {
        let mut catalog = Self { kinds: Vec::new(), unavailable: Vec::new() };
        match cluster.send(Request::get(format!("/apis/{}", chary_api::API_VERSION))).await {
            Ok(reply) => catalog.add(reply.body),
            Err(error) if error.code == Some(404) => {
                let message =
                    format!("Chary is not installed in the cluster at {}", cluster.server());
                return Err(Failure::new(
                    Reason::NotFound,
                    message + "; check --context, or install the chart",
                ));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(catalog)
    }

    fn add(&mut self, list: APIResourceList) {
        let group = list.group_version.rsplit_once('/').map_or("", |(group, _)| group);
        for details in list.resources.into_iter().filter(|it| !it.name.contains('/')) {
            if !self.kinds.iter().any(|it| it.group == group && it.details.name == details.name) {
                let resource = Resource {
                    api_version: list.group_version.clone(),
                    kind: details.kind.clone(),
                    plural: details.name.clone(),
                    namespaced: details.namespaced,
                };
                self.kinds.push(Served { resource, group: group.to_owned(), details });
            }
        }
    }

    /// The kinds that can be listed and applied, which leaves out reviews, metrics and the like.
    pub fn stored(&self) -> impl Iterator<Item = &Resource> {
        let has = |kind: &Served, verb| kind.details.verbs.iter().any(|it| it == verb);
        self.kinds
            .iter()
            .filter(move |it| has(it, "list") && has(it, "patch"))
            .map(|it| &it.resource)
    }

    pub fn find(&self, typed: &str) -> Result<&Resource, Failure> {
        let lower = typed.to_lowercase();
        let (name, group) =
            lower.split_once('.').map_or((&*lower, None), |(name, group)| (name, Some(group)));
        let is_meant = |Served { details, group: own, .. }: &&Served| {
            let short_names = details.short_names.iter().flatten();
            let mut names = [&details.kind, &details.name].into_iter().chain(short_names);
            names.any(|it| it.eq_ignore_ascii_case(name)) && group.is_none_or(|group| group == own)
        };
        self.kinds.iter().find(is_meant).map(|it| &it.resource).ok_or_else(|| {
            let hint = match self.unavailable.as_slice() {
                [] if self.kinds.iter().all(|it| it.group == chary_api::GROUP) => {
                    let kinds: Vec<_> =
                        self.kinds.iter().map(|it| it.details.kind.as_str()).collect();
                    format!("Chary's are {}", kinds.join(", "))
                }
                [] => "`kubectl api-resources` lists them".to_owned(),
                versions => format!("it may be in {}, which did not answer", versions.join(" or ")),
            };
            Failure::new(Reason::NotFound, format!("there is no kind {typed}; {hint}"))
        })
    }

    /// What `KIND/NAME` means in `namespace`.
    pub fn locate(&self, address: &str, namespace: &str) -> Result<Ref, Failure> {
        let (kind, name) = address.split_once('/').ok_or_else(|| {
            Failure::invalid(format!("{address} does not name a resource; write KIND/NAME"))
        })?;
        let Resource { api_version, kind, namespaced, .. } = self.find(kind)?;
        Ok(Ref::new(api_version, kind, namespaced.then_some(namespace), name))
    }
}

/// Reads a resource that a person named.
pub(super) async fn existing(cluster: &Cluster, at: &Ref) -> Result<serde_json::Value, Failure> {
    cluster.get(at).await?.ok_or_else(|| {
        Failure::new(Reason::NotFound, format!("{at} does not exist; check its name, and -n"))
    })
}
