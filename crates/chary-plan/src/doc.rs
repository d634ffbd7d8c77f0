//! Content that may hold secrets.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use crate::{Lookup, Path, Scrubber, Segment, credentials, json};

/// The text that is shown in place of a secret value.
pub const SENSITIVE: &str = "(sensitive)";
/// The text that is shown in place of a secret value that is empty, as when a pipeline's variable was not set.
pub const EMPTY: &str = "(empty)";

pub fn is_mask(text: &str) -> bool {
    text == SENSITIVE || text == EMPTY
}

/// A document, and the places in it that are secret.
///
/// It is neither `Debug` nor `Serialize`, so it cannot reach a log or a status by accident:
///
/// ```compile_fail
/// println!("{:?}", chary_plan::Doc::new(serde_json::Value::Null));
/// ```
#[derive(Clone, Default)]
pub struct Doc {
    /// The JSON is behind an `Arc`, since a plan, its steps and its result all hold the same documents.
    value: Arc<Value>,
    sensitive: Vec<Path>,
}

impl Doc {
    pub fn new(value: Value) -> Self {
        Self { value: value.into(), sensitive: Vec::new() }
    }

    /// Marks everything at and below `paths` as secret. Map keys stay visible.
    #[must_use]
    pub fn masking(mut self, paths: impl IntoIterator<Item = Path>) -> Self {
        self.sensitive.extend(paths);
        self.sensitive.sort();
        self.sensitive.dedup();
        self
    }

    pub fn sensitive(&self) -> &[Path] {
        &self.sensitive
    }

    /// The real content, to send to a server or to compute with. Never print it.
    pub fn expose(&self) -> &Value {
        &self.value
    }

