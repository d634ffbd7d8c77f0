//! Strings that `kubectl apply --server-side` gets wrong, because it sends JSON that the server reads as YAML 1.1.

use chary_client::apply_patch::LONGEST_IMPLICIT_KEY;
use chary_client::yaml::Misread;
use chary_plan::{Doc, Path, Segment};
use serde_json::Value;

/// A warning about the first string that `kubectl apply --server-side` would change or be refused for.
pub(super) fn about(body: &Doc) -> Option<String> {
    let (mut reversed, problem) = first_problem(body.expose())?;
    reversed.reverse();
    let path: Path = reversed.into_iter().collect();
    let name = |character: char| match body.is_sensitive(&path) {
        true => "a control character".to_owned(),
        false => format!("U+{:04X}", u32::from(character)),
    };
    let what = match problem {
        Problem::Value(character) if Misread::of(character) == Some(Misread::AsLineBreak) => {
            format!("changes {path}, which has {}", name(character))
        }
        Problem::Value(character) => format!("fails on {path}, which has {}", name(character)),
        Problem::Key(character) => format!("fails on a key in {path} that has {}", name(character)),
        Problem::LongKey => format!("fails on a key in {path} of over 1,022 characters"),
    };
    Some(format!(
        "`kubectl apply --server-side` {what}. The plan shows it as written, \
         which is how `kubectl create` and Chary store it"
    ))
}

enum Problem {
    Value(char),
    Key(char),
    LongKey,
}

/// The path comes last segment first.
fn first_problem(value: &Value) -> Option<(Vec<Segment>, Problem)> {
    let unescaped =
        |text: &str| text.chars().find(|&it| Misread::of(it).is_some() && !is_escaped_by_go(it));
    let below = |item, segment: &dyn Fn() -> Segment| {
        let (mut path, problem) = first_problem(item)?;
        path.push(segment());
        Some((path, problem))
    };
    match value {
        Value::String(text) => Some((Vec::new(), Problem::Value(unescaped(text)?))),
        Value::Array(items) => {
            (0..).zip(items).find_map(|(index, item)| below(item, &|| Segment::Index(index)))
        }
        Value::Object(fields) => fields.iter().find_map(|(key, item)| match unescaped(key) {
            Some(character) => Some((Vec::new(), Problem::Key(character))),
            None if length_in_go(key) > LONGEST_IMPLICIT_KEY => {
                Some((Vec::new(), Problem::LongKey))
            }
            None => below(item, &|| Segment::Field(key.clone())),
        }),
        _ => None,
    }
}

/// Whether Go's JSON encoder, with which kubectl writes its body, escapes `character`.
fn is_escaped_by_go(character: char) -> bool {
    matches!(character, ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}')
}

fn length_in_go(key: &str) -> usize {
    let length = |character| match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        _ if is_escaped_by_go(character) => 6,
        _ => 1,
    };
    key.chars().map(length).sum::<usize>() + 2
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_warning_names_the_place_and_no_character_of_a_secret() {
        let body = Doc::new(json!({"a": ["fine \u{2028}", {"b": "x\u{7f}"}]}));
        assert!(about(&body).unwrap().contains("fails on a[1].b, which has U+007F"));
        let secret = about(&body.masking([Path::of(["a"])])).unwrap();
        assert!(secret.contains("a control character") && !secret.contains("7F"), "{secret}");
    }
}
