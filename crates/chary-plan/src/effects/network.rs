//! `widensAccess` over the network: a NetworkPolicy lets more through, or a Service leaves the cluster.

use serde_json::Value;

use super::{Change, added, items, words};
use crate::Action;

/// A policy's type, the field with its rules, and the field of a rule with its peers.
const DIRECTIONS: [(&str, &str, &str); 2] =
    [("Ingress", "ingress", "from"), ("Egress", "egress", "to")];

pub(super) fn openings(change: &Change) -> Vec<String> {
    match (change.kind(), change.plan.action) {
        (("networking.k8s.io", "NetworkPolicy"), Action::Delete) => {
            vec!["its Pods are open to all traffic, unless another policy selects them".into()]
        }
        (("networking.k8s.io", "NetworkPolicy"), Action::Update) => of_policy(change),
        (("", "Service"), _) => of_service(change),
        _ => Vec::new(),
    }
}

fn of_policy(change: &Change) -> Vec<String> {
    let (before, after) = (&change.before["spec"], &change.after["spec"]);
    let moves =
        change.touches(&["spec", "podSelector"]).then(|| "it selects other Pods".to_owned());
    let opened = DIRECTIONS.into_iter().filter_map(|(direction, rules, peers)| {
        let restricts = |spec: &Value| words(&spec["policyTypes"]).contains(&direction);
        if !restricts(before) {
            return None;
        }
        if !restricts(after) && change.touches(&["spec", "policyTypes"]) {
            return Some(format!("it no longer restricts {rules}"));
        }
        let is_within = |new: &Value, old: &Value| {
            [peers, "ports"].iter().all(|field| is_no_wider(&old[field], &new[field]))
        };
        let is_new = |new| !items(&before[rules]).iter().any(|old| is_within(new, old));
        (change.touches(&["spec", rules]) && items(&after[rules]).iter().any(is_new))
            .then(|| format!("it allows {rules} that it did not"))
    });
    moves.into_iter().chain(opened).collect()
}

fn of_service(change: &Change) -> Vec<String> {
    let (before, after) = (&change.before["spec"], &change.after["spec"]);
    let reach =
        |spec: &Value| ["NodePort", "LoadBalancer"].iter().position(|it| spec["type"] == *it);
    let grows = |field: &str| added(&before[field], &after[field]).next().is_some();
    let ranges = "loadBalancerSourceRanges";
    let openings = [
        ("type", reach(after) > reach(before), "it can be reached from outside the cluster"),
        ("externalIPs", grows("externalIPs"), "it answers on a new external IP"),
        (
            ranges,
            after["type"] == "LoadBalancer" && !is_no_wider(&before[ranges], &after[ranges]),
            "its load balancer admits other addresses",
        ),
    ];
    let shown =
        openings.into_iter().filter(|(field, is, _)| *is && change.touches(&["spec", field]));
    shown.map(|(.., cause)| cause.into()).collect()
}

/// Whether the list `after` allows no more than `before`. In a NetworkPolicy, an empty list of ports or peers allows
/// all.
fn is_no_wider(before: &Value, after: &Value) -> bool {
    items(before).is_empty() || (!items(after).is_empty() && added(before, after).next().is_none())
}
