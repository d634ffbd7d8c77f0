//! Removing secrets from text that somebody else wrote, such as a server's error.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::SENSITIVE;

/// A shorter secret is replaced only as a whole word, or `1` would shred every message.
const DISTINCTIVE_LENGTH: usize = 6;

/// Known secrets, in each spelling that a server may echo. Like [`Doc`](crate::Doc), it cannot be printed.
#[derive(Clone, Default)]
pub struct Scrubber {
    spellings: BTreeSet<String>,
}

impl Scrubber {
    pub fn add(&mut self, secret: &str) {
        let decoded =
            BASE64_STANDARD.decode(secret).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        for text in [Some(secret), decoded.as_deref()].into_iter().flatten() {
            let quoted = Value::from(text).to_string();
            let escaped = quoted.get(1..quoted.len() - 1).unwrap_or_default();
            let (by_go, encoded) = (escaped_by_go(escaped), BASE64_STANDARD.encode(text));
            for spelling in [text, text.trim(), escaped, &by_go, &encoded] {
                if !spelling.trim().is_empty() {
                    self.spellings.insert(spelling.to_owned());
                }
            }
        }
    }

    /// Adds every scalar in `value`.
    pub fn add_value(&mut self, value: &Value) {
        match value {
            Value::Null => {}
            Value::String(text) => self.add(text),
            Value::Number(_) | Value::Bool(_) => self.add(&value.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(map) => map.values().for_each(|item| self.add_value(item)),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.spellings.extend(other.spellings);
    }

    pub fn scrub(&self, text: &str) -> String {
        let mut hidden = vec![false; text.len()];
        for secret in &self.spellings {
            for (start, _) in text.match_indices(secret.as_str()) {
                let end = start + secret.len();
                if secret.len() >= DISTINCTIVE_LENGTH || is_whole_word(text, start, end) {
                    hidden[start..end].fill(true);
                }
            }
        }
        let mut scrubbed = String::with_capacity(text.len());
        for (at, c) in text.char_indices() {
            if !hidden[at] {
                scrubbed.push(c);
            } else if at == 0 || !hidden[at - 1] {
                scrubbed.push_str(SENSITIVE);
            }
        }
        scrubbed
    }
}

/// An API server quotes a refused value with Go's JSON encoder, which also escapes what is special in HTML.
fn escaped_by_go(json: &str) -> String {
    let escape = |c| match c {
        '&' | '<' | '>' | '\u{2028}' | '\u{2029}' => format!("\\u{:04x}", u32::from(c)),
        c => c.into(),
    };
    json.chars().map(escape).collect()
}

fn is_whole_word(text: &str, start: usize, end: usize) -> bool {
    !text[..start].ends_with(char::is_alphanumeric)
        && !text[end..].starts_with(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_goes() {
        for (secret, text, expected) in [
            ("hunter22", "bad value: xhunter22x", "bad value: x(sensitive)x"),
            ("hunter22", "data: aHVudGVyMjI=", "data: (sensitive)"),
            ("aHVudGVyMjI=", "got hunter22", "got (sensitive)"),
            ("two\n\"lines\"", r#"got "two\n\"lines\"""#, r#"got "(sensitive)""#),
            ("db?a=1&b=<2>", r"got db?a=1\u0026b=\u003c2\u003e", "got (sensitive)"),
            ("123", "value 123 at line 1234", "value (sensitive) at line 1234"),
            ("", "untouched", "untouched"),
        ] {
            let mut scrubber = Scrubber::default();
            scrubber.add(secret);
            assert_eq!(scrubber.scrub(text), expected);
        }
    }
}
