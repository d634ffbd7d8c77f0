//! The names of field managers: Chary's own, and those that show that another tool deploys an object.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Ref;

const MAX_MANAGER_LENGTH: usize = 128;

/// Chary's resources, and the tools that keep their own record of what they have deployed. In lower case.
const DEPLOYER_PREFIXES: [&str; 14] = [
    "apiextensions.crossplane.io/",
    "argocd",
    "chary/",
    "crossplane",
    "fleet",
    "hashicorp",
    "helm",
    "kapp",
    "kustomize-controller",
    "provider-kubernetes",
    "pulumi",
    "spinnaker",
    "terraform",
    "timoni",
];

/// The field manager of a Chary resource: `chary/<kind>/<namespace>/<name>`.
pub fn field_manager(Ref { kind, namespace, name, .. }: &Ref) -> String {
    let kind = kind.to_lowercase();
    let parts = [Some("chary"), Some(&kind), namespace.as_deref(), Some(name)];
    let full = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
    if full.len() <= MAX_MANAGER_LENGTH {
        return full;
    }
    let hash = hex::encode(&Sha256::digest(&full)[..8]);
    format!("{}#{hash}", &full[..full.floor_char_boundary(MAX_MANAGER_LENGTH - hash.len() - 1)])
}

/// The field managers that have written `object` itself, and not only its status or scale.
pub fn writers(object: &Value) -> impl Iterator<Item = &str> {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.filter(|it| it["subresource"].is_null()).filter_map(|it| it["manager"].as_str())
}

/// Those of the [`writers`] that are a Chary resource or another deployment tool.
pub fn deployers(object: &Value) -> impl Iterator<Item = &str> {
    writers(object).filter(|name| {
        let name = name.to_lowercase();
        DEPLOYER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    })
}
