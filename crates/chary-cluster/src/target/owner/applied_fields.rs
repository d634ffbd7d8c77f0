//! The fields that an owner has applied to a custom resource, for when the API server has forgotten them.
//!
//! The server empties `managedFields` if an entry names a version that the CRD has dropped, and anybody updates the
//! object. A field that the manifest drops after that would stay. So the memo has a copy of the owner's entry.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use chary_plan::{Desired, Doc, FieldSet, Live, Manager, Managers, Mark, Memo, Record, kubernetes};
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use serde_json::json;

const APPLIED_FIELDS: &str = "appliedFields";
/// No stored object is larger.
const MAX_UNPACKED_BYTES: u64 = 2 << 20;

/// What to remember of `managers`, those of the target `object` once `desired` is written.
pub(super) fn memo(desired: &Desired, object: &Doc, managers: &Managers, ours: &str) -> Memo {
    let packed = || {
        let fields =
            json!(managers.applied_by(ours).filter(|_| kubernetes::is_custom(&desired.at))?)
                .to_string();
        // The keys of list items are values, and a memo holds no secret.
        if object.scrubber().scrub(&fields) != fields {
            return None;
        }
        let mut packed = Vec::new();
        DeflateEncoder::new(fields.as_bytes(), Compression::default())
            .read_to_end(&mut packed)
            .ok()?;
        Some(BASE64_STANDARD_NO_PAD.encode(packed)).filter(|it| it.len() <= desired.memo_bytes)
    };
    packed().map(|it| (APPLIED_FIELDS.into(), it)).into_iter().collect()
}

/// The fields of the owner's entry, if `live` has lost that and `record` has a copy.
pub(super) fn lost(live: &Live, record: Option<&Record>) -> Option<FieldSet> {
    let record = record.filter(|it| live.mark == Mark::Missing && it.has_id(&live.id))?;
    let packed = BASE64_STANDARD_NO_PAD.decode(record.memo.get(APPLIED_FIELDS)?).ok()?;
    serde_json::from_reader(DeflateDecoder::new(&*packed).take(MAX_UNPACKED_BYTES)).ok()
}

/// The managers that a dry run has `predicted`, with the `lost` fields as the owner's again. The server's entry for
/// all that was there before keeps the rest, or an apply would remove a whole map with the owner's last key in it.
pub(super) fn restored(predicted: &Managers, lost: &FieldSet, ours: &str) -> Managers {
    let restore = |entry: &Manager| match entry.name.as_str() {
        name if name == ours => Manager { fields: lost.clone(), ..entry.clone() },
        "before-first-apply" => {
            Manager { fields: entry.fields.leaves().without(lost), ..entry.clone() }
        }
        _ => entry.clone(),
    };
    predicted.iter().map(restore).filter(|it| !it.fields.is_empty()).collect()
}
