//! The Gateway that a route asks for, and the listener through which clients reach it.

use std::collections::BTreeMap;
use std::fmt;

use chary_api::exposure::{GatewayRoute, Scheme};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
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

    /// The listener that the spec names, if it names one.
    pub fn section(self) -> Option<&'a str> {
        self.spec.parent_ref.section_name.as_deref()
    }

    pub fn redirect_section(self) -> Option<&'a str> {
        self.spec.redirect_from.as_ref().map(|from| from.section_name.as_str())
    }

    /// `hostname` and then the aliases, each once.
    pub fn hostnames(self) -> Vec<&'a str> {
        let mut all = vec![self.spec.hostname.as_str()];
        for alias in &self.spec.aliases {
            if !all.contains(&alias.as_str()) {
                all.push(alias);
            }
        }
        all
    }

    /// Whether `quoted`, a parentRef of a route in `namespace`, means this Gateway. Controllers differ in which
    /// defaults they fill in when they repeat a parentRef in a status.
    pub fn is(self, quoted: &ParentReference, namespace: &str) -> bool {
        quoted.group.as_deref().unwrap_or(GROUP) == GROUP
            && quoted.kind.as_deref().unwrap_or("Gateway") == "Gateway"
            && quoted.namespace.as_deref().unwrap_or(namespace) == self.namespace()
            && quoted.name == self.name()
    }

    /// The listener through which clients reach `hostname`: of those that the route asks for, one that
    /// would take it, then one that agrees with the spec's scheme and port, then an HTTPS one.
    ///
    /// It is chosen from specs alone, so that a broken certificate cannot turn a URL into `http`.
    pub fn listener<'g>(
        self,
        hostname: &str,
        gateway: &'g Gateway,
        namespace: &Labels,
    ) -> Option<&'g Listener> {
        self.asked(gateway).min_by_key(|listener| {
            let merits = [
                self.admits(listener, self.route_namespace, namespace)
                    && serves(listener, hostname),
                scheme(listener) == self.spec.scheme,
                Some(listener.port) == self.spec.port,
                scheme(listener) == Some(Scheme::Https),
            ];
            std::cmp::Reverse(merits)
        })
    }

    /// The listeners that would accept the route. The listener of the HTTPS redirect is never among them.
    pub fn takers<'g>(self, gateway: &'g Gateway, namespace: &Labels) -> Vec<&'g Listener> {
        let hostnames = self.hostnames();
        self.asked(gateway)
            .filter(|listener| self.admits(listener, self.route_namespace, namespace))
            .filter(|listener| hostnames.iter().any(|hostname| serves(listener, hostname)))
            .collect()
    }

    fn asked<'g>(self, gateway: &'g Gateway) -> impl Iterator<Item = &'g Listener> + use<'a, 'g> {
        gateway.spec.listeners.iter().filter(move |listener| {
            self.section().is_none_or(|name| name == listener.name)
                && self.redirect_section() != Some(&listener.name)
                && scheme(listener).is_some()
        })
    }

    /// Whether one of this Gateway's listeners takes HTTPRoutes from that namespace.
    pub fn admits(self, listener: &Listener, namespace: &str, labels: &Labels) -> bool {
        let allowed = &listener.allowed_routes;
        let from_there = match allowed.namespaces.from {
            FromNamespaces::Same => self.namespace() == namespace,
            FromNamespaces::All => true,
            FromNamespaces::Selector => {
                allowed.namespaces.selector.as_ref().is_some_and(|it| selects(it, labels))
            }
            FromNamespaces::None => false,
        };
        from_there
            && (allowed.kinds.is_empty() || allowed.kinds.iter().any(|of| of.kind == "HTTPRoute"))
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

pub fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}

/// Whether the listener serves `hostname`, or a part of it if that is a wildcard.
pub fn serves(listener: &Listener, hostname: &str) -> bool {
    listener.hostname.as_deref().is_none_or(|own| covers(own, hostname) || covers(hostname, own))
}

/// Orders hostnames as the Gateway API does: any name before a wildcard, and a longer wildcard before a shorter one.
pub fn specificity(hostname: &str) -> (bool, usize) {
    (!hostname.starts_with('*'), hostname.len())
}

/// A wildcard covers subdomains of any depth, but not the domain itself.
pub fn covers(pattern: &str, hostname: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == hostname, |suffix| hostname.ends_with(suffix))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::exposure::fixtures::{parsed, with};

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
        parent
            .listener(&parent.spec.hostname, &gateway, &labels)
            .map(|listener| listener.name.clone())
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
            (
                json!({"scheme": "http", "redirectFrom": {"sectionName": "http"}}),
                Some("other-http"),
            ),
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
        ] {
            let quoted = parsed(with(json!({"name": "edge"}), changes.clone()));
            assert_eq!(parent.is(&quoted, "infra"), same, "{changes}");
        }
    }
}
