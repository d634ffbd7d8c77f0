//! The body of a server-side apply. The server reads it as YAML 1.1, which misreads some valid JSON.

use std::fmt::Write;

use serde_json::Value;

use crate::yaml::Misread;

/// The longest mapping key, quotes and escapes included, that YAML accepts without a leading `?`.
pub const LONGEST_IMPLICIT_KEY: usize = 1024;

/// `value` in a spelling that the server reads back unchanged. It is JSON too, unless a key is very long.
pub(crate) fn encode(value: &Value) -> String {
    let mut text = String::new();
    write_value(value, &mut text);
    text
}

fn write_value(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.extend((index > 0).then_some(','));
                write_value(item, text);
            }
            text.push(']');
        }
        Value::Object(fields) => {
            text.push('{');
            for (index, (key, item)) in fields.iter().enumerate() {
                text.extend((index > 0).then_some(','));
                let start = text.len();
                write_string(key, text);
                if text.len() - start > LONGEST_IMPLICIT_KEY {
                    text.insert_str(start, "? ");
                }
                text.push(':');
                write_value(item, text);
            }
            text.push('}');
        }
        Value::String(string) => write_string(string, text),
        scalar => text.push_str(&scalar.to_string()),
    }
}

fn write_string(string: &str, text: &mut String) {
    text.push('"');
    for character in string.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            '\n' => text.push_str("\\n"),
            '\r' => text.push_str("\\r"),
            '\t' => text.push_str("\\t"),
            // Writing to a String cannot fail.
            _ if Misread::of(character).is_some() => {
                _ = write!(text, "\\u{:04x}", u32::from(character));
            }
            _ => text.push(character),
        }
    }
    text.push('"');
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_body_is_json_with_nothing_that_yaml_misreads() {
        let text: String = ('\0'..='\u{10fff}').collect();
        let value = json!({"k\u{85}": [text, 1.5, null, true, {}, []]});
        let body = encode(&value);
        assert_eq!(body.chars().find_map(Misread::of), None);
        assert_eq!(serde_json::from_str::<Value>(&body).unwrap(), value);
    }
}
