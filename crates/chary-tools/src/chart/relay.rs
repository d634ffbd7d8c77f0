//! The cluster as `helm install` finds it: with the CRDs of the chart's `crds/` folder served already.
//!
//! A plan writes nothing, and Helm takes no `--api-versions` together with a cluster. So Helm reads through a relay on
//! loopback, which adds those kinds to discovery. The relay passes on only GET, and only below a random path.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use axum::{Json, Router};
use chary_client::{Cluster, Request, Resource};
use chary_cluster::defined_by;
use chary_plan::{Failure, Reason};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::HelmEnvironment;
use crate::manifest::Manifest;

/// It stops when it is dropped.
pub(super) struct Relay {
    /// Leads Helm to the relay.
    pub environment: HelmEnvironment,
    _server: AbortOnDropHandle<io::Result<()>>,
}

struct Upstream {
    cluster: Cluster,
    /// The chart's CRDs that the cluster lacks.
    crds: Vec<Value>,
    /// Their kinds, in each version.
    kinds: Vec<Resource>,
}

impl Relay {
    /// `None` if the cluster serves the kinds of all `crds`. `given` is the user's way to the cluster, and `folder` is
    /// private.
    pub async fn start(
        cluster: &Cluster,
        crds: &[Manifest],
        given: &HelmEnvironment,
        folder: &Path,
    ) -> Result<Option<Self>, Failure> {
        let mut upstream =
            Upstream { cluster: cluster.clone(), crds: Vec::new(), kinds: Vec::new() };
        for crd in crds {
            let known = upstream.kinds.len();
            for kind in defined_by(&crd.value) {
                match cluster.resolve(&kind.api_version, &kind.kind).await {
                    Err(error) if error.missing.is_some() => upstream.kinds.push(kind),
                    served => drop(served?),
                }
            }
            upstream.crds.extend((upstream.kinds.len() > known).then(|| crd.value.clone()));
        }
        if upstream.kinds.is_empty() {
            return Ok(None);
        }
        let cannot_start = |error| {
            Failure::new(
                Reason::Internal,
                format!("cannot show Helm the chart's own CRDs: {error}"),
            )
        };
        Self::listen(upstream, given, folder).await.map(Some).map_err(cannot_start)
    }

    async fn listen(
        upstream: Upstream,
        given: &HelmEnvironment,
        folder: &Path,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let secret_path = format!("/{}", uuid::Uuid::new_v4().simple());
        let kubeconfig = json!({
            "current-context": "relay",
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
            "clusters": [{"name": "relay", "cluster": {"server": format!("http://{}{secret_path}", listener.local_addr()?)}}],
        });
        let file = folder.join("kubeconfig");
        std::fs::write(&file, kubeconfig.to_string())?;
        let paths = [("KUBECONFIG", file), ("KUBECACHEDIR", folder.join("cache"))];
        let paths = paths.map(|(name, path)| (name, Some(path.display().to_string())));
        let environment = given.iter().map(|(name, _)| (*name, None)).chain(paths).collect();
        let router =
            Router::new().nest_service(&secret_path, get(answer).with_state(Arc::new(upstream)));
        Ok(Self {
            environment,
            _server: AbortOnDropHandle::new(tokio::spawn(
                axum::serve(listener, router).into_future(),
            )),
        })
    }
}

async fn answer(
    State(upstream): State<Arc<Upstream>>,
    uri: Uri,
    Query(query): Query<BTreeMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    let request = query
        .into_iter()
        .fold(Request::get(uri.path()), |request, (name, value)| request.query(name, value));
    let (code, message, found) = match upstream.cluster.send(request).await {
        Ok(reply) => (200, String::new(), Some(reply.body)),
        Err(error) => (error.code.unwrap_or(502), error.failure.message, None),
    };
    let found =
        if matches!(code, 200 | 404) { upstream.with_crds(uri.path(), found) } else { None };
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message});
    let refusal = (StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY), Json(status));
    found.map_or(refusal, |body| (StatusCode::OK, Json(body)))
}

impl Upstream {
    /// What a cluster that has the chart's CRDs answers for `path`, where this one has answered `found`.
    fn with_crds(&self, path: &str, found: Option<Value>) -> Option<Value> {
        const CRDS: [&str; 4] = ["apis", "apiextensions.k8s.io", "v1", "customresourcedefinitions"];
        let segments: Vec<_> = path.split('/').skip(1).collect();
        match segments[..] {
            ["apis"] => found.map(|groups| self.kinds.iter().fold(groups, with_version)),
            _ if segments == CRDS => found.map(|list| {
                self.crds.iter().fold(list, |list, crd| with_item(list, "items", crd.clone()))
            }),
            [.., name] if segments.starts_with(&CRDS) => found
                .or_else(|| self.crds.iter().find(|it| it["metadata"]["name"] == name).cloned()),
            ["apis", group, version, ref rest @ ..] => {
                let api_version = format!("{group}/{version}");
                let mut kinds = self.kinds.iter().filter(|it| it.api_version == api_version);
                match rest {
                    [] => kinds.fold(found, |list, kind| Some(with_kind(list, kind))),
                    [plural] | ["namespaces", _, plural] => found.or_else(|| {
                        let kind = &kinds.find(|it| it.plural == *plural)?.kind;
                        Some(json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}, "items": []}))
                    }),
                    _ => found,
                }
            }
            _ => found,
        }
    }
}

/// The APIGroupList `groups`, with the group and version of `kind`.
fn with_version(mut groups: Value, kind: &Resource) -> Value {
    let (name, version) = kind.api_version.split_once('/').unwrap_or_default();
    let version = json!({"groupVersion": kind.api_version, "version": version});
    let known = groups
        .get_mut("groups")
        .and_then(Value::as_array_mut)
        .and_then(|all| all.iter_mut().find(|it| it["name"] == name));
    let Some(group) = known else {
        return with_item(
            groups,
            "groups",
            json!({"name": name, "versions": [version], "preferredVersion": version}),
        );
    };
    *group = with_item(group.take(), "versions", version);
    groups
}

/// The APIResourceList `list`, or a new one, with `kind`.
fn with_kind(
    list: Option<Value>,
    Resource { api_version, kind, plural, namespaced }: &Resource,
) -> Value {
    let list = list.unwrap_or_else(|| json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": []}));
    with_item(
        list,
        "resources",
        json!({"name": plural, "kind": kind, "namespaced": namespaced, "verbs": ["get", "list"]}),
    )
}

fn with_item(mut object: Value, field: &str, item: Value) -> Value {
    if let Some(items) =
        object.get_mut(field).and_then(Value::as_array_mut).filter(|it| !it.contains(&item))
    {
        items.push(item);
    }
    object
}
