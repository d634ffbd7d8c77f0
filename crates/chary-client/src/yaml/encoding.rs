//! Bytes to text, as kubectl has it: UTF-8, unless a byte order mark says UTF-16.

use std::borrow::Cow;

use super::SyntaxError;

/// UTF-8 or, by its byte order mark, UTF-16.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, SyntaxError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // The YAML parser would take a zero for the end of the stream, and drop the rest.
    let is_bad = |c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    match text.split_once(is_bad) {
        None => Ok(text),
        Some((before, _)) => Err(SyntaxError::new(
            line_after(before.as_bytes()),
            "this is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8",
        )),
    }
}

/// The number of the line on which `before` ends.
pub(super) fn line_after(before: &[u8]) -> usize {
    before.iter().filter(|&&byte| byte == b'\n').count() + 1
}
