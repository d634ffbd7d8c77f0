//! The vault entity's schema. Written apart from Chary's own rules, so that each checks the other.

use serde_json::{Map, Value, json};

use super::{Edition, error::Error};

const FIELDS: [&str; 8] =
    ["id", "prefix", "name", "description", "config", "tags", "created_at", "updated_at"];

pub struct Backend {
    name: &'static str,
    fields: &'static [Field],
}

struct Field {
    name: &'static str,
    default: Option<&'static str>,
    accepts: fn(&str) -> bool,
}

const BACKENDS: &[Backend] = &[
    Backend {
        name: "env",
        fields: &[Field { name: "prefix", default: None, accepts: is_variable_prefix }],
    },
    Backend {
        name: "hcv",
        fields: &[
            Field { name: "host", default: None, accepts: |_| true },
            Field { name: "mount", default: Some("secret"), accepts: |_| true },
            Field {
                name: "protocol",
                default: Some("http"),
                accepts: |text| matches!(text, "http" | "https"),
            },
            Field { name: "token", default: None, accepts: |_| true },
        ],
    },
];

impl Edition {
    fn backends(&self) -> &'static [Backend] {
        match self {
            Self::Community => &BACKENDS[..1],
            Self::Enterprise { .. } => BACKENDS,
        }
    }

    pub(super) fn backend(&self, name: &str) -> Option<&'static Backend> {
        self.backends().iter().find(|backend| backend.name == name)
    }
}

impl Backend {
    /// The answer to `GET /schemas/vaults/{backend}`.
    pub fn describe(&self) -> Value {
        let describe = |field: &Field| match field.default {
            Some(default) => json!({field.name: {"type": "string", "default": default}}),
            None => json!({field.name: {"type": "string"}}),
        };
        let mut fields: Vec<_> = self.fields.iter().map(describe).collect();
        if self.name == "hcv" {
            let replica = json!({"type": "record", "fields": [{"host": {"type": "string"}}, {"port": {"type": "integer", "default": 8200}}, {"zone": {"type": "string"}}]});
            fields.extend([
                json!({"replicas": {"type": "array", "elements": replica}}),
                json!({"scopes": {"type": "set", "elements": {"type": "string"}}}),
                json!({"ttl": {"type": "number"}}),
            ]);
        }
        json!({"fields": [{"config": {"type": "record", "required": true, "fields": fields}}]})
    }

    /// Fills in the defaults, and returns what is wrong by key.
    fn complete(&self, config: &mut Map<String, Value>) -> Map<String, Value> {
        let is_structured = |key: &str| self.name == "hcv" && STRUCTURED.contains(&key);
        let mut violations = unknown_fields(config, |key| {
            is_structured(key) || self.fields.iter().any(|field| field.name == key)
        });
        complete_structured(config);
        for field in self.fields {
            let value = config.entry(field.name).or_insert_with(|| field.default.into());
            if let Err(reason) = optional(value, |text| matching(text, field.accepts)) {
                violations.insert(field.name.into(), reason);
            }
        }
        violations
    }
}

/// Fields that the stand-in adds to `hcv`, to show what Kong does to records in a list, to a set and to a number.
const STRUCTURED: [&str; 3] = ["replicas", "scopes", "ttl"];

fn complete_structured(config: &mut Map<String, Value>) {
    for (name, value) in config {
        match (name.as_str(), value) {
            ("replicas", Value::Array(replicas)) => {
                for replica in replicas.iter_mut().filter_map(Value::as_object_mut) {
                    replica.entry("port").or_insert(8200.into());
                    replica.entry("zone").or_insert(Value::Null);
                }
            }
            ("scopes", Value::Array(scopes)) => drop_repeats(scopes),
            ("ttl", ttl @ Value::Number(_)) => *ttl = ttl.as_f64().into(),
            _ => {}
        }
    }
}

fn drop_repeats(items: &mut Vec<Value>) {
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
}

