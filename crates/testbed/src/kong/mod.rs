//! A stand-in for the vault endpoints of Kong's Admin API. Kong itself is in no package registry.
//!
//! It follows the open-source tree after its last tag, 3.9.3, which calls itself 3.10.0.

mod error;
mod list;
mod routes;
mod schema;
mod store;

use std::{ops::Deref, sync::Arc};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use serde_json::Value;

use self::store::{Key, Store};
pub use crate::crds::install_kong_vault;
use crate::faults::{Server, Transport};

/// The workspace of paths that name none.
const DEFAULT_WORKSPACE: &str = "default";

#[derive(Clone, Debug)]
pub struct Options {
    pub transport: Transport,
    pub database: Database,
    pub edition: Edition,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            transport: Transport::Plain,
            database: Database::Postgres,
            edition: Edition::Community,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Database {
    Postgres,
    /// DB-less: writes are refused.
    Off,
}

#[derive(Clone, Debug)]
pub enum Edition {
    Community,
    /// Adds workspaces and the `hcv` backend. Its source is closed, so this follows Kong's docs.
    Enterprise {
        workspaces: Vec<String>,
    },
}

struct Node {
    options: Options,
    admin_token: Mutex<Option<String>>,
    store: Mutex<Store>,
}

/// Derefs to its [`Server`], for the address, the request log and the faults.
/// Its own methods act as another client of Kong would, but stay out of the log and work DB-less.
pub struct Kong {
    server: Server,
    node: Arc<Node>,
}

impl Kong {
    pub async fn start() -> Result<Self> {
        Self::start_with(Options::default()).await
    }

    pub async fn start_with(options: Options) -> Result<Self> {
        let node =
            Arc::new(Node { options, admin_token: Mutex::default(), store: Mutex::default() });
        Ok(Self {
            server: Server::start(routes::router(node.clone()), node.options.transport).await?,
            node,
        })
    }

    /// From now on, every request must carry this `Kong-Admin-Token`.
    pub fn require_token(&self, token: &str) {
        *self.node.admin_token.lock() = Some(token.to_owned());
    }

    /// The vaults of all workspaces.
    pub fn vaults(&self) -> Vec<Value> {
        self.node.store.lock().all().cloned().collect()
    }

    pub fn vault(&self, prefix: &str) -> Option<Value> {
        self.node.store.lock().all().find(|vault| vault["prefix"] == prefix).cloned()
    }

    /// Creates a vault in the default workspace, or replaces the one with its prefix.
    pub fn put(&self, vault: Value) -> Result<Value> {
        let key = Key::Prefix(vault["prefix"].as_str().unwrap_or_default().to_owned());
        let vault = schema::validate(key.imposed_on(vault), &self.node.options.edition);
        let stored =
            vault.and_then(|vault| self.node.store.lock().upsert(DEFAULT_WORKSPACE, &key, vault));
        stored.map_err(|error| anyhow!("{error:?}"))
    }

    /// Stores a vault without any check, as a plugin or another version of Kong might.
    pub fn put_unchecked(&self, vault: Value) -> Result<Value> {
        let key = Key::Prefix(vault["prefix"].as_str().unwrap_or_default().to_owned());
        self.node
            .store
            .lock()
            .upsert(DEFAULT_WORKSPACE, &key, vault)
            .map_err(|error| anyhow!("{error:?}"))
    }

    pub fn delete(&self, prefix: &str) {
        self.node.store.lock().delete(DEFAULT_WORKSPACE, &Key::Prefix(prefix.to_owned()));
    }
}

impl Deref for Kong {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
