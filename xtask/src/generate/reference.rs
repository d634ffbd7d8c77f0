//! A kind's field reference, as Markdown.

use serde_json::Value;
use testbed::{items, text};

/// Takes the `spec` of a CRD.
pub fn page(crd: &Value) -> String {
    let (names, version) = (&crd["names"], &crd["versions"][0]);
    let schema = &version["schema"]["openAPIV3Schema"];
    let mut page = format!(
        "# {}\n\n{}\n\n| API version | Scope | Short name |\n|---|---|---|\n| `{}/{}` | {} | {} |\n",
        text(&names["kind"]),
        text(&schema["description"]),
        text(&crd["group"]),
        text(&version["name"]),
        text(&crd["scope"]),
        codes(&names["shortNames"]),
    );

    let mut rules = rule_rows("", schema);
    for part in ["spec", "status"] {
        let Some(schema) = schema["properties"].get(part) else { continue };
        rules += &rule_rows(part, schema);
        page += &format!(
            "\n## {part}\n\n| Field | Type | Default | Description |\n|---|---|---|---|\n"
        );
        for field in fields("", schema) {
            page += &field.row();
            rules += &rule_rows(&format!("{part}.{}", field.path), field.schema);
        }
    }
    if !rules.is_empty() {
        page += &format!(
            "\n## Rules\n\nThe API server enforces these.\n\n| At | Rule |\n|---|---|\n{rules}"
        );
    }
    page
}

struct Field<'a> {
    path: String,
    schema: &'a Value,
    required: bool,
}

/// Every field below `parent`, each followed by its own.
fn fields<'a>(prefix: &str, parent: &'a Value) -> Vec<Field<'a>> {
    let mut all = Vec::new();
    for (name, schema) in parent["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        let children = match schema.get("items") {
            Some(item) => fields(&format!("{path}[]."), item),
            None => fields(&format!("{path}."), schema),
        };
        let required = items(&parent["required"]).iter().any(|required| required == name);
        all.push(Field { path, schema, required });
        all.extend(children);
    }
    all
}

impl Field<'_> {
    fn row(&self) -> String {
        let default = match self.schema.get("default") {
            Some(value) => code(value),
            None if self.required => "required".into(),
            None => String::new(),
        };
        let description = cell(text(&self.schema["description"]));
        format!("| `{}` | {} | {default} | {description} |\n", self.path, type_name(self.schema))
    }
}

fn type_name(schema: &Value) -> String {
    if let Some(values) = schema.get("enum") {
        codes(values)
    } else if let Some(item) = schema.get("items") {
        format!("list of {}", type_name(item))
    } else if schema["additionalProperties"].is_object() {
        format!("map of {}", type_name(&schema["additionalProperties"]))
    } else if schema["x-kubernetes-int-or-string"] == true {
        "integer or string".into()
    } else {
        schema["type"].as_str().unwrap_or("any").into()
    }
}

fn rule_rows(path: &str, schema: &Value) -> String {
    let at = if path.is_empty() { "the resource".into() } else { format!("`{path}`") };
    let rules = [schema, &schema["items"]].map(|schema| items(&schema["x-kubernetes-validations"]));
    let row = |rule: &Value| {
        let words = rule["message"].as_str().map_or_else(|| code(&rule["rule"]), cell);
        format!("| {at} | {words} |\n")
    };
    rules.into_iter().flatten().map(row).collect()
}

fn codes(values: &Value) -> String {
    let values = items(values).iter().filter(|value| !value.is_null());
    values.map(code).collect::<Vec<_>>().join(", ")
}

fn code(value: &Value) -> String {
    let literal = value.as_str().filter(|text| !text.is_empty());
    format!("`{}`", cell(&literal.map_or_else(|| value.to_string(), String::from)))
}

fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}

#[test]
fn nested_fields_and_their_rules_get_a_row_each() {
    let port = serde_json::json!({"type": "object", "required": ["number"], "properties": {
        "number": {"type": "integer", "description": "One\nor | two."},
        "protocol": {"enum": ["TCP", "UDP", null], "default": "TCP",
                     "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is fixed"}]},
    }});
    let spec = serde_json::json!({"properties": {"ports": {"type": "array", "items": port}}});
    let schema = serde_json::json!({"openAPIV3Schema": {"properties": {"spec": spec}}});
    let page = page(&serde_json::json!({"versions": [{"schema": schema}]}));
    for row in [
        "| `ports` | list of object |  |  |",
        "| `ports[].number` | integer | required | One or \\| two. |",
        "| `ports[].protocol` | `TCP`, `UDP` | `TCP` |  |",
        "| `spec.ports[].protocol` | is fixed |",
    ] {
        assert!(page.lines().any(|line| line == row), "no {row} in\n{page}");
    }
}
