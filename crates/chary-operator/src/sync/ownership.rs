//! Which fields of a copy the sync has sent, for when the API server has forgotten that.
//!
//! The server empties `managedFields` if an entry names a version that is retired and anybody updates the object. A field
//! that the consumer drops after that would stay on the copy. So each copy has the names of its sent fields in an annotation.

use chary_client::{Cluster, Error, Patch};
use chary_plan::{FieldSet, Manager, Managers, kubernetes};
use serde_json::{Map, Value, json};

use super::link::MANAGER;
use super::origin::content;

pub(super) const SENT_FIELDS: &str = "chary.dev/consumer-fields";
/// An object's annotations may take 256 KiB together.
const MAX_BYTES: usize = 64 << 10;

/// The names of the fields of `object`, as nested objects. A list counts as one value. `None` if they are too many.
pub(super) fn field_names(object: &Value) -> Option<String> {
    fn names(value: &Value) -> Value {
        value.as_object().map_or(0.into(), |fields| {
            fields.iter().map(|(name, it)| (name.clone(), names(it))).collect()
        })
    }
    Some(names(&content(object).into()).to_string()).filter(|it| it.len() <= MAX_BYTES)
}

/// If `copy` has lost the sync's entry in `managedFields`: removes what `body` no longer has, and makes that entry anew.
pub(super) async fn restore(
    provider: &Cluster,
    copy: &Value,
    body: &Value,
) -> Result<Value, Error> {
    if Managers::of(copy).applied_by(MANAGER).is_some() {
        return Ok(copy.clone());
    }
    let sent = copy["metadata"]["annotations"][SENT_FIELDS]
        .as_str()
        .and_then(|it| serde_json::from_str(it).ok());
    let (at, live) = (kubernetes::identity(copy), kubernetes::whole(copy.clone()));
    let mut patch = removals(&sent.unwrap_or_default(), body);
    patch
        .insert("metadata".into(), json!({"resourceVersion": copy["metadata"]["resourceVersion"]}));
    let patched: Value =
        provider.merge_patch(Patch::of(&at, &live, &patch.into()), MANAGER).await?.body;
    // An entry that stands for all that was there before would keep each field that the sync drops later.
    let managers = Managers::of(&patched);
    let others =
        managers.iter().filter(|it| it.name != MANAGER && it.name != "before-first-apply").cloned();
    let ours = Manager::applying(
        MANAGER,
        &at.api_version,
        FieldSet::of([["metadata", "annotations", SENT_FIELDS]]),
    );
    provider
        .set_managers(&kubernetes::whole(patched.clone()), &others.chain([ours]).collect(), MANAGER)
        .await
}

/// The merge patch that removes the `sent` fields which `body` lacks, and the items that its lists have lost.
fn removals(sent: &Map<String, Value>, body: &Value) -> Map<String, Value> {
    let removal = |(name, below): (&String, &Value)| {
        let value = match (&body[name], below) {
            (wanted @ (Value::Null | Value::Array(_)), _) => wanted.clone(),
            (wanted @ Value::Object(_), Value::Object(below)) => removals(below, wanted).into(),
            _ => return None,
        };
        Some((name.clone(), value))
    };
    sent.iter().filter_map(removal).collect()
}
