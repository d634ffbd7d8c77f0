//! Bytes to text: UTF-8, or the UTF-16 that Windows PowerShell writes.

use std::borrow::Cow;

use super::Flaw;

const BOM: char = '\u{feff}';

pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Flaw> {
    // A manifest starts with ASCII, so a zero byte gives UTF-16 away even without a mark.
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => Cow::Owned(utf16(bytes, u16::from_le_bytes)?),
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => Cow::Owned(utf16(bytes, u16::from_be_bytes)?),
        _ => Cow::Borrowed(str::from_utf8(bytes).map_err(|error| {
            not_text(line_after(bytes.get(..error.valid_up_to()).unwrap_or_default()))
        })?),
    };
    // The parser would take a zero for the end of the stream, and drop the rest.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(not_text(line_after(before.as_bytes())));
    }
    if !text.contains(BOM) {
        return Ok(text);
    }
    // Files joined with `cat` have a mark at the start of each.
    Ok(text.split_inclusive('\n').map(|line| line.trim_start_matches(BOM)).collect())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Flaw> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| not_text(line_after(text.as_bytes())))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(not_text(line_after(text.as_bytes()))) }
}

/// The number of the line on which `before` ends.
pub(super) fn line_after(before: &[u8]) -> usize {
    before.iter().filter(|&&byte| byte == b'\n').count() + 1
}

fn not_text(line: usize) -> Flaw {
    Flaw::new(line, "this is neither UTF-8 nor UTF-16 text; save the file as UTF-8")
}
