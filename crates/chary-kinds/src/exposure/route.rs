//! The HTTPRoutes that an Exposure wants, and the addresses that they take.

use chary_api::exposure::{Filter, FilterType, GatewayRoute, Header, UrlPath};
use chary_plan::{Claim, Failure};
use serde_json::{Value, json};

use super::endpoint::Origin;
use super::gateway_api::{API_VERSION, GROUP};
use super::parent::Parent;

/// The header that tells the Service which prefix was stripped. Without it, the Service's links would lack that prefix.
const FORWARDED_PREFIX: &str = "X-Forwarded-Prefix";

/// The HTTPRoute to the Service, attached to the listeners in `sections`. A section of `None` stands for all listeners.
pub fn manifest(
    name: &str,
    parent: Parent,
    sections: &[Option<&str>],
    service: &str,
    port: u16,
) -> Result<Value, Failure> {
    let mut rule = json!({
        "backendRefs": [{"group": "", "kind": "Service", "name": service, "port": port, "weight": 1}],
    });
    let filters = filters(parent.spec)?;
    if !filters.is_empty() {
        rule["filters"] = filters.into();
    }
    if let Some(timeouts) = &parent.spec.timeouts {
        rule["timeouts"] = json!(timeouts);
    }
    Ok(with_rule(name, parent, sections, rule))
}

/// The route that sends the clients of one listener on to `origin`, with their hostname and path.
pub fn redirect(name: &str, parent: Parent, section: &str, origin: Origin) -> Value {
    // The status is 301, which every Gateway supports. Support for 308, which would keep a POST, is optional.
    let mut redirect = json!({"scheme": origin.scheme, "statusCode": 301});
    if let Some(port) = origin.explicit_port() {
        redirect["port"] = port.into();
    }
    let rule = json!({"filters": [{"type": "RequestRedirect", "requestRedirect": redirect}]});
    with_rule(name, parent, &[Some(section)], rule)
}

/// Every default is spelled out, so that the route means the same under any version of the CRD.
fn with_rule(name: &str, parent: Parent, sections: &[Option<&str>], mut rule: Value) -> Value {
    let spec = parent.spec;
    let mut metadata = json!({"name": name, "namespace": parent.route_namespace});
    for (field, entries) in [("labels", &spec.labels), ("annotations", &spec.annotations)] {
        if !entries.is_empty() {
            metadata[field] = json!(entries);
        }
    }
    let parent_ref = |section: &Option<&str>| {
        let mut parent_ref = json!(spec.parent_ref);
        parent_ref["group"] = GROUP.into();
        parent_ref["kind"] = "Gateway".into();
        if let Some(section) = section {
            parent_ref["sectionName"] = json!(section);
        }
        parent_ref
    };
    let parent_refs: Vec<_> = sections.iter().map(parent_ref).collect();
    rule["matches"] = json!([{"path": {"type": "PathPrefix", "value": matched(&spec.path)}}]);
    json!({
        "apiVersion": API_VERSION,
        "kind": "HTTPRoute",
        "metadata": metadata,
        "spec": {"parentRefs": parent_refs, "hostnames": parent.hostnames(), "rules": [rule]},
    })
}

/// The filters from the spec, and then those for `stripPath`. A rule may have only one RequestHeaderModifier, so both
/// share it.
fn filters(spec: &GatewayRoute) -> Result<Vec<Value>, Failure> {
    let (mut own, prefix) = (spec.filters.clone(), spec.path.prefix());
    let as_json = |filters: &[Filter]| filters.iter().map(|it| json!(it)).collect::<Vec<_>>();
    if !spec.strip_path || prefix.is_empty() {
        return Ok(as_json(&own));
    }
    let header = Header { name: FORWARDED_PREFIX.into(), value: prefix };
    let mut added = vec![json!({
        "type": "URLRewrite",
        "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}},
    })];
    match own.iter_mut().find_map(|filter| filter.request_header_modifier.as_mut()) {
        Some(modifier) => {
            let written = modifier.set.iter().chain(&modifier.add).map(|header| &header.name);
            if written.chain(&modifier.remove).any(|it| it.eq_ignore_ascii_case(FORWARDED_PREFIX)) {
                return Err(Failure::invalid(format!(
                    "spec.gateway.stripPath sets {FORWARDED_PREFIX}: take that header out of spec.gateway.filters"
                )));
            }
            modifier.set.push(header);
        }
        None => added.push(json!({
            "type": FilterType::RequestHeaderModifier,
            "requestHeaderModifier": {"set": [header]},
        })),
    }
    Ok([as_json(&own), added].concat())
}

