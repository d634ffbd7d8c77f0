//! The calls of Kong's Admin API that vaults need.
//!
//! Vaults are written by id alone: a PUT by prefix would silently overwrite whoever holds that prefix.
//! There is no call for `POST /config`, which would replace a DB-less node's whole configuration.

use chary_plan::{Failure, Reason};
use reqwest::header::HeaderName;
use serde::Deserialize;
use serde_json::Value;

use super::{
    backend::Schema,
    content,
    entity::{Entity, lua_table},
};
use crate::{
    http::{Http, Method, Reply, Request, StatusCode},
    listing::Rows,
};

const PAGE_SIZE: &str = "1000";
const MAX_PAGES: usize = 1000;

pub(super) const DB_LESS: &str =
    "Kong runs without a database, so its vaults can be observed and validated, but not written";

pub struct Admin {
    http: Http,
    pub(super) workspace: Option<String>,
}

/// What a Kong node says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Node {
    pub version: String,
    configuration: Configuration,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Configuration {
    database: String,
}

impl Node {
    pub fn is_db_less(&self) -> bool {
        self.configuration.database == "off"
    }
}

#[derive(Deserialize)]
struct Page {
    #[serde(deserialize_with = "lua_table")]
    data: Vec<Value>,
    offset: Option<String>,
}

#[derive(Deserialize)]
struct Refusal {
    code: Option<u32>,
    message: String,
}

impl Refusal {
    const UNIQUE_VIOLATION: u32 = 5;
    const INVALID_PREFIX: u32 = 10;
    const OPERATION_UNSUPPORTED: u32 = 12;
}

impl Admin {
    pub const TOKEN_HEADER: HeaderName = HeaderName::from_static("kong-admin-token");

    pub fn new(http: Http, workspace: Option<String>) -> Self {
        Self { http: http.with_token_header(Self::TOKEN_HEADER), workspace }
    }

    pub async fn node(&self) -> Result<Node, Failure> {
        // A token that is confined to a workspace may not read the root, so workspaces have a copy of it.
        let path: &[&str] = if self.workspace.is_some() { &["kong"] } else { &[] };
        let reply = self.request(Method::GET, path).send().await?;
        if reply.is_transient() {
            return Err(reply.unexpected());
        }
        reply.json().map_err(|_| self.wrong_url())
    }

    pub async fn list(&self) -> Result<Rows<Entity>, Failure> {
        let mut rows = Rows::new();
        let mut offset = None::<String>;
        for _ in 0..MAX_PAGES {
            // The offset rather than `next`, which is a path that knows nothing of a proxy in between.
            let mut request = self.request(Method::GET, &["vaults"]).query("size", PAGE_SIZE);
            if let Some(offset) = &offset {
                request = request.query("offset", offset);
            }
            let page: Page = self.expect(StatusCode::OK, request.send().await?, None)?.json()?;
            rows.extend(page.data.iter().map(Entity::read).map(|vault| (vault.id.clone(), vault)));
            offset = page.offset;
            if offset.is_none() {
                return Ok(rows);
            }
        }
        Err(Failure::invalid(format!("Kong's list of vaults does not end after {MAX_PAGES} pages")))
    }

    pub async fn get(&self, id_or_prefix: &str) -> Result<Option<Entity>, Failure> {
        let reply = self.request(Method::GET, &["vaults", id_or_prefix]).send().await?;
        // Kong answers 400 for a prefix that no vault can have.
        if is_absence(&reply)
            || matches!(reply.json(), Ok(Refusal { code: Some(Refusal::INVALID_PREFIX), .. }))
        {
            return Ok(None);
        }
        Ok(Some(Entity::read(&self.expect(StatusCode::OK, reply, None)?.json()?)))
    }

