//! The `vaults` table, with its two unique keys.

use std::collections::BTreeMap;

use serde_json::Value;
use uuid::Uuid;

use super::error::Error;

/// How a URL names a vault.
pub enum Key {
    Id(String),
    Prefix(String),
}

impl Key {
    /// The URL wins over the body.
    pub fn imposed_on(&self, mut vault: Value) -> Value {
        match self {
            Self::Id(id) => vault["id"] = id.as_str().into(),
            Self::Prefix(prefix) => vault["prefix"] = prefix.as_str().into(),
        }
        vault
    }
}

struct Row {
    workspace: String,
    vault: Value,
}

/// Reads are per workspace, but ids and prefixes are unique across all of them.
#[derive(Default)]
pub struct Store {
    rows: BTreeMap<String, Row>,
}

impl Store {
    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.rows.values().map(|row| &row.vault)
    }

    /// In the order of their ids.
    pub fn list(&self, workspace: &str) -> impl Iterator<Item = &Value> {
        self.rows.values().filter(move |row| row.workspace == workspace).map(|row| &row.vault)
    }

    pub fn get(&self, workspace: &str, key: &Key) -> Option<&Value> {
        let row = self.rows.get(self.id_of(key)?)?;
        (row.workspace == workspace).then_some(&row.vault)
    }

    pub fn insert(&mut self, workspace: &str, vault: Value) -> Result<Value, Error> {
        let id = vault["id"].as_str().map_or_else(|| Uuid::new_v4().to_string(), str::to_owned);
        if self.rows.contains_key(&id) {
            return Err(Error::id_taken(&id));
        }
        self.save(workspace, id, vault)
    }

    /// By prefix, this silently overwrites whoever holds it, and keeps that row's id.
    pub fn upsert(&mut self, workspace: &str, key: &Key, vault: Value) -> Result<Value, Error> {
        match self.id_of(key) {
            Some(id) => self.save(workspace, id.to_owned(), vault),
            None => self.insert(workspace, vault),
        }
    }

    pub fn delete(&mut self, workspace: &str, key: &Key) {
        if let Some(id) = self.get(workspace, key).and(self.id_of(key)).map(str::to_owned) {
            self.rows.remove(&id);
        }
    }

    fn id_of<'a>(&'a self, key: &'a Key) -> Option<&'a str> {
        match key {
            Key::Id(id) => Some(id),
            Key::Prefix(prefix) => self.holder_of(prefix),
        }
    }

    fn holder_of(&self, prefix: &str) -> Option<&str> {
        self.rows.iter().find(|(_, row)| row.vault["prefix"] == prefix).map(|(id, _)| id.as_str())
    }

    fn save(&mut self, workspace: &str, id: String, mut vault: Value) -> Result<Value, Error> {
        let prefix = vault["prefix"].as_str().unwrap_or_default();
        if self.holder_of(prefix).is_some_and(|holder| holder != id) {
            return Err(Error::prefix_taken(prefix));
        }
        if vault["description"].as_str().is_some_and(|it| it.contains('\0')) {
            return Err(Error::bare(
                http::StatusCode::INTERNAL_SERVER_ERROR,
                "An unexpected error occurred",
            ));
        }
        let tags = vault["tags"].as_array_mut().into_iter().flatten();
        tags.filter(|tag| **tag == "NULL").for_each(|tag| *tag = Value::Null);
        let now = jiff::Timestamp::now().as_second();
        vault["id"] = id.as_str().into();
        vault["updated_at"] = now.into();
        if vault["created_at"].is_null() {
            vault["created_at"] = now.into();
        }
        self.rows.insert(id, Row { workspace: workspace.to_owned(), vault: vault.clone() });
        Ok(vault)
    }
}
