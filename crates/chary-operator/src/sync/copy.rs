//! Writing a copy, by server-side apply: what the provider has added to it stays.

use chary_client::{Cluster, Effect, Error, Patch};
use chary_kinds::BoundApi;
use chary_plan::kubernetes;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::error::SyncError;
use super::link::MANAGER;
use super::ownership;

/// How many refusals one write mends before it gives up.
const MOST_MENDS: usize = 16;

/// The provider's side of one kind.
#[derive(Clone, Copy)]
pub(super) struct Copies<'a> {
    pub provider: &'a Cluster,
    pub api: &'a BoundApi,
}

impl Copies<'_> {
    /// `body` has the version of `live`.
    pub async fn write(self, body: &Value, live: Option<&Value>) -> Result<Value, SyncError> {
        let written = async {
            let (mut body, mut live) = (body.clone(), live.cloned());
            if let Some(live) = &mut live {
                *live = ownership::restore(self.provider, live, &body).await?;
            }
            for _ in 0..MOST_MENDS {
                live.iter().for_each(|live| {
                    body["metadata"]["resourceVersion"] =
                        live["metadata"]["resourceVersion"].clone()
                });
                match (self.apply(&body, Effect::Real).await, &mut live) {
                    (Err(refusal), Some(live)) => {
                        *live = mend(self.provider, &body, live, refusal).await?
                    }
                    (written, _) => return written,
                }
            }
            self.apply(&body, Effect::Real).await
        };
        written.await.map_err(SyncError::of("write the provider's copy"))
    }

    /// `None` if only a real write can tell, which first mends the copy's `managedFields`.
    pub async fn predict(self, body: &Value) -> Result<Option<Value>, SyncError> {
        match self.apply(body, Effect::DryRun).await {
            Err(error) if error.retired_version().is_some() => Ok(None),
            predicted => predicted.map(Some).map_err(SyncError::of("check the provider's copy")),
        }
    }

    /// Leaves out each field that the provider no longer declares, if the consumer's older schema has only filled in
    /// its default. A user could not unset such a field.
    async fn apply(self, body: &Value, effect: Effect) -> Result<Value, Error> {
        let (at, mut body) = (kubernetes::identity(body), body.clone());
        loop {
            let refusal = match self
                .provider
                .apply(&at, &kubernetes::whole(body.clone()), None, MANAGER, effect)
                .await
            {
                Ok(reply) => return Ok(reply.body),
                Err(refusal) => refusal,
            };
            let undeclared = undeclared_paths(&refusal.failure.message);
            let mut dropped =
                self.api.defaults.iter().filter(|(path, _)| {
                    undeclared.iter().any(|it| WildMatch::new(path).matches(it))
                });
            if !dropped.any(|(path, it)| remove_default(&mut body, path, it)) {
                return Err(refusal);
            }
        }
    }
}

/// The paths in a refusal such as `.spec.ports[0].legacy: field not declared in schema`, without the indexes of lists.
fn undeclared_paths(message: &str) -> Vec<String> {
    let paths = message
        .lines()
        .filter_map(|line| line.split_once(": field not declared in schema")?.0.rsplit(' ').next());
    paths
        .map(|path| {
            path.split('[')
                .map(|part| part.split_once(']').map_or(part, |(_, rest)| rest))
                .collect()
        })
        .collect()
}

/// Removes the field at `path`, in every item of the lists and maps along it, where it is `default`. Returns whether it did.
fn remove_default(value: &mut Value, path: &str, default: &Value) -> bool {
    let path = path.trim_start_matches('.');
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => items
            .iter_mut()
            .map(|it| remove_default(it, path, default))
            .fold(false, |any, this| any | this),
        (Value::Object(fields), Some(("*", rest))) => fields
            .values_mut()
            .map(|it| remove_default(it, rest, default))
            .fold(false, |any, this| any | this),
        (Value::Object(fields), Some((name, rest))) => {
            fields.get_mut(name).is_some_and(|it| remove_default(it, rest, default))
        }
        (Value::Object(fields), None) => {
            fields.get(path) == Some(default) && fields.remove(path).is_some()
        }
        _ => false,
    }
}

/// Changes `live` so that the server no longer gives this `refusal` for `body`. Fails with the refusal if nothing would help.
async fn mend(
    provider: &Cluster,
    body: &Value,
    live: &Value,
    refusal: Error,
) -> Result<Value, Error> {
    match refusal.retired_version() {
        Some(retired) => {
            provider.move_managers(&kubernetes::whole(live.clone()), retired, MANAGER).await
        }
        None => empty_first(provider, body, live, refusal).await,
    }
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
    Ok(provider.json_patch(Patch::of(&at, &live, &patch), MANAGER, Effect::Real).await?.body)
}

/// `field` is as the API server names it: `spec.solvers[0].selector`.
fn emptying(field: &str, body: &Value, live: &Value) -> Option<Value> {
    let pointer = format!("/{}", field.replace(['.', '['], "/").replace(']', ""));
    let empty = body.pointer(&pointer).filter(|it| **it == json!({}) || **it == json!([]))?;
    (live.pointer(&pointer)? != empty)
        .then(|| json!({"op": "replace", "path": pointer, "value": empty}))
}
