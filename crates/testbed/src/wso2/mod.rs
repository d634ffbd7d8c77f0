//! The management API of a WSO2 API Platform gateway: a stand-in, or a real one behind the same switches.

mod admin;
mod apis;
mod database;
mod forward;
mod plans;
mod reply;
mod routes;
mod subscriptions;

use std::{env, ops::Deref, sync::Arc};

use anyhow::{Context, Result};
use parking_lot::Mutex;

pub use self::admin::Admin;
use self::routes::Controller;
use crate::faults::{Server, Transport};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// As v1.2, with no base path.
    V1_0,
    /// As v1.2, under an earlier base path.
    V1_1,
    /// Picks every id itself, and ignores changes of plan and token.
    V1_2,
    /// With the changes of wso2/api-platform's pull request 3804.
    Newer,
}

impl Release {
    pub fn base_path(self) -> &'static str {
        match self {
            Self::V1_0 => "",
            Self::V1_1 => "/api/management/v0.9",
            Self::V1_2 | Self::Newer => "/api/management/v1",
        }
    }
}

/// A Basic user with the role `admin`.
#[derive(Clone, Debug)]
pub struct Login {
    pub username: String,
    pub password: String,
}

/// A gateway with two listeners. The subject of a test comes through the [`Server`], which logs and injects faults.
/// The test itself comes through [`Admin`], which does neither.
pub struct Gateway {
    pub admin: Admin,
    pub login: Login,
    front: Server,
}

impl Gateway {
    /// The real gateway at `WSO2_GATEWAY_URL` if that is set, and otherwise a stand-in.
    ///
    /// Other tests may share a real one, so touch only APIs and plans with names of your own.
    pub async fn v1_2() -> Result<Self> {
        let Ok(url) = env::var("WSO2_GATEWAY_URL") else {
            return Ok(StandIn::start(Release::V1_2).await?.gateway);
        };
        let required = |name| {
            env::var(name)
                .with_context(|| format!("WSO2_GATEWAY_URL is set, so {name} must be too"))
        };
        let login = Login {
            username: required("WSO2_GATEWAY_USER")?,
            password: required("WSO2_GATEWAY_PASSWORD")?,
        };
        let url = url.trim_end_matches('/');
        Ok(Self {
            admin: Admin::remote(url, login.clone())?,
            front: Server::start(forward::router(url)?, Transport::Plain).await?,
            login,
        })
    }
}

impl Deref for Gateway {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.front
    }
}

/// A gateway in this process, with the switches that a real one lacks.
pub struct StandIn {
    gateway: Gateway,
    controller: Arc<Mutex<Controller>>,
}

impl StandIn {
    pub async fn start(release: Release) -> Result<Self> {
        let login = Login { username: "admin".into(), password: "stand-in-password".into() };
        let controller = Arc::new(Mutex::new(Controller::new(release, &login)));
        let front = Server::start(routes::router(controller.clone()), Transport::Plain).await?;
        let back = Server::start(routes::router(controller.clone()), Transport::Plain).await?;
        let admin = Admin::local(back, login.clone())?;
        Ok(Self { gateway: Gateway { admin, login, front }, controller })
    }

    /// Runs another release over the same database.
    pub fn upgrade(&self, release: Release) {
        self.controller.lock().release = release;
    }

    /// Refuses every write from now on, as a gateway in immutable mode does.
    pub fn freeze(&self) {
        self.controller.lock().immutable = true;
    }

    /// From now on, lists show these plans or subscriptions in a shape that no release has.
    pub fn garble(&self, ids: &[&str]) {
        self.controller.lock().database.garbled.extend(ids.iter().map(|id| id.to_string()));
    }

    /// Loses every API, plan and subscription.
    pub fn wipe(&self) {
        self.controller.lock().database = database::Database::default();
    }

    /// Whether the data plane would let a request with this token through to that API.
    pub fn admits(&self, api: &str, token: &str) -> bool {
        self.controller.lock().database.admits(api, token)
    }
}

impl Deref for StandIn {
    type Target = Gateway;

    fn deref(&self) -> &Gateway {
        &self.gateway
    }
}
