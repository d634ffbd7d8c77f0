//! Widely used kinds that the conventions would judge wrongly. Each rule follows that kind's own API reference.

use serde_json::Value;

use super::{NOT_REPORTED, View, conditions, conventions, failed, items, progressing, require};
use crate::json::text;
use crate::{Health, Ref};

type Rule = fn(View) -> Health;

pub(super) fn rule(at: &Ref) -> Option<Rule> {
    Some(match (at.group(), at.kind.as_str()) {
        ("gateway.networking.k8s.io", kind) if kind.ends_with("Route") => route,
        ("argoproj.io", "Rollout") => argo_rollout,
        ("argoproj.io", "Workflow" | "AnalysisRun" | "Experiment") => argo_run,
        ("postgresql.cnpg.io", "Cluster") => postgres_cluster,
        ("elasticsearch.k8s.elastic.co", "Elasticsearch") => elasticsearch,
        ("ceph.rook.io", "CephCluster") => ceph_cluster,
        ("gateway.solo.io" | "gloo.solo.io", _) => gloo,
        ("k8s.nginx.org", "VirtualServer" | "VirtualServerRoute" | "TransportServer") => nginx,
        ("source.toolkit.fluxcd.io", "HelmRepository") => helm_repository,
        ("opentelemetry.io", "OpenTelemetryCollector") => collector,
        ("keda.sh", "ScaledObject") => scaled_object,
        ("serving.kserve.io", "InferenceService") => inference_service,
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
    parents.iter().try_for_each(|entry| conditions::health(view, items(&entry["conditions"])))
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
    require(phase == "Ready", || format!("its phase is {}", phase.as_str().unwrap_or_default()))?;
    let counts = items(&view.0["spec"]["nodeSets"]).iter().filter_map(|it| it["count"].as_i64());
    view.at_least(counts.fold(0, i64::saturating_add), &["availableNodes"])
}

/// Rook's conditions are about its own work, and not about Ceph. With a warning, Ceph still serves its data.
fn ceph_cluster(view: View) -> Health {
    conventions::health(view)?;
    let health = view.status()["ceph"]["health"].as_str();
    require(matches!(health, Some("HEALTH_OK" | "HEALTH_WARN")), || {
        health.map_or(NOT_REPORTED.into(), |it| format!("Ceph's health is {it}"))
    })
}

/// Gloo reports once for each installation, and writes a state as its name or as its number.
fn gloo(view: View) -> Health {
    const STATES: [&str; 4] = ["Pending", "Accepted", "Rejected", "Warning"];
    let of_installations = view.status()["statuses"].as_object().into_iter().flatten();
    let reports = of_installations.map(|(_, it)| it).chain([view.status()]);
    reports.filter(|it| !it["state"].is_null()).try_for_each(|report| {
        let numbered = || STATES.get(usize::try_from(report["state"].as_u64()?).ok()?).copied();
        let state = numbered().unwrap_or_else(|| text(&report["state"]));
        require(state == "Accepted", || {
            format!("its state is {state}: {}", text(&report["reason"]))
        })
    })
}

/// NGINX serves a resource with a warning, and leaves out only the part that it warns of.
fn nginx(view: View) -> Health {
    match view.status()["state"].as_str() {
        None | Some("") => Err(progressing(NOT_REPORTED.into())),
        Some("Warning") => Ok(()),
        Some(_) => conventions::health(view),
    }
}

/// Flux never reports on a repository of the type `oci`, which only holds an address.
fn helm_repository(view: View) -> Health {
    if view.0["spec"]["type"] == "oci" {
        return Ok(());
    }
    conventions::health(view).and(view.expect("Ready"))
}

/// The column `Ready` stays empty for a sidecar, and under older operators for a DaemonSet.
fn collector(view: View) -> Health {
    require(view.status()["version"].is_string(), || NOT_REPORTED.into())?;
    conventions::health(view)
}

/// KEDA stays `Ready` while a trigger fails and a fixed count of replicas stands in for it.
fn scaled_object(view: View) -> Health {
    view.refuse("Fallback", "True", progressing)?;
    view.expect("Ready")
}

/// KServe stays `Ready` with the last model while the new one loads, or cannot be loaded.
fn inference_service(view: View) -> Health {
    let transition = view.status()["modelStatus"]["transitionStatus"].as_str();
    conventions::health(view)?;
    view.expect("Ready")?;
    require(transition.is_none_or(|it| it == "UpToDate"), || {
        format!("the new model is {}", transition.unwrap_or_default())
    })
}
