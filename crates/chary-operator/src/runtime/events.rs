//! Events: one for every write, approval and new obstacle that needs a person, and none for a quiet reconcile.

use chary_client::Cluster;
use chary_plan::render::truncate;
use chary_plan::{Ref, Scrubber};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::json;

use super::INSTANCE;

pub(crate) const MAX_NOTE_BYTES: usize = 1024;
const MAX_REASON_BYTES: usize = 128;

#[derive(Clone, Debug)]
pub(crate) struct Event {
    is_warning: bool,
    reason: String,
    note: String,
    /// Stands for the Event that this one repeats.
    original: Option<String>,
}

impl Event {
    pub(crate) fn warning(reason: &str, note: String) -> Self {
        Self { is_warning: true, reason: reason.into(), note, original: None }
    }

    pub(crate) fn normal(reason: &str, note: String) -> Self {
        Self { is_warning: false, reason: reason.into(), note, original: None }
    }

    /// As the echo of one on a provider. However often that is posted, there is one Event for each `id`.
    #[must_use]
    pub(crate) fn repeating(self, id: String) -> Self {
        Self { original: Some(id), ..self }
    }

    #[must_use]
    pub(crate) fn scrubbed(self, scrubber: &Scrubber) -> Self {
        Self { note: scrubber.scrub(&self.note), ..self }
    }

    /// Logs and posts it. That may fail, as in a terminating namespace, and nothing depends on it.
    pub(crate) async fn post(self, cluster: &Cluster, about: &Ref, uid: &str) {
        let (Ref { api_version, kind, namespace, name }, note) =
            (about, truncate(&self.note, MAX_NOTE_BYTES));
        tracing::info!(resource = %about, reason = self.reason, note);
        let prefix = name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let (id, reporter) = match self.original {
            Some(id) => (id, "chary.dev/provider"),
            None => (format!("{:016x}", fastrand::u64(..)), "chary.dev/operator"),
        };
        let event = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": format!("{prefix}.{id}"), "namespace": namespace.as_deref().unwrap_or("default")},
            "eventTime": MicroTime(jiff::Timestamp::now()),
            "type": if self.is_warning { "Warning" } else { "Normal" },
            "action": "Reconcile",
            "reason": self.reason[..self.reason.floor_char_boundary(MAX_REASON_BYTES)],
            "note": note,
            "regarding": {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "uid": uid},
            "reportingController": reporter,
            "reportingInstance": *INSTANCE,
        });
        if let Err(error) = cluster.create(&event, "chary").await {
            tracing::debug!(resource = %about, %error, "cannot post an Event");
        }
    }
}
