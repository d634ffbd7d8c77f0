//! Credentials outside Secrets, such as a password in `env` or in a ConfigMap's text, told by their name or shape.
//!
//! That is a guess, so they are masked only where a plan or a message shows them. To everything else, such as a
//! manifest's digest or `bundle get`, they are ordinary values.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{Path, SENSITIVE, Segment};

/// The mask of a credential within a text, if the text had another one before. Without it, a line whose only change is
/// masked would read as unchanged.
pub(crate) const CHANGED: &str = "(sensitive, changed)";

/// The endings of the names of credentials, in lower case and without separators.
const NAMES: [&str; 13] = [
    "accesskey",
    "apikey",
    "authpass",
    "clientsecret",
    "encryptionkey",
    "masterauth",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "pwd",
    "requirepass",
    "token",
];
/// Fields with these endings name a Secret or its key at least as often as they hold a credential.
const NAMES_OF_REFERENCES_TOO: [&str; 2] = ["secret", "secretkey"];
/// These fields decide what runs, who has access and what selects what, so a reviewer and the plan's effects must see
/// them. A schema only describes fields, in a great deal of prose.
const NEVER_MASKED: [&str; 10] = [
    "hostPath",
    "image",
    "labels",
    "managedFields",
    "matchLabels",
    "nodeSelector",
    "openAPIV3Schema",
    "resourceNames",
    "selector",
    "subjects",
];

/// The end of what may be a credential's name, and what separates that from a value.
static SETTING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = "(?i-u:pass(?:word|wd|phrase)?|pwd|token|secret|key|masterauth)";
    // The first alternative is for a `name` and `value` pair in embedded YAML or JSON. A bare colon separates nothing,
    // as it is that of a port or a tag.
    let assignment =
        r#"["']?,?[ \t\r\n]*"?value"?:[ \t]*|["']?[ \t]*=[ \t]*|["'][ \t]*:[ \t]*|[ \t]*:[ \t]+"#;
    let next_argument = r#"",[ \t\r\n]*|\n[ \t]*- |[ \t]+"#;
    Regex::new(&format!("{name}(?:({assignment})|({next_argument}))")).ok()
});

/// Credentials that their shape gives away: a URL's password, a private key, and an `Authorization` header's value,
/// which has a capital or a digit where a word of prose has none.
static SHAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let shapes = [
        r#"://[^ \t\r\n/:"']*:([^ \t\r\n/"']+)@"#,
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[ \t\r\n]*([^-]*[^- \t\r\n])",
        r"(?:Bearer|Basic) ([A-Za-z0-9][a-z_.~+/-]*[A-Z0-9][A-Za-z0-9_.~+/=-]*)",
    ];
    Regex::new(&shapes.join("|")).ok()
});

/// A string of a document, and the parts of it that are credentials.
struct Found<'a> {
    /// The string's path, from its last segment to its first.
    upwards: Vec<Segment>,
    text: &'a str,
    parts: Vec<Range<usize>>,
}

/// `document` with its credentials masked.
pub(crate) fn masked(document: Cow<'_, Value>) -> Cow<'_, Value> {
    masked_as("", document)
}

/// `value`, which stands at `path` of some document, with its credentials masked.
pub(crate) fn masked_at<'a>(path: &Path, value: &'a Value) -> Cow<'a, Value> {
    let is_field = |it: &Segment, name: &str| matches!(it, Segment::Field(it) if it == name);
    let name = match path.segments() {
        all if all.iter().any(|it| NEVER_MASKED.iter().any(|name| is_field(it, name))) => {
            return Cow::Borrowed(value);
        }
        [.., Segment::Key(key), last] if is_field(last, "value") => {
            key.iter().find(|(field, _)| field == "name").map_or("", |(_, name)| name)
        }
        [.., Segment::Field(name)] => name,
        _ => "",
    };
    masked_as(name, Cow::Borrowed(value))
}

fn masked_as<'a>(name: &str, mut value: Cow<'a, Value>) -> Cow<'a, Value> {
    let edit = |Found { upwards, text, parts }| {
        (Path::from_iter(upwards.into_iter().rev()), replaced(text, &parts, |_, _| SENSITIVE))
    };
    let edits: Vec<_> = find(name, &value).into_iter().map(edit).collect();
    for (path, text) in edits {
        path.get_mut(value.to_mut()).into_iter().for_each(|it| *it = text.as_str().into());
    }
    value
}

