//! Which namespaces may use a connection, or a plan.

use std::collections::BTreeMap;

use chary_api::connection::{AllowedNamespaces, FromNamespaces};
use chary_plan::{Failure, Reason, Ref};
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;

use crate::Context;

/// Fails unless the resource's namespace may use the connection. A cluster-scoped resource is an administrator's, and
/// may use any.
pub(super) async fn admit(
    context: &dyn Context,
    connection: &str,
    allowed: &AllowedNamespaces,
) -> Result<(), Failure> {
    let Some(namespace) = &context.id().namespace else { return Ok(()) };
    let is_allowed =
        admits(allowed, namespace, context).await.map_err(|failure| match failure.reason {
            Reason::Invalid => failure.context(format_args!("GatewayConnection {connection}")),
            _ => failure,
        })?;
    let way_out = "an administrator can add it to its spec.allowedNamespaces";
    is_allowed.then_some(()).ok_or_else(|| {
        Failure::new(
            Reason::Forbidden,
            format!("namespace {namespace} may not use GatewayConnection {connection}; {way_out}"),
        )
    })
}

/// Whether `allowed` admits `namespace`. A malformed selector fails as `Invalid`.
pub(crate) async fn admits(
    allowed: &AllowedNamespaces,
    namespace: &str,
    context: &dyn Context,
) -> Result<bool, Failure> {
    match (allowed.from, allowed.selector.clone()) {
        (FromNamespaces::All, _) => Ok(true),
        (FromNamespaces::None, _) | (FromNamespaces::Selector, None) => Ok(false),
        (FromNamespaces::Selector, Some(selector)) => {
            let selector = Selector::try_from(selector).map_err(|error| {
                Failure::invalid(format!("spec.allowedNamespaces.selector: {error}"))
            })?;
            let at = Ref::new("v1", "Namespace", None, namespace);
            let found = context.get_cached(&at).await?.unwrap_or_default();
            let labels = BTreeMap::deserialize(&found["metadata"]["labels"]).unwrap_or_default();
            Ok(selector.matches(&labels))
        }
    }
}
