//! Which of several HTTPRoutes gets a request, by the Gateway API's precedence.

use std::cmp::Reverse;

use chary_client::{Collection, Detail, Indexed};
use chary_plan::{Failure, Reason};
use serde::Deserialize;
use serde_json::Value;

use super::endpoint::is_under;
use super::gateway_api::{
    API_VERSION, Attached, ConditionStatus, Listener, ParentReference, items, text,
};
use super::parent::{Labels, Parent, covers, specificity};

/// What decides the precedence of an HTTPRoute, whoever made it.
#[derive(Debug, PartialEq)]
pub struct Route {
    pub namespace: String,
    name: String,
    /// The creation time as RFC 3339 in UTC, which sorts as text.
    created: String,
    /// `*` for a route that names none.
    hostnames: Vec<String>,
    /// The route's matches that ask for nothing but a path. A match that also asks for a header or a method takes only
    /// some requests.
    paths: Vec<PathMatch>,
    parents: Vec<ParentReference>,
    accepted_by: Vec<ParentReference>,
}

#[derive(Debug, PartialEq)]
enum PathMatch {
    /// A path prefix, without a final slash.
    Prefix(String),
    Exact(String),
}

/// A plain request at one listener.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub parent: Parent<'a>,
    pub listener: &'a Listener,
    pub hostname: &'a str,
    pub path: &'a str,
    pub ranking: Ranking,
}

/// What a Gateway looks at first, among routes that all match a request.
#[derive(Clone, Copy)]
pub enum Ranking {
    /// As the Gateway API says.
    HostnameFirst,
    /// As Traefik does.
    PathFirst,
}

/// How closely a route matches: whether the match is exact, and its length.
type Fit = (bool, usize);

impl Route {
    pub fn of(object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let matches = items(&spec["rules"]).iter().flat_map(|rule| match items(&rule["matches"]) {
            [] => std::slice::from_ref(&Value::Null),
            matches => matches,
        });
        let entries = Attached::deserialize(object).unwrap_or_default().status.parents;
        let accepted = entries.into_iter().filter(|entry| {
            entry
                .conditions
                .iter()
                .any(|it| it.r#type == "Accepted" && it.status == ConditionStatus::True)
        });
        Self {
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            created: text(&metadata["creationTimestamp"]),
            hostnames: match items(&spec["hostnames"]) {
                [] => vec!["*".into()],
                hostnames => hostnames.iter().map(text).collect(),
            },
            paths: matches.filter_map(PathMatch::of).collect(),
            parents: Vec::deserialize(&spec["parentRefs"]).unwrap_or_default(),
            accepted_by: accepted.map(|entry| entry.parent_ref).collect(),
        }
    }

    /// Fails if one of the `others`, each with its namespace's labels, takes precedence over this route for `request`.
    /// Returns a remark if another route loses only by its age or name.
    pub fn wins<'a>(
        &self,
        request: Request,
        others: impl Iterator<Item = (&'a Self, &'a Labels)>,
    ) -> Result<Option<String>, Failure> {
        let Some(own_fit) = self.fit(request) else { return Ok(None) };
        let rivals = others
            .filter(|(it, labels)| {
                it.seniority() != self.seniority() && it.is_attached(request, labels)
            })
            .filter_map(|(it, _)| Some((it.fit(request)?, it)));
        let Some((fit, rival)) = rivals.max_by_key(|(fit, it)| (*fit, Reverse(it.seniority())))
        else {
            return Ok(None);
        };
        let who = if rival.namespace == self.namespace {
            format!("HTTPRoute {}", rival.name)
        } else {
            "an HTTPRoute in another namespace".into()
        };
        let address = format!("{}{}", request.hostname, request.path);
        let why = match fit.cmp(&own_fit) {
            std::cmp::Ordering::Less => return Ok(None),
            std::cmp::Ordering::Greater => "it matches more closely",
            std::cmp::Ordering::Equal if rival.seniority() < self.seniority() => "it came first",
            std::cmp::Ordering::Equal => {
                return Ok(Some(format!(
                    "{who} came later for {address}, and may get it where the Gateway ignores age"
                )));
            }
        };
        let message = format!(
            "{who} wins {address} on listener {} of {}, as {why}: remove that route, or use another \
             hostname or path",
            request.listener.name, request.parent
        );
        Err(Failure::new(Reason::Conflict, message).labelled("Outranked"))
    }

