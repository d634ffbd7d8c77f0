//! A stream of YAML documents, built from the parser's events.
//!
//! A serde deserializer would read scalars, keys and merges differently from kubectl, and would
//! quote the input in its errors.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, Tag, options};

use super::{Document, MAX_DEPTH, SyntaxError, scalar};

/// `text` is within the [limits](super::limits), or else is small and has no anchors.
pub(super) fn documents(text: &str) -> Result<Vec<Document>, SyntaxError> {
    let mut builder = Builder::default();
    for_each_event(text, |event, line| builder.take(event, line))?;
    Ok(builder.documents)
}

/// Gives `take` each of the parser's events, with its line.
pub(super) fn for_each_event(
    text: &str,
    mut take: impl FnMut(Event<'_>, usize) -> Result<(), SyntaxError>,
) -> Result<(), SyntaxError> {
    // Any document may start with a byte order mark, as files joined with `cat` do.
    let unmarked = text.contains("\n\u{feff}").then(|| text.replace("\n\u{feff}", "\n"));
    let text = unmarked.as_deref().unwrap_or(text);
    for event in Parser::new_from_str_with_options(text, options! { emit_comments: false }) {
        let (event, span) = event.map_err(|error| {
            let (line, cause) = (error.marker().line(), error.info());
            if cause.contains("recursion limit") {
                return SyntaxError::too_deep(line);
            }
            // The rest of the parser's message quotes a character of the input, which may be secret, so it is cut off.
            let cause = cause.split(": `").next().unwrap_or_default();
            SyntaxError::new(line, format!("invalid YAML: {cause}"))
        })?;
        take(event, span.start.line())?;
    }
    Ok(())
}

#[derive(Default)]
struct Builder {
    documents: Vec<Document>,
    open: Vec<Open>,
    anchors: HashMap<usize, Value>,
    repeated_keys: Vec<usize>,
}

/// A collection whose end is still to come.
struct Open {
    content: Content,
    anchor: usize,
    line: usize,
}

enum Content {
    Sequence(Vec<Value>),
    Mapping { fields: Map<String, Value>, key: Option<Key>, merged: HashSet<String> },
}

enum Key {
    Name(String),
    Merge,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, line: usize) -> Result<(), SyntaxError> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if style.is_plain()
                    && value == "<<"
                    && let Some(Open { content: Content::Mapping { key: key @ None, .. }, .. }) =
                        self.open.last_mut()
                {
                    *key = Some(Key::Merge);
                    return Ok(());
                }
                let value = typed(&value, style.is_plain(), tag.as_deref())
                    .map_err(|cause| SyntaxError::new(line, cause))?;
                self.finish(value, anchor_id, line)
            }
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(&anchor_id).cloned();
                self.place(value.ok_or_else(|| SyntaxError::cyclic(line))?, line)
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. }
                if self.open.len() == MAX_DEPTH =>
            {
                Err(SyntaxError::too_deep(line))
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.open.push(Open {
                    content: Content::Sequence(Vec::new()),
                    anchor: anchor_id,
                    line,
                });
                Ok(())
            }
            Event::MappingStart { anchor_id, .. } => {
                let (fields, merged) = (Map::new(), HashSet::new());
                let content = Content::Mapping { fields, key: None, merged };
                self.open.push(Open { content, anchor: anchor_id, line });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { content, anchor, line }) = self.open.pop() else { return Ok(()) };
                let value = match content {
                    Content::Sequence(items) => Value::Array(items),
                    Content::Mapping { fields, .. } => Value::Object(fields),
                };
                self.finish(value, anchor, line)
            }
            _ => Ok(()),
        }
    }

    fn finish(&mut self, value: Value, anchor: usize, line: usize) -> Result<(), SyntaxError> {
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        self.place(value, line)
    }

    /// Puts a finished value into the collection around it.
    fn place(&mut self, value: Value, line: usize) -> Result<(), SyntaxError> {
        let is_top_level = self.open.len() == 1;
        match self.open.last_mut().map(|open| &mut open.content) {
            None => {
                let repeated_keys = std::mem::take(&mut self.repeated_keys);
                self.documents.push(Document { value, line, repeated_keys });
            }
            Some(Content::Sequence(items)) => items.push(value),
            Some(Content::Mapping { fields, key, merged }) => match key.take() {
                None => {
                    let name = key_name(value).map_err(|cause| SyntaxError::new(line, cause))?;
                    if fields.contains_key(&name) && !merged.remove(&name) {
                        if is_top_level && matches!(name.as_str(), "apiVersion" | "kind") {
                            let cause = format!("a second `{name}`; is a `---` missing above it?");
                            return Err(SyntaxError::new(line, cause));
                        }
                        self.repeated_keys.push(line);
                    }
                    *key = Some(Key::Name(name));
                }
                Some(Key::Name(name)) => {
                    fields.insert(name, value);
                }
                Some(Key::Merge) => {
                    let incoming = merge_sources(value).ok_or_else(|| {
                        SyntaxError::new(line, "`<<` takes a mapping, or a list of mappings")
                    })?;
                    merged.extend(incoming.keys().cloned());
                    fields.extend(incoming);
                }
            },
        }
        Ok(())
    }
}

fn typed(text: &str, is_plain: bool, tag: Option<&Tag>) -> Result<Value, &'static str> {
    let resolved = || scalar::resolve(text).ok_or("JSON has no such number; put it in quotes");
    match tag {
        None if is_plain => resolved(),
        Some(tag) if tag.suffix() == "binary" => BASE64_STANDARD
            .decode(text.split_whitespace().collect::<String>())
            .map(|bytes| String::from_utf8_lossy(&bytes).into())
            .map_err(|_| "a `!!binary` value must be base64"),
        Some(tag) if matches!(tag.core_suffix(), Some("bool" | "float" | "int" | "null")) => {
            resolved()
        }
        _ => Ok(text.into()),
    }
}

fn key_name(key: Value) -> Result<String, &'static str> {
    match key {
        Value::String(name) => Ok(name),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        Value::Null => Err("a key is empty or null; put it in quotes"),
        Value::Array(_) | Value::Object(_) => {
            Err("a key must be text; if this is a template's `{{ … }}`, render it first")
        }
    }
}

/// The fields that `<<` brings in. Of several mappings, the first wins.
fn merge_sources(value: Value) -> Option<Map<String, Value>> {
    let sources = if let Value::Array(sources) = value { sources } else { vec![value] };
    let mut merged = Map::new();
    for source in sources.into_iter().rev() {
        let Value::Object(fields) = source else { return None };
        merged.extend(fields);
    }
    Some(merged)
}
