//! Which URL through the Gateway an Exposure may publish: one that its HTTPRoute serves as that route is now.

use chary_plan::Change;
use chary_plan::json::items;
use serde_json::Value;
use url::Url;

use super::derived::Derived;
use super::precedence::Route;
use crate::{Context, PlanResult};

/// The URL that follows from the spec, once the route has it. Until then it is the one that was published, for as
/// long as the route serves that.
pub fn url(derived: Derived, result: &PlanResult, context: &dyn Context) -> Option<String> {
    let (at, parent) = (derived.subject.route_ref(), derived.subject.parent()?);
    let is_read = |it: &&Change| it.at().same_target(&at) && !it.is_unknown();
    let change = result.rest.and_then(|rest| rest.changes.iter().find(is_read));
    let last = context.base().stored.status().own;
    // Without a Gateway, the endpoint was the internal URL.
    let published = last.get("endpoint").filter(|it| Some(*it) != last.get("internalEndpoint"));
    let published = published.and_then(Value::as_str).map(String::from);
    let Some(change) = change else {
        // The route was not read, as under an invalid spec, and so it was not written either.
        return published;
    };
    let live = change.live()?.whole.expose();
    let is_as_wanted =
        derived.route()?.is_ok_and(|wanted| change.is_in_sync() || leads_alike(&wanted, live));
    let wanted = derived.url(parent).ok().filter(|_| is_as_wanted);
    let is_served = |url: &String| {
        Url::parse(url)
            .is_ok_and(|url| Route::of(live).takes(url.host_str().unwrap_or_default(), url.path()))
    };
    wanted.into_iter().chain(published).find(is_served)
}

/// Whether two routes are on the same listeners, and agree on whether the Service sees the whole path.
fn leads_alike(wanted: &Value, live: &Value) -> bool {
    let gist = |route: &Value| {
        let (spec, namespace) = (&route["spec"], &route["metadata"]["namespace"]);
        let parent = |it: &Value| {
            [it.get("namespace").unwrap_or(namespace), &it["name"], &it["sectionName"]]
                .map(Value::clone)
        };
        let mut filters = items(&spec["rules"]).iter().flat_map(|rule| items(&rule["filters"]));
        (
            items(&spec["parentRefs"]).iter().map(parent).collect::<Vec<_>>(),
            filters.any(|it| it["type"] == "URLRewrite"),
        )
    };
    gist(wanted) == gist(live)
}
