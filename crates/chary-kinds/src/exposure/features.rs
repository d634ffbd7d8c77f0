//! What a spec asks of a Gateway beyond the Gateway API's core, held against what its class supports.
//!
//! A route's status is no guide here: Traefik accepts a route whose timeouts it ignores.

use chary_api::exposure::{FilterType, GatewayRoute};
use chary_plan::{Failure, Reason};

use super::gateway_api::GatewayClass;
use super::proxies::{KONG, TRAEFIK};

/// An optional Gateway API feature that an Exposure needs its Gateway to support.
#[derive(Clone, Copy)]
pub struct Feature {
    /// The feature's name in a GatewayClass's `status.supportedFeatures`.
    name: &'static str,
    /// The field of the Exposure's spec that needs the feature.
    field: &'static str,
}

pub const BACKEND_TLS: Feature = Feature { name: "BackendTLSPolicy", field: "spec.service.tls" };
pub const SCHEME_REDIRECT: Feature =
    Feature { name: "HTTPRouteSchemeRedirect", field: "spec.gateway.redirectFrom" };

pub fn of_filters(spec: &GatewayRoute) -> Vec<Feature> {
    let names = spec.filters.iter().filter_map(|filter| match filter.type_ {
        FilterType::ResponseHeaderModifier => Some("HTTPRouteResponseHeaderModification"),
        FilterType::Cors => Some("HTTPRouteCORS"),
        FilterType::RequestHeaderModifier | FilterType::ExtensionRef => None,
    });
    names.map(|name| Feature { name, field: "spec.gateway.filters" }).collect()
}

pub fn of_timeouts(spec: &GatewayRoute) -> Vec<Feature> {
    let timeouts = spec.timeouts.clone().unwrap_or_default();
    [
        (timeouts.request, "HTTPRouteRequestTimeout", "spec.gateway.timeouts.request"),
        (
            timeouts.backend_request,
            "HTTPRouteBackendTimeout",
            "spec.gateway.timeouts.backendRequest",
        ),
    ]
    .into_iter()
    .filter_map(|(value, name, field)| value.map(|_| Feature { name, field }))
    .collect()
}

/// Whether a request goes only to the most specific listener of its port. The Gateway API recommends that, and of the
/// controllers whose classes list no features, only Kong's and older Traefiks are known not to.
pub fn isolates_listeners(class: &GatewayClass) -> bool {
    match class.status.supported_features.is_empty() {
        true => ![KONG, TRAEFIK].contains(&&*class.spec.controller_name),
        false => is_listed(class, "GatewayHTTPListenerIsolation"),
    }
}

fn is_listed(class: &GatewayClass, feature: &str) -> bool {
    class.status.supported_features.iter().any(|it| *it == feature || it["name"] == feature)
}

/// Fails if the class lists its supported features and one of `needed` is not among them. If the class lists none,
/// returns a remark that support is unconfirmed.
pub fn check(class: &GatewayClass, needed: &[Feature]) -> Result<Option<String>, Failure> {
    let listed = &class.status.supported_features;
    let missing = needed.iter().filter(|it| !is_listed(class, it.name));
    let missing: Vec<_> = missing.map(|it| format!("{} ({})", it.field, it.name)).collect();
    let (controller, missing) = (&class.spec.controller_name, missing.join(" or "));
    if missing.is_empty() {
        return Ok(None);
    }
    if listed.is_empty() {
        return Ok(Some(format!(
            "its class lists no supportedFeatures, so nothing confirms {missing}"
        )));
    }
    let message = format!(
        "{controller} does not support {missing}, by its GatewayClass's status.supportedFeatures: \
         remove that, or use another Gateway"
    );
    Err(Failure::new(Reason::Unsupported, message))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::exposure::fixtures::parsed;

    #[test]
    fn a_feature_is_supported_missing_or_unconfirmed() {
        let check = |listed| {
            check(&parsed(json!({"status": {"supportedFeatures": listed}})), &[BACKEND_TLS])
        };
        assert_eq!(check(json!([{"name": "BackendTLSPolicy"}])), Ok(None));
        assert_eq!(check(json!(["BackendTLSPolicy"])), Ok(None));
        assert!(check(json!([])).unwrap().unwrap().contains("nothing confirms spec.service.tls"));
        assert_eq!(check(json!([{"name": "HTTPRoute"}])).unwrap_err().reason, Reason::Unsupported);
    }
}
