//! The tags that Chary keeps on a vault: whose it is, and which keys of its config came from Secrets.
//!
//! The second kind lives in Kong so that such a value stays masked for every reader: for a Vault that has
//! dropped the key, for an observer of the same prefix, and after a restore.

use std::collections::BTreeSet;

use super::Entity;
use crate::Owner;

const MARK: &str = "chary:";
const OWNER: &str = "chary:owner=";
const VAULT: &str = "chary:vault=";
const SECRET: &str = "chary:secret=";

/// A Vault resource, as Kong knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub owner: Owner,
    pub name: String,
}

impl Holder {
    /// The prefix is part of the id, or a new Vault of the same name would rename the vault that an earlier one retained.
    pub(super) fn id_for(&self, prefix: &str) -> String {
        self.owner.id_for("Vault", None, &format!("{}/{prefix}", self.name)).to_string()
    }

    pub(super) fn marks<'a>(
        &self,
        secret_keys: impl Iterator<Item = &'a String>,
    ) -> BTreeSet<String> {
        let holder = [format!("{OWNER}{}", self.owner), format!("{VAULT}{}", self.name)];
        secret_keys.map(|key| format!("{SECRET}{key}")).chain(holder).collect()
    }
}

impl Entity {
    pub(super) fn holder(&self) -> Option<Holder> {
        let owner = Owner::new(self.marked(OWNER).next()?);
        Some(Holder { owner, name: self.marked(VAULT).next().unwrap_or_default().to_owned() })
    }

    pub(super) fn secret_keys(&self) -> impl Iterator<Item = &str> {
        self.marked(SECRET)
    }

    pub(super) fn tags_without_marks(&self) -> BTreeSet<String> {
        self.tags.iter().filter(|tag| !tag.starts_with(MARK)).cloned().collect()
    }

    fn marked(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        self.tags.iter().filter_map(move |tag| tag.strip_prefix(kind))
    }
}
