//! Crossplane's field paths, such as `metadata.labels[a.b/c]`, in Chary's syntax.

use chary_plan::{Path, Segment};

pub(super) fn translate(field_path: &str) -> Result<String, String> {
    parse(field_path)
        .map(|path| path.to_string())
        .ok_or_else(|| format!("`{field_path}` is not a path to one field"))
}

/// What follows `prefix` in `field_path`, if that leads to a field below it.
pub(super) fn below<'a>(field_path: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = field_path.strip_prefix(prefix)?;
    rest.strip_prefix('.').or(rest.starts_with('[').then_some(rest))
}

fn parse(mut rest: &str) -> Option<Path> {
    let mut segments = Vec::new();
    while !rest.is_empty() {
        let (segment, tail) = if let Some(bracketed) = rest.strip_prefix('[') {
            let (inside, tail) = bracketed.split_once(']').filter(|(inside, _)| *inside != "*")?;
            let field = |_| Segment::Field(inside.trim_matches(['\'', '"']).to_owned());
            (inside.parse().map_or_else(field, Segment::Index), tail)
        } else {
            let (field, tail) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            (Segment::Field(Some(field).filter(|field| !field.is_empty())?.to_owned()), tail)
        };
        segments.push(segment);
        rest = tail.strip_prefix('.').unwrap_or(tail);
    }
    (!segments.is_empty()).then(|| segments.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_hold_keys_or_positions() {
        for (theirs, ours) in [
            ("spec.ports[0].port", Some("spec.ports[0].port")),
            ("metadata.labels[a.b/c]", Some(r#"metadata.labels["a.b/c"]"#)),
            ("data['tls.crt']", Some(r#"data["tls.crt"]"#)),
            ("data[key]", Some("data.key")),
            ("spec.ports[*].port", None),
            ("a..b", None),
            ("a[b", None),
            ("", None),
        ] {
            assert_eq!(translate(theirs).ok().as_deref(), ours, "{theirs}");
        }
    }
}
