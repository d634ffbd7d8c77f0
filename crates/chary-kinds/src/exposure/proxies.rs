//! Finding the pods that carry a Gateway's traffic.

use chary_client::{Collection, Detail, Indexed};
use chary_plan::Failure;
use chary_plan::json::{self, items, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::neighbours::{Labelled, labelled};
use super::parent::{Labels, Parent};
use super::references::FoundGateway;
use crate::Context;

const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
pub const TRAEFIK: &str = "traefik.io/gateway-controller";
pub const KONG: &str = "konghq.com/kic-gateway-controller";
/// No proxy has more labels. Without this limit, a few Services or Pods of any tenant could fill an index.
const MOST_LABELS: usize = 128;

/// What is known of the proxies of one Gateway.
pub struct Proxies {
    pub controller: String,
    /// Those behind the Services that have the Gateway's addresses. Only these are admitted without being asked for,
    /// since anybody can give a Pod a proxy's labels, and nobody can give a Service another's address.
    pub at_address: Vec<Proxy>,
    /// Those, and the Pods with a proxy's labels.
    pub all: Labelled<Proxy>,
}

impl Proxies {
    pub async fn find(
        parent: Parent<'_>,
        found: &FoundGateway,
        context: &dyn Context,
    ) -> Result<Self, Failure> {
        let controller = found.class.as_ref().map_or("", |class| &class.spec.controller_name);
        let addresses: Vec<_> = found
            .gateway
            .status
            .addresses
            .iter()
            .map(|it| address_key(text(&it["value"])))
            .collect();
        let mut at_address: Vec<_> = context
            .index::<Front>()
            .find(&addresses)
            .await?
            .iter()
            .map(|it| it.proxy.clone())
            .collect();
        at_address.sort();
        at_address.dedup();

        let keys = [
            gateway_key(parent.namespace(), parent.name()),
            class_key(&found.gateway.spec.gateway_class_name),
            controller.into(),
        ];
        let beside = context.index::<Beside>().find(&keys).await?;
        let elsewhere = context.index::<Elsewhere>().find(&keys).await?;
        let pods = beside.iter().map(|it| &it.0).chain(elsewhere.iter().map(|it| &it.0));
        let pods = pods.filter(|pod| {
            at_address.is_empty() || at_address.iter().any(|it| it.namespace == pod.namespace)
        });
        let all = labelled(
            pods.chain(&at_address).cloned().collect(),
            |proxy: &Proxy| &proxy.namespace,
            context,
        )
        .await?;
        Ok(Self { controller: controller.into(), at_address, all })
    }
}

/// A pod that carries a Gateway's traffic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Proxy {
    pub namespace: String,
    pub labels: Labels,
    /// Whether `labels` are only a Service's selector, so that the pod may have more.
    pub is_selector: bool,
}

impl Proxy {
    fn of(pod: &Value) -> Option<Self> {
        let metadata = &pod["metadata"];
        let labels = labels(&metadata["labels"])?;
        Some(Self { namespace: metadata["namespace"].as_str()?.into(), labels, is_selector: false })
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + json::size(&json!(self.labels))
    }
}

fn labels(map: &Value) -> Option<Labels> {
    map.as_object().filter(|it| it.len() <= MOST_LABELS).and_then(|it| Labels::deserialize(it).ok())
}

/// A Service that selects pods, by the addresses that its author cannot choose.
#[derive(PartialEq)]
struct Front {
    proxy: Proxy,
    addresses: Vec<String>,
}

impl Indexed for Front {
    const COLLECTION: Collection =
        Collection { api_version: "v1", kind: "Service", labels: "", detail: Detail::Whole };

    fn read(service: &Value) -> Option<Self> {
        let (namespace, spec) = (text(&service["metadata"]["namespace"]), &service["spec"]);
        let labels = labels(&spec["selector"]).filter(|it| !it.is_empty())?;
        let of_balancer = items(&service["status"]["loadBalancer"]["ingress"])
            .iter()
            .flat_map(|it| [&it["ip"], &it["hostname"]]);
        let addresses = of_balancer
            .chain(items(&spec["clusterIPs"]))
            .filter_map(Value::as_str)
            .map(String::from);
        let name = format!("{}.{namespace}.svc", text(&service["metadata"]["name"]));
        Some(Self {
            proxy: Proxy { namespace: namespace.into(), labels, is_selector: true },
            addresses: addresses.chain([name]).collect(),
        })
    }

    fn keys(&self) -> Vec<String> {
        self.addresses.clone()
    }

    fn size(&self) -> usize {
        self.proxy.size()
    }
}

/// A Gateway's address without the cluster's domain, if it is a Service's name.
fn address_key(address: &str) -> String {
    address.split_once(".svc.").map_or(address.into(), |(service, _)| format!("{service}.svc"))
}

fn gateway_key(namespace: &str, name: &str) -> String {
    format!("Gateway {namespace}/{name}")
}

fn class_key(name: &str) -> String {
    format!("GatewayClass {name}")
}

/// A proxy beside its Gateway, with the Gateway API's own label: Istio's, or NGINX Gateway Fabric's.
#[derive(PartialEq)]
struct Beside(Proxy);

impl Indexed for Beside {
    const COLLECTION: Collection = Collection {
        api_version: "v1",
        kind: "Pod",
        labels: GATEWAY_NAME,
        detail: Detail::Metadata,
    };

    fn read(pod: &Value) -> Option<Self> {
        Proxy::of(pod).map(Self)
    }

    fn keys(&self) -> Vec<String> {
        self.0
            .label(GATEWAY_NAME)
            .map(|name| gateway_key(&self.0.namespace, name))
            .into_iter()
            .collect()
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}

/// A proxy that runs where its controller does: Envoy Gateway's, Traefik, or Kong.
#[derive(PartialEq)]
struct Elsewhere(Proxy);

impl Indexed for Elsewhere {
    const COLLECTION: Collection = Collection {
        api_version: "v1",
        kind: "Pod",
        labels: "app.kubernetes.io/name in (envoy,traefik,kong)",
        detail: Detail::Metadata,
    };

    fn read(pod: &Value) -> Option<Self> {
        Proxy::of(pod).map(Self)
    }

    fn keys(&self) -> Vec<String> {
        match self.0.label("app.kubernetes.io/name") {
            Some("traefik") => return vec![TRAEFIK.into()],
            Some("kong") => return vec![KONG.into()],
            _ => {}
        }
        let owning = |what| self.0.label(&format!("gateway.envoyproxy.io/owning-{what}"));
        let key = match owning("gateway-namespace").zip(owning("gateway-name")) {
            Some((namespace, name)) => Some(gateway_key(namespace, name)),
            // With `mergeGateways`, one set of proxies serves the whole class.
            None => owning("gatewayclass").map(class_key),
        };
        key.into_iter().collect()
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}
