//! Removing secrets from text that somebody else wrote, such as a server's error.

mod decoded;

use std::collections::BTreeSet;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use memchr::memmem;
use serde_json::Value;

use self::decoded::Decoded;
use crate::SENSITIVE;

/// A secret that is shorter than this is masked only where it is a whole word. Otherwise a secret such as `1` would
/// garble every message.
const DISTINCTIVE_LENGTH: usize = 6;

/// Removes known secrets from text, in each spelling that a server may echo. Like [`Doc`](crate::Doc), it cannot be
/// printed.
#[derive(Clone, Default)]
pub struct Scrubber {
    spellings: BTreeSet<Vec<u8>>,
}

impl Scrubber {
    pub fn add(&mut self, secret: &str) {
        let decoded =
            BASE64_STANDARD.decode(secret).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        for text in [Some(secret), decoded.as_deref()].into_iter().flatten() {
            let plain = [text.into(), text.trim().into(), text.replace(' ', "+")];
            let spellings = plain.into_iter().chain(in_base64(text));
            self.spellings.extend(spellings.filter(|_| !text.trim().is_empty()).map(Vec::from));
        }
    }

    /// Adds every scalar in `value`.
    pub fn add_value(&mut self, value: &Value) {
        self.add_values_up_to(usize::MAX, value);
    }

    /// As [`add_value`](Self::add_value), without the strings of more than `length` bytes.
    pub(crate) fn add_values_up_to(&mut self, length: usize, value: &Value) {
        match value {
            Value::String(text) if text.len() <= length => self.add(text),
            Value::Null | Value::String(_) => {}
            Value::Number(_) | Value::Bool(_) => self.add(&value.to_string()),
            Value::Array(items) => items.iter().for_each(|it| self.add_values_up_to(length, it)),
            Value::Object(map) => map.values().for_each(|it| self.add_values_up_to(length, it)),
        }
    }

    /// Whether `text` holds a known secret. A short one counts only as the whole text, since a port or a
    /// version is in many labels by chance.
    pub(crate) fn is_copied_in(&self, text: &str) -> bool {
        let holds_one = |it: Decoded| {
            self.find(&it.bytes)
                .any(|found| found.len() >= DISTINCTIVE_LENGTH || found.len() == it.bytes.len())
        };
        !self.spellings.is_empty() && Decoded::all_of(text).any(holds_one)
    }

    pub fn merge(&mut self, other: Self) {
        self.spellings.extend(other.spellings);
    }

    /// `text` without the known secrets, and without the user part of any URL.
    pub fn scrub(&self, text: &str) -> String {
        let mut hidden = vec![false; text.len()];
        user_parts(text).for_each(|part| hidden[part].fill(true));
        if !self.spellings.is_empty() {
            for decoded in Decoded::all_of(text) {
                self.find(&decoded.bytes).for_each(|it| hidden[decoded.source(it)].fill(true));
            }
        }
        // Masks that are already in the text are kept whole, even if a short secret such as `sit` is a part of
        // `(sensitive)`.
        text.match_indices(SENSITIVE).for_each(|(at, mask)| hidden[at..at + mask.len()].fill(true));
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

    fn find(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let of = |secret: &Vec<u8>| {
            let starts = memmem::find_iter(text, secret);
            starts.map(|start| start..start + secret.len()).collect::<Vec<_>>()
        };
        let is_whole_word = |found: &Range<usize>| {
            let neighbours = [text[..found.start].last(), text.get(found.end)];
            !neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric)
        };
        (self.candidates(text).into_iter().flat_map(of))
            .filter(move |found| found.len() >= DISTINCTIVE_LENGTH || is_whole_word(found))
    }

    /// The secret spellings whose first bytes occur in `text`. This filter avoids searching thousands of lines for each
    /// of thousands of secrets.
    fn candidates(&self, text: &[u8]) -> BTreeSet<&Vec<u8>> {
        let short = (1..DISTINCTIVE_LENGTH).flat_map(|length| text.windows(length));
        let long = text.windows(DISTINCTIVE_LENGTH).collect::<BTreeSet<_>>().into_iter().flat_map(
            |start| {
                self.spellings.range(start.to_vec()..).take_while(move |it| it.starts_with(start))
            },
        );
        short.filter_map(|it| self.spellings.get(it)).chain(long).collect()
    }
}

/// The base64 spellings of `secret`: by itself, and at each alignment inside a longer encoded text such as
/// `user:password`.
fn in_base64(secret: &str) -> impl Iterator<Item = String> {
    let engines = [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD];
    let alone = engines.clone().map(|engine| engine.encode(secret));
    let offsets = if secret.len() < DISTINCTIVE_LENGTH { 0..0 } else { 0..3 };
    let within = offsets.flat_map(move |offset: usize| {
        let digits = (offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6;
        let shifted = " ".repeat(offset) + secret;
        engines.clone().map(|engine| engine.encode(&shifted)[digits.clone()].to_owned())
    });
    [BASE64_STANDARD.encode(secret)].into_iter().chain(alone).chain(within)
}

/// The ranges of `text` between `://` and `@`, where a URL has its user name and password.
fn user_parts(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let authority = text[start..].split(|c: char| c.is_whitespace() || "/\"".contains(c));
        Some(start..start + authority.into_iter().next()?.rfind('@')?)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn scrubbed(secret: &str, text: &str) -> String {
        let mut scrubber = Scrubber::default();
        scrubber.add(secret);
        scrubber.scrub(text)
    }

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
            // Go's %q, and that once more inside JSON.
            ("a\u{a0}\x1b\x07\u{e0001}z", r#""a\u00a0\x1b\a\U000e0001z""#, r#""(sensitive)""#),
            ("pass\u{200b}word", r#"said \"pass\\u200bword\""#, r#"said \"(sensitive)\""#),
            ("key-🔑", r"got key-\ud83d\udd11.", "got (sensitive)."),
            (r"back\nslash", r"got back\\nslash", "got (sensitive)"),
            (
                "p@ss wörd",
                "?a=p%40ss+w%C3%B6rd&b=p%40ss%20w%c3%b6rd",
                "?a=(sensitive)&b=(sensitive)",
            ),
            ("hunter22", "Basic YWRtOmh1bnRlcjIy", "Basic YWRtOm(sensitive)"),
            ("", "at https://me:p@ss@db:1/a@b, or a@b", "at https://(sensitive)@db:1/a@b, or a@b"),
        ] {
            assert_eq!(scrubbed(secret, text), expected);
        }
    }

    proptest! {
        #[test]
        fn any_secret_goes_from_json_in_json(rest in ".{0,20}") {
            let secret = format!("canary{rest}");
            let twice = Value::from(Value::from(&*secret).to_string()).to_string();
            prop_assert!(!scrubbed(&secret, &twice).contains("canary"));
        }
    }
}