    fn is_attached(&self, Request { parent, listener, .. }: Request, labels: &Labels) -> bool {
        let selects = |it: &ParentReference| {
            parent.is(it, &self.namespace)
                && it.section_name.as_ref().is_none_or(|name| *name == listener.name)
                && it.port.is_none_or(|port| port == listener.port)
        };
        self.parents.iter().any(selects)
            && self.accepted_by.iter().any(selects)
            && parent.admits(listener, &self.namespace, labels)
    }

    /// Whether the route takes the requests for this address, if no other route does.
    pub fn takes(&self, hostname: &str, path: &str) -> bool {
        self.hostname_fit(hostname).and(self.path_fit(path)).is_some()
    }

    /// How well the route matches `request`, in the order in which its Gateway compares that.
    fn fit(&self, request: Request) -> Option<[Fit; 2]> {
        // A route's hostname counts as its listener's, if that is more specific.
        let of_listener =
            request.listener.hostname.as_deref().filter(|it| covers(it, request.hostname));
        let hostname =
            self.hostname_fit(request.hostname)?.max(specificity(of_listener.unwrap_or("*")));
        let path = self.path_fit(request.path)?;
        Some(match request.ranking {
            Ranking::HostnameFirst => [hostname, path],
            Ranking::PathFirst => [path, hostname],
        })
    }

    fn hostname_fit(&self, hostname: &str) -> Option<Fit> {
        self.hostnames.iter().filter(|it| covers(it, hostname)).map(|it| specificity(it)).max()
    }

    fn path_fit(&self, requested: &str) -> Option<Fit> {
        let fits = self.paths.iter().filter_map(|path| match path {
            PathMatch::Exact(path) => (path == requested).then_some((true, path.len())),
            PathMatch::Prefix(path) => is_under(requested, path).then_some((false, path.len())),
        });
        fits.max()
    }

    fn seniority(&self) -> (&str, String) {
        (&self.created, format!("{}/{}", self.namespace, self.name))
    }
}

impl PathMatch {
    fn path(&self) -> &str {
        let (Self::Prefix(path) | Self::Exact(path)) = self;
        path
    }

    fn of(matcher: &Value) -> Option<Self> {
        let has = |field| !items(&matcher[field]).is_empty();
        if has("headers") || has("queryParams") || !matcher["method"].is_null() {
            return None;
        }
        let value = matcher["path"]["value"].as_str().unwrap_or("/");
        match matcher["path"]["type"].as_str() {
            None | Some("PathPrefix") => Some(Self::Prefix(value.trim_end_matches('/').into())),
            Some("Exact") => Some(Self::Exact(value.into())),
            // Each Gateway ranks a regular expression as it likes.
            Some(_) => None,
        }
    }
}

impl Indexed for Route {
    const COLLECTION: Collection = Collection {
        api_version: API_VERSION,
        kind: super::ROUTE,
        labels: "",
        detail: Detail::Whole,
    };

    fn read(object: &Value) -> Option<Self> {
        Some(Self::of(object)).filter(|route| !route.accepted_by.is_empty())
    }

    fn keys(&self) -> Vec<String> {
        let paths = self.paths.iter().map(PathMatch::path);
        paths.flat_map(|path| self.hostnames.iter().map(move |it| format!("{it}{path}"))).collect()
    }

    fn size(&self) -> usize {
        let paths = self.paths.iter().map(PathMatch::path);
        let texts = paths.chain(self.hostnames.iter().map(String::as_str));
        let parents = self.parents.iter().chain(&self.accepted_by).map(ParentReference::size);
        size_of::<Self>() + texts.map(str::len).chain(parents).sum::<usize>()
    }
}

