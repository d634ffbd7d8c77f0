//! `widensAccess` to the API: a role allows more, or a binding names somebody new.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Change, Holders, added, items, words};
use crate::json::text;

pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

pub(super) fn gains(change: &Change) -> Vec<String> {
    match change.kind() {
        (GROUP, "Role" | "ClusterRole") => {
            let mut gains = [rules(change), aggregation(change)].concat();
            gains.extend(
                change.plan.holders.as_ref().filter(|_| !gains.is_empty()).map(Holders::sentence),
            );
            gains
        }
        (GROUP, "RoleBinding" | "ClusterRoleBinding") => subjects(change),
        _ => Vec::new(),
    }
}

fn rules(change: &Change) -> Vec<String> {
    let old = items(&change.before["rules"]);
    let describe = |rule| {
        let is_new = |right: &Right| !old.iter().any(|rule| right.is_in(rule));
        let new: Vec<_> = Right::all_of(rule).into_iter().filter(is_new).collect();
        let list = |word: fn(&Right) -> String| {
            new.iter().map(word).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
        };
        let (verbs, objects) = (list(|it| it.verb.into()), list(|it| it.object()));
        (!new.is_empty()).then(|| format!("it now allows {verbs} on {objects}"))
    };
    let new = items(&change.after["rules"]).iter().filter(|_| change.touches(&["rules"]));
    new.filter_map(describe).collect()
}

fn aggregation(change: &Change) -> Vec<String> {
    let [old, new] =
        [change.before, change.after].map(|it| &it["aggregationRule"]["clusterRoleSelectors"]);
    let takes_in = added(old, new)
        .take(usize::from(change.touches(&["aggregationRule"])))
        .map(|_| "it takes in the rules of more ClusterRoles".to_owned());
    let labels = change.after["metadata"]["labels"].as_object().into_iter().flatten();
    let joins = labels.filter_map(|(label, value)| {
        let (_, role) = label.split_once("/aggregate-to-")?;
        let is_new = value == "true" && change.touches(&["metadata", "labels", label]);
        (is_new && change.plan.at.kind == "ClusterRole")
            .then(|| format!("whoever has the role {role} gains its rules"))
    });
    takes_in.chain(joins).collect()
}

/// A subject or a role, as a binding in `namespace` names it.
pub(super) fn subject_name(it: &Value, namespace: Option<&str>) -> String {
    match it["namespace"].as_str().or(namespace) {
        Some(namespace) if it["kind"] == "ServiceAccount" => {
            format!("ServiceAccount {namespace}/{}", text(&it["name"]))
        }
        _ => format!("{} {}", text(&it["kind"]), text(&it["name"])),
    }
}

fn subjects(change: &Change) -> Vec<String> {
    let named = |it: &Value| subject_name(it, change.plan.at.namespace.as_deref());
    let grants = |binding: &Value| -> BTreeSet<_> {
        let role = named(&binding["roleRef"]);
        items(&binding["subjects"]).iter().map(|it| format!("{} gains {role}", named(it))).collect()
    };
    if !change.touches(&["subjects"]) && !change.touches(&["roleRef"]) {
        return Vec::new();
    }
    grants(change.after).difference(&grants(change.before)).cloned().collect()
}

/// One verb on one resource or URL, as an RBAC rule grants it.
struct Right<'a> {
    verb: &'a str,
    on: Object<'a>,
}

#[derive(Clone, Copy)]
enum Object<'a> {
    /// A resource type. If there is no name, the right is for every object of that type.
    Resource {
        group: &'a str,
        resource: &'a str,
        name: Option<&'a str>,
    },
    Url(&'a str),
}

impl<'a> Right<'a> {
    fn all_of(rule: &'a Value) -> Vec<Self> {
        let mut names: Vec<_> = words(&rule["resourceNames"]).into_iter().map(Some).collect();
        if names.is_empty() {
            names.push(None);
        }
        let mut objects: Vec<_> =
            words(&rule["nonResourceURLs"]).into_iter().map(Object::Url).collect();
        for group in words(&rule["apiGroups"]) {
            for resource in words(&rule["resources"]) {
                objects.extend(names.iter().map(|&name| Object::Resource {
                    group,
                    resource,
                    name,
                }));
            }
        }
        let verbs = words(&rule["verbs"]);
        objects.into_iter().flat_map(|on| verbs.iter().map(move |verb| Self { verb, on })).collect()
    }

    /// Whether `rule` grants this right, by the API server's rules for wildcards.
    fn is_in(&self, rule: &Value) -> bool {
        let has = |field: &str, word| words(&rule[field]).iter().any(|it| ["*", word].contains(it));
        has("verbs", self.verb)
            && match self.on {
                Object::Url(url) => words(&rule["nonResourceURLs"]).iter().any(|it| {
                    it.strip_suffix('*').map_or(*it == url, |prefix| url.starts_with(prefix))
                }),
                Object::Resource { group, resource, name } => {
                    let of_any = resource.split_once('/').map(|(_, part)| format!("*/{part}"));
                    let names = words(&rule["resourceNames"]);
                    has("apiGroups", group)
                        && (has("resources", resource)
                            || of_any.as_ref().is_some_and(|it| has("resources", it)))
                        && (names.is_empty() || name.is_some_and(|name| names.contains(&name)))
                }
            }
    }

    fn object(&self) -> String {
        match self.on {
            Object::Url(url) => url.into(),
            Object::Resource { group, resource, name } => {
                let group = if group.is_empty() { String::new() } else { format!(".{group}") };
                let name = name.map(|name| format!(" {name:?}")).unwrap_or_default();
                format!("{resource}{group}{name}")
            }
        }
    }
}
