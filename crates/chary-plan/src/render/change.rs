//! One changed field, as lines.

use serde_json::Value;

use super::text_diff::{self, LONG_LINE};
use super::{Detail, Line, cut_mark};
use crate::{FieldChange, is_mask, kubernetes::ASSIGNED};

/// A list or mapping up to this long stays on its field's line.
const INLINE_WIDTH: usize = 60;
/// Of a new resource's strings, this many characters are shown.
const SHORT_WIDTH: usize = 100;

/// How much of a string is shown.
#[derive(Clone, Copy, PartialEq)]
enum Strings {
    Whole,
    Short,
}

/// The lines that show `change`: one for the field and, if its values do not fit there, their diff below it.
pub(super) fn lines(change: &FieldChange, detail: Detail) -> Vec<Line> {
    let head = || Line::field(change.op.into(), &change.path, &[], &change.owners);
    let texts = match (&change.before, &change.after) {
        (Some(Value::String(before)), Some(Value::String(after))) if detail != Detail::Full => {
            let is_long = before.len().max(after.len()) > LONG_LINE;
            text_diff::indented_json(before, after)
                .or_else(|| is_long.then(|| [before.clone(), after.clone()]))
        }
        _ => None,
    };
    match texts {
        Some([before, after]) => [vec![head()], text_diff::lines(&before, &after, detail)].concat(),
        None => as_written(change, Strings::Whole, detail),
    }
}

/// The lines for one field of a resource that is created. Long values are shortened, since the reader has the manifest.
pub(super) fn in_short(change: &FieldChange) -> Vec<Line> {
    as_written(change, Strings::Short, Detail::Brief)
}

fn as_written(change: &FieldChange, strings: Strings, detail: Detail) -> Vec<Line> {
    let (before, after) = (change.before.as_ref(), change.after.as_ref());
    let fits = |line: &String| detail != Detail::Brief || line.len() <= 2 * LONG_LINE;
    let inlined: Option<Vec<_>> =
        before.into_iter().chain(after).map(|it| inline(it, strings).filter(fits)).collect();
    let values = inlined.as_deref().unwrap_or_default();
    let mut lines = vec![Line::field(change.op.into(), &change.path, values, &change.owners)];
    if inlined.is_none() {
        let [before, after] =
            [before, after].map(|it| it.map(|it| as_text(it, strings)).unwrap_or_default());
        lines.extend(text_diff::lines(&before, &after, detail));
    }
    lines
}

/// The value on one line, if it reads well there.
fn inline(value: &Value, strings: Strings) -> Option<String> {
    match value {
        Value::String(text) if is_mask(text) || text == ASSIGNED => Some(text.clone()),
        Value::String(text) if text.trim_end_matches('\n').contains('\n') => (strings
            == Strings::Short)
            .then(|| format!("({} lines, not shown)", text.lines().count())),
        Value::String(text)
            if strings == Strings::Short && text.chars().nth(SHORT_WIDTH).is_some() =>
        {
            let kept = Value::from(text.chars().take(SHORT_WIDTH).collect::<String>());
            Some(format!("{kept}...{}", cut_mark(text.chars().count() - SHORT_WIDTH)))
        }
        Value::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(|item| inline(item, strings)).collect();
            Some(format!("[{}]", items?.join(", "))).filter(|line| line.len() <= INLINE_WIDTH)
        }
        Value::Object(fields) => {
            let field = |(key, value)| Some(format!("{key}: {}", inline(value, strings)?));
            let fields: Option<Vec<_>> = fields.iter().map(field).collect();
            Some(format!("{{{}}}", fields?.join(", "))).filter(|line| line.len() <= INLINE_WIDTH)
        }
        scalar => Some(scalar.to_string()),
    }
}

/// The value over as many lines as it needs, in the manner of YAML.
fn as_text(value: &Value, strings: Strings) -> String {
    let indented =
        |text: String| text.lines().map(|line| format!("  {line}\n")).collect::<String>();
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.is_empty() => {
            let item = |item| {
                let text = inline(item, strings).unwrap_or_else(|| as_text(item, strings));
                indented(text).replacen(' ', "-", 1)
            };
            items.iter().map(item).collect()
        }
        Value::Object(fields) if !fields.is_empty() => {
            let field = |(key, value)| match inline(value, strings) {
                Some(line) => format!("{key}: {line}\n"),
                None => format!("{key}:\n{}", indented(as_text(value, strings))),
            };
            fields.iter().map(field).collect()
        }
        other => format!("{other}\n"),
    }
}
