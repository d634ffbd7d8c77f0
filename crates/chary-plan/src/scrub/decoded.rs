//! Text with its escapes undone. Quoting a secret in every way that servers do would miss some; reading
//! their text back does not.

use std::ops::Range;

/// How many levels of quoting are undone. A message may quote another message, which quotes a value.
const QUOTING_DEPTH: usize = 3;

/// Decodes the escape sequence at the start of some text. It returns the decoded bytes and the sequence's length.
type Escape = fn(&[u8]) -> Option<(Vec<u8>, usize)>;

pub(super) struct Decoded {
    pub bytes: Vec<u8>,
    /// Where in the original text each byte came from.
    sources: Vec<Range<usize>>,
}

impl Decoded {
    /// `text` as it is, unquoted up to three times, and each of these percent-decoded.
    pub(super) fn all_of(text: &str) -> impl Iterator<Item = Self> {
        let sources = (0..text.len()).map(|at| at..at + 1).collect();
        let unquoted = std::iter::successors(Some(Self { bytes: text.into(), sources }), |it| {
            it.undo(backslash)
        });
        unquoted.take(QUOTING_DEPTH + 1).flat_map(|it| it.undo(percent).into_iter().chain([it]))
    }

    /// The range of the original text that the decoded `bytes` came from.
    pub(super) fn source(&self, bytes: Range<usize>) -> Range<usize> {
        let sources = &self.sources[bytes];
        sources.first().zip(sources.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// This text with each `escape` decoded. `None` if it has no such escape.
    fn undo(&self, escape: Escape) -> Option<Self> {
        let (mut next, mut at) = (Self { bytes: Vec::new(), sources: Vec::new() }, 0);
        while let rest @ [first, ..] = &self.bytes[at..] {
            let (bytes, length) = escape(rest).unwrap_or_else(|| (vec![*first], 1));
            next.sources.extend(bytes.iter().map(|_| self.source(at..at + length)));
            next.bytes.extend(bytes);
            at += length;
        }
        (next.bytes.len() < self.bytes.len()).then_some(next)
    }
}

/// Decodes a backslash escape of JSON, or of Go's `%q`.
fn backslash(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let character = |c: char, length| Some((c.to_string().into_bytes(), length));
    let [b'\\', letter, digits @ ..] = text else { return None };
    match letter {
        b'x' => Some((hex::decode(digits.get(..2)?).ok()?, 4)),
        b'U' => character(char::from_u32(u32::from_be_bytes(hex_bytes(digits)?))?, 10),
        b'u' => {
            let unit = |text: &[u8]| hex_bytes(text.strip_prefix(br"\u")?).map(u16::from_be_bytes);
            let units = text.chunks(6).map_while(unit);
            let c = char::decode_utf16(units).next()?.ok()?;
            character(c, 6 * c.len_utf16())
        }
        _ => {
            let position = br#"abfnrtv\"'/"#.iter().position(|it| it == letter)?;
            Some((vec![b"\x07\x08\x0c\n\r\t\x0b\\\"'/"[position]], 2))
        }
    }
}

fn percent(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    hex_bytes::<1>(text.strip_prefix(b"%")?).map(|byte| (byte.into(), 3))
}

fn hex_bytes<const N: usize>(digits: &[u8]) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(digits.get(..2 * N)?, &mut bytes).ok().map(|()| bytes)
}
