//! What admission made of a manifest's values where no dry run foretold it. An owner's memo has each such
//! place, with a digest of what was sent and of what came of it.

use std::collections::BTreeMap;

use chary_plan::{Doc, Fingerprinter, Live, Lookup, Memo, Path, Record, Segment, Step, diff};
use serde_json::json;

use super::Owner;
use crate::KubeTarget;

const OVERRIDES: &str = "overrides";
/// A memo stands in a status. What it has no room for is reported as still differing.
const MAX_PLACES: usize = 32;

impl KubeTarget<Owner> {
    /// The places at which both `body` and `live` are still as at the last write.
    pub(super) fn standing_overrides(
        &self,
        body: &Doc,
        live: &Live,
        record: Option<&Record>,
    ) -> Vec<Path> {
        let stands = |(place, digest): &(Path, String)| {
            self.digest(place, body, live).as_ref() == Some(digest)
        };
        remembered(record).into_iter().filter(stands).map(|(place, _)| place).collect()
    }

    /// What to remember of `step`, which sent `body` and left `result`.
    pub(super) fn overrides(&self, step: &Step, body: &Doc, result: &Live) -> Memo {
        let (predicted, managers) =
            (&step.prediction.after, [&step.prediction.managers, &result.managers]);
        let unforeseen = diff(predicted, &result.content, managers[0], managers[1]);
        let (asks_for, lookup) = (self.asks_for(body, managers), Lookup::default());
        let unforeseen = unforeseen.iter().map(|it| &it.path).filter(|it| asks_for(it));
        // A webhook may count a field up on each write. The dry run predicts that value, yet it is never the manifest's,
        // so such a field is remembered too.
        let counted = step
            .live
            .iter()
            .flat_map(|live| diff(&live.content, &result.content, &live.managers, managers[1]));
        let sent = |place: &Path| lookup.get(place, body.expose());
        let is_overridden =
            |place: &Path| sent(place) != lookup.get(place, result.content.expose());
        let is_scalar =
            |place: &Path| sent(place).is_some_and(|it| !it.is_object() && !it.is_array());
        let counted = counted.map(|it| it.path).filter(|it| is_scalar(it) && is_overridden(it));
        let earlier = remembered(step.record.as_ref()).into_keys();
        let earlier = earlier.filter(|it| sent(it).is_some() || is_overridden(it));
        let places = unforeseen.cloned().chain(counted).map(|it| lasting(&it, body)).chain(earlier);
        let entries: BTreeMap<_, _> = places
            .filter_map(|place| Some((place.to_string(), self.digest(&place, body, result)?)))
            .take(MAX_PLACES)
            .collect();
        (!entries.is_empty())
            .then(|| (OVERRIDES.into(), json!(entries).to_string()))
            .into_iter()
            .collect()
    }

    /// `None` where it would stand for a secret, and the operator's key is not at hand.
    fn digest(&self, place: &Path, body: &Doc, live: &Live) -> Option<String> {
        let values =
            [json!([place.get(body.expose()), place.get(live.content.expose())]).to_string()];
        if body.is_sensitive(place) || live.content.is_sensitive(place) {
            return Some(self.writer.key.as_ref()?.of(values));
        }
        Some(Fingerprinter::new(&[]).of(values))
    }
}

fn remembered(record: Option<&Record>) -> BTreeMap<Path, String> {
    let entry = record.and_then(|record| record.memo.get(OVERRIDES));
    entry.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
}

/// Positions shift, and so do the items that admission inserts: such a list is taken whole.
fn lasting(path: &Path, body: &Doc) -> Path {
    let mut sent = Some(body.expose());
    let holds = |segment: &&Segment| {
        sent = sent.and_then(|it| segment.get(it));
        match segment {
            Segment::Field(_) => true,
            Segment::Key(_) => sent.is_some(),
            Segment::Index(_) => false,
        }
    };
    path.segments().iter().take_while(holds).cloned().collect()
}
