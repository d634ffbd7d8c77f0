//! What others have in the cluster that bears on an Exposure's status, and never on what it writes.

use std::collections::HashMap;
use std::sync::Arc;

use chary_plan::Failure;

use super::derived::Derived;
use super::endpoint;
use super::parent::{Labels, Parent};
use super::precedence::{Route, keys_for};
use super::references::{FoundGateway, namespace_labels};
use super::tls_policy::TlsPolicy;
use crate::Context;

/// Objects, each with the labels of its namespace.
pub type Labelled<T> = Vec<(T, Labels)>;

/// The routes and policies around an Exposure, which affect its status but never what it writes.
pub struct Neighbours {
    /// The accepted HTTPRoutes that can match a request for the Exposure's URL, its own route included.
    pub routes: Result<Labelled<Arc<Route>>, Failure>,
    /// The BackendTLSPolicies on the Exposure's Service. They are read only if the spec has `service.tls`.
    pub tls_policies: Result<Vec<Arc<TlsPolicy>>, Failure>,
}

impl Neighbours {
    pub async fn read(derived: Derived<'_>, context: &dyn Context) -> Self {
        let mut all = Self { routes: Ok(Vec::new()), tls_policies: Ok(Vec::new()) };
        let (subject, found) = (derived.subject, derived.references.found_gateway());
        let (Some(parent), Some(Ok(found))) = (subject.parent(), found) else { return all };
        let path = endpoint::request_path(parent.spec, &subject.spec.base_path);
        all.routes = routes(parent, &path, found, context).await;
        if subject.spec.service.tls.is_some() {
            let service = format!("{}/{}", subject.namespace, subject.spec.service.name);
            all.tls_policies = context.index().find(&[service]).await;
        }
        all
    }
}

async fn routes(
    parent: Parent<'_>,
    path: &str,
    found: &FoundGateway,
    context: &dyn Context,
) -> Result<Labelled<Arc<Route>>, Failure> {
    let keys: Vec<_> = parent.hostnames().into_iter().flat_map(|it| keys_for(it, path)).collect();
    let routes = context.index::<Route>().find(&keys).await?;
    if found.selects_namespaces() {
        return labelled(routes, |route| &route.namespace, context).await;
    }
    Ok(routes.into_iter().map(|route| (route, Labels::new())).collect())
}

pub async fn labelled<T>(
    all: Vec<T>,
    namespace: fn(&T) -> &str,
    context: &dyn Context,
) -> Result<Labelled<T>, Failure> {
    let (mut known, mut labelled) = (HashMap::<String, Labels>::new(), Vec::new());
    for one in all {
        let name = namespace(&one).to_owned();
        let labels = match known.get(&name) {
            Some(labels) => labels.clone(),
            None => namespace_labels(&name, context).await?,
        };
        known.insert(name, labels.clone());
        labelled.push((one, labels));
    }
    Ok(labelled)
}
