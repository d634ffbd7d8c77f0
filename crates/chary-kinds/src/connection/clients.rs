//! One client per connection, so that its resources share lists, sockets and the bound on requests.

use std::sync::Arc;

use chary_api::connection::{GatewayConnectionSpec, GatewayType};
use chary_client::WeakMap;
use chary_gateway::http::{Access, Http, Limits, Observer};
use chary_gateway::{Profile, kong, wso2};
use chary_plan::Failure;
use parking_lot::Mutex;
use url::Url;

use crate::Context;

#[derive(Clone)]
pub(super) enum Gateway {
    Kong(Arc<kong::Gateway>),
    Wso2(Arc<wso2::Gateway>),
}

impl Gateway {
    pub(super) async fn probe(&self) -> Result<Profile, Failure> {
        match self {
            Self::Kong(gateway) => gateway.probe().await,
            Self::Wso2(gateway) => gateway.probe().await,
        }
    }

    pub(super) fn into_kong(self) -> Option<Arc<kong::Gateway>> {
        if let Self::Kong(gateway) = self { Some(gateway) } else { None }
    }

    pub(super) fn into_wso2(self) -> Option<Arc<wso2::Gateway>> {
        if let Self::Wso2(gateway) = self { Some(gateway) } else { None }
    }
}

/// The settings that tell one gateway client from another. Credentials are not among them, since they rotate within a
/// client.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ClientKey {
    connection: String,
    type_: GatewayType,
    url: Url,
    workspace: Option<String>,
    limits: Limits,
}

struct Client {
    http: Http,
    gateway: Gateway,
}

/// A resource's hold on its gateway client. The client lives for as long as some resource holds it.
#[derive(Default)]
struct InUse(Mutex<Option<Arc<Client>>>);

pub(super) async fn open(
    context: &dyn Context,
    name: &str,
    spec: &GatewayConnectionSpec,
) -> Result<Gateway, Failure> {
    let in_use = context.keep(InUse::default);
    let access = super::access::read(context, spec).await?;
    let mut limits = Limits::default();
    if let Some(limit) = spec.max_concurrent_requests {
        limits.concurrent_requests = limit.get().into();
    }
    let (url, workspace) = (super::url(spec)?, spec.workspace.clone());
    let key = ClientKey { connection: name.into(), type_: spec.type_, url, workspace, limits };

    let clients = context.shared::<WeakMap<ClientKey, Client>>();
    let client = match clients.get(&key) {
        Some(client) => client.http.set_access(access).map(|()| client)?,
        None => {
            let client = key.clone().build(access, context)?;
            clients.get_or_make(key, || client)
        }
    };
    Ok(in_use.0.lock().insert(client).gateway.clone())
}

impl ClientKey {
    fn build(self, access: Access, context: &dyn Context) -> Result<Client, Failure> {
        let count = (context.base().environment.count_requests)(match self.type_ {
            GatewayType::Kong | GatewayType::KongIngressController => "kong",
            GatewayType::WSO2 => "wso2",
        });
        let observer: Observer =
            Arc::new(move |method, status| count(method.as_str(), status.map(u16::from)));
        let http = Http::new(self.url, access, self.limits, observer)?;
        let gateway = match self.type_ {
            GatewayType::Kong | GatewayType::KongIngressController => {
                Gateway::Kong(kong::Gateway::new(http.clone(), self.workspace).into())
            }
            GatewayType::WSO2 => Gateway::Wso2(wso2::Gateway::new(http.clone()).into()),
        };
        Ok(Client { http, gateway })
    }
}
