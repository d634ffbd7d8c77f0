//! Which Secrets and ConfigMaps travel with a shared object.

use chary_api::sharing::{Direction, Related, RelatedKind};
use chary_plan::{Failure, Pattern};
use serde_json::Value;

const OBJECTS_NAME: &str = "{name}";

/// One entry of an export's `related`.
#[derive(Clone, PartialEq)]
pub struct Rule {
    pub kind: RelatedKind,
    pub direction: Direction,
    naming: Naming,
}

/// How a rule finds the name of a related Secret or ConfigMap: at a path in the object, or from a template.
#[derive(Clone, PartialEq)]
enum Naming {
    Path(Pattern),
    Template(String),
}

impl Rule {
    /// Parses one entry. An error message begins with `field`, the entry's path in the APIExport.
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

    /// Whether the name is in the object's status.
    pub fn reads_status(&self) -> bool {
        matches!(&self.naming, Naming::Path(pattern) if pattern.to_string().starts_with("status."))
    }

    /// The names of the Secrets or ConfigMaps that `object` refers to by this rule.
    pub fn names(&self, object: &Value) -> Vec<String> {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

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
