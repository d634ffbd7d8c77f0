//! From what an API server publishes about a resource to a CRD that describes it.

use serde_json::{Map, Value, json};

use super::list;
use crate::{Failure, Reason};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
/// The most schemas that the references of one version may expand to.
const MAX_SCHEMAS: usize = 50_000;
const MAX_DEPTH: usize = 48;
/// The keywords that a CRD takes as they are published.
const KEPT: [&str; 31] = [
    "type",
    "format",
    "description",
    "title",
    "default",
    "enum",
    "nullable",
    "required",
    "pattern",
    "multipleOf",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    PRESERVE,
    "x-kubernetes-int-or-string",
    "x-kubernetes-embedded-resource",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
    "x-kubernetes-validations",
];

/// One version of a resource.
pub struct Served {
    pub version: String,
    /// Its entry in discovery.
    pub resource: Value,
    pub has_status: bool,
    /// The OpenAPI document of its group and version.
    pub document: Value,
}

/// The entry `name` in the discovery of one group and version.
pub fn resource<'a>(resources: &'a Value, name: &str) -> Option<&'a Value> {
    list(&resources["resources"]).iter().find(|it| it["name"] == name)
}

/// `served` has the preferred version first. `None` if it is empty.
pub fn definition(plural: &str, group: &str, served: &[Served]) -> Result<Option<Value>, Failure> {
    let Some(Served { resource, .. }) = served.first() else { return Ok(None) };
    let name = format!("{plural}.{group}");
    let kind = resource["kind"].as_str().unwrap_or_default();
    let mut versions = Vec::new();
    for (index, it) in served.iter().enumerate() {
        let schema = root_schema(it, group)
            .map_err(|failure| failure.context(format!("{name} {}", it.version)))?;
        let mut version = json!({"name": it.version, "served": true, "storage": index == 0, "schema": {"openAPIV3Schema": schema}});
        if it.has_status {
            version["subresources"] = json!({"status": {}});
        }
        versions.push(version);
    }
    let singular = resource["singularName"]
        .as_str()
        .filter(|it| !it.is_empty())
        .map_or(kind.to_lowercase(), Into::into);
    let mut names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": singular});
    for key in ["shortNames", "categories"].into_iter().filter(|key| resource[key].is_array()) {
        names[key] = resource[key].clone();
    }
    Ok(Some(json!({
        "metadata": {"name": name, "annotations": {"api-approved.kubernetes.io": "unapproved, as it is taken from OpenAPI"}},
        "spec": {
            "group": group, "names": names, "versions": versions,
            "scope": if resource["namespaced"] == true { "Namespaced" } else { "Cluster" },
            // How the server converts between the versions is not published, so they count as a webhook's.
            "conversion": {"strategy": "Webhook"},
        },
    })))
}

fn root_schema(
    Served { version, resource, document, .. }: &Served,
    group: &str,
) -> Result<Value, Failure> {
    let (schemas, wanted) = (
        &document["components"]["schemas"],
        json!({"group": group, "version": version, "kind": resource["kind"]}),
    );
    let mut all = schemas.as_object().into_iter().flat_map(Map::values);
    let root = all.find(|it| list(&it["x-kubernetes-group-version-kind"]).contains(&wanted));
    let mut root = root.cloned().ok_or_else(|| {
        Failure::new(Reason::DependencyNotReady, "its server publishes no OpenAPI v3 schema for it")
    })?;
    if let Some(fields) = root.get_mut("properties").and_then(Value::as_object_mut) {
        fields.extend(
            [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")]
                .map(|(name, kind)| (name.into(), json!({"type": kind}))),
        );
    }
    Inliner { schemas, open: Vec::new(), room: MAX_SCHEMAS }.inline(&root, 0)
}

/// Replaces each reference with its schema, as a CRD can have none.
struct Inliner<'a> {
    schemas: &'a Value,
    /// The references that are being replaced.
    open: Vec<String>,
    room: usize,
}

