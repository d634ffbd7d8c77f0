//! The Secrets and ConfigMaps that an object names: which they are, and what of them travels.

pub(super) mod down;
pub(super) mod theirs;
pub(crate) mod up;

use std::collections::BTreeSet;

use chary_api::sharing::{Direction, RelatedKind};
use chary_client::{Cluster, Error, Resource};
use chary_kinds::BoundApi;
use chary_kinds::sharing::{Rule, core_resource};
use chary_plan::Failure;
use serde_json::{Map, Value, json};

use super::link::MANAGER;

const CONTENT: [&str; 2] = ["data", "binaryData"];
/// Either would give access to a cluster.
const REFUSED_TYPES: [&str; 2] =
    ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];
/// These only say which keys there are. Any other could mean something to a controller, and becomes `Opaque`.
const KEPT_TYPES: [&str; 5] = [
    "kubernetes.io/basic-auth",
    "kubernetes.io/dockercfg",
    "kubernetes.io/dockerconfigjson",
    "kubernetes.io/ssh-auth",
    "kubernetes.io/tls",
];

pub(super) type Name = (RelatedKind, String);

fn rules(api: &BoundApi, direction: Direction) -> impl Iterator<Item = &Rule> {
    api.related.iter().filter(move |rule| rule.direction == direction)
}

pub(super) fn kinds(api: &BoundApi, direction: Direction) -> BTreeSet<RelatedKind> {
    match direction {
        Direction::Up => api.asked_for.clone(),
        Direction::Down => rules(api, direction).map(|rule| rule.kind).collect(),
    }
}

/// What goes up is named by the consumer's object, and what comes down by the provider's copy.
pub(super) fn named(api: &BoundApi, direction: Direction, by: &Value) -> BTreeSet<Name> {
    let of_rule = |rule: &Rule| rule.names(by).into_iter().map(|it| (rule.kind, it)).collect();
    rules(api, direction).flat_map::<Vec<_>, _>(of_rule).collect()
}

pub(super) fn resource(kind: RelatedKind) -> Resource {
    core_resource(kind.as_str(), kind.plural())
}

fn kept_type(source: &Value) -> Option<&str> {
    source["type"].as_str().filter(|type_| KEPT_TYPES.contains(type_))
}

/// `existing`, or else a new object with `metadata`, with the source's content. None of its metadata comes along.
fn with_content(
    source: &Value,
    existing: Option<&Value>,
    mut metadata: Value,
) -> Result<Value, Failure> {
    let name = &source["metadata"]["name"];
    if let Some(type_) = source["type"].as_str().filter(|type_| REFUSED_TYPES.contains(type_)) {
        return Err(Failure::invalid(format!(
            "the Secret {name} is of type {type_}, which is never copied"
        )));
    }
    let mut copy = existing.and_then(Value::as_object).cloned().unwrap_or_else(|| {
        metadata["name"] = name.clone();
        let identity = [("apiVersion", json!("v1")), ("kind", source["kind"].clone())];
        let rest = [("metadata", metadata)].into_iter();
        let fields = rest.chain(kept_type(source).map(|type_| ("type", type_.into())));
        Map::from_iter(identity.into_iter().chain(fields).map(|(key, it)| (key.into(), it)))
    });
    for field in CONTENT {
        copy.remove(field);
        copy.extend(source.get(field).map(|content| (field.into(), content.clone())));
    }
    Ok(copy.into())
}

/// Creates `wanted`, or puts it in the place of `existing` if that differs.
async fn store(cluster: &Cluster, wanted: &Value, existing: Option<&Value>) -> Result<(), Error> {
    let written = match existing {
        Some(existing) if existing == wanted => return Ok(()),
        Some(existing) => cluster.replace(wanted, existing, MANAGER).await,
        None => cluster.create(wanted, MANAGER).await,
    };
    written.map(drop)
}
