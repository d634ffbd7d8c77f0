//! A plan for people and for programs: text, Markdown, HTML and JSON.
//!
//! ```text
//! Plan ──► Report, a Section for each resource ──► outline ──► fit ──► text, markdown
//!                                                     └──────────────► html
//! ```
//!
//! Values come from files and clusters that other people write to, so none can move a terminal's
//! cursor, end a Markdown fence or become markup.

mod change;
mod cut;
mod escape;
mod findings;
mod fit;
mod html;
mod images;
mod line;
pub mod markdown;
mod outline;
mod report;
mod section;
#[cfg(test)]
mod tests;
mod text;
mod text_diff;

use serde::Serialize;

pub use cut::{cut_mark, truncate};
pub use escape::printable;
pub(crate) use html::Page;
pub use line::{Line, Sign};
pub use report::Report;
pub use section::Section;

/// How much of a plan is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// What a person can read. The rest is counted.
    #[default]
    Brief,
    /// For a page: every change is there, findings are grouped, and of a long line that changes, the part that differs.
    Page,
    /// Nothing is folded, grouped or shortened.
    Full,
}

/// Indented JSON that is safe to print.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    // The serialiser escapes only ASCII control characters. Other hazardous characters can only be inside strings,
    // where a `\u` escape is valid too.
    let json = serde_json::to_string_pretty(value)?;
    Ok(json.split('\n').flat_map(|line| [escape::beyond_json(line), "\n".into()]).collect())
}

/// As in `1 line` and `2 lines`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
