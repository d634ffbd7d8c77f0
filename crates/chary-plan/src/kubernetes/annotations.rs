//! What a manifest's annotations ask of its wave, its replacement and its pruning.

use serde_json::Value;

use super::identity;
use crate::{Failure, Method, Stage};

pub(super) const WAVE: &str = "chary.dev/wave";
pub const REPLACE: &str = "chary.dev/replace";
pub(super) const PRUNE: &str = "chary.dev/prune";
pub(super) const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str().map(str::trim)
}

/// The wave that the annotation `key` gives.
pub(super) fn wave_of(manifest: &Value, key: &str) -> Result<Option<i32>, Failure> {
    let invalid =
        |_| Failure::invalid(format!("the annotation {key} must be an integer, such as \"-1\""));
    annotation(manifest, key).map(|text| text.parse().map_err(invalid)).transpose()
}

/// Where a Bundle's manifest comes in the order, unless it is a hook.
pub fn stage(manifest: &Value) -> Result<Stage, Failure> {
    let wave = match wave_of(manifest, WAVE)? {
        Some(wave) => wave,
        None => wave_of(manifest, ARGO_WAVE)?.unwrap_or_default(),
    };
    Ok(Stage { wave, ..Stage::of(&identity(manifest)) })
}

/// Whether an owner may replace the target when an immutable field changes, by the manifest's annotation.
pub fn allowed(manifest: &Value) -> Result<Method, Failure> {
    match annotation(manifest, REPLACE) {
        None => Ok(Method::InPlace),
        Some("allow") if super::can_be_replaced(&identity(manifest)) => Ok(Method::Replace),
        Some("allow") => Err(Failure::invalid(format!(
            "all that it holds would go with it, so it cannot be replaced; remove the annotation {REPLACE}"
        ))),
        Some(_) => Err(Failure::invalid(format!("the annotation {REPLACE} can only be `allow`"))),
    }
}

/// As [`allowed`], in a Bundle.
pub fn allowed_in_bundle(manifest: &Value) -> Result<Method, Failure> {
    // A misspelt `chary.dev/prune` is refused, since ignoring it would let a resource be deleted that was meant to
    // stay.
    if annotation(manifest, PRUNE).is_some_and(|value| value != "never") {
        return Err(Failure::invalid(format!("the annotation {PRUNE} can only be `never`")));
    }
    allowed(manifest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn charys_wave_comes_before_argo_cds_and_must_be_a_number() {
        let wave = |annotations| {
            stage(&json!({"metadata": {"annotations": annotations}})).map(|it| it.wave)
        };
        assert_eq!(wave(json!({ARGO_WAVE: " -2 "})), Ok(-2));
        assert_eq!(wave(json!({ARGO_WAVE: "1", WAVE: "3"})), Ok(3));
        assert!(wave(json!({WAVE: "first"})).is_err());
    }
}
