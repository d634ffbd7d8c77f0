//! The Gateway that a route asks for, and the listener through which clients reach it.

use std::collections::BTreeMap;
use std::fmt;

use chary_api::exposure::{GatewayRoute, Scheme};
use kube::core::{Selector, SelectorExt};

use super::gateway_api::{FromNamespaces, GROUP, Gateway, Listener, ParentReference};

pub type Labels = BTreeMap<String, String>;

/// `spec.gateway`, as seen from the Exposure's namespace.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub spec: &'a GatewayRoute,
    pub route_namespace: &'a str,
}

impl<'a> Parent<'a> {
    pub fn name(self) -> &'a str {
        &self.spec.parent_ref.name
    }

    pub fn namespace(self) -> &'a str {
        self.spec.parent_ref.namespace.as_deref().unwrap_or(self.route_namespace)
    }

    /// Controllers differ in which defaults they fill in when they quote a reference.
    pub fn is(self, quoted: &ParentReference) -> bool {
        quoted.group.as_deref().unwrap_or(GROUP) == GROUP
            && quoted.kind.as_deref().unwrap_or("Gateway") == "Gateway"
            && quoted.namespace.as_deref().unwrap_or(self.route_namespace) == self.namespace()
            && quoted.name == self.name()
            && quoted.section_name == self.spec.parent_ref.section_name
            && quoted.port.is_none()
    }

    /// The listener that the public URL names: of those that the route asks for, one that would
    /// take it, then one that agrees with the spec's scheme and port, then an HTTPS one.
    ///
    /// It is chosen from specs alone, so that a broken certificate cannot turn a URL into `http`.
    pub fn listener<'g>(self, gateway: &'g Gateway, namespace: &Labels) -> Option<&'g Listener> {
        let section = self.spec.parent_ref.section_name.as_ref();
        let listeners = gateway.spec.listeners.iter();
        let asked = listeners.filter(|listener| section.is_none_or(|name| *name == listener.name));
        asked.filter(|listener| scheme(listener).is_some()).min_by_key(|listener| {
            let merits = [
                self.is_admitted(listener, namespace),
                scheme(listener) == self.spec.scheme,
                Some(listener.port) == self.spec.port,
                scheme(listener) == Some(Scheme::Https),
            ];
            std::cmp::Reverse(merits)
        })
    }

    fn is_admitted(self, listener: &Listener, namespace: &Labels) -> bool {
        let allowed = &listener.allowed_routes;
        let from_here = match allowed.namespaces.from {
            FromNamespaces::Same => self.namespace() == self.route_namespace,
            FromNamespaces::All => true,
            FromNamespaces::Selector => (allowed.namespaces.selector.clone())
                .and_then(|selector| Selector::try_from(selector).ok())
                .is_some_and(|selector| selector.matches(namespace)),
            FromNamespaces::None => false,
        };
        from_here
            && (allowed.kinds.is_empty() || allowed.kinds.iter().any(|of| of.kind == "HTTPRoute"))
            && listener.hostname.as_deref().is_none_or(|name| covers(name, &self.spec.hostname))
    }
}

impl fmt::Display for Parent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gateway {}/{}", self.namespace(), self.name())
    }
}

pub fn scheme(listener: &Listener) -> Option<Scheme> {
    match listener.protocol.as_str() {
        "HTTP" => Some(Scheme::Http),
        "HTTPS" => Some(Scheme::Https),
        _ => None,
    }
}

/// A wildcard covers subdomains of any depth, but not the domain itself.
fn covers(pattern: &str, hostname: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == hostname, |suffix| hostname.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::kinds::exposure::fixtures::{parsed, with};

    fn spec(changes: Value) -> GatewayRoute {
        let parent = json!({"name": "edge", "namespace": "infra"});
        parsed(with(json!({"parentRef": parent, "hostname": "id.eu.example.com"}), changes))
    }

    fn chosen(changes: Value, https: Value) -> Option<String> {
        let open = json!({"allowedRoutes": {"namespaces": {"from": "All"}}});
        let listener = |name: &str, protocol: &str, port: u16| {
            with(open.clone(), json!({"name": name, "protocol": protocol, "port": port}))
        };
        let gateway: Gateway = parsed(json!({"spec": {"listeners": [
            listener("tcp", "TCP", 22),
            listener("http", "HTTP", 80),
            with(listener("https", "HTTPS", 443), https),
            listener("other-http", "HTTP", 8080),
        ]}}));
        let parent = Parent { spec: &spec(changes), route_namespace: "shop" };
        let labels = Labels::from([("tier".into(), "public".into())]);
        parent.listener(&gateway, &labels).map(|listener| listener.name.clone())
    }

    #[test]
    fn the_spec_narrows_the_choice_and_https_is_preferred() {
        let section = |name: &str| json!({"parentRef": {"sectionName": name}});
        for (changes, expected) in [
            (json!({}), Some("https")),
            (json!({"scheme": "http"}), Some("http")),
            (json!({"port": 8080}), Some("other-http")),
            (json!({"port": 30443}), Some("https")),
            (section("http"), Some("http")),
            (section("tcp"), None),
            (section("missing"), None),
        ] {
            assert_eq!(chosen(changes.clone(), json!({})).as_deref(), expected, "{changes}");
        }
    }

    #[test]
    fn a_listener_that_would_refuse_the_route_is_passed_over() {
        let from = |namespaces: Value| json!({"allowedRoutes": {"namespaces": namespaces}});
        let tier = |tier: &str| {
            from(json!({"from": "Selector", "selector": {"matchLabels": {"tier": tier}}}))
        };
        for (https, expected) in [
            (json!({"hostname": "id.eu.example.com"}), "https"),
            (json!({"hostname": "*.example.com"}), "https"),
            (json!({"hostname": "*.id.eu.example.com"}), "http"),
            (json!({"hostname": "eu.example.com"}), "http"),
            (from(json!({"from": "Same"})), "http"),
            (tier("public"), "https"),
            (tier("private"), "http"),
            (json!({"allowedRoutes": {"kinds": [{"kind": "GRPCRoute"}]}}), "http"),
        ] {
            assert_eq!(chosen(json!({}), https.clone()).as_deref(), Some(expected), "{https}");
        }
    }

    #[test]
    fn a_quoted_reference_is_compared_with_its_defaults() {
        let parent = Parent { spec: &spec(json!({})), route_namespace: "infra" };
        for (changes, same) in [
            (json!({}), true),
            (json!({"group": GROUP, "kind": "Gateway", "namespace": "infra"}), true),
            (json!({"name": "other"}), false),
            (json!({"namespace": "shop"}), false),
            (json!({"group": "", "kind": "Service"}), false),
            (json!({"sectionName": "https"}), false),
            (json!({"port": 443}), false),
        ] {
            let quoted = parsed(with(json!({"name": "edge"}), changes.clone()));
            assert_eq!(parent.is(&quoted), same, "{changes}");
        }
    }
}
