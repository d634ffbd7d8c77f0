//! Prometheus metrics. No label holds a resource's name or a server's words, so their number is bounded.

use std::sync::Arc;
use std::time::Duration;

use chary_api::status::Condition;
use chary_client::RequestObserver;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

/// The reasons that the operator gives. A kind may pass on another system's, which count as `Other`.
const REASONS: [&str; 17] = [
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
    "RolloutFailed",
    "Unreachable",
    "Unsupported",
    "UpdateFailed",
    "UpdateRequested",
    "UpdateRestricted",
];

pub struct Metrics {
    /// Locked for a whole scrape, which counts the resources anew.
    registry: Mutex<Registry>,
    reconciles: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    panics: Family<Labels<1>, Counter>,
    queue_depth: Family<Labels<1>, Gauge>,
    requests: Family<Labels<3>, Counter>,
    resources: Family<Labels<4>, Gauge>,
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

    /// The exposition text. `conditions` are those of every resource, each with its kind.
    pub(crate) fn render(&self, conditions: impl Iterator<Item = (String, Condition)>) -> String {
        let registry = self.registry.lock();
        self.resources.clear();
        for (kind, Condition { type_, status, reason, .. }) in conditions {
            let reason = if REASONS.contains(&reason.as_str()) { reason } else { "Other".into() };
            self.resources
                .get_or_create(&[
                    ("kind", kind),
                    ("condition", type_),
                    ("status", status),
                    ("reason", reason),
                ])
                .inc();
        }
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}
