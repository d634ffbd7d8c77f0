//! The characters that the YAML 1.1 parser of kubectl and the API server does not take as they are.

/// What the YAML 1.1 parser of kubectl and the API server does with a character that it does not take as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misread {
    AsLineBreak,
    Refused,
}

impl Misread {
    /// How kubectl's parser misreads `character` unless it is escaped. `None` if it reads it correctly.
    pub fn of(character: char) -> Option<Self> {
        match character {
            '\t' | '\n' | '\r' => None,
            '\u{85}' | '\u{2028}' | '\u{2029}' => Some(Self::AsLineBreak),
            '\u{fffe}' | '\u{ffff}' => Some(Self::Refused),
            _ => character.is_control().then_some(Self::Refused),
        }
    }
}

/// The first line of a YAML text that kubectl reads otherwise than Chary does, and how.
pub(super) fn first_misread(text: &str) -> Option<(usize, &'static str)> {
    let (offset, misread) =
        text.char_indices().find_map(|(offset, it)| Some((offset, Misread::of(it)?)))?;
    let warning = match misread {
        Misread::AsLineBreak => {
            "kubectl takes a Unicode separator here for a line break; \
             write it as \\uXXXX, in double quotes"
        }
        Misread::Refused => {
            "kubectl refuses a control character here; write it as \\uXXXX, in double quotes"
        }
    };
    Some((super::encoding::line_after(&text.as_bytes()[..offset]), warning))
}
