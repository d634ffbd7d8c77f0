//! Writing a copy, by server-side apply: what the provider has added to it stays.

use chary_client::{Cluster, Effect, Error, Patch};
use chary_plan::kubernetes;
use serde_json::{Value, json};

use super::error::SyncError;
use super::link::MANAGER;

/// `body` has the version of `live`.
pub(super) async fn write(
    provider: &Cluster,
    body: &Value,
    live: Option<&Value>,
) -> Result<Value, SyncError> {
    let written = match (apply(provider, body, Effect::Real).await, live) {
        (Err(refusal), Some(live)) => empty_first(provider, body, live, refusal).await,
        (written, _) => written,
    };
    written.map_err(SyncError::of("write the provider's copy"))
}

pub(super) async fn predict(provider: &Cluster, body: &Value) -> Result<Value, SyncError> {
    apply(provider, body, Effect::DryRun).await.map_err(SyncError::of("check the provider's copy"))
}

async fn apply(provider: &Cluster, body: &Value, effect: Effect) -> Result<Value, Error> {
    let doc = kubernetes::whole(body.clone());
    Ok(provider.apply(&kubernetes::identity(body), &doc, None, MANAGER, effect).await?.body)
}

/// An apply that takes the last entry out of a map or list leaves a null, which the API server then refuses.
async fn empty_first(
    provider: &Cluster,
    body: &Value,
    live: &Value,
    refusal: Error,
) -> Result<Value, Error> {
    let mut patch: Vec<_> =
        refusal.causes.iter().filter_map(|it| emptying(&it.field, body, live)).collect();
    if patch.is_empty() || !refusal.failure.message.contains("\"null\"") {
        return Err(refusal);
    }
    patch.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]}));
    let at = kubernetes::identity(body);
    let (live, patch) = (kubernetes::whole(live.clone()), patch.into());
    let emptied =
        provider.json_patch(Patch::of(&at, &live, &patch), MANAGER, Effect::Real).await?.body;
    let mut body = body.clone();
    body["metadata"]["resourceVersion"] = emptied["metadata"]["resourceVersion"].clone();
    apply(provider, &body, Effect::Real).await
}

/// `field` is as the API server names it: `spec.solvers[0].selector`.
fn emptying(field: &str, body: &Value, live: &Value) -> Option<Value> {
    let pointer = format!("/{}", field.replace(['.', '['], "/").replace(']', ""));
    let empty = body.pointer(&pointer).filter(|it| **it == json!({}) || **it == json!([]))?;
    (live.pointer(&pointer)? != empty)
        .then(|| json!({"op": "replace", "path": pointer, "value": empty}))
}
