//! The two ends of a sync.

use chary_client::Cluster;
use chary_kinds::LinkConfig;
use tokio::sync::watch;

/// The field manager of objects and copies, in both clusters.
pub(super) const MANAGER: &str = "chary/sync";

/// The consumer's side of one binding.
#[derive(Clone)]
pub(crate) struct Consumer {
    pub cluster: Cluster,
    /// The binding's name, short enough for a label. It marks the binding's finalizers and related copies.
    pub binding: String,
}

/// The way to a provider.
#[derive(Clone)]
pub(crate) struct Link {
    pub provider: Cluster,
    pub config: LinkConfig,
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        self.config == other.config
    }
}

/// The consumer cluster that writes the copies.
pub(super) struct Identity {
    pub cluster: String,
    /// The cluster whose copies this one may take over.
    pub succeeds: Option<String>,
}

impl Identity {
    pub fn of(config: &LinkConfig) -> Self {
        let predecessor = config.take_over.as_deref().and_then(|token| token.split_once('/'));
        Self {
            cluster: config.cluster.clone(),
            succeeds: predecessor.map(|(cluster, _)| cluster.to_owned()),
        }
    }
}

/// Wakes the receivers only if `value` is news.
pub(super) fn announce<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    if *sender.borrow() != value {
        sender.send_replace(value);
    }
}

#[cfg(test)]
pub(super) fn example_api(status_schema: serde_json::Value) -> chary_kinds::BoundApi {
    let (api_version, kind, plural) =
        ("example.com/v1".into(), "Database".into(), "databases".into());
    chary_kinds::BoundApi {
        crd: "databases.example.com".into(),
        resource: chary_client::Resource { api_version, kind, plural, namespaced: true },
        status_writes: chary_kinds::StatusWrites::Subresource,
        status_schema,
        schema_digest: String::new(),
        defaults: Default::default(),
        asked_for: Default::default(),
        not_sent: Default::default(),
        related: Vec::new(),
        metadata: Default::default(),
        is_offered: true,
    }
}
