//! What others have in the cluster that bears on an Exposure's status, and never on what it writes.

use std::collections::HashMap;
use std::sync::Arc;

use chary_plan::{Failure, Reason, Ref};

use super::derived::Derived;
use super::endpoint;
use super::parent::{Labels, Parent};
use super::precedence::{Route, keys_for};
use super::proxies::TRAEFIK;
use super::references::{FoundGateway, namespace_labels};
use super::slices::Availability;
use super::tls_policy::TlsPolicy;
use crate::Context;

/// Objects, each with the labels of its namespace.
pub type Labelled<T> = Vec<(T, Labels)>;

/// The routes, policies and endpoints around an Exposure, which affect its status but never what it writes.
pub struct Neighbours {
    /// The accepted HTTPRoutes that can match a request for the Exposure's URL, its own route included.
    pub routes: Result<Labelled<Arc<Route>>, Failure>,
    /// The BackendTLSPolicies on the Exposure's Service. They are read only if the spec has `service.tls`.
    pub tls_policies: Result<Vec<Arc<TlsPolicy>>, Failure>,
    pub endpoints: Option<Result<Availability, Failure>>,
    /// Whether the Gateway can follow the route's `ExtensionRef` filters, where it does not say so itself.
    pub extensions: Result<(), Failure>,
}

impl Neighbours {
    pub async fn read(derived: Derived<'_>, context: &dyn Context) -> Self {
        let (subject, found) = (derived.subject, derived.references.found_gateway());
        let mut all = Self {
            routes: Ok(Vec::new()),
            tls_policies: Ok(Vec::new()),
            endpoints: Availability::read(&derived.references.backend, &subject.namespace, context)
                .await,
            extensions: Ok(()),
        };
        let (Some(parent), Some(Ok(found))) = (subject.parent(), found) else { return all };
        let path = endpoint::request_path(parent.spec, &subject.spec.base_path);
        all.routes = routes(parent, &path, found, context).await;
        if subject.spec.service.tls.is_some() {
            let service = format!("{}/{}", subject.namespace, subject.spec.service.name);
            all.tls_policies = context.index().find(&[service]).await;
        }
        if found.class().is_ok_and(|class| class.spec.controller_name == TRAEFIK) {
            all.extensions = middlewares(parent, context).await;
        }
        all
    }

    /// Why the route's filters cannot work, if the cluster lacks their CRD.
    pub fn missing_api(&self) -> Option<&Failure> {
        self.extensions.as_ref().err().filter(|it| it.reason == Reason::NotFound)
    }
}

/// Traefik answers with 500 if it cannot follow an `ExtensionRef`, but reports the route's references as resolved.
async fn middlewares(parent: Parent<'_>, context: &dyn Context) -> Result<(), Failure> {
    for wanted in parent.spec.filters.iter().filter_map(|it| it.extension_ref.as_ref()) {
        let at = Ref::new(
            "traefik.io/v1alpha1",
            "Middleware",
            Some(parent.route_namespace),
            &wanted.name,
        );
        if (at.group(), &at.kind) != (&wanted.group, &wanted.kind) {
            let message = format!(
                "Traefik follows an ExtensionRef only to a Middleware of the group traefik.io, and not to {}.{}: \
                 correct spec.gateway.filters",
                wanted.kind, wanted.group
            );
            return Err(Failure::invalid(message).labelled("InvalidKind"));
        }
        if !context.exists(&at).await? {
            let message =
                format!("{at} does not exist: create it, or correct spec.gateway.filters");
            return Err(
                Failure::new(Reason::DependencyNotReady, message).labelled("ExtensionNotFound")
            );
        }
    }
    Ok(())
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