impl Inliner<'_> {
    fn inline(&mut self, schema: &Value, depth: usize) -> Result<Value, Failure> {
        self.room = self.room.checked_sub(1).ok_or_else(|| {
            Failure::new(Reason::Unsupported, "its schema is too large for a CRD")
        })?;
        let reference = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str());
        let Some(name) = reference.and_then(|it| it.rsplit('/').next()) else {
            return self.copy(schema, depth);
        };
        let target = &self.schemas[name];
        // A CRD cannot describe a type that contains itself, so the inner one is left free-form.
        let mut inlined = if self.open.iter().any(|it| it == name) || !target.is_object() {
            json!({"type": "object", PRESERVE: true})
        } else {
            self.open.push(name.into());
            let inlined = self.inline(target, depth + 1);
            self.open.pop();
            inlined?
        };
        for key in KEPT.into_iter().filter(|key| *key != "allOf" && !schema[key].is_null()) {
            inlined[key] = schema[key].clone();
        }
        // The generator gives each embedded Go struct the default `{}`, which its server never fills in.
        inlined
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, value| key != "default" || *value != json!({})));
        Ok(inlined)
    }

    fn copy(&mut self, schema: &Value, depth: usize) -> Result<Value, Failure> {
        let is_of_go = !self.open.is_empty();
        if depth > MAX_DEPTH {
            return Ok(json!({PRESERVE: true}));
        }
        // IntOrString and Quantity are published as a choice of types.
        if is_of_go && schema["type"].is_null() && schema["oneOf"].is_array()
            || schema["format"] == "int-or-string"
        {
            return Ok(json!({"x-kubernetes-int-or-string": true}));
        }
        let kept =
            KEPT.into_iter().filter_map(|key| Some((key.to_owned(), schema.get(key)?.clone())));
        let mut copy = Value::Object(kept.collect());
        let is_implicit = |name: &str| {
            schema["x-kubernetes-embedded-resource"] == true
                && ["apiVersion", "kind", "metadata"].contains(&name)
        };
        for (name, field) in schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !is_implicit(name))
        {
            let mut field = self.inline(field, depth + 1)?;
            // The generator gives a required Go field its zero value as a default, which would hide that it is missing.
            if is_of_go && list(&schema["required"]).contains(&json!(name)) {
                field
                    .as_object_mut()
                    .into_iter()
                    .for_each(|it| it.retain(|key, _| key != "default"));
            }
            copy["properties"][name] = field;
        }
        if let Some(keywords) = copy.as_object_mut() {
            let mut required = list(&schema["required"]).to_vec();
            required.retain(|name| !name.as_str().is_some_and(is_implicit));
            keywords.remove("required");
            keywords.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
        }
        for key in
            ["items", "additionalProperties"].into_iter().filter(|key| !schema[key].is_null())
        {
            copy[key] = if schema[key].is_object() {
                self.inline(&schema[key], depth + 1)?
            } else {
                schema[key].clone()
            };
        }
        let is_opaque = copy["properties"].is_null() && copy["additionalProperties"].is_null();
        let has_type = copy["type"].is_string() || copy["x-kubernetes-int-or-string"] == true;
        if !has_type || (is_of_go && is_opaque && copy["type"] == "object") {
            copy[PRESERVE] = true.into();
        }
        Ok(copy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schemas_of_go_types_become_structural() {
        let to = |name: &str| json!({"allOf": [{"$ref": format!("#/components/schemas/{name}")}], "default": {}});
        let root = json!({
            "type": "object", "properties": {"metadata": to("ObjectMeta"), "spec": to("Spec")},
            "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Tree"}],
        });
        let fields = json!({"name": {"type": "string", "default": ""}, "size": to("Quantity"), "extra": to("Raw"), "child": to("Spec")});
        let schemas = json!({
            "Tree": root, "Spec": {"type": "object", "required": ["name"], "properties": fields, "x-kubernetes-unions": []},
            "Quantity": {"oneOf": [{"type": "string"}, {"type": "number"}]}, "Raw": {"type": "object"},
        });
        let resource = json!({"kind": "Tree", "namespaced": true});
        let served = Served {
            version: "v1".into(),
            resource,
            has_status: false,
            document: json!({"components": {"schemas": schemas}}),
        };
        let crd = definition("trees", "example.com", &[served]).unwrap().unwrap();
        let free_form = json!({"type": "object", PRESERVE: true});
        let expected = json!({"type": "object", "required": ["name"], "properties": {
            "name": {"type": "string"}, "size": {"x-kubernetes-int-or-string": true}, "extra": free_form, "child": free_form,
        }});
        assert_eq!(
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
            expected
        );
    }
}
