//! What a grant gives of the namespaces and cluster-scoped names that its consumer asks for.

use std::collections::{BTreeMap, BTreeSet};

use chary_api::sharing::APIGrantSpec;
use chary_client::Resource;
use chary_plan::{Failure, Ref, kubernetes};
use serde_json::Value;

use super::layout::Layout;
use super::schemas::{Api, Terms};
use super::{OnDemand, Prefixed, Requests, core_resource, is_copy, matches_any, prefixed_name};
use crate::Context;

const DEFAULT_MAX_NAMESPACES: u16 = 100;

fn is_pattern(namespace: &str) -> bool {
    namespace.contains('*')
}

pub(super) fn on_demand(spec: &APIGrantSpec) -> Option<OnDemand> {
    let patterns: Vec<_> = spec.namespaces.iter().filter(|it| is_pattern(it)).cloned().collect();
    let most = spec.max_namespaces.unwrap_or(DEFAULT_MAX_NAMESPACES).into();
    (!patterns.is_empty()).then_some(OnDemand { patterns, most })
}

/// The provider's namespaces that exist for a grant, by the name of the consumer's namespace that each mirrors.
pub(super) async fn existing(
    layout: &Layout,
    context: &dyn Context,
) -> Result<BTreeMap<String, Value>, Failure> {
    let resource = core_resource("Namespace", "namespaces");
    let labelled = context.cluster().list(&resource, &layout.selector()).await?;
    Ok(labelled.into_iter().filter_map(|it| Some((layout.stands_for(&it)?, it))).collect())
}

/// The consumer's namespaces that have a mirror on the provider, or are to get one.
pub(super) async fn namespaces(
    spec: &APIGrantSpec,
    layout: &Layout,
    requests: &Requests,
    context: &dyn Context,
) -> Result<Vec<String>, Failure> {
    let mut made = BTreeMap::new();
    // Namespaces that exist already count towards the limit, so that a consumer cannot pass it by changing its
    // requests.
    if on_demand(spec).is_some() {
        made = existing(layout, context).await?;
        made.retain(|_, namespace| !kubernetes::is_terminating(namespace));
    }
    Ok(allot(spec, &made.into_keys().collect(), &requests.namespaces))
}

fn allot(spec: &APIGrantSpec, made: &BTreeSet<String>, asked: &BTreeSet<String>) -> Vec<String> {
    let mut given: Vec<_> = spec.namespaces.iter().filter(|it| !is_pattern(it)).cloned().collect();
    let Some(OnDemand { patterns, most }) = on_demand(spec) else { return given };
    for name in made.iter().chain(asked).filter(|name| matches_any(&patterns, name)) {
        if !given.contains(name) && (made.contains(name) || given.len() < most) {
            given.push(name.clone());
        }
    }
    given
}

/// The cluster-scoped names that the consumer may use, if any exported kind is cluster-scoped. A name is refused if the
/// provider has an object of its own under it.
pub(super) async fn names(
    layout: &Layout,
    apis: &BTreeMap<String, Api>,
    requests: &Requests,
    context: &dyn Context,
) -> Result<Option<Prefixed>, Failure> {
    if !apis.values().any(|api| api.terms == Terms::Prefixed) {
        return Ok(None);
    }
    let mut prefixed = Prefixed { prefix: layout.prefix.clone(), ..Prefixed::default() };
    for asked @ (crd, name) in &requests.names {
        let api = apis.get(crd).filter(|api| api.terms == Terms::Prefixed);
        let Some(Resource { api_version, kind, .. }) = api.and_then(|api| api.resource.as_ref())
        else {
            continue;
        };
        let at = Ref::new(api_version, kind, None, &prefixed_name(&layout.prefix, name));
        let is_taken = context.get(&at).await?.is_some_and(|found| !is_copy(&found));
        if is_taken { &mut prefixed.taken } else { &mut prefixed.open }.insert(asked.clone());
    }
    Ok(Some(prefixed))
}

/// Whether the provider has a cluster-scoped copy under the grant's prefix.
pub(super) async fn has_copies(
    layout: &Layout,
    apis: &BTreeMap<String, Api>,
    context: &dyn Context,
) -> Result<bool, Failure> {
    let is_grants =
        |it: &Value| is_copy(it) && kubernetes::identity(it).name.starts_with(&layout.prefix);
    let prefixed = apis.values().filter(|api| api.terms == Terms::Prefixed);
    for resource in prefixed.filter_map(|api| api.resource.as_ref()) {
        if context.cluster().list(resource, "").await?.iter().any(is_grants) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_named_or_made_stays_and_the_rest_fills_up_to_the_limit() {
        let given = |most: u16, made: &str, asked: &str| {
            let spec = json!({"exportRef": {"name": "a"}, "namespaces": ["shop", "team-*"], "maxNamespaces": most});
            let set = |names: &str| names.split_whitespace().map(Into::into).collect();
            allot(&serde_json::from_value(spec).unwrap(), &set(made), &set(asked)).join(" ")
        };
        assert_eq!(given(9, "", ""), "shop");
        assert_eq!(given(9, "left", "team-a kube-system"), "shop team-a");
        assert_eq!(given(3, "team-z", "team-a team-b team-z"), "shop team-z team-a");
        assert_eq!(given(0, "team-z", "team-a"), "shop team-z");
    }
}
