//! A Vault as a row behind Kong's Admin API.

use std::collections::BTreeMap;

use chary_api::vault::{ConfigFrom, Vault};
use chary_gateway::kong::Content;
use chary_plan::Failure;

use crate::{Context, DesiredState};

pub async fn desired(vault: &Vault, context: &dyn Context) -> Result<DesiredState, Failure> {
    let spec = &vault.spec;
    let content = Content {
        prefix: vault.prefix().into(),
        backend: spec.backend.clone(),
        description: spec.description.clone(),
        config: spec.config.clone().unwrap_or_default().0,
        tags: spec.tags.iter().cloned().collect(),
    };
    let mut secrets = BTreeMap::new();
    for ConfigFrom { secret_ref: from, to } in &spec.config_from {
        // The CRD's CEL rules cannot check this overlap, because `config` has no schema.
        if content.config.contains_key(to) {
            return Err(Failure::invalid(format!(
                "spec.config and spec.configFrom both set {to}; remove one"
            )));
        }
        secrets.insert(
            to.clone(),
            context.secret_key(&from.secret.namespace, &from.secret.name, &from.key).await?,
        );
    }
    Ok(content.desired(&secrets).into())
}
