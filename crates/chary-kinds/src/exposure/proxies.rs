//! The pods that carry a Gateway's traffic, and whether a NetworkPolicy lets them in.

use chary_client::{Collection, Detail, Indexed};
use k8s_openapi::api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde_json::Value;

use super::parent::{Labels, Parent, selects};

const GATEWAY_NAME: &str = "gateway.networking.k8s.io/gateway-name";
const TRAEFIK: &str = "traefik.io/gateway-controller";

/// A pod that carries a Gateway's traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct Proxy {
    pub namespace: String,
    labels: Labels,
}

impl Proxy {
    fn of(pod: &Value) -> Option<Self> {
        let metadata = &pod["metadata"];
        let labels = Labels::deserialize(&metadata["labels"]).ok()?;
        Some(Self { namespace: metadata["namespace"].as_str()?.into(), labels })
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }
}

/// The index keys under which the proxy pods of a Gateway are found.
pub fn keys(parent: Parent, class: &str, controller: &str) -> Vec<String> {
    vec![gateway_key(parent.namespace(), parent.name()), class_key(class), controller.into()]
}

fn gateway_key(namespace: &str, name: &str) -> String {
    format!("Gateway {namespace}/{name}")
}

fn class_key(name: &str) -> String {
    format!("GatewayClass {name}")
}

/// A proxy beside its Gateway, with the Gateway API's own label: Istio's, or NGINX Gateway Fabric's.
#[derive(PartialEq)]
pub struct Beside(pub Proxy);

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
}

/// A proxy that runs where its controller does: Envoy Gateway's, or Traefik.
#[derive(PartialEq)]
pub struct Elsewhere(pub Proxy);

impl Indexed for Elsewhere {
    const COLLECTION: Collection = Collection {
        api_version: "v1",
        kind: "Pod",
        labels: "app.kubernetes.io/name in (envoy,traefik)",
        detail: Detail::Metadata,
    };

    fn read(pod: &Value) -> Option<Self> {
        Proxy::of(pod).map(Self)
    }

    fn keys(&self) -> Vec<String> {
        if self.0.label("app.kubernetes.io/name") == Some("traefik") {
            return vec![TRAEFIK.into()];
        }
        let owning = |what| self.0.label(&format!("gateway.envoyproxy.io/owning-{what}"));
        let key = match owning("gateway-namespace").zip(owning("gateway-name")) {
            Some((namespace, name)) => Some(gateway_key(namespace, name)),
            // With `mergeGateways`, one set of proxies serves the whole class.
            None => owning("gatewayclass").map(class_key),
        };
        key.into_iter().collect()
    }
}

/// Whether a NetworkPolicy lets a proxy pod in, ordered from the worst answer to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Admission {
    ShutOut,
    /// Only an `ipBlock` could admit the proxy, and the network plugin decides which source address that rule sees.
    ByAddressIfAtAll,
    Admitted,
}

/// A NetworkPolicy in `namespace`, and the pod port that the proxy connects to.
pub struct PolicyPort<'a> {
    pub policy: &'a NetworkPolicySpec,
    pub namespace: &'a str,
    pub port: &'a IntOrString,
}

impl PolicyPort<'_> {
    pub fn admission(&self, proxy: &Proxy, its_namespace: &Labels) -> Admission {
        let of_peer = |peer: &NetworkPolicyPeer| {
            let in_namespace = (peer.namespace_selector.as_ref())
                .map_or(proxy.namespace == self.namespace, |it| selects(it, its_namespace));
            if peer.ip_block.is_some() {
                Admission::ByAddressIfAtAll
            } else if in_namespace
                && peer.pod_selector.as_ref().is_none_or(|it| selects(it, &proxy.labels))
            {
                Admission::Admitted
            } else {
                Admission::ShutOut
            }
        };
        let rules = self.policy.ingress.iter().flatten().filter(|rule| {
            let ports = rule.ports.as_deref().unwrap_or_default();
            ports.is_empty() || ports.iter().any(|port| self.is_opened_by(port))
        });
        // A rule without peers admits everyone.
        let of_rules = rules.map(|rule| {
            rule.from.iter().flatten().map(of_peer).max().unwrap_or(Admission::Admitted)
        });
        of_rules.max().unwrap_or(Admission::ShutOut)
    }

    fn is_opened_by(&self, open: &NetworkPolicyPort) -> bool {
        open.protocol.as_deref().is_none_or(|it| it == "TCP")
            && match (&open.port, self.port) {
                (None, _) => true,
                (Some(IntOrString::Int(first)), IntOrString::Int(port)) => {
                    (*first..=open.end_port.unwrap_or(*first)).contains(port)
                }
                (Some(open), port) => open == port,
            }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::exposure::fixtures::parsed;

    #[test]
    fn a_proxy_is_admitted_by_a_peer_of_a_rule_for_the_port() {
        let proxy = Proxy { namespace: "edge".into(), labels: parsed(json!({"app": "envoy"})) };
        let (edge, envoy) =
            (json!({"matchLabels": {"zone": "edge"}}), json!({"matchLabels": {"app": "envoy"}}));
        let anywhere = json!([{"namespaceSelector": {}}]);
        for (rule, expected) in [
            (json!({"from": [{"namespaceSelector": edge}]}), Admission::Admitted),
            (
                json!({"from": [{"namespaceSelector": edge, "podSelector": envoy}]}),
                Admission::Admitted,
            ),
            (
                json!({"from": [{"namespaceSelector": edge, "podSelector": edge}]}),
                Admission::ShutOut,
            ),
            (json!({"from": [{"namespaceSelector": envoy}]}), Admission::ShutOut),
            (json!({"from": [{"podSelector": envoy}]}), Admission::ShutOut),
            (json!({"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}), Admission::ByAddressIfAtAll),
            (
                json!({"from": anywhere, "ports": [{"port": 8000, "endPort": 9000}]}),
                Admission::Admitted,
            ),
            (json!({"from": anywhere, "ports": [{"port": 9090}]}), Admission::ShutOut),
            (
                json!({"from": anywhere, "ports": [{"port": 8080, "protocol": "UDP"}]}),
                Admission::ShutOut,
            ),
            (json!({}), Admission::Admitted),
        ] {
            let policy_port = PolicyPort {
                policy: &parsed(json!({"ingress": [rule]})),
                namespace: "shop",
                port: &IntOrString::Int(8080),
            };
            assert_eq!(
                policy_port.admission(&proxy, &parsed(json!({"zone": "edge"}))),
                expected,
                "{rule}"
            );
        }
    }
}
