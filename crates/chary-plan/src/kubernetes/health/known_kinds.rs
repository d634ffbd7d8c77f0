//! Widely used kinds that the conventions would judge wrongly. Each rule follows that kind's own API reference.

use serde_json::Value;

use super::{NOT_REPORTED, View, conventions, failed, items, progressing, require};
use crate::{Health, Ref};

type Rule = fn(View) -> Health;

pub(super) fn rule(at: &Ref) -> Option<Rule> {
    Some(match (at.group(), at.kind.as_str()) {
        ("gateway.networking.k8s.io", kind) if kind.ends_with("Route") => route,
        ("argoproj.io", "Rollout") => argo_rollout,
        ("argoproj.io", "Workflow" | "AnalysisRun" | "Experiment") => argo_run,
        ("postgresql.cnpg.io", "Cluster") => postgres_cluster,
        ("elasticsearch.k8s.elastic.co", "Elasticsearch") => elasticsearch,
        // The CRD gives these a condition `Programmed` that is unknown by default, and no controller changes it.
        ("configuration.konghq.com", "KongPlugin" | "KongClusterPlugin") => |_| Ok(()),
        _ => return None,
    })
}

/// A route has no printer column for readiness, and each Gateway that it names reports on it.
fn route(view: View) -> Health {
    let named = items(&view.0["spec"]["parentRefs"]);
    // The entry of a Gateway that the route has left stays if that Gateway's controller is gone.
    let is_named = |entry: &&Value| {
        named.iter().any(|parent| {
            ["name", "sectionName"].iter().all(|it| parent[it] == entry["parentRef"][it])
        })
    };
    let parents: Vec<_> = items(&view.status()["parents"]).iter().filter(is_named).collect();
    let has_gateway =
        named.iter().any(|parent| parent["kind"].as_str().is_none_or(|it| it == "Gateway"));
    require(!has_gateway || !parents.is_empty(), || NOT_REPORTED.into())?;
    parents
        .iter()
        .try_for_each(|entry| conventions::by_conditions(view, items(&entry["conditions"])))
}

/// A pause is a step of a canary, which waits for a person or a timer by design.
fn argo_rollout(view: View) -> Health {
    let message = view.status()["message"].as_str().unwrap_or_default();
    match view.status()["phase"].as_str() {
        Some("Healthy" | "Paused") => Ok(()),
        Some("Degraded") => Err(failed(format!("it is Degraded: {message}"))),
        Some(phase) => Err(progressing(format!("it is {phase}: {message}"))),
        None if view.status().is_null() => Err(progressing(NOT_REPORTED.into())),
        None => conventions::health(view),
    }
}

/// These run to an end, so `Running` is not healthy yet.
fn argo_run(view: View) -> Health {
    match view.status()["phase"].as_str() {
        Some("Succeeded" | "Successful") => Ok(()),
        Some(phase @ ("Failed" | "Error")) => Err(failed(format!("its phase is {phase}"))),
        phase => {
            Err(progressing(phase.map_or(NOT_REPORTED.into(), |it| format!("its phase is {it}"))))
        }
    }
}

/// CloudNativePG's phase is a sentence, and a hibernated cluster has no instances by design.
fn postgres_cluster(view: View) -> Health {
    let is_hibernated = view.condition("cnpg.io/hibernation", "True").is_some();
    let phase = view.status()["phase"].as_str();
    require(is_hibernated || phase == Some("Cluster in healthy state"), || {
        phase.unwrap_or(NOT_REPORTED).into()
    })
}

/// A yellow cluster serves all of its data, and one with a single node is yellow for good.
fn elasticsearch(view: View) -> Health {
    let (phase, colour) = (&view.status()["phase"], view.status()["health"].as_str());
    require(matches!(colour, Some("green" | "yellow")), || {
        colour.map_or(NOT_REPORTED.into(), |it| format!("its health is {it}"))
    })?;
    require(phase == "Ready", || format!("its phase is {}", phase.as_str().unwrap_or_default()))
}