/// A Gateway accepts two routes for one hostname and path, and tells neither which one it serves.
///
/// A route that names no listener takes the whole Gateway, as listeners may be added at any time.
pub fn claims(parent: Parent) -> Vec<Claim> {
    let places: Vec<_> = match parent.section() {
        None => vec![parent.to_string()],
        Some(own) => {
            let sections = [own].into_iter().chain(parent.redirect_section());
            sections.map(|name| format!("{parent}, listener {name}")).collect()
        }
    };
    let path = matched(&parent.spec.path);
    let keys = parent.hostnames().into_iter().map(|host| format!("the address {host}{path}"));
    keys.flat_map(|key| places.iter().map(move |place| Claim::new(place, &key))).collect()
}

fn matched(path: &UrlPath) -> String {
    Some(path.prefix()).filter(|prefix| !prefix.is_empty()).unwrap_or("/".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exposure::fixtures::{parsed, with};

    fn spec(changes: Value) -> GatewayRoute {
        parsed(with(json!({"parentRef": {"name": "edge"}, "hostname": "id.test"}), changes))
    }

    fn route(changes: Value) -> Value {
        let parent = Parent { spec: &spec(changes), route_namespace: "shop" };
        manifest("id", parent, &[None], "keystone", 5000).unwrap()
    }

    #[test]
    fn a_stripped_prefix_joins_the_specs_own_header_filter() {
        let filters = |modifier: Value| {
            let own = json!([{"type": "RequestHeaderModifier", "requestHeaderModifier": modifier}]);
            filters(&spec(json!({"path": "/id", "stripPath": true, "filters": own})))
        };
        let tier = json!({"name": "X-Tier", "value": "gold"});
        let both = filters(json!({"set": [tier]})).unwrap();
        let prefix = json!({"name": "X-Forwarded-Prefix", "value": "/id"});
        assert_eq!(both[0]["requestHeaderModifier"], json!({"set": [tier, prefix]}));
        assert_eq!((both.len(), &both[1]["type"]), (2, &json!("URLRewrite")));

        let clash = filters(json!({"remove": ["x-forwarded-prefix"]})).unwrap_err();
        assert!(clash.message.contains("stripPath"), "{clash}");
    }

    #[test]
    fn each_hostname_is_claimed_once_on_each_listener() {
        let spec = spec(json!({
            "parentRef": {"sectionName": "https"},
            "redirectFrom": {"sectionName": "http"},
            "aliases": ["*.id.test", "id.test"],
        }));
        let claims = claims(Parent { spec: &spec, route_namespace: "shop" });
        assert_eq!(
            claims.iter().map(Claim::id).collect::<Vec<_>>(),
            [
                "the address id.test/ @ Gateway shop/edge, listener https",
                "the address id.test/ @ Gateway shop/edge, listener http",
                "the address *.id.test/ @ Gateway shop/edge, listener https",
                "the address *.id.test/ @ Gateway shop/edge, listener http",
            ]
        );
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
            claims(Parent { spec: &spec, route_namespace: namespace })
        };
        for (namespace, changes, same) in [
            ("infra", json!({"path": "v3/", "stripPath": true}), true),
            ("infra", json!({"parentRef": {"sectionName": "https"}}), false),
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
