//! What a consumer's credential may do on the provider, as RBAC rules.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::offer::CONSUMER;
use super::schemas::{Api, Terms};
use super::{Prefixed, Readable, Requests, received};

pub(super) const READ: [&str; 3] = ["get", "list", "watch"];
/// The consumer's verbs on its copies. It gets no right to their status, which only the provider may write.
const SYNC: [&str; 6] = ["get", "list", "watch", "create", "patch", "delete"];
/// The consumer's verbs for sending related Secrets and ConfigMaps. The chart's admission policy chary-consumer-limits
/// confines them to objects that the consumer has sent.
const SEND: [&str; 3] = ["create", "update", "delete"];

/// The consumer's rules in the grant's own namespace.
pub(super) fn at_home(requests: &Requests) -> Value {
    let named = |group: &str, resource: &str, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "resourceNames": [CONSUMER], "verbs": verbs});
    let rules = [
        json!({"apiGroups": [chary_api::GROUP], "resources": ["boundschemas"], "verbs": READ}),
        core("configmaps", &READ),
        named("coordination.k8s.io", "leases", &["get", "list", "watch", "patch"]),
        named("", "serviceaccounts/token", &["create"]),
    ];
    rules.into_iter().chain(events(requests)).collect()
}

/// The consumer's rules in each provider namespace that mirrors one of its own.
pub(super) fn in_namespace(
    apis: &BTreeMap<String, Api>,
    requests: &Requests,
    readable: Option<&Readable>,
) -> Value {
    let crds = apis
        .iter()
        .filter(|(_, api)| matches!(api.terms, Terms::Namespaced(_)))
        .map(|(crd, _)| crd.as_str());
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for (kind, name, _) in readable.into_iter().flat_map(Readable::iter) {
        names.entry(kind).or_default().push(name.as_str());
    }
    // A watch would outlast the right to it, so a related object can only be got.
    let by_name =
        names.into_iter().map(|(kind, names)| only(&names, core(kind.plural(), &["get"])));
    (to_kinds(crds, &SYNC).into_iter())
        .chain(readable.map(|_| only(&[CONSUMER], core("configmaps", &READ))))
        .chain(by_name)
        .chain(received::kinds(apis).into_iter().map(|kind| core(kind.plural(), &SEND)))
        .chain(events(requests))
        .collect()
}

fn only(names: &[&str], mut rule: Value) -> Value {
    rule["resourceNames"] = names.into();
    rule
}

/// The consumer's rules for its cluster-scoped copies, by `resourceNames`. A name also limits an apply that creates,
/// and a list or watch that selects it. A request without a name, such as a POST or a list of all objects, matches no
/// rule.
pub(super) fn to_names(prefixed: &Prefixed) -> Value {
    let rule = |(crd, copies): (&str, BTreeSet<String>)| {
        let mut rule = to_kinds([crd], &SYNC).pop()?;
        rule["resourceNames"] = json!(copies);
        Some(rule)
    };
    prefixed.copies().into_iter().filter_map(rule).collect()
}

/// One rule for each group of `crds`.
pub(super) fn to_kinds<'a>(crds: impl IntoIterator<Item = &'a str>, verbs: &[&str]) -> Vec<Value> {
    let mut plurals = BTreeMap::<_, BTreeSet<_>>::new();
    for (plural, group) in crds.into_iter().filter_map(|crd| crd.split_once('.')) {
        plurals.entry(group).or_default().insert(plural);
    }
    let rule =
        |(group, plurals)| json!({"apiGroups": [group], "resources": plurals, "verbs": verbs});
    plurals.into_iter().map(rule).collect()
}

fn events(requests: &Requests) -> Option<Value> {
    requests.events.then(|| core("events", &READ))
}

fn core(resource: &str, verbs: &[&str]) -> Value {
    json!({"apiGroups": [""], "resources": [resource], "verbs": verbs})
}
