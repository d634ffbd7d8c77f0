//! The one path syntax, for `ignore`, `valuesFrom`, `outputs` and every diff.

mod access;
mod edit;
mod lookup;
mod pattern;
mod set;
mod syntax;

use std::borrow::Cow;

use serde_json::Value;

pub use self::lookup::Lookup;
pub use self::pattern::Pattern;
pub use self::set::PathSet;

/// A place in a document, such as `spec.containers[name=web].args[0]` or `metadata.labels["a.b/c"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(Vec<Segment>);

/// One step of a [`Path`]: a field, or a list item by its position or its key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Field(String),
    Index(usize),
    /// The list item whose fields have these values. Numbers and booleans compare as text.
    Key(Vec<(String, String)>),
}

/// Why a text is no path, or why a path cannot be set in a document.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error(
        "`{text}` is not a path: expected {expected} at character {position}; \
         write it like spec.containers[name=web].args[0] or metadata.labels[\"a.b/c\"]"
    )]
    Syntax { text: String, position: usize, expected: &'static str },
    #[error("`{text}` has a wildcard, and one place is needed here; spell out the key or item")]
    Wildcard { text: String },
    #[error("cannot set {path}: {cause}")]
    Unsettable { path: Path, cause: &'static str },
}

impl Path {
    /// A path of field names only.
    pub fn of<S: Into<String>>(fields: impl IntoIterator<Item = S>) -> Self {
        fields.into_iter().map(|name| Segment::Field(name.into())).collect()
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    pub fn child(&self, segment: Segment) -> Self {
        self.0.iter().cloned().chain([segment]).collect()
    }

    pub fn join(&self, tail: &Self) -> Self {
        self.0.iter().chain(&tail.0).cloned().collect()
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, parent)| Self(parent.to_vec()))
    }

    /// This path, and then each of its parents but the empty path.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        (1..=self.0.len()).rev().map(|length| Self(self.0[..length].to_vec()))
    }

    /// Whether this lies at, above or below `other`.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    /// Whether this is `ancestor` or lies below it. `ports[port=80]` covers `ports[port=80,protocol=TCP]`.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        starts_with(&self.0, &ancestor.0)
    }
}

fn starts_with(path: &[Segment], ancestor: &[Segment]) -> bool {
    ancestor.len() <= path.len()
        && path.iter().zip(ancestor).all(|pair| match pair {
            (Segment::Key(ours), Segment::Key(theirs)) => {
                theirs.iter().all(|key| ours.contains(key))
            }
            (ours, theirs) => ours == theirs,
        })
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

impl Segment {
    /// The segment that picks `item` by `fields`, if each of them is a scalar there.
    pub fn key_of<S: AsRef<str>>(item: &Value, fields: &[S]) -> Option<Self> {
        let pair = |field: &str| Some((field.into(), scalar_text(item.get(field)?)?.into()));
        fields.iter().map(S::as_ref).map(pair).collect::<Option<_>>().map(Self::Key)
    }
}

fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
