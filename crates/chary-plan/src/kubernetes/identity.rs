//! A manifest's identity, read from its text without parsing the rest.

use serde::{Deserialize, Serialize};

use crate::Ref;

/// The fields of a manifest that name it. Serialized, it is a manifest with nothing else.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Option<Names>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Names {
    namespace: Option<String>,
    name: Option<String>,
}

impl From<Identity> for Ref {
    fn from(identity: Identity) -> Self {
        super::identity(&serde_json::json!(identity))
    }
}
