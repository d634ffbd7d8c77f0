//! Credentials within a text, such as a configuration file, a command or a URL.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{Name, is_credential, is_flag, is_of_a_name, is_reference};
use crate::SENSITIVE;

/// The mask of a credential that is new in a text. With the usual mask, a line whose only change is its credential would
/// read as unchanged.
const CHANGED: &str = "(sensitive, changed)";

/// The end of what may be a credential's name, and what separates the name from a value.
static SETTING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = "(?i-u:pass(?:word|wd|phrase)?|pwd|token|secret|key|masterauth)";
    // The first alternative is for a `name` and `value` pair in embedded YAML or JSON. A colon without a space or
    // a quote separates nothing, since such a colon introduces a port or a tag.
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

/// The text `after` with its credentials masked. A credential that `before` lacks is marked as changed.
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

/// Whether `text` has a mask in the place of a credential, as a text that was copied from a plan has.
pub(crate) fn has_mask(text: &str) -> bool {
    const STAND_IN: &str = "StandInForACredential";
    let is_masked = || {
        let text = text.replace(SENSITIVE, STAND_IN);
        in_text(&text).into_iter().any(|part| &text[part] == STAND_IN)
    };
    text.contains(CHANGED) || text.contains(SENSITIVE) && is_masked()
}

pub(super) fn replaced(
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

/// The credentials within `text`, in order and apart from each other.
pub(super) fn in_text(text: &str) -> Vec<Range<usize>> {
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
        let is_code = value.start == separator.end() && is_call(&text[value.clone()]);
        parts.extend((!is_code && is_credential(name, &text[value.clone()])).then_some(value));
    }
    parts
}

/// Whether an unquoted `value` is a script's call or lookup, such as `os.environ['TOKEN']`.
fn is_call(value: &str) -> bool {
    value.trim_start_matches(is_of_a_name).starts_with(['(', '['])
        && value.trim_end_matches([';', ',']).ends_with([')', ']'])
}

/// The content of the YAML block that `header` opens, whose key has `indent`. `None` for any other value.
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
