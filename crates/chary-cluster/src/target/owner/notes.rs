//! What an owner remembers about a target: in its record's memo, and on the target itself, which outlives that.

use chary_plan::kubernetes::{self, Notes};
use chary_plan::{Desired, Doc, Lookup, Memo, Path, Record};
use serde_json::json;

const SENSITIVE: &str = "sensitive";
const INSTALLATION: &str = "installation";

pub(super) fn remembered(record: Option<&Record>) -> Notes {
    let entry = |key| record?.memo.get(key);
    Notes {
        installation: entry(INSTALLATION).cloned(),
        sensitive: entry(SENSITIVE)
            .and_then(|it| serde_json::from_str(it).ok())
            .unwrap_or_default(),
    }
}

pub(super) fn memo(notes: &Notes) -> Memo {
    let paths = (!notes.sensitive.is_empty()).then(|| json!(notes.sensitive).to_string());
    let entries = [(SENSITIVE, paths), (INSTALLATION, notes.installation.clone())];
    entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect()
}

/// Where a target may hold secrets that neither its kind nor its own notes give away.
pub(in crate::target) fn masks(desired: Option<&Desired>, record: Option<&Record>) -> Vec<Path> {
    [remembered(record).sensitive, desired.map(filled).unwrap_or_default()].concat()
}

/// Where `object` may hold a secret once `desired` is written: where that fills one in, and where an `earlier`
/// one has neither gone nor given way to a value that the manifest shows.
pub(super) fn sensitive(desired: &Desired, earlier: &[Path], object: &Doc) -> Vec<Path> {
    let object = object.clone().masking(earlier.iter().cloned());
    let lookup = Lookup::default();
    let may_remain = |path: &&Path| {
        let [left, wanted] = [&object, &desired.doc].map(|doc| lookup.get(path, doc.expose()));
        left.is_some() && left != wanted
    };
    let remaining = object.lasting_paths(earlier.iter().filter(may_remain));
    let mut paths = [remaining, filled(desired)].concat();
    paths.sort();
    paths.dedup();
    paths
}

fn filled(desired: &Desired) -> Vec<Path> {
    let is_obvious = |path: &&Path| {
        kubernetes::is_secret(desired.doc.expose())
            && ["data", "stringData"].iter().any(|map| path.starts_with(&Path::of([*map])))
    };
    let paths = desired.doc.sensitive().iter().filter(|path| !is_obvious(path));
    desired.doc.lasting_paths(paths)
}