    pub fn expose_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.value)
    }

    /// About how many bytes the document takes in memory.
    pub fn size(&self) -> usize {
        json::size(&self.value)
    }

    /// The document with every secret masked, which is safe to print.
    pub fn masked(&self) -> Value {
        self.masked_with(&[]).into_owned()
    }

    /// The document as a plan shows it: [`masked`](Self::masked), and without the credentials in its other fields.
    pub(crate) fn shown(&self) -> Value {
        self.shown_with(&[]).into_owned()
    }

    /// As [`shown`](Self::shown), and masked at `more` too.
    pub(crate) fn shown_with(&self, more: &[Path]) -> Cow<'_, Value> {
        credentials::masked(self.masked_with(more))
    }

    /// Whether a plan masks more of the document than its secrets.
    pub(crate) fn has_credentials(&self) -> bool {
        credentials::all_in(&self.masked_with(&[])).next().is_some()
    }

    /// As [`masked`](Self::masked), but without a copy if the document has no secret and is not shared.
    pub fn into_masked(self) -> Value {
        if self.sensitive.is_empty() { Arc::unwrap_or_clone(self.value) } else { self.masked() }
    }

    /// Whether there is a secret at, above or below `path`.
    pub fn is_sensitive(&self, path: &Path) -> bool {
        self.sensitivity()(path)
    }

    /// [`is_sensitive`](Self::is_sensitive), for many paths.
    pub fn sensitivity(&self) -> impl Fn(&Path) -> bool {
        let masked = self.masked_with(&[]);
        move |path| path.get(&masked) != path.get(&self.value)
    }

    /// The document masked at its own secrets and also at `more`. A path that is secret in one revision of a document
    /// must be masked in the other revision too.
    fn masked_with(&self, more: &[Path]) -> Cow<'_, Value> {
        self.masked_by(more, |secret| if is_empty(secret) { EMPTY } else { SENSITIVE })
    }

    /// The masked document, with `(sensitive)` for empty secrets too, so that it does not tell which are empty.
    pub(crate) fn masked_alike(&self) -> Value {
        self.masked_by(&[], |_| SENSITIVE).into_owned()
    }

    fn masked_by(&self, more: &[Path], word: fn(&Value) -> &'static str) -> Cow<'_, Value> {
        let (mut masked, lookup) = (Cow::Borrowed(self.expose()), Lookup::default());
        // Paths are resolved in the unmasked document. Masking a list item's key would hide that item from the
        // remaining paths.
        let paths = self.sensitive.iter().chain(more);
        for place in paths.filter_map(|path| lookup.by_position(path, self.expose())) {
            if let Some(real) = place.get(self.expose())
                && let Some(shown) = place.get_mut(masked.to_mut())
            {
                *shown = mask(real, word);
            }
        }
        masked
    }

    /// The places of the secrets that are empty.
    pub(crate) fn empty_secrets(&self) -> Vec<Path> {
        let masked = self.masked_with(&[]);
        let mut places = places_where(&masked, |it| it == EMPTY);
        places.retain(|place| place.get(self.expose()).is_some_and(is_empty));
        places
    }

    /// As [`shown_with`](Self::shown_with), as an owned value. A document without secrets is shared and not copied.
    pub(crate) fn shared_shown_with(&self, more: &[Path]) -> Arc<Value> {
        match self.shown_with(more) {
            Cow::Borrowed(_) => self.value.clone(),
            Cow::Owned(masked) => masked.into(),
        }
    }

    /// Turns each of `paths` into a path that can be stored: it covers the original, holds no secret, and stays valid
    /// when lists are reordered. It names list items by their keys, and stops at a list whose item has no key that may
    /// be shown.
    pub fn lasting_paths<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Vec<Path> {
        let masked = LazyCell::new(|| self.masked_with(&[]));
        let lookup = Lookup::default();
        let lasting = |path: &Path| {
            let (mut real, mut shown) = (Some(self.expose()), Some(&**masked));
            let is_lasting = |segment: &&Segment| {
                [real, shown] = [real, shown].map(|it| lookup.step(segment, it?));
                !matches!(segment, Segment::Index(_)) && real.is_some() == shown.is_some()
            };
            let named = lookup.by_name(path, self.expose());
            named.segments().iter().take_while(is_lasting).cloned().collect()
        };
        paths.into_iter().map(lasting).collect()
    }

    /// Removes this document's secrets and credentials from text that may quote them.
    pub fn scrubber(&self) -> Scrubber {
        let (mut scrubber, lookup) = (Scrubber::default(), Lookup::default());
        self.sensitive
            .iter()
            .filter_map(|path| lookup.get(path, &self.value))
            .for_each(|value| scrubber.add_value(value));
        // A word that a plan shows anyway stays, since a password such as `postgres` would take names and images out of
        // messages.
        let words = LazyCell::new(|| {
            let mut shown = self.shown();
            Path::of(["status"]).remove(&mut shown);
            let text = shown.to_string();
            text.split(|c: char| !c.is_alphanumeric()).map(String::from).collect::<HashSet<_>>()
        });
        let hidden = credentials::all_in(&self.value).filter(|it| !words.contains(it));
        hidden.for_each(|it| scrubber.add(&it));
        scrubber
    }
}

/// Null counts as empty too: a template renders an empty value as null, and the server reads that as an empty string.
fn is_empty(secret: &Value) -> bool {
    secret.is_null() || secret == ""
}

fn mask(value: &Value, word: fn(&Value) -> &'static str) -> Value {
    match value {
        Value::Object(map) => map.iter().map(|(key, it)| (key.as_str(), mask(it, word))).collect(),
        Value::Array(items) => items.iter().map(|it| mask(it, word)).collect(),
        scalar => word(scalar).into(),
    }
}

/// The places of the strings in `root` for which `is_it` holds.
pub(crate) fn places_where(root: &Value, is_it: fn(&str) -> bool) -> Vec<Path> {
    let below = |segment: &dyn Fn() -> Segment, child| {
        let places = places_where(child, is_it).into_iter();
        places.map(|place| Path::from_iter([segment()]).join(&place)).collect::<Vec<_>>()
    };
    match root {
        Value::Object(map) => {
            map.iter().flat_map(|(key, it)| below(&|| Segment::Field(key.clone()), it)).collect()
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, it)| below(&|| Segment::Index(index), it))
            .collect(),
        Value::String(text) if is_it(text) => vec![Path::default()],
        _ => Vec::new(),
    }
}
