//! What a grant tells its consumer. The credential cannot read the APIGrant, which is in no namespace.

use chary_api::API_VERSION;
use chary_plan::{Failure, Ref};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{BOUND_SCHEMA, Reach};

/// The name of the ServiceAccount, Lease, ConfigMap, Roles and RoleBindings of every grant.
pub const CONSUMER: &str = "chary-consumer";
const KEY: &str = "offer.json";

/// What an APIGrant announces to its consumer, in a ConfigMap in the grant's own namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// The provider's identity and the grant's name.
    pub provider: String,
    /// The names of the BoundSchemas.
    pub crds: Vec<String>,
    /// Those of them that are behind their source, until the provider approves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub behind: Vec<String>,
    #[serde(flatten)]
    pub(crate) reach: Reach,
}

impl Offer {
    pub fn to_data(&self) -> Value {
        json!({KEY: json!(self).to_string()})
    }

    pub fn from_config_map(config_map: &Value) -> Result<Self, Failure> {
        serde_json::from_str(config_map["data"][KEY].as_str().unwrap_or_default()).map_err(
            |error| {
                Failure::invalid(format!(
                    "cannot read the provider's ConfigMap {CONSUMER}: {error}"
                ))
            },
        )
    }
}

/// The name of an APIGrant's own namespace, with the references to the objects in it.
pub struct GrantNamespace<'a>(pub &'a str);

impl GrantNamespace<'_> {
    pub fn offer(&self) -> Ref {
        Ref::new("v1", "ConfigMap", Some(self.0), CONSUMER)
    }

    pub fn account(&self) -> Ref {
        Ref::new("v1", "ServiceAccount", Some(self.0), CONSUMER)
    }

    pub fn lease(&self) -> Ref {
        Ref::new("coordination.k8s.io/v1", "Lease", Some(self.0), CONSUMER)
    }

    pub fn schema(&self, crd: &str) -> Ref {
        Ref::new(API_VERSION, BOUND_SCHEMA, Some(self.0), crd)
    }
}
