//! What the operator's flags tell the kinds.

use std::str::FromStr;
use std::time::Duration;

use chary_client::ExecPlugins;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The operator's own namespace.
    pub namespace: String,
    pub cluster_domain: String,
    pub schema_sync_interval: Duration,
    /// Whether a kubeconfig from a Secret may run a login plugin. Only ClusterObjects can be allowed to.
    pub kubeconfig_exec: ExecPlugins,
    /// Treats every resource as if its mode were `Observe`.
    pub observe_only: bool,
}

/// A group of kinds that is switched on or off, with its RBAC, as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    Object,
    Exposure,
    Vault,
    Subscription,
    Provider,
    Binding,
}

impl Controller {
    pub const ALL: [Self; 6] = [
        Self::Object,
        Self::Exposure,
        Self::Vault,
        Self::Subscription,
        Self::Provider,
        Self::Binding,
    ];

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl FromStr for Controller {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known =
            Self::ALL.into_iter().find(|controller| controller.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("the controllers are {}", Self::ALL.map(Self::name).join(", ")))
    }
}
