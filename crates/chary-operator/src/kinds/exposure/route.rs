//! The HTTPRoute that an Exposure wants.

use chary_api::exposure::UrlPath;
use chary_plan::Claim;
use serde_json::{Value, json};

use super::gateway_api::{API_VERSION, GROUP};
use super::parent::Parent;

/// Every default is spelled out, so that the route means the same under any version of the CRD.
pub fn manifest(name: &str, parent: Parent, service: &str, port: u16) -> Value {
    let spec = parent.spec;
    let mut metadata = json!({"name": name, "namespace": parent.route_namespace});
    for (field, entries) in [("labels", &spec.labels), ("annotations", &spec.annotations)] {
        if !entries.is_empty() {
            metadata[field] = json!(entries);
        }
    }

    let mut parent_ref = json!(spec.parent_ref);
    parent_ref["group"] = GROUP.into();
    parent_ref["kind"] = "Gateway".into();

    let mut rule = json!({
        "matches": [{"path": {"type": "PathPrefix", "value": matched(&spec.path)}}],
        "backendRefs": [{"group": "", "kind": "Service", "name": service, "port": port, "weight": 1}],
    });
    let prefix = spec.path.prefix();
    if spec.strip_path && !prefix.is_empty() {
        rule["filters"] = json!([
            {
                "type": "URLRewrite",
                "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}},
            },
            // Without it, the links that the Service makes would lose the prefix.
            {
                "type": "RequestHeaderModifier",
                "requestHeaderModifier": {"set": [{"name": "X-Forwarded-Prefix", "value": prefix}]},
            },
        ]);
    }

    json!({
        "apiVersion": API_VERSION,
        "kind": "HTTPRoute",
        "metadata": metadata,
        "spec": {"parentRefs": [parent_ref], "hostnames": [spec.hostname], "rules": [rule]},
    })
}

/// A Gateway accepts two routes for one hostname and path, and tells neither which one it serves.
pub fn claim(parent: Parent) -> Claim {
    let key = format!("the address {}{}", parent.spec.hostname, matched(&parent.spec.path));
    Claim::new(parent.to_string(), key)
}

fn matched(path: &UrlPath) -> String {
    Some(path.prefix()).filter(|prefix| !prefix.is_empty()).unwrap_or("/".into())
}

#[cfg(test)]
mod tests {
    use chary_api::exposure::GatewayRoute;

    use super::*;
    use crate::kinds::exposure::fixtures::{parsed, with};

    fn spec(changes: Value) -> GatewayRoute {
        parsed(with(json!({"parentRef": {"name": "edge"}, "hostname": "id.test"}), changes))
    }

    fn route(changes: Value) -> Value {
        manifest("id", Parent { spec: &spec(changes), route_namespace: "shop" }, "keystone", 5000)
    }

    #[test]
    fn the_smallest_route_holds_only_what_the_crd_would_fill_in() {
        let backend =
            json!({"group": "", "kind": "Service", "name": "keystone", "port": 5000, "weight": 1});
        let route = route(json!({}));
        assert_eq!(route["metadata"], json!({"name": "id", "namespace": "shop"}));
        assert_eq!(
            route["spec"],
            json!({
                "parentRefs": [{"group": GROUP, "kind": "Gateway", "name": "edge"}],
                "hostnames": ["id.test"],
                "rules": [{
                    "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
                    "backendRefs": [backend],
                }],
            })
        );
    }

    #[test]
    fn only_a_stripped_prefix_needs_filters() {
        for (path, strip, matched, forwarded) in [
            ("/", true, "/", None),
            ("identity", false, "/identity", None),
            ("identity/", true, "/identity", Some("/identity")),
        ] {
            let rule = &route(json!({"path": path, "stripPath": strip}))["spec"]["rules"][0];
            assert_eq!(rule["matches"][0]["path"]["value"], matched);
            let header = &rule["filters"][1]["requestHeaderModifier"]["set"][0];
            assert_eq!(header["value"].as_str(), forwarded, "{path}");
        }
    }

    #[test]
    fn every_spelling_of_one_address_is_one_claim() {
        let key = |namespace, changes| {
            let spec = spec(with(json!({"path": "/v3"}), changes));
            claim(Parent { spec: &spec, route_namespace: namespace })
        };
        for (namespace, changes, same) in [
            ("infra", json!({"path": "v3/", "stripPath": true}), true),
            ("infra", json!({"parentRef": {"sectionName": "https"}}), true),
            ("shop", json!({"parentRef": {"namespace": "infra"}}), true),
            ("shop", json!({}), false),
            ("infra", json!({"path": "/v3/auth"}), false),
            ("infra", json!({"hostname": "other.test"}), false),
            ("infra", json!({"parentRef": {"name": "inner"}}), false),
        ] {
            let other = key(namespace, changes.clone());
            assert_eq!(other == key("infra", json!({})), same, "{namespace} {changes}");
        }
    }
}
