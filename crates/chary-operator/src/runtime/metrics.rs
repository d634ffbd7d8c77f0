//! Prometheus metrics. No label holds a server's words, and only so many a resource's name, so their number is bounded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use chary_api::status::Condition;
use chary_client::RequestObserver;
use chary_kinds::ResourceId;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

/// The reasons that the operator gives. A kind may pass on another system's, which count as `Other`.
const REASONS: [&str; 18] = [
    "ApprovalRequired",
    "Conflict",
    "DependencyNotReady",
    "Forbidden",
    "Invalid",
    "NotFound",
    "ObserveFailed",
    "ObserveMatched",
    "Progressing",
    "Ready",
    "ReconcilePaused",
    "Rejected",
    "RolloutFailed",
    "Unreachable",
    "Unsupported",
    "UpdateFailed",
    "UpdateRequested",
    "UpdateRestricted",
];

/// For each cause, so many resources get a series of their own. One series without a name counts the rest.
const MOST_NAMED: usize = 100;

/// Why a resource with `condition` needs a person, if it does.
fn cause_of_attention(condition: &Condition) -> Option<&'static str> {
    match (&*condition.type_, &*condition.status, &*condition.reason) {
        (_, "True", "RolloutFailed") => Some("RolloutFailed"),
        ("SourceReady", "False", _) => Some("SourceFailed"),
        ("Conflict", "True", _) => Some("Conflict"),
        ("UpToDate", _, "UpdateRestricted") => Some("UpdateRestricted"),
        ("UpToDate", _, "UpdateFailed") => Some("UpdateFailed"),
        ("UpToDate", _, "ObserveFailed") => Some("ObserveFailed"),
        _ => None,
    }
}

pub struct Metrics {
    /// Locked for a whole scrape, which counts the resources anew.
    registry: Mutex<Registry>,
    reconciles: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    panics: Family<Labels<1>, Counter>,
    queue_depth: Family<Labels<1>, Gauge>,
    requests: Family<Labels<3>, Counter>,
    resources: Family<Labels<4>, Gauge>,
    attention: Family<Labels<4>, Gauge>,
    pub(crate) leader: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut metrics = Self {
            registry: Mutex::new(Registry::with_prefix("chary")),
            reconciles: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 3.0, 9))
            }),
            panics: Family::default(),
            queue_depth: Family::default(),
            requests: Family::default(),
            resources: Family::default(),
            attention: Family::default(),
            leader: Gauge::default(),
        };
        let registry = metrics.registry.get_mut();
        registry.register(
            "reconciles",
            "Reconciles of a resource, by how they ended",
            metrics.reconciles.clone(),
        );
        registry.register(
            "reconcile_duration_seconds",
            "How long a reconcile took",
            metrics.durations.clone(),
        );
        registry.register("reconcile_panics", "Reconciles that panicked", metrics.panics.clone());
        registry.register(
            "queue_depth",
            "Resources that are due and wait for a worker",
            metrics.queue_depth.clone(),
        );
        registry.register(
            "requests",
            "Requests to clusters and gateways",
            metrics.requests.clone(),
        );
        registry.register(
            "resources",
            "Resources, by each of their conditions",
            metrics.resources.clone(),
        );
        registry.register(
            "needs_attention",
            "1 for a resource that needs a person, by cause",
            metrics.attention.clone(),
        );
        registry.register("leader", "1 while this replica reconciles", metrics.leader.clone());
        metrics
    }
}

impl Metrics {
    /// Counts the requests to one type of target, such as `kong`.
    pub fn requests(&self, target: &'static str) -> RequestObserver {
        let requests = self.requests.clone();
        Arc::new(move |method, code| {
            let code = code.map_or_else(|| "none".into(), |code| code.to_string());
            requests
                .get_or_create(&[
                    ("target", target.into()),
                    ("method", method.into()),
                    ("code", code),
                ])
                .inc();
        })
    }

    pub(crate) fn reconciled(&self, kind: &str, result: &str, took: Duration) {
        self.reconciles.get_or_create(&[("kind", kind.into()), ("result", result.into())]).inc();
        self.durations.get_or_create(&[("kind", kind.into())]).observe(took.as_secs_f64());
    }

    pub(crate) fn panicked(&self, kind: &str) {
        self.panics.get_or_create(&[("kind", kind.into())]).inc();
    }

    pub(crate) fn queue_depth(&self, kind: &str) -> Gauge {
        self.queue_depth.get_or_create_owned(&[("kind", kind.into())])
    }

    /// The exposition text. `resources` are all that there are, each with its conditions.
    pub(crate) fn render<'a>(
        &self,
        resources: impl Iterator<Item = (&'a ResourceId, Vec<Condition>)>,
    ) -> String {
        let registry = self.registry.lock();
        self.resources.clear();
        self.attention.clear();
        // Sorted, so that the same resources keep their names from one scrape to the next.
        let mut by_cause = BTreeMap::<_, BTreeSet<_>>::new();
        for (id, conditions) in resources {
            for condition in conditions {
                if let Some(cause) = cause_of_attention(&condition) {
                    by_cause.entry(cause).or_default().insert(id);
                }
                let Condition { type_, status, reason, .. } = condition;
                let reason =
                    if REASONS.contains(&reason.as_str()) { reason } else { "Other".into() };
                let labels = [
                    ("kind", id.kind.clone()),
                    ("condition", type_),
                    ("status", status),
                    ("reason", reason),
                ];
                self.resources.get_or_create(&labels).inc();
            }
        }
        for (cause, ids) in by_cause {
            for (position, id) in ids.into_iter().enumerate() {
                let named = |text: &str| {
                    if position < MOST_NAMED { text.to_owned() } else { String::new() }
                };
                // Prometheus gives the label `namespace` to the operator's own.
                let labels = [
                    ("cause", cause.into()),
                    ("kind", id.kind.clone()),
                    ("resource_namespace", named(id.namespace.as_deref().unwrap_or_default())),
                    ("name", named(&id.name)),
                ];
                self.attention.get_or_create(&labels).inc();
            }
        }
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_so_many_resources_that_need_a_person_are_named() {
        let ids: Vec<_> = (0..MOST_NAMED + 8)
            .map(|it| ResourceId::new("Bundle", Some("shop"), &format!("b{it:03}")))
            .collect();
        let conditions = |id: &ResourceId| {
            let reason = if id.name == "b000" { "ObserveMatched" } else { "UpdateRestricted" };
            let condition = json!({"type": "UpToDate", "status": "False", "reason": reason, "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"});
            vec![serde_json::from_value(condition).unwrap()]
        };
        let text = Metrics::default().render(ids.iter().map(|id| (id, conditions(id))));
        assert_eq!(text.matches("\nchary_needs_attention{").count(), MOST_NAMED + 1);
        assert!(
            text.contains(r#"resource_namespace="shop",name="b001"} 1"#) && !text.contains("b000")
        );
        assert!(text.contains(r#"resource_namespace="",name=""} 7"#), "{text}");
    }
}
