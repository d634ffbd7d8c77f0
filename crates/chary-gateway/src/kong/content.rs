//! A vault in the terms of a Vault's spec: what a plan compares and shows.

use std::collections::{BTreeMap, BTreeSet};

use chary_plan::{Desired, Doc, Failure, Path, Ref};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Entity, Holder, entity::normalized};

/// A vault made directly in Kong has no marks to say what is secret, so these names are masked on sight.
const SECRET_SOUNDING: [&str; 5] = ["token", "secret", "password", "credential", "key"];

#[derive(Clone, Default, Deserialize)]
pub struct Content {
    pub prefix: String,
    pub backend: String,
    pub description: Option<String>,
    pub config: Map<String, Value>,
    pub tags: BTreeSet<String>,
}

impl Content {
    /// Wants this vault, with `secrets` added to its config and masked.
    pub fn desired(mut self, secrets: &BTreeMap<String, SecretString>) -> Desired {
        self.config.extend(
            secrets.iter().map(|(key, secret)| (key.clone(), secret.expose_secret().into())),
        );
        let at = Ref::new("kong", "Vault", None, &self.prefix);
        Desired::new(
            at,
            Doc::new(self.into_map().into()).masking(secrets.keys().map(|key| config_path(key))),
        )
    }

    fn into_map(self) -> Map<String, Value> {
        let Self { prefix, backend, description, config, tags } = self;
        let fields = [
            ("prefix", json!(prefix)),
            ("backend", json!(backend)),
            ("description", json!(description)),
            ("config", config.into()),
            ("tags", json!(tags)),
        ];
        fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

/// What `holder` sends to Kong to get what it wants.
pub(super) fn request(desired: &Desired, holder: &Holder, id: String) -> Result<Entity, Failure> {
    let Content { prefix, backend, description, config, mut tags } =
        Content::deserialize(desired.doc.expose())
            .map_err(|_| Failure::invalid(format!("{} is not a vault", desired.at)))?;
    tags.extend(
        holder
            .marks(config.keys().filter(|key| desired.doc.sensitive().contains(&config_path(key)))),
    );
    Ok(Entity { id, prefix, backend, description, config, tags, ..Entity::default() })
}

/// The vault without Kong's nulls and bookkeeping, and without Chary's marks.
pub(super) fn shown(vault: &Entity) -> Doc {
    let content = Content {
        prefix: vault.prefix.clone(),
        backend: vault.backend.clone(),
        description: vault.description.clone(),
        config: vault.config.clone(),
        tags: vault.tags_without_marks(),
    };
    masked(normalized(&content.into_map()).into(), vault)
}

/// The vault as Kong has it.
pub(super) fn whole(vault: &Entity) -> Doc {
    masked(json!(vault), vault)
}

/// The keys of a vault's `config` that a plan masks, although nothing says that they are secret.
pub fn suspect_keys(config: &Map<String, Value>) -> impl Iterator<Item = &str> {
    config.iter().filter(|(key, value)| sounds_secret(key, value)).map(|(key, _)| key.as_str())
}

fn masked(value: Value, vault: &Entity) -> Doc {
    let secret_keys = suspect_keys(&vault.config).chain(vault.secret_keys());
    Doc::new(value).masking(secret_keys.map(config_path))
}

fn sounds_secret(key: &str, value: &Value) -> bool {
    let mut nested = value.as_object().into_iter().flatten();
    SECRET_SOUNDING.iter().any(|word| key.to_lowercase().contains(word))
        || nested.any(|(key, value)| sounds_secret(key, value))
}

fn config_path(key: &str) -> Path {
    Path::of(["config", key])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_suspected_in_any_case_and_at_any_depth() {
        assert!(sounds_secret("apiToken", &json!("x")));
        assert!(sounds_secret("auth", &json!({"login": {"password": "x"}})));
        assert!(!sounds_secret("host", &json!({"port": "token"})));
    }
}
