//! The fields that an owner has applied to a custom resource, for when the API server has forgotten them.
//!
//! The server empties `managedFields` if an entry names a version that the CRD has dropped, and anybody updates the
//! object. A field that the manifest drops after that would stay. So the memo has a copy of the owner's entry.
//! Where that has no room or would hold a secret, any field may have been the owner's, and a person decides.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use chary_plan::{
    Desired, Doc, FieldSet, Live, Manager, Managers, Mark, Memo, Path, Record, Ref, kubernetes,
};
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use serde_json::json;

const APPLIED_FIELDS: &str = "appliedFields";
/// The manager that the server gives all fields of an object without `managedFields`, at its next apply.
const BEFORE_FIRST_APPLY: &str = "before-first-apply";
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

/// What is known of the owner's entry in `managedFields`, which the target has lost.
pub(super) enum Lost {
    Known(FieldSet),
    Unknown,
}

impl Lost {
    pub fn of(at: &Ref, live: &Live, record: Option<&Record>) -> Option<Self> {
        let record = record.filter(|it| {
            live.mark == Mark::Missing && it.has_id(&live.id) && kubernetes::is_custom(at)
        })?;
        let copy = || {
            let packed = BASE64_STANDARD_NO_PAD.decode(record.memo.get(APPLIED_FIELDS)?).ok()?;
            serde_json::from_reader(DeflateDecoder::new(&*packed).take(MAX_UNPACKED_BYTES)).ok()
        };
        // If the server still knows who set the fields, somebody has only taken the owner's over.
        let is_forgotten = live.managers.iter().next().is_none()
            || live.managers.iter().any(|it| {
                it.name == BEFORE_FIRST_APPLY && it.fields != it.fields.under("metadata")
            });
        copy().map(Self::Known).or(is_forgotten.then_some(Self::Unknown))
    }

    /// The fields to give back to the owner. `predicted` are the managers after a dry run. An `ignored` field is not
    /// among them, or the next apply would remove it.
    pub fn fields(&self, predicted: &Managers, ignored: &[Path]) -> FieldSet {
        let mut fields = match self {
            Self::Known(fields) => fields.clone(),
            Self::Unknown => {
                let all = predicted.iter().find(|it| it.name == BEFORE_FIRST_APPLY);
                all.map(|it| it.fields.clone()).unwrap_or_default()
            }
        };
        let of_controllers = [
            Path::of(["status"]),
            Path::of(["metadata", "finalizers"]),
            Path::of(["metadata", "ownerReferences"]),
        ];
        let of_controllers = of_controllers.iter().filter(|_| matches!(self, Self::Unknown));
        ignored.iter().chain(of_controllers).for_each(|path| fields.remove(path.segments()));
        fields
    }

    /// Why a person must approve that the fields which the manifest lacks are removed.
    pub fn hold(&self) -> Option<String> {
        matches!(self, Self::Unknown).then(|| {
            "the API server has forgotten who set its fields, so all that the manifest lacks are removed; to keep one, \
             add it to the manifest or to `ignore`"
                .into()
        })
    }
}

/// The managers that a dry run has `predicted`, with the `lost` fields as the owner's again. The server's entry for
/// all that was there before keeps the rest, or an apply would remove a whole map with the owner's last key in it.
pub(super) fn restored(predicted: &Managers, lost: &FieldSet, ours: &str) -> Managers {
    let restore = |entry: &Manager| match entry.name.as_str() {
        name if name == ours => Manager { fields: lost.clone(), ..entry.clone() },
        BEFORE_FIRST_APPLY => {
            Manager { fields: entry.fields.leaves().without(lost), ..entry.clone() }
        }
        _ => entry.clone(),
    };
    predicted.iter().map(restore).filter(|it| !it.fields.is_empty()).collect()
}
