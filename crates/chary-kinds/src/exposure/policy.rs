//! The NetworkPolicy that an Exposure wants.

use chary_api::exposure::NetworkAccess;
use chary_plan::Failure;
use serde_json::{Value, json};

use super::backend::Pods;
use super::proxies::Proxy;

/// The namespaces that the NetworkPolicy must admit because of the rest of the Exposure's spec.
#[derive(Clone, Copy)]
pub struct Callers<'a> {
    /// The Gateway's namespace, if the spec has a Gateway.
    pub gateway: Option<&'a str>,
    /// The pods behind the Gateway's address.
    pub proxies: &'a [Proxy],
    /// The operator's namespace, if the spec has a health check.
    pub prober: Option<&'a str>,
}

/// Who may reach the Service's port.
pub fn peers(access: &NetworkAccess, callers: Callers) -> Vec<Value> {
    let named = |namespace| json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let gateway = callers.gateway.filter(|_| access.allow_gateway_namespace);
    let elsewhere =
        callers.proxies.iter().filter(|it| gateway.is_some_and(|own| own != it.namespace));
    let proxies: Vec<_> = elsewhere.map(|it| json!({"namespaceSelector": named(it.namespace.as_str()), "podSelector": {"matchLabels": it.labels}})).collect();
    let gateway = gateway.map(|namespace| json!({"namespaceSelector": named(namespace)}));
    let prober = callers.prober.map(|namespace| {
        json!({
            "namespaceSelector": named(namespace),
            "podSelector": {"matchLabels": {"app.kubernetes.io/name": "chary"}},
        })
    });
    access.from.iter().map(|peer| json!(peer)).chain(gateway).chain(proxies).chain(prober).collect()
}

/// The NetworkPolicy. With no peers it gets no ingress rule and admits nobody, because a rule with no peers would admit
/// everyone.
pub fn manifest(
    name: &str,
    namespace: &str,
    access: &NetworkAccess,
    callers: Callers,
    pods: &Pods,
) -> Result<Value, Failure> {
    let extra = &access.extra_ingress;
    if let Some(index) =
        extra.iter().position(|rule| rule["from"].as_array().is_none_or(Vec::is_empty))
    {
        return Err(Failure::invalid(format!(
            "spec.networkPolicy.extraIngress[{index}] has no `from`, so it would admit everyone: \
             name its peers"
        )));
    }
    let peers = peers(access, callers);
    let own = (!peers.is_empty())
        .then(|| json!({"from": peers, "ports": [{"protocol": "TCP", "port": pods.port}]}));
    let ingress: Vec<_> = own.into_iter().chain(extra.iter().cloned()).collect();
    Ok(json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "podSelector": {"matchLabels": pods.labels},
            "policyTypes": ["Ingress"],
            "ingress": ingress,
        },
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exposure::fixtures::parsed;

    fn ingress(access: Value, gateway: bool, prober: bool) -> Result<Value, Failure> {
        let pods = Pods { labels: parsed(json!({"app": "id"})), port: parsed(json!("http")) };
        let callers = Callers {
            gateway: gateway.then_some("infra"),
            proxies: &[],
            prober: prober.then_some("chary"),
        };
        Ok(manifest("id", "shop", &parsed(access), callers, &pods)?["spec"]["ingress"].take())
    }

    #[test]
    fn the_port_admits_from_then_the_gateway_then_the_prober() {
        let named = |name: &str| json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        let user = json!({"podSelector": {}});
        let gateway = json!({"namespaceSelector": named("infra")});
        let prober = json!({
            "namespaceSelector": named("chary"),
            "podSelector": {"matchLabels": {"app.kubernetes.io/name": "chary"}},
        });
        for (access, has_gateway, has_prober, from) in [
            (json!({"from": [user]}), true, true, json!([user, gateway, prober])),
            (json!({"from": [user]}), false, false, json!([user])),
            (json!({"from": [user], "allowGatewayNamespace": false}), true, false, json!([user])),
            (json!({}), true, false, json!([gateway])),
            (json!({"allowGatewayNamespace": false}), true, true, json!([prober])),
        ] {
            let rule = json!({"from": from, "ports": [{"protocol": "TCP", "port": "http"}]});
            assert_eq!(ingress(access, has_gateway, has_prober).unwrap(), json!([rule]));
        }
    }

    #[test]
    fn no_spec_yields_a_rule_without_peers() {
        let metrics = json!({"from": [{"podSelector": {}}], "ports": [{"port": 9090}]});
        let closed = json!({"from": [], "allowGatewayNamespace": false});
        assert_eq!(ingress(json!({}), false, false).unwrap(), json!([]));
        assert_eq!(ingress(closed, true, false).unwrap(), json!([]));
        let extra = ingress(json!({"extraIngress": [metrics]}), false, false);
        assert_eq!(extra.unwrap(), json!([metrics]));

        for open in [json!({}), json!({"from": [], "ports": [{"port": 9090}]})] {
            let failure =
                ingress(json!({"extraIngress": [metrics, open]}), true, true).unwrap_err();
            assert!(failure.message.contains("extraIngress[1]"), "{failure}");
        }
    }
}
