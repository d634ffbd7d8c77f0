//! The URLs at which clients find the Service.

use chary_api::exposure::{GatewayRoute, Scheme, UrlPath};
use chary_plan::Failure;

use super::gateway_api::Listener;
use super::parent;

pub fn internal(scheme: Scheme, authority: &str, base: &UrlPath) -> String {
    format!("{scheme}://{authority}{}", base.in_url())
}

/// The scheme and port that clients use.
#[derive(Clone, Copy, PartialEq)]
pub struct Origin {
    pub scheme: Scheme,
    pub port: u16,
}

impl Origin {
    /// Without a listener, HTTPS is assumed.
    pub fn of(route: &GatewayRoute, listener: Option<&Listener>) -> Self {
        let listening = listener.and_then(parent::scheme);
        let scheme = route.scheme.or(listening).unwrap_or(Scheme::Https);
        // A listener of another scheme is behind a load balancer, so its port is not the clients'.
        let listener_port = listener.filter(|_| listening == Some(scheme)).map(|found| found.port);
        Self { scheme, port: route.port.or(listener_port).unwrap_or(scheme.default_port()) }
    }

    /// The port, unless the scheme implies it.
    pub fn explicit_port(self) -> Option<u16> {
        Some(self.port).filter(|port| *port != self.scheme.default_port())
    }
}

/// The path of the URL through the Gateway.
pub fn public_path(route: &GatewayRoute, base: &UrlPath) -> String {
    let stripped = if route.strip_path { route.path.prefix() } else { String::new() };
    stripped + &base.in_url()
}

/// The public path in the form in which an HTTP request has it.
pub fn request_path(route: &GatewayRoute, base: &UrlPath) -> String {
    Some(public_path(route, base)).filter(|path| !path.is_empty()).unwrap_or_else(|| "/".into())
}

/// Whether `prefix`, which has no final slash, matches `path` in whole segments.
pub fn is_under(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The URL through the Gateway, if the route serves it.
pub fn public(
    route: &GatewayRoute,
    base: &UrlPath,
    listener: Option<&Listener>,
) -> Result<String, Failure> {
    let origin = Origin::of(route, listener);
    let port = origin.explicit_port().map(|port| format!(":{port}")).unwrap_or_default();
    let (prefix, path) = (route.path.prefix(), public_path(route, base));
    let url = format!("{}://{}{port}{path}", origin.scheme, route.hostname);
    if is_under(&path, &prefix) {
        return Ok(url);
    }
    Err(Failure::invalid(format!(
        "the route would not serve {url}, which is outside spec.gateway.path {prefix}: set \
         spec.gateway.stripPath if the Service knows nothing of {prefix}, or else start \
         spec.basePath with it"
    )))
}

#[cfg(test)]
mod tests {
    use chary_plan::Reason;
    use serde_json::{Value, json};

    use super::*;
    use crate::exposure::fixtures::{parsed, with};

    fn url(changes: Value, base: &str, listener: Option<(&str, u16)>) -> Result<String, Failure> {
        let route = with(json!({"parentRef": {"name": "edge"}, "hostname": "id.test"}), changes);
        let listener: Option<Listener> =
            listener.map(|(protocol, port)| parsed(json!({"protocol": protocol, "port": port})));
        public(&parsed(route), &parsed(json!(base)), listener.as_ref())
    }

    #[test]
    fn scheme_and_port_come_from_the_spec_else_the_listener() {
        for (changes, listener, expected) in [
            (json!({}), None, "https://id.test"),
            (json!({}), Some(("HTTPS", 443)), "https://id.test"),
            (json!({}), Some(("HTTPS", 8443)), "https://id.test:8443"),
            (json!({}), Some(("HTTP", 80)), "http://id.test"),
            (json!({}), Some(("HTTP", 443)), "http://id.test:443"),
            (json!({"scheme": "http"}), None, "http://id.test"),
            (json!({"scheme": "https"}), Some(("HTTPS", 8443)), "https://id.test:8443"),
            (json!({"scheme": "https"}), Some(("HTTP", 8000)), "https://id.test"),
            (json!({"port": 443}), Some(("HTTPS", 8443)), "https://id.test"),
            (json!({"port": 30080}), Some(("HTTP", 80)), "http://id.test:30080"),
            (json!({"scheme": "https", "port": 9443}), Some(("HTTP", 80)), "https://id.test:9443"),
        ] {
            assert_eq!(url(changes.clone(), "", listener).unwrap(), expected, "{changes}");
        }
    }

    #[test]
    fn the_path_is_one_that_the_route_serves() {
        for (path, strip, base, expected) in [
            ("/", false, "/v3", Some("/v3")),
            ("", true, "v3", Some("/v3")),
            ("/", false, "/v3/", Some("/v3/")),
            ("/identity", true, "/v3", Some("/identity/v3")),
            ("identity/", true, "/v3", Some("/identity/v3")),
            ("/identity", true, "", Some("/identity")),
            ("/v3", false, "/v3", Some("/v3")),
            ("/api/", false, "/api/v3", Some("/api/v3")),
            ("/identity", false, "/v3", None),
            ("/identity", false, "", None),
            ("/v3", false, "/v3beta", None),
            ("/v3", false, "/V3", None),
            ("/v3/auth", false, "/v3", None),
        ] {
            let found = url(json!({"path": path, "stripPath": strip}), base, None);
            let expected = expected.map(|path| format!("https://id.test{path}"));
            assert_eq!(
                found.map_err(|f| f.reason),
                expected.ok_or(Reason::Invalid),
                "{path} {base}"
            );
        }
    }
}