/// The text `after` with its credentials masked, and those marked as changed that are not as in `before`.
pub(crate) fn masked_since(before: &str, after: &str) -> String {
    let old: Vec<_> = in_text(before).into_iter().map(|part| &before[part]).collect();
    let (known, new) = (HashSet::<_>::from_iter(&old), in_text(after));
    replaced(after, &new, |index, credential| {
        let is_kept = if old.len() == new.len() {
            old[index] == credential
        } else {
            known.contains(&credential)
        };
        if is_kept { SENSITIVE } else { CHANGED }
    })
}

/// The credentials of `document`.
pub(crate) fn all_in(document: &Value) -> impl Iterator<Item = &str> {
    let of = |Found { text, parts, .. }| parts.into_iter().map(move |part| &text[part]);
    find("", document).into_iter().flat_map(of)
}

/// Whether `text` has a mask in the place of a credential, as a text that was copied from a plan has.
pub(crate) fn has_mask(text: &str) -> bool {
    const STAND_IN: &str = "StandInForACredential";
    let is_masked = || {
        let text = text.replace(SENSITIVE, STAND_IN);
        in_text(&text).into_iter().any(|part| &text[part] == STAND_IN)
    };
    text.contains(CHANGED) || text.contains(SENSITIVE) && is_masked()
}

fn replaced(
    text: &str,
    parts: &[Range<usize>],
    mask: impl Fn(usize, &str) -> &'static str,
) -> String {
    let (mut shown, mut done) = (String::new(), 0);
    for (index, part) in parts.iter().enumerate() {
        shown.extend([&text[done..part.start], mask(index, &text[part.clone()])]);
        done = part.end;
    }
    shown + &text[done..]
}

/// The strings with credentials in `value`, which goes by `name`.
fn find<'a>(name: &str, value: &'a Value) -> Vec<Found<'a>> {
    let below = |segment: &dyn Fn() -> Segment, name, child| {
        let mut found = find(name, child);
        found.iter_mut().for_each(|it| it.upwards.push(segment()));
        found
    };
    match value {
        Value::String(text) => {
            let is_whole = is_credential(name, text);
            let parts = if is_whole { Vec::from_iter(Some(0..text.len())) } else { in_text(text) };
            Vec::from_iter((!parts.is_empty()).then(|| Found { upwards: Vec::new(), text, parts }))
        }
        Value::Array(items) => {
            let flag_before = |index: usize| {
                let previous = items.get(index.checked_sub(1)?)?.as_str()?;
                (is_flag(previous) && !items[index].as_str()?.starts_with('-')).then_some(previous)
            };
            let of = |(index, item)| {
                below(&|| Segment::Index(index), flag_before(index).unwrap_or_default(), item)
            };
            items.iter().enumerate().flat_map(of).collect()
        }
        Value::Object(fields) => {
            let of = |(key, field): (&'a String, _)| {
                let name = value["name"].as_str().filter(|_| key == "value").unwrap_or(key);
                below(&|| Segment::Field(key.clone()), name, field)
            };
            let maskable = fields.iter().filter(|(key, _)| !NEVER_MASKED.contains(&key.as_str()));
            maskable.flat_map(of).collect()
        }
        _ => Vec::new(),
    }
}

/// The credentials within `text`, in order and apart from each other.
fn in_text(text: &str) -> Vec<Range<usize>> {
    let matches =
        SHAPES.iter().filter(|it| it.is_match(text)).flat_map(|it| it.captures_iter(text));
    let by_shape = matches.filter_map(|it| it.iter().skip(1).flatten().next());
    let by_shape = by_shape.filter(|it| !is_reference(it.as_str())).map(|it| it.range());
    let mut parts: Vec<_> = by_shape.chain(settings(text)).collect();
    parts.sort_by_key(|it| it.start);
    parts.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    parts
}

