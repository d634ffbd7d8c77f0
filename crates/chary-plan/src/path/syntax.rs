//! Paths to and from text.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::pattern::Part;
use super::{Path, PathError, Pattern, Segment};

fn is_bare_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '$')
}

fn is_bare_value(c: char) -> bool {
    is_bare_name(c) || matches!(c, '.' | '/' | ':')
}

/// `text` as it is if `bare` allows all of it, else as a JSON string.
fn word(text: &str, bare: fn(char) -> bool) -> String {
    if !text.is_empty() && text.chars().all(bare) {
        text.to_owned()
    } else {
        Value::from(text).to_string()
    }
}

fn write_segment(f: &mut Formatter<'_>, segment: &Segment, dot: &str) -> fmt::Result {
    match segment {
        Segment::Field(name) => match word(name, is_bare_name) {
            quoted if quoted != *name => write!(f, "[{quoted}]"),
            _ => write!(f, "{dot}{name}"),
        },
        Segment::Index(index) => write!(f, "[{index}]"),
        Segment::Key(pairs) => {
            let pair = |(name, value): &(String, String)| {
                format!("{}={}", word(name, is_bare_name), word(value, is_bare_value))
            };
            write!(f, "[{}]", pairs.iter().map(pair).collect::<Vec<_>>().join(","))
        }
    }
}

/// The separator ahead of each segment of a path: nothing for the first, and a dot for the others.
fn dots() -> impl Iterator<Item = &'static str> {
    std::iter::once("").chain(std::iter::repeat("."))
}

impl Display for Path {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().zip(dots()).try_for_each(|(segment, dot)| write_segment(f, segment, dot))
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().zip(dots()).try_for_each(|(part, dot)| match part {
            Part::Exact(segment) => write_segment(f, segment, dot),
            Part::AnyKey => write!(f, "{dot}*"),
            Part::AnyItem => f.write_str("[*]"),
            Part::AnyDepth => write!(f, "{dot}**"),
        })
    }
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let pattern: Pattern = text.parse()?;
        pattern.as_path().ok_or_else(|| PathError::Wildcard { text: pattern.to_string() })
    }
}

impl FromStr for Pattern {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        // A leading dot is a habit from jq and JSONPath.
        let mut parser = Parser { text, rest: text.strip_prefix('.').unwrap_or(text) };
        let mut parts = Vec::new();
        while parts.is_empty() || !parser.rest.is_empty() {
            parts.push(if parser.eat('[') {
                parser.item()?
            } else if parts.is_empty() || parser.eat('.') {
                parser.field()?
            } else {
                return Err(parser.error("`.` or `[`"));
            });
        }
        Ok(Self(parts))
    }
}

/// Reads a path or a pattern from its text.
struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn error(&self, expected: &'static str) -> PathError {
        let position = self.text.chars().count() - self.rest.chars().count() + 1;
        PathError::Syntax { text: self.text.escape_debug().to_string(), position, expected }
    }

    fn eat(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn require(&mut self, c: char, expected: &'static str) -> Result<(), PathError> {
        if self.eat(c) { Ok(()) } else { Err(self.error(expected)) }
    }

    fn bare(
        &mut self,
        allowed: fn(char) -> bool,
        expected: &'static str,
    ) -> Result<String, PathError> {
        let (word, rest) =
            self.rest.split_at(self.rest.find(|c| !allowed(c)).unwrap_or(self.rest.len()));
        if word.is_empty() {
            return Err(self.error(expected));
        }
        self.rest = rest;
        Ok(word.to_owned())
    }

    fn word(
        &mut self,
        allowed: fn(char) -> bool,
        expected: &'static str,
    ) -> Result<String, PathError> {
        if !self.rest.starts_with('"') {
            return self.bare(allowed, expected);
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let word = strings
            .next()
            .and_then(Result::ok)
            .ok_or_else(|| self.error("a closed JSON string"))?;
        self.rest = self.rest.get(strings.byte_offset()..).unwrap_or_default();
        Ok(word)
    }

    fn field(&mut self) -> Result<Part, PathError> {
        if self.eat('*') {
            return Ok(if self.eat('*') { Part::AnyDepth } else { Part::AnyKey });
        }
        Ok(Part::Exact(Segment::Field(self.bare(is_bare_name, "a field name")?)))
    }

    fn item(&mut self) -> Result<Part, PathError> {
        if self.eat('*') {
            return self.require(']', "`]`").map(|()| Part::AnyItem);
        }
        self.bracketed().map(Part::Exact)
    }

    /// What follows `[`: an index, a quoted field or keys.
    fn bracketed(&mut self) -> Result<Segment, PathError> {
        let quoted = self.rest.starts_with('"');
        let mut name = self.word(is_bare_name, "an index, a quoted field or key=value")?;
        if self.rest.starts_with(']') {
            let index = || name.parse().map(Segment::Index).map_err(|_| self.error("`=`"));
            let segment = if quoted { Segment::Field(name.clone()) } else { index()? };
            self.eat(']');
            return Ok(segment);
        }
        let mut pairs = Vec::new();
        loop {
            self.require('=', "`=` or `]`")?;
            pairs.push((name, self.word(is_bare_value, "a value")?));
            if !self.eat(',') {
                self.require(']', "`,` or `]`")?;
                return Ok(Segment::Key(pairs));
            }
            name = self.word(is_bare_name, "a key")?;
        }
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Path {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn documented_forms_read_and_print_back() {
        for text in [
            "spec.replicas",
            "spec.template.spec.containers[name=web].image",
            "args[0]",
            r#"metadata.labels["app.kubernetes.io/name"]"#,
            "spec.ports[port=80,protocol=TCP].nodePort",
            r#"volumeMounts[mountPath=/etc/a.d]["x y"][name="a,b]"]"#,
        ] {
            assert_eq!(text.parse::<Path>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_mistake_is_located() {
        for (text, at) in [
            ("", 1),
            ("a..b", 3),
            ("a[", 3),
            ("a[b]", 4),
            ("a[-1]", 5),
            ("a[b=c", 6),
            (r#"a["b]"#, 3),
            ("é", 1),
            ("labels.app/name", 11),
            ("a[99999999999999999999999]", 26),
        ] {
            assert!(
                matches!(text.parse::<Path>(), Err(PathError::Syntax { position, .. }) if position == at),
                "{text}"
            );
        }
    }

    fn segment() -> impl Strategy<Value = Segment> {
        let text = || prop_oneof!["[a-z0-9]{1,4}", r#"[a0\[\]"\\.,= é\n]{0,4}"#];
        prop_oneof![
            text().prop_map(Segment::Field),
            any::<usize>().prop_map(Segment::Index),
            prop::collection::vec((text(), text()), 1..3).prop_map(Segment::Key),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_path_survives_printing(segments in prop::collection::vec(segment(), 1..5)) {
            let path = Path(segments);
            prop_assert_eq!(path.to_string().parse::<Path>(), Ok(path));
        }

        #[test]
        fn whatever_parses_has_a_stable_spelling(text in r#"[a0\[\]"\\.,=é]{0,10}"#) {
            if let Ok(path) = text.parse::<Path>() {
                prop_assert_eq!(path.to_string().parse::<Path>(), Ok(path));
            }
        }
    }
}
