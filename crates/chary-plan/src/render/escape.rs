//! Characters that must not reach a terminal.

use std::borrow::Cow;

/// `text` on one line, with whatever could act on a terminal, or hide text in it, spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| match c {
        '\n' => r"\n".to_owned(),
        '\r' => r"\r".to_owned(),
        '\t' => r"\t".to_owned(),
        _ => code_point(c),
    })
}

pub(super) fn beyond_json(line: &str) -> Cow<'_, str> {
    escape(line, code_point)
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_hazard) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if is_hazard(c) { spell(c) } else { c.to_string() }).collect()
}

/// Controls, line separators, and the marks that reverse the direction of text.
fn is_hazard(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn code_point(c: char) -> String {
    format!("\\u{:04x}", u32::from(c))
}