/// The values of the settings in `text` that have a credential's name, as in `password: x` or `--token x`.
fn settings(text: &str) -> Vec<Range<usize>> {
    let (mut parts, mut from) = (Vec::new(), 0);
    let regex = SETTING.as_ref().filter(|it| it.is_match(text));
    while let Some(found) = regex.and_then(|it| it.captures_at(text, from)) {
        let Some(separator) = found.get(1).or(found.get(2)) else { break };
        let before = text[..separator.start()].trim_end_matches(is_of_a_name);
        let (name, is_assignment) =
            (&text[before.len()..separator.start()], found.get(1).is_some());
        from = separator.end();
        let has_argument = is_flag(name) && !text[from..].trim_start_matches('"').starts_with('-');
        let is_set = is_assignment || has_argument || ["masterauth", "requirepass"].contains(&name);
        if !is_set || Name::of(name) == Name::Other {
            continue;
        }
        let above = before.trim_end_matches([' ', '\t', '-']);
        let value = if !above.is_empty() && !above.ends_with('\n') {
            value_at(text, from, &[' ', '\t', ',', ';', '&', '"', '\'', '}'])
        } else if has_argument || separator.as_str() == "=" {
            // A command goes on after the value.
            value_at(text, from, &[' ', '\t'])
        } else {
            let rest_of_line = value_at(text, from, &[]);
            block_after(text, &rest_of_line, before.len() - above.len()).unwrap_or(rest_of_line)
        };
        from = value.end;
        parts.extend(is_credential(name, &text[value.clone()]).then_some(value));
    }
    parts
}

/// The content of the YAML block that `header` opens, if it is the header of one. Its key has `indent`.
fn block_after(text: &str, header: &Range<usize>, indent: usize) -> Option<Range<usize>> {
    let is_header = ["|", "|-", "|+", ">", ">-", ">+"].contains(&text[header.clone()].trim_end());
    let rest = is_header.then(|| &text[header.end..])?;
    let is_inside =
        |line: &&str| line.trim().is_empty() || line.len() - line.trim_start().len() > indent;
    let block = &rest[..rest.split_inclusive('\n').take_while(is_inside).map(str::len).sum()];
    let start = header.end + block.len() - block.trim_start().len();
    Some(start..start + block.trim().len())
}

/// The value that begins at `start`: what is in its quotes, or else all before the line's end or one of `ends`.
fn value_at(text: &str, start: usize, ends: &[char]) -> Range<usize> {
    let quote = text[start..].chars().next().filter(|it| ['"', '\''].contains(it));
    let (start, mut is_escaped) = (start + usize::from(quote.is_some()), false);
    let length = text[start..].find(|c| {
        let is_end = quote.map_or(ends.contains(&c), |quote| c == quote && !is_escaped);
        is_escaped = c == '\\' && !is_escaped;
        is_end || c == '\n' || c == '\r'
    });
    start..length.map_or(text.len(), |length| start + length)
}

fn is_of_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

fn is_flag(word: &str) -> bool {
    word.starts_with("--") && word.chars().all(is_of_a_name)
}

/// What a name says of its value.
#[derive(PartialEq)]
enum Name {
    Credential,
    CredentialOrReference,
    Other,
}

impl Name {
    fn of(name: &str) -> Self {
        let ends_in = |ending: &&str| {
            let mut letters = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
            ending
                .bytes()
                .rev()
                .all(|it| letters.next().is_some_and(|c| c.eq_ignore_ascii_case(&it)))
        };
        let is_variable = || !name.bytes().any(|it| it.is_ascii_lowercase());
        let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
        if name.starts_with("checksum/") || name == "proxy_pass" {
            Self::Other
        } else if NAMES.iter().any(ends_in) || last_word.eq_ignore_ascii_case("pass") {
            Self::Credential
        } else if NAMES_OF_REFERENCES_TOO.iter().any(ends_in) {
            if is_variable() { Self::Credential } else { Self::CredentialOrReference }
        } else {
            Self::Other
        }
    }
}

fn is_credential(name: &str, value: &str) -> bool {
    let is_word = |it: &str| {
        it.len() < 16 && it.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    let is_words = || value.split(['-', '_', '.', '/']).all(is_word);
    let is_named_so = match Name::of(name) {
        Name::Credential => !(value.starts_with('/') && is_words()),
        Name::CredentialOrReference => !is_words(),
        Name::Other => false,
    };
    let is_switch = || ["true", "false", "null"].iter().any(|it| value.eq_ignore_ascii_case(it));
    is_named_so && value.contains(char::is_alphanumeric) && !is_switch() && !is_reference(value)
}

/// Whether `value` only says where a credential is, as a variable or a script's call does, or is a mask already.
fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
    let starts = ["$(", "${", "{{", "{vault:", "(sensitive", "(empty)", "(assigned on apply)"];
    let is_call = value.trim_start_matches(is_of_a_name).starts_with(['(', '['])
        && value.trim_end_matches([';', ',']).ends_with([')', ']']);
    starts.iter().any(|it| value.starts_with(it))
        || is_call
        || value.strip_prefix('$').is_some_and(is_variable)
}

#[cfg(test)]
mod tests;
