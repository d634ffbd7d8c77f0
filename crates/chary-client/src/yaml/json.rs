//! A stream of JSON documents, one after the other.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::{Document, SyntaxError, encoding::line_after, scalar};

/// Checks that `text` is well-formed JSON, without building any value.
pub(super) fn validate(text: &str) -> Result<(), SyntaxError> {
    let mut stream = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    stream.try_for_each(|document| document.map(drop)).map_err(syntax_error)
}

pub(super) fn documents(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let mut stream = Deserializer::from_str(text).into_iter::<Value>();
    let mut documents = Vec::new();
    let (mut line, mut counted) = (1, 0);
    loop {
        let rest = text.get(stream.byte_offset()..).unwrap_or_default();
        let start = text.len() - rest.trim_start().len();
        line += line_after(text.as_bytes().get(counted..start).unwrap_or_default()) - 1;
        counted = start;

        let Some(parsed) = stream.next() else { return Ok(documents) };
        let mut value = parsed.map_err(syntax_error)?;
        normalise(&mut value);
        documents.push(Document { value, line, repeated_keys: Vec::new() });
    }
}

fn syntax_error(error: serde_json::Error) -> SyntaxError {
    SyntaxError::new(error.line(), format!("invalid JSON: {error}"))
}

/// Turns `1.0` into `1`, as kubectl does.
fn normalise(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalise),
        Value::Object(map) => map.values_mut().for_each(normalise),
        Value::Number(number) if number.is_f64() => {
            if let Some(normal) = number.as_f64().and_then(scalar::from_float) {
                *number = normal;
            }
        }
        _ => {}
    }
}
