//! Whether a NetworkPolicy lets a Gateway's proxies in.

use chary_api::exposure::NetworkAccess;
use chary_plan::{Failure, Unhealthy};
use k8s_openapi::api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::parent::{Labels, Parent, selects};
use super::proxies::{Proxies, Proxy};

const CILIUM: &str = "io.cilium/gateway-controller";

/// Why a policy does not keep its Exposure from being Ready, in words.
pub enum Verdict {
    Admitted(String),
    /// Chary cannot tell, and with `allowGatewayNamespace: false` the spec's author has taken that over.
    Declared(String),
}

impl Proxies {
    /// It fails if `policy` shuts the proxies out, and is progressing while that cannot be told.
    pub fn judge(
        &self,
        policy: &PolicyPort,
        parent: Parent,
        access: &NetworkAccess,
    ) -> Result<Verdict, Unhealthy> {
        let shut_out = |message: String| {
            Err(Failure::invalid(format!(
                "no NetworkPolicy is written, as it would shut out {message}"
            ))
            .labelled("ShutOut")
            .into())
        };
        let is_declared = !access.allow_gateway_namespace;
        // It is enough that one proxy is admitted: Traefik's pods do not say which installation of it serves the Gateway.
        let best =
            self.all.iter().map(|(it, labels)| (policy.admission(it, labels), &it.namespace)).max();
        match best {
            _ if self.controller == CILIUM && is_declared => Ok(Verdict::Declared("a CiliumNetworkPolicy must admit the entity ingress".into())),
            _ if self.controller == CILIUM => shut_out(
                "Cilium's proxy, which is no pod. Add a CiliumNetworkPolicy for the Service's pods with `fromEntities: [ingress]`, \
                 and then set spec.networkPolicy.allowGatewayNamespace to false".into(),
            ),
            Some((Admission::Admitted, namespace)) => Ok(Verdict::Admitted(format!("the NetworkPolicy admits the proxies of {parent}, which run in namespace {namespace}"))),
            Some((Admission::ShutOut, namespace)) => shut_out(format!(
                "the proxies of {parent}. If those are the ones in namespace {namespace}, add {{namespaceSelector: \
                 {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}}} to spec.networkPolicy.from"
            )),
            None if is_declared && access.from.is_empty() && access.extra_ingress.is_empty() => shut_out(format!("the proxies of {parent}. Name them in spec.networkPolicy.from")),
            _ if is_declared => Ok(Verdict::Declared(format!("spec.networkPolicy.from must admit the proxies of {parent}, which Chary cannot check"))),
            _ => Err(Unhealthy::progressing(format!(
                "whether the NetworkPolicy admits the proxies of {parent} is not known. If they run, name them in \
                 spec.networkPolicy.from, and set spec.networkPolicy.allowGatewayNamespace to false"
            )).labelled("ProxiesUnknown")),
        }
    }
}

/// Whether a NetworkPolicy lets a proxy pod in, ordered from the worst answer to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Admission {
    ShutOut,
    /// The policy asks for a label that the proxy may have, or for an address, which the network plugin may change.
    Perhaps,
    Admitted,
}

/// A NetworkPolicy in `namespace`, and the pod port that the proxy connects to.
pub struct PolicyPort<'a> {
    pub policy: &'a NetworkPolicySpec,
    pub namespace: &'a str,
    pub port: &'a IntOrString,
}

impl PolicyPort<'_> {
    fn admission(&self, proxy: &Proxy, its_namespace: &Labels) -> Admission {
        let of_peer = |peer: &NetworkPolicyPeer| {
            let in_namespace = (peer.namespace_selector.as_ref())
                .map_or(proxy.namespace == self.namespace, |it| selects(it, its_namespace));
            if peer.ip_block.is_some() {
                Admission::Perhaps
            } else if in_namespace
                && peer.pod_selector.as_ref().is_none_or(|it| selects(it, &proxy.labels))
            {
                Admission::Admitted
            } else if in_namespace && proxy.is_selector {
                Admission::Perhaps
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
        let proxy = Proxy {
            namespace: "edge".into(),
            labels: parsed(json!({"app": "envoy"})),
            is_selector: false,
        };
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
            (json!({"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}), Admission::Perhaps),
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
