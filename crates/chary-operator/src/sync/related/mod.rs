//! The Secrets and ConfigMaps that an object names: which they are, and what of them travels.

pub(super) mod down;
pub(super) mod up;

use std::collections::BTreeSet;

use chary_api::sharing::{Direction, Related, RelatedKind};
use chary_cluster::{Cluster, Error, Resource};
use chary_plan::{Failure, Pattern};
use serde_json::{Map, Value, json};

use super::{BoundApi, MANAGER};

const OBJECTS_NAME: &str = "{name}";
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

/// One entry of an export's `related`.
#[derive(Clone, PartialEq)]
pub(crate) struct Rule {
    kind: RelatedKind,
    direction: Direction,
    naming: Naming,
}

#[derive(Clone, PartialEq)]
enum Naming {
    Path(Pattern),
    Template(String),
}

impl Rule {
    /// A failure names its cause after `field`, the entry's place in the export.
    pub fn parse(related: &Related, field: &str) -> Result<Self, Failure> {
        let naming = match (&related.name_path, &related.name) {
            (Some(path), None) => Naming::Path(
                path.parse()
                    .map_err(|error| Failure::invalid(format!("{field}.namePath: {error}")))?,
            ),
            (None, Some(name)) if super::reach::is_name(&name.replace(OBJECTS_NAME, "a")) => {
                Naming::Template(name.clone())
            }
            (None, Some(name)) => {
                return Err(Failure::invalid(format!(
                    "{field}.name: `{name}` makes no valid name; use lower-case letters, digits, `-`, `.` and `{OBJECTS_NAME}`"
                )));
            }
            _ => return Err(Failure::invalid(format!("{field}: give either name or namePath"))),
        };
        Ok(Self { kind: related.kind, direction: related.direction, naming })
    }

    fn names(&self, object: &Value) -> Vec<String> {
        match &self.naming {
            Naming::Template(template) => {
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                vec![template.replace(OBJECTS_NAME, name)]
            }
            Naming::Path(pattern) => (pattern.select(object).iter())
                .filter_map(|path| path.get(object)?.as_str().filter(|name| !name.is_empty()))
                .map(Into::into)
                .collect(),
        }
    }
}

fn rules(api: &BoundApi, direction: Direction) -> impl Iterator<Item = &Rule> {
    api.related.iter().filter(move |rule| rule.direction == direction)
}

pub(super) fn kinds(api: &BoundApi, direction: Direction) -> BTreeSet<RelatedKind> {
    rules(api, direction).map(|rule| rule.kind).collect()
}

/// What goes up is named by the consumer's object, and what comes down by the provider's copy.
pub(super) fn named(api: &BoundApi, direction: Direction, by: &Value) -> BTreeSet<Name> {
    let of_rule = |rule: &Rule| rule.names(by).into_iter().map(|it| (rule.kind, it)).collect();
    rules(api, direction).flat_map::<Vec<_>, _>(of_rule).collect()
}

pub(super) fn resource(kind: RelatedKind) -> Resource {
    super::core_resource(kind.as_str(), kind.plural())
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

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(mut related: Value) -> Result<Rule, Failure> {
        related["kind"] = "Secret".into();
        Rule::parse(&serde_json::from_value(related).unwrap(), "related[0]")
    }

    #[test]
    fn a_name_is_made_or_found_and_only_text_counts() {
        let solvers = json!([{"dns": {"ref": {"name": "a"}}}, {"http": {"ref": {"name": "b"}}}, {"dns": {"ref": {"name": 7}}}]);
        let object =
            json!({"metadata": {"name": "web"}, "spec": {"solvers": solvers, "empty": ""}});
        for (related, expected) in [
            (json!({"name": "{name}-tls"}), &["web-tls"][..]),
            (json!({"namePath": "spec.solvers[*].*.ref.name"}), &["a", "b"]),
            (json!({"namePath": "**.http.ref.name"}), &["b"]),
            (json!({"namePath": "spec.*"}), &[]),
        ] {
            assert_eq!(rule(related).unwrap().names(&object), expected);
        }
    }

    #[test]
    fn a_bad_rule_names_its_field() {
        for (related, cause) in [
            (json!({}), "related[0]: give either"),
            (json!({"name": "a", "namePath": "b"}), "related[0]: give either"),
            (json!({"name": "{namespace}-tls"}), "related[0].name: "),
            (json!({"namePath": "spec[."}), "related[0].namePath: "),
        ] {
            assert!(rule(related).is_err_and(|it| it.message.starts_with(cause)), "{cause}");
        }
    }
}
