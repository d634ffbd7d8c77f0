//! The annotation that lets a team go back to client-side apply.
//!
//! Under the manager `kubectl`, the server copies each apply's body into it. Ours has preconditions, which
//! the next client-side apply would then try to remove from the object, and fail.

use chary_plan::kubernetes::{self, LAST_APPLIED};
use chary_plan::{Doc, Path};
use serde_json::{Value, json};

/// kubectl's manager for the annotation alone.
pub(super) const MANAGER: &str = "kubectl-last-applied";

pub(super) fn of(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][LAST_APPLIED].as_str()
}

/// The annotation without our preconditions. It is edited as text, so that it stays Go's JSON.
pub(super) fn mended(object: &Value) -> Option<String> {
    let (text, uid) = (of(object)?, &object["metadata"]["uid"]);
    let copy: Value = serde_json::from_str(text).unwrap_or_default();
    let version = copy["metadata"].get("resourceVersion");
    let version = version.map(|it| format!(",\"resourceVersion\":{it}")).unwrap_or_default();
    Some(text.replacen(&format!("{version},\"uid\":{uid}"), "", 1))
}

/// What to apply to mend `object`, if it needs that.
pub(super) fn mending(object: &Value) -> Option<Doc> {
    let mended = mended(object).filter(|mended| Some(mended.as_str()) != of(object))?;
    let at = kubernetes::identity(object);
    let metadata = json!({"name": at.name, "annotations": {LAST_APPLIED: mended}});
    let body = json!({"apiVersion": at.api_version, "kind": at.kind, "metadata": metadata});
    Some(Doc::new(body).masking([Path::of(["metadata", "annotations", LAST_APPLIED])]))
}