/// The vault as Kong would store it: checked, with defaults, and with null for whatever is unset.
pub fn validate(vault: Value, edition: &Edition) -> Result<Value, Error> {
    let Value::Object(mut vault) = vault else { unreachable!("bodies are parsed as objects") };
    let mut violations = unknown_fields(&vault, |key| FIELDS.contains(&key));
    vault.entry("config").or_insert_with(|| json!({}));
    for field in FIELDS {
        vault.entry(field).or_insert(Value::Null);
    }

    let backend = vault["name"].as_str().and_then(|name| edition.backend(name));
    let installed =
        |name: &str| backend.map(drop).ok_or_else(|| format!("vault '{name}' is not installed"));
    let checks = [
        (
            "id",
            optional(&vault["id"], |id| {
                is_uuid(id).then_some(()).ok_or_else(|| "expected a valid UUID".into())
            }),
        ),
        ("prefix", required(&vault["prefix"], |prefix| check_prefix(prefix, edition))),
        ("name", required(&vault["name"], installed)),
        ("description", optional(&vault["description"], |_| Ok(()))),
        ("config", complete_config(&mut vault["config"], backend)),
        ("tags", dedup_tags(&mut vault["tags"])),
    ];
    violations.extend(
        checks.into_iter().filter_map(|(field, check)| Some((field.to_owned(), check.err()?))),
    );
    if violations.is_empty() { Ok(vault.into()) } else { Err(Error::schema_violation(violations)) }
}

pub fn check_prefix(prefix: &str, edition: &Edition) -> Result<(), String> {
    matching(prefix, |prefix| {
        let inner = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        matches!(prefix.as_bytes(), [b'a'..=b'z', middle @ .., b'a'..=b'z' | b'0'..=b'9'] if middle.iter().all(inner))
    })?;
    if edition.backend(prefix).is_some() {
        let reserved: Vec<_> = edition.backends().iter().map(|backend| backend.name).collect();
        return Err(format!("must not be one of: {}", reserved.join(", ")));
    }
    Ok(())
}

pub fn is_uuid(text: &str) -> bool {
    text.parse::<uuid::fmt::Hyphenated>().is_ok()
}

fn is_variable_prefix(text: &str) -> bool {
    !text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn complete_config(config: &mut Value, backend: Option<&Backend>) -> Result<(), Value> {
    let violations = match config {
        Value::Null => return Err("required field missing".into()),
        Value::Object(config) => {
            backend.map(|backend| backend.complete(config)).unwrap_or_default()
        }
        _ => return Err("expected a record".into()),
    };
    if violations.is_empty() { Ok(()) } else { Err(violations.into()) }
}

fn dedup_tags(tags: &mut Value) -> Result<(), Value> {
    let tags = match tags {
        Value::Null => return Ok(()),
        Value::Array(tags) => tags,
        _ => return Err("expected a set".into()),
    };
    let legal = |tag: &str| !tag.contains(|c: char| c.is_ascii_control() || ",/".contains(c));
    let reasons: Vec<_> =
        tags.iter().map(|tag| required(tag, |tag| matching(tag, legal)).err()).collect();
    if reasons.iter().any(Option::is_some) {
        return Err(reasons.into());
    }
    drop_repeats(tags);
    Ok(())
}

fn unknown_fields(object: &Map<String, Value>, known: impl Fn(&str) -> bool) -> Map<String, Value> {
    object
        .keys()
        .filter(|key| !known(key))
        .map(|key| (key.clone(), "unknown field".into()))
        .collect()
}

/// Like Kong, this echoes the value that it refuses.
fn matching(text: &str, accepts: impl Fn(&str) -> bool) -> Result<(), String> {
    if accepts(text) { Ok(()) } else { Err(format!("invalid value: {text}")) }
}

fn optional(value: &Value, check: impl Fn(&str) -> Result<(), String>) -> Result<(), Value> {
    if value.is_null() { Ok(()) } else { required(value, check) }
}

fn required(value: &Value, check: impl Fn(&str) -> Result<(), String>) -> Result<(), Value> {
    match value {
        Value::Null => Err("required field missing".into()),
        Value::String(text) if text.is_empty() => Err("length must be at least 1".into()),
        Value::String(text) => check(text).map_err(Value::from),
        _ => Err("expected a string".into()),
    }
}
