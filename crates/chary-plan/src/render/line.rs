//! One line of a report, before it has a format.

use std::fmt;

use super::printable;
use crate::Op;

/// A list of names goes on in the next line after this many bytes.
const LIST_WIDTH: usize = 140;

/// One line of a report. Its text is escaped, and so is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub(super) sign: Sign,
    pub(super) depth: usize,
    pub(super) text: String,
}

/// What a line of a report stands for, which decides its marker and its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Add,
    Remove,
    Replace,
    Blocked,
    Warning,
    /// Text that stays as it is.
    Context,
    Remark,
}

impl Sign {
    pub(super) fn symbol(self) -> char {
        match self {
            Self::Add => '+',
            Self::Remove => '-',
            Self::Replace => '~',
            Self::Blocked | Self::Warning => '!',
            Self::Context => ' ',
            Self::Remark => '#',
        }
    }
}

impl From<Op> for Sign {
    fn from(op: Op) -> Self {
        match op {
            Op::Add => Self::Add,
            Op::Remove => Self::Remove,
            Op::Replace => Self::Replace,
        }
    }
}

impl Line {
    pub fn new(sign: Sign, text: &str) -> Self {
        Self::nested(sign, 0, text)
    }

    /// `path: before -> after (owned by helm)`, with whichever of these there are.
    pub fn field(
        sign: Sign,
        path: impl fmt::Display,
        values: &[String],
        owners: &[String],
    ) -> Self {
        let mut text = format!("{path}:");
        if !values.is_empty() {
            text += &format!(" {}", values.join(" -> "));
        }
        if !owners.is_empty() {
            text += &format!(" (owned by {})", owners.join(", "));
        }
        Self::new(sign, &text)
    }

    pub(super) fn nested(sign: Sign, depth: usize, text: &str) -> Self {
        Self { sign, depth, text: printable(text).into_owned() }
    }

    /// All of `names`, on as few lines as read well.
    pub(super) fn list(sign: Sign, depth: usize, names: &[impl AsRef<str>]) -> Vec<Self> {
        let mut rows: Vec<String> = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            match rows.last_mut() {
                Some(row) if row.len() + name.len() < LIST_WIDTH => *row += &format!(", {name}"),
                _ => rows.push(name.into()),
            }
        }
        rows.iter().map(|row| Self::nested(sign, depth, row)).collect()
    }
}
