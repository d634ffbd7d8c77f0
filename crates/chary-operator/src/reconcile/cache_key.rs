//! The key under which a dry run that found nothing to do is remembered. It is an HMAC, since it covers secrets.

use chary_plan::{Desired, Fingerprinter, Live, Manager, Path, Record};
use serde_json::{Value, json};

/// A release may predict differently, so the keys of another release never match.
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The digest of a manifest. `owner` describes all else about the resource that a dry run's result follows from.
pub(super) fn of_desired(key: &Fingerprinter, owner: &str, desired: &Desired) -> String {
    let secrets = json!(desired.doc.sensitive()).to_string();
    key.of([RELEASE, owner, &desired.doc.expose().to_string(), &secrets])
}

/// The key of applying the manifest with the digest `desired` to `live`. The target's status and the time of each write
/// are left out, so a target that was repaired has its earlier key again.
pub(super) fn of_target(
    key: &Fingerprinter,
    desired: &str,
    live: &Live,
    record: Option<&Record>,
) -> String {
    let (of_status, others): (Vec<&Manager>, Vec<_>) =
        live.managers.iter().partition(|it| it.subresource.as_deref() == Some("status"));
    let mut content = live.content.clone();
    // Annotations that a controller writes together with the status, such as a Deployment's revision, are left out too.
    for path in of_status.iter().flat_map(|it| it.fields.under("metadata").members()) {
        if path.parent() == Some(Path::of(["metadata", "annotations"])) {
            let _ = path.copy(&Value::Null, content.expose_mut());
        }
    }
    let managers: Vec<_> =
        others.iter().map(|it| (&it.name, &it.operation, &it.api_version, &it.fields)).collect();
    let record = record.map(|it| (&it.id, &it.place, &it.memo));
    let whole = serde_json::to_vec(&(&live.id, content.expose(), managers, record));
    key.of([desired.as_bytes(), &whole.unwrap_or_default()])
}

#[cfg(test)]
mod tests {
    use chary_plan::{Managers, kubernetes};

    use super::*;

    #[test]
    fn only_a_status_or_a_time_leaves_it_standing() {
        let digest = |object: &Value| {
            let (id, content) =
                (object["metadata"]["uid"].to_string(), kubernetes::content(object));
            let live = Live { id, content, managers: Managers::of(object), ..Live::default() };
            of_target(&Fingerprinter::new(b"key"), "wanted", &live, None)
        };
        let ours = json!({"manager": "us", "operation": "Apply", "fieldsV1": {"f:spec": {}}});
        let noted = json!({"f:metadata": {"f:annotations": {".": {}, "f:revision": {}}}});
        let controller = json!({"manager": "it", "subresource": "status", "fieldsV1": noted});
        let object =
            json!({"metadata": {"uid": "1", "managedFields": [ours, controller]}, "spec": 1});
        for (path, value, stands) in [
            ("status.ready", json!(1), true),
            ("metadata.resourceVersion", json!("7"), true),
            ("metadata.managedFields[0].time", json!("now"), true),
            ("metadata.annotations.revision", json!("2"), true),
            ("metadata.annotations.other", json!("2"), false),
            ("metadata.uid", json!("2"), false),
            ("metadata.managedFields[0].manager", json!("them"), false),
            ("spec", json!(2), false),
        ] {
            let mut edited = object.clone();
            path.parse::<Path>().unwrap().set(&mut edited, value).unwrap();
            assert_eq!(digest(&edited) == digest(&object), stands, "{path}");
        }
    }
}
