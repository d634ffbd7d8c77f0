//! Shortening text. Whatever is cut says so, since a reader may approve what they think is all.

/// The bytes that [`truncate`] keeps free for the [`cut_mark`].
const MARK_BYTES: usize = 32;

/// The text that is shown in place of so many characters that were cut.
pub fn cut_mark(characters: usize) -> String {
    format!("[{characters} characters cut]")
}

/// At most `limit` bytes of `text`.
pub fn truncate(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let (kept, rest) = text.split_at(text.floor_char_boundary(limit.saturating_sub(MARK_BYTES)));
    format!("{kept}...{}", cut_mark(rest.chars().count()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_cut_is_counted() {
        assert_eq!(truncate(&"é".repeat(20), 40), "é".repeat(20));
        assert_eq!(truncate(&"é".repeat(20), 39), "ééé...[17 characters cut]");
    }
}
