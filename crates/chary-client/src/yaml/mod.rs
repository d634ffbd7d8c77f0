//! YAML and JSON as kubectl and the API server read them, down to the meaning of `0644` and `on`.
//!
//! No error quotes the input, because any line of it may be a secret.

mod characters;
mod encoding;
mod json;
mod limits;
mod parser;
mod scalar;

use std::borrow::Cow;

use serde_json::Value;

pub use self::characters::Misread;
pub use self::encoding::decode;
pub use self::limits::memory_to_check;

/// The deepest nesting of one document. The largest CRDs reach about half of it.
pub const MAX_DEPTH: usize = 100;

/// A text of one or more documents, which is known to be within the limits.
pub struct Stream<'a> {
    text: Cow<'a, str>,
    syntax: Syntax,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Syntax {
    Json,
    Yaml,
}

pub struct Document {
    pub value: Value,
    pub line: usize,
    /// The lines of keys that their mapping already had.
    pub repeated_keys: Vec<usize>,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SyntaxError {
    pub line: usize,
    pub cause: String,
}

impl<'a> Stream<'a> {
    /// `input_bytes` is the size of all the streams that will be held in memory together.
    pub fn check(file: &str, bytes: &'a [u8], input_bytes: usize) -> Result<Self, SyntaxError> {
        let text = encoding::decode(bytes)?;
        let as_yaml = || limits::check_yaml(&text).map(|_| Syntax::Yaml);
        let syntax = if text.trim_start().starts_with('{') {
            match json::validate(&text) {
                Ok(()) => limits::check_json(&text).map(|()| Syntax::Json)?,
                // A text that starts with a brace but is not JSON may still be YAML in flow style.
                Err(as_json) => {
                    as_yaml().map_err(|it| if file.ends_with(".json") { as_json } else { it })?
                }
            }
        } else if limits::is_harmless(&text, input_bytes) {
            Syntax::Yaml
        } else {
            as_yaml()?
        };
        Ok(Self { text, syntax })
    }

    /// About how much memory the documents will take.
    pub fn parsed_size(&self) -> Result<usize, SyntaxError> {
        match self.syntax {
            Syntax::Json => Ok(chary_plan::json::parsed_size(&self.text)),
            Syntax::Yaml => limits::check_yaml(&self.text),
        }
    }

    pub fn documents(&self) -> Result<Vec<Document>, SyntaxError> {
        match self.syntax {
            Syntax::Json => json::documents(&self.text),
            Syntax::Yaml => parser::documents(&self.text),
        }
    }

    /// The line of the first character that kubectl would misread, and a warning about it.
    pub fn first_misread(&self) -> Option<(usize, &'static str)> {
        (self.syntax == Syntax::Yaml).then(|| characters::first_misread(&self.text))?
    }
}

/// The documents of a text that holds no resources, such as a kubeconfig.
pub(crate) fn values(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let documents = Stream::check("", bytes, bytes.len()).and_then(|it| it.documents());
    Ok(documents.map_err(|error| error.to_string())?.into_iter().map(|it| it.value).collect())
}

impl SyntaxError {
    fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }

    fn too_deep(line: usize) -> Self {
        Self::new(line, format!("nested deeper than the limit of {MAX_DEPTH} levels"))
    }

    fn cyclic(line: usize) -> Self {
        Self::new(line, "this alias is inside the value that it names")
    }
}
