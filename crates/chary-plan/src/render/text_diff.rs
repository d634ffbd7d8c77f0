//! How two texts differ, as lines.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, DiffTag, TextDiff};

use super::{Detail, Line, Sign, cut_mark, truncate};

/// Unchanged lines around a change.
const CONTEXT_LINES: usize = 3;
/// Unchanged characters around a change within a long line.
const CONTEXT_CHARACTERS: usize = 40;
/// A brief report shows only the differing part of a line that has more bytes than this.
pub(super) const LONG_LINE: usize = 200;
/// After this long, a diff of two huge strings stops looking for the shortest result, and returns a longer one that is
/// just as correct.
const PATIENCE: Duration = Duration::from_secs(2);

/// If `before` and `after` are JSON and one is on a single line, both reformatted with a field on each line, so that
/// they can be compared line by line. `None` if only their layout differs.
pub(super) fn indented_json(before: &str, after: &str) -> Option<[String; 2]> {
    let indent = |text| {
        let document: Value = serde_json::from_str(text).ok()?;
        (document.is_object() || document.is_array()).then(|| format!("{document:#}\n"))
    };
    let is_packed = |text: &str| text.len() > CONTEXT_CHARACTERS && !text.trim_end().contains('\n');
    if !is_packed(before) && !is_packed(after) {
        return None;
    }
    Some([indent(before)?, indent(after)?]).filter(|[before, after]| before != after)
}

pub(super) fn lines(before: &str, after: &str, detail: Detail) -> Vec<Line> {
    let split = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
    let (old, new) = (split(before), split(after));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
    let shows_last_newline =
        !before.is_empty() && !after.is_empty() && before.ends_with('\n') != after.ends_with('\n');
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        if let Some(start) = hunk.first().map(|op| op.old_range().start).filter(|&start| start > 0)
        {
            lines.push(Line::nested(Sign::Remark, 1, &format!("from line {}", start + 1)));
        }
        for (op, change) in hunk.iter().flat_map(|op| diff.iter_changes(op).map(move |it| (op, it)))
        {
            let (tag, was, is) = op.as_tag_tuple();
            // The line on the other side of the diff that this line replaces, or is replaced by.
            let other = match (change.old_index(), change.new_index()) {
                _ if tag != DiffTag::Replace => None,
                (Some(index), _) => new[is].get(index - was.start),
                (_, index) => index.and_then(|index| old[was].get(index - is.start)),
            };
            let sign = match change.tag() {
                ChangeTag::Delete => Sign::Remove,
                ChangeTag::Insert => Sign::Add,
                ChangeTag::Equal => Sign::Context,
            };
            let text = change.value().strip_suffix('\n').unwrap_or(change.value());
            let other = other.map_or("", |it| it.trim_end_matches('\n'));
            lines.push(match detail {
                Detail::Brief if text.len() > LONG_LINE => {
                    Line::nested(sign, 1, &differing_part(text, other, 2 * LONG_LINE))
                }
                Detail::Page if text.len() > LONG_LINE => {
                    Line::nested(sign, 1, &differing_part(text, other, usize::MAX))
                }
                _ => Line::nested(sign, 1, text),
            });
            if shows_last_newline && !change.value().ends_with('\n') {
                lines.push(Line::nested(Sign::Remark, 1, "no newline at the end"));
            }
        }
    }
    lines
}

/// `text` without most of the start and the end that it shares with `other`. The rest is cut at `limit` bytes.
fn differing_part(text: &str, other: &str, limit: usize) -> String {
    let (text, other): (Vec<_>, Vec<_>) = (text.chars().collect(), other.chars().collect());
    let same = |pair: &(&char, &char)| pair.0 == pair.1;
    let start = text.iter().zip(&other).take_while(same).count();
    let end = text[start..].iter().rev().zip(other[start..].iter().rev()).take_while(same).count();
    let [start, end] = [start, end].map(|shared| {
        if shared > 2 * CONTEXT_CHARACTERS { shared - CONTEXT_CHARACTERS } else { 0 }
    });
    let part: String = text[start..text.len() - end].iter().collect();
    let head = if start > 0 { format!("{}...", cut_mark(start)) } else { String::new() };
    let tail = if end > 0 { format!("...{}", cut_mark(end)) } else { String::new() };
    format!("{head}{}{tail}", truncate(&part, limit))
}
