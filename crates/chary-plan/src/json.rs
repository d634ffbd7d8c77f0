//! Reading JSON leniently, and what JSON takes in memory once it is parsed, also told from its text alone.

use serde_json::Value;

/// The string here, or else an empty one.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items here, or else none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether `value` has all fields and items of `part`. `matches` compares their scalars, and `is_exempt` names the
/// fields that are not compared.
pub fn contains(
    value: &Value,
    part: &Value,
    is_exempt: fn(&str) -> bool,
    matches: fn(&Value, &Value) -> bool,
) -> bool {
    match part {
        Value::Object(fields) => fields
            .iter()
            .all(|(name, it)| is_exempt(name) || contains(&value[name], it, is_exempt, matches)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .all(|(index, it)| contains(&value[index], it, is_exempt, matches)),
        _ => matches(value, part),
    }
}

/// Even a small map takes a whole node of a B-tree, with room for eleven entries.
pub const MAP_BYTES: usize = 640;

/// About how many bytes `value` takes.
pub fn size(value: &Value) -> usize {
    let held = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(map) => {
            MAP_BYTES + map.iter().map(|(key, it)| key.len() + size(it)).sum::<usize>()
        }
        _ => 0,
    };
    size_of::<Value>() + held
}

/// About how many bytes the JSON `text` will take once it is parsed. An escape sequence counts at its written length.
pub fn parsed_size(text: &str) -> usize {
    let added = outside_strings(text).map(|(at, byte)| match (byte, text.as_bytes().get(at + 1)) {
        (b'{', Some(b'}')) | (b'[', Some(b']')) => 0,
        (b'{', _) => MAP_BYTES,
        // A list has room for at least four items.
        (b'[', _) => 4 * size_of::<Value>(),
        (b',', _) => size_of::<Value>(),
        _ => 0,
    });
    text.len() + added.sum::<usize>()
}

/// The bytes of `text` that belong to no string, with their offsets.
pub fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.bytes().enumerate().filter(move |(_, byte)| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ => return !is_quoted,
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn panels() -> Value {
        json!(vec![json!({"title": "a \"b\" \\", "span": {"x": 1}}); 1000])
    }

    #[test]
    fn the_guess_for_many_small_maps_is_within_a_tenth() {
        let (guess, real) = (parsed_size(&panels().to_string()), size(&panels()));
        assert!(guess.abs_diff(real) < real / 10, "{guess}, {real}");
    }

    #[test]
    fn json_inside_a_string_counts_as_text() {
        let text = json!({"dashboard": panels().to_string()}).to_string();
        assert_eq!(parsed_size(&text), text.len() + MAP_BYTES);
    }
}