/// The index keys of all routes that can match a request. They include the path, or a change to one route would wake
/// every Exposure on its hostname.
pub fn keys_for(hostname: &str, path: &str) -> Vec<String> {
    let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    let wildcards = hostname.match_indices('.').map(|(at, _)| format!("*{}", &hostname[at..]));
    let hostnames: Vec<_> = [hostname.into(), "*".into()].into_iter().chain(wildcards).collect();
    ends.flat_map(|end| hostnames.iter().map(move |it| format!("{it}{}", &path[..end]))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::exposure::fixtures::{parsed, with};

    fn route(name: &str, second: u8, changes: Value) -> Route {
        let parent = json!({"name": "edge", "namespace": "shop"});
        let accepted = json!([{"type": "Accepted", "status": "True"}]);
        let route = json!({
            "metadata": {"name": name, "namespace": "shop", "creationTimestamp": format!("2030-01-01T00:00:0{second}Z")},
            "spec": {"parentRefs": [parent], "hostnames": ["id.test"], "rules": [{"matches": [{"path": {"value": "/id"}}]}]},
            "status": {"parents": [{"parentRef": parent, "conditions": accepted}]},
        });
        Route::of(&with(route, changes))
    }

    #[test]
    fn only_a_route_that_takes_every_request_for_the_url_outranks_ours() {
        let spec = parsed(json!({"parentRef": {"name": "edge"}, "hostname": "id.test"}));
        let request = Request {
            parent: Parent { spec: &spec, route_namespace: "shop" },
            listener: &parsed(json!({"name": "https", "port": 443})),
            hostname: "id.test",
            path: "/id/v3",
            ranking: Ranking::HostnameFirst,
        };
        let matching = |matcher: Value| json!({"spec": {"rules": [{"matches": [matcher]}]}});
        let path =
            |kind: &str, value: &str| matching(json!({"path": {"type": kind, "value": value}}));
        let parent =
            |changes| json!({"spec": {"parentRefs": [with(json!({"name": "edge"}), changes)]}});
        for (name, second, changes, expected) in [
            ("ours", 5, json!({}), "won"),
            ("z", 4, json!({}), "lost"),
            ("a", 5, json!({}), "lost"),
            ("z", 5, json!({}), "tied"),
            ("a", 6, path("PathPrefix", "/id/"), "tied"),
            ("z", 6, path("PathPrefix", "/id/v3"), "lost"),
            ("z", 6, path("Exact", "/id/v3"), "lost"),
            ("a", 4, path("PathPrefix", "/id/v3/admin"), "won"),
            ("a", 4, path("PathPrefix", "/id/v"), "won"),
            ("a", 4, path("RegularExpression", "/id/v3"), "won"),
            ("a", 4, json!({"spec": {"rules": [{}]}}), "won"),
            ("a", 4, matching(json!({"path": {"value": "/id"}, "method": "POST"})), "won"),
            ("a", 4, json!({"spec": {"hostnames": ["*.test"]}}), "won"),
            ("a", 4, parent(json!({"sectionName": "https", "port": 443})), "lost"),
            ("a", 4, parent(json!({"sectionName": "http"})), "won"),
            ("a", 4, parent(json!({"port": 80})), "won"),
            ("a", 4, parent(json!({"name": "inner"})), "won"),
            ("a", 4, json!({"status": {"parents": []}}), "won"),
            ("a", 4, json!({"metadata": {"namespace": "not-admitted"}}), "won"),
        ] {
            let (other, labels) = (route(name, second, changes.clone()), Labels::new());
            let outcome =
                match route("ours", 5, json!({})).wins(request, [(&other, &labels)].into_iter()) {
                    Ok(None) => "won",
                    Ok(Some(_)) => "tied",
                    Err(_) => "lost",
                };
            assert_eq!(outcome, expected, "{name} {second} {changes}");
        }
    }

    #[test]
    fn a_request_finds_the_routes_that_can_match_it_and_no_others() {
        for (type_, value, path, is_found) in [
            ("PathPrefix", "/", "/id/v3", true),
            ("PathPrefix", "/id/", "/id/v3", true),
            ("PathPrefix", "/id", "/id", true),
            ("Exact", "/", "/", true),
            ("PathPrefix", "/id", "/identity", false),
            ("PathPrefix", "/id/v3", "/id", false),
        ] {
            let rules = json!([{"matches": [{"path": {"type": type_, "value": value}}]}]);
            let keys =
                Route::of(&json!({"spec": {"hostnames": ["id.test"], "rules": rules}})).keys();
            assert_eq!(
                keys_for("id.test", path).contains(&keys[0]),
                is_found,
                "{value} for {path}"
            );
        }
    }
}
