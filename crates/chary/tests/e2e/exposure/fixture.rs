//! A namespace with a Gateway, a Service, and a server at the Service's cluster address.

use std::net::SocketAddr;
use std::ops::Deref;

use testbed::Port;
use testbed::traefik::{Backend, Traefik};
use tokio::sync::OnceCell;

use crate::support::*;

pub const EXPOSURE: &str = "Exposure/web";
pub const ROUTE: &str = "HTTPRoute/web";
pub const POLICY: &str = "NetworkPolicy/web";
pub const GATEWAY: &str = "Gateway/edge";
pub const URLS: &str = "ConfigMap/urls";

pub struct Fixture {
    scenario: Scenario,
    pub traefik: &'static Traefik,
    pub client: reqwest::Client,
    pub hostname: String,
    /// The Service's port. It is unique, as cluster addresses repeat across control planes.
    pub port: Port,
}

impl Fixture {
    /// With the Gateway `edge`, and no Service yet.
    pub async fn new() -> Self {
        static TRAEFIK: OnceCell<Traefik> = OnceCell::const_new();
        let scenario = Scenario::shared().await;
        let start = async || Traefik::start(scenario.plane().admin()).await.unwrap();
        let traefik = TRAEFIK.get_or_init(start).await;
        scenario.apply(vec![traefik.certificate_secret(), traefik.gateway("edge")]).await;
        scenario.apply(Traefik::proxy("edge")).await;
        Self {
            hostname: format!("{}.example.test", scenario.ns),
            scenario,
            traefik,
            client: traefik.client().unwrap(),
            port: Port::reserve().unwrap(),
        }
    }

    /// With the Service `web` too, and a server behind it.
    pub async fn serving() -> Self {
        let fixture = Self::new().await;
        fixture.serve(&fixture).await;
        fixture
    }

    /// Creates the Service `web` in that namespace, and returns its address.
    pub async fn service(&self, cluster: &Cluster, changes: Value) -> SocketAddr {
        let port = json!({"name": "api", "port": self.port.number(), "targetPort": 8080});
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "web"},
            "spec": {"selector": {"app": "web"}, "ports": [port]},
        });
        let service = cluster.apply(with(service, changes)).await;
        let address = SocketAddr::new(
            text(&service["spec"]["clusterIP"]).parse().unwrap(),
            self.port.number(),
        );
        assert!(address.ip().is_loopback());
        address
    }

    pub async fn serve(&self, cluster: &Cluster) {
        Backend::start(self.service(cluster, json!({})).await, &cluster.ns).await.unwrap();
    }

    /// The Exposure `web` of that Service on that Gateway, with `changes` merged into its spec.
    ///
    /// Its interval is an hour, so whatever a test sees it notice, it noticed by a watch.
    pub fn exposure(&self, changes: Value) -> Value {
        let spec = json!({
            "interval": "1h",
            "service": {"name": "web", "port": self.port.number()},
            "gateway": {"parentRef": {"name": "edge"}, "hostname": self.hostname},
        });
        exposure(with(spec, changes))
    }

    pub async fn expose(&self, changes: Value) {
        self.apply(self.exposure(changes)).await;
    }

    pub fn http(&self, path: &str) -> String {
        format!("http://{}:{}{path}", self.hostname, self.traefik.http_port())
    }

    pub fn https(&self, path: &str) -> String {
        format!("https://{}:{}{path}", self.hostname, self.traefik.https_port())
    }

    pub fn internal(&self, path: &str) -> String {
        format!("http://web.{}.svc.cluster.local:{}{path}", self.ns, self.port.number())
    }

    /// Waits until the URL answers with that code, as traffic follows status. Returns a JSON body.
    pub async fn answers(&self, url: impl AsRef<str>, code: u16) -> Value {
        let url = url.as_ref();
        eventually(&format!("{code} from {url}"), async || {
            let answer = self.client.get(url).send().await.ok()?;
            (answer.status() == code).then_some(answer.json().await.unwrap_or_default())
        })
        .await
    }

    /// Waits until the server of that namespace answers at the URL.
    pub async fn served_by(&self, url: impl AsRef<str>, server: &Cluster) {
        eventually(&format!("{} at {}", server.ns, url.as_ref()), async || {
            (self.answers(&url, 200).await["server"] == server.ns).then_some(())
        })
        .await;
    }

    /// A route to the Service as a person would write it, but with its defaults spelled out.
    pub fn handmade_route(&self, name: &str, path: &str) -> Value {
        let group = "gateway.networking.k8s.io";
        let port = self.port.number();
        json!({
            "apiVersion": format!("{group}/v1"),
            "kind": "HTTPRoute",
            "metadata": {"name": name},
            "spec": {
                "parentRefs": [{"group": group, "kind": "Gateway", "name": "edge"}],
                "hostnames": [self.hostname],
                "rules": [{
                    "matches": [{"path": {"type": "PathPrefix", "value": path}}],
                    "backendRefs": [{"group": "", "kind": "Service", "name": "web", "port": port, "weight": 1}],
                }],
            },
        })
    }
}

impl Deref for Fixture {
    type Target = Scenario;

    fn deref(&self) -> &Scenario {
        &self.scenario
    }
}

pub fn exposure(spec: Value) -> Value {
    json!({"apiVersion": "chary.dev/v1alpha1", "kind": "Exposure", "metadata": {"name": "web"}, "spec": spec})
}

/// A JSON merge patch.
pub fn with(mut base: Value, changes: Value) -> Value {
    let (Some(fields), Value::Object(changes)) = (base.as_object_mut(), &changes) else {
        return changes;
    };
    for (name, change) in changes {
        let old = fields.remove(name).unwrap_or_default();
        if !change.is_null() {
            fields.insert(name.clone(), with(old, change.clone()));
        }
    }
    base
}

/// Waits until `state` holds, with those words in its message.
pub async fn says(cluster: &Cluster, state: &str, words: &str) -> Value {
    let type_ = state.split('=').next().unwrap();
    cluster
        .wait_until(EXPOSURE, |it| {
            let is_current = it["status"]["observedGeneration"] == it["metadata"]["generation"];
            is_current && has_condition(it, state) && message(it, type_).contains(words)
        })
        .await
}
