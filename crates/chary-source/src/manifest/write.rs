//! Resources as YAML that a person would write.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{SerializeError, ser_options};

/// Keys that say what a mapping is, and so come before the others.
const LEADING: [&str; 8] =
    ["apiVersion", "kind", "metadata", "name", "namespace", "type", "mode", "serviceAccountName"];

/// One document for each resource, separated by `---`.
pub fn to_yaml<'a>(
    resources: impl IntoIterator<Item = &'a Value>,
) -> Result<String, SerializeError> {
    let documents = resources.into_iter().map(|resource| {
        // Folding long lines makes them hard to search for and to edit.
        let options = ser_options! { folded_wrap_chars: 1 << 30 };
        serde_saphyr::to_string_with_options(&Ordered(resource), options)
    });
    Ok(documents.collect::<Result<Vec<_>, _>>()?.join("---\n"))
}

struct Ordered<'a>(&'a Value);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                fields.sort_by_key(|(key, _)| {
                    LEADING.iter().position(|leading| leading == key).unwrap_or(LEADING.len())
                });
                serializer.collect_map(fields.into_iter().map(|(key, value)| (key, Self(value))))
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Self)),
            scalar => scalar.serialize(serializer),
        }
    }
}
