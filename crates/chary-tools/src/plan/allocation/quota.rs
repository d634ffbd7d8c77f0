//! New resources that fit a ResourceQuota one by one, and not together.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chary_client::Resource;
use chary_plan::{Action, ResourcePlan};
use serde_json::Value;

use crate::json::{items, text};

fn is_new(plan: &ResourcePlan) -> bool {
    plan.action == Action::Create && plan.blocked.is_none()
}

/// Those that exist, and get several new resources of one kind.
pub(super) fn crowded_namespaces(resources: &[ResourcePlan]) -> BTreeSet<String> {
    let mut seen = HashSet::new();
    let new = resources.iter().filter(|it| is_new(it) && it.validated).map(|it| &it.at);
    new.filter(|at| !seen.insert((&at.namespace, &at.kind)))
        .filter_map(|at| at.namespace.clone())
        .collect()
}

/// The `live` quotas as the plan leaves them, and its new ones. One with scopes counts only some Pods, and is left out.
pub(super) fn with_planned(mut live: Vec<Value>, resources: &[ResourcePlan]) -> Vec<Value> {
    let planned =
        resources.iter().filter(|it| (it.at.group(), &*it.at.kind) == ("", "ResourceQuota"));
    for quota in planned.filter_map(|it| it.after.as_deref()) {
        let is_it = |it: &&mut Value| {
            ["namespace", "name"].iter().all(|key| it["metadata"][key] == quota["metadata"][key])
        };
        match live.iter_mut().find(is_it) {
            Some(live) => live["spec"] = quota["spec"].clone(),
            None => live.push(quota.clone()),
        }
    }
    live.retain(|it| it["spec"]["scopes"].is_null() && it["spec"]["scopeSelector"].is_null());
    live
}

/// The warning goes to the first resource that no longer fits.
pub(super) fn warn(resources: &mut [ResourcePlan], quotas: &[Value], kinds: &[Resource]) {
    for quota in quotas {
        let (metadata, hard) = (&quota["metadata"], &quota["spec"]["hard"]);
        let mut totals = BTreeMap::new();
        let inside = |it: &&mut ResourcePlan| {
            is_new(it) && it.at.namespace.as_deref() == metadata["namespace"].as_str()
        };
        for resource in resources.iter_mut().filter(inside) {
            for (key, amount) in usage(resource, kinds) {
                let Some(limit) = quantity(&hard[&key]) else { continue };
                let used = quantity(&quota["status"]["used"][&key]).unwrap_or_default();
                let total = totals.entry(key.clone()).or_insert(used);
                if *total <= limit && *total + amount > limit {
                    resource.warnings.push(format!(
                        "with the other new resources, it exceeds {key}: {} of ResourceQuota {}; raise the quota",
                        hard[&key].as_str().map_or_else(|| limit.to_string(), Into::into),
                        text(&metadata["name"])
                    ));
                }
                *total += amount;
            }
        }
    }
}

/// By the names that a quota has for it.
fn usage(plan: &ResourcePlan, kinds: &[Resource]) -> Vec<(String, f64)> {
    let at = &plan.at;
    let kind = kinds.iter().find(|it| (&it.api_version, &it.kind) == (&at.api_version, &at.kind));
    let (Some(Resource { plural, .. }), Some(object)) = (kind, &plan.after) else {
        return Vec::new();
    };
    if !at.group().is_empty() {
        return vec![(format!("count/{plural}.{}", at.group()), 1.0)];
    }
    let (spec, mut usage) =
        (&object["spec"], vec![(format!("count/{plural}"), 1.0), (plural.clone(), 1.0)]);
    match at.kind.as_str() {
        "PersistentVolumeClaim" => usage.extend(
            quantity(&spec["resources"]["requests"]["storage"])
                .map(|it| ("requests.storage".into(), it)),
        ),
        "Service" => {
            let ports = items(&spec["ports"]).iter().filter(|it| !it["nodePort"].is_null());
            usage.push(("services.nodeports".into(), ports.count() as f64));
            usage.push(("services.loadbalancers".into(), (spec["type"] == "LoadBalancer").into()));
        }
        _ => {}
    }
    usage
}

/// As in `3`, `1k` or `10Gi`.
fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let (prefix, base) = suffix.strip_suffix('i').map_or((suffix, 1000_f64), |it| (it, 1024.0));
    let power = ["m", "", "k", "M", "G", "T", "P", "E"]
        .iter()
        .position(|it| *it == prefix.replace('K', "k"))?;
    Some(number.parse::<f64>().ok()? * base.powi(power as i32 - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_have_decimal_and_binary_suffixes() {
        for (text, expected) in
            [("3", 3.0), ("2k", 2e3), ("1.5Ki", 1536.0), ("1G", 1e9), ("500m", 0.5)]
        {
            assert_eq!(quantity(&text.into()), Some(expected), "{text}");
        }
        assert_eq!(quantity(&"many".into()), None);
    }
}