    /// Creates or replaces the vault with this id. Kong's unique constraint guards the prefix.
    pub async fn put(&self, vault: &Entity) -> Result<Entity, Failure> {
        let reply = self.request(Method::PUT, &["vaults", &vault.id]).json(vault).send().await?;
        self.expect(StatusCode::OK, reply, Some(vault))?.json()
    }

    /// Changes the fields in `changes` alone, towards `wanted`. `None` if the vault is gone.
    pub async fn patch(&self, wanted: &Entity, changes: &Value) -> Result<Option<Entity>, Failure> {
        let reply =
            self.request(Method::PATCH, &["vaults", &wanted.id]).json(changes).send().await?;
        if is_absence(&reply) {
            return Ok(None);
        }
        self.expect(StatusCode::OK, reply, Some(wanted))?.json().map(Some)
    }

    pub async fn delete(&self, id: &str) -> Result<(), Failure> {
        let reply = self.request(Method::DELETE, &["vaults", id]).send().await?;
        self.expect(StatusCode::NO_CONTENT, reply, None).map(drop)
    }

    /// Checks everything but uniqueness, and stores nothing.
    pub async fn validate(&self, vault: &Entity) -> Result<(), Failure> {
        if vault.has_nul() {
            return Err(Failure::invalid(
                "Kong's database cannot store the NUL character in its description or config; remove that",
            ));
        }
        let reply = self
            .request(Method::POST, &["schemas", "vaults", "validate"])
            .json(vault)
            .send()
            .await?;
        self.expect(StatusCode::OK, reply, Some(vault)).map(drop)
    }

    /// `None` if this Kong has no such backend.
    pub async fn schema(&self, backend: &str) -> Result<Option<Schema>, Failure> {
        let reply = self.request(Method::GET, &["schemas", "vaults", backend]).send().await?;
        if is_absence(&reply) { Ok(None) } else { self.expect(StatusCode::OK, reply, None)?.json() }
    }

    fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        self.http.request(method, &[self.workspace.as_deref().as_slice(), path].concat())
    }

    fn expect(
        &self,
        status: StatusCode,
        reply: Reply,
        sent: Option<&Entity>,
    ) -> Result<Reply, Failure> {
        if reply.status == status {
            return Ok(reply);
        }
        Err(match (reply.json(), sent) {
            _ if reply.status == StatusCode::NOT_FOUND => self.wrong_url(),
            (Ok(Refusal { code: Some(Refusal::OPERATION_UNSUPPORTED), .. }), _) => db_less(),
            (Ok(Refusal { code: Some(Refusal::UNIQUE_VIOLATION), .. }), Some(vault)) => {
                Failure::new(
                    Reason::Conflict,
                    format!(
                        "another vault in Kong has the prefix {}, perhaps in another workspace; remove it, or use another prefix",
                        vault.prefix
                    ),
                )
            }
            (Ok(Refusal { message, .. }), Some(vault))
                if reply.status == StatusCode::BAD_REQUEST =>
            {
                // Kong echoes the values that it refuses.
                Failure::invalid(message)
                    .scrubbed(&content::shown(vault).scrubber())
                    .context("Kong refuses the vault")
            }
            _ => reply.unexpected(),
        })
    }

    fn wrong_url(&self) -> Failure {
        match &self.workspace {
            Some(name) => self.http.wrong_url(&format!(
                "the Admin API of a Kong Enterprise with the workspace {name}"
            )),
            None => self.http.wrong_url("Kong's Admin API"),
        }
    }
}

pub(super) fn db_less() -> Failure {
    Failure::new(
        Reason::Unsupported,
        format!(
            "{DB_LESS}; under Kong's ingress controller, use a GatewayConnection of type \
             KongIngressController; elsewhere change its declarative configuration, and set spec.mode to Observe"
        ),
    )
}

/// Kong's own 404, as opposed to that of a proxy in front of it.
fn is_absence(reply: &Reply) -> bool {
    reply.status == StatusCode::NOT_FOUND && reply.json::<Refusal>().is_ok()
}
