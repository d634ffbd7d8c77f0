//! One KongVault for a prefix in a class, whoever makes it: a refusal, and an Event for one that got past.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use chary_client::{IndexReader, Indexed, Waker};
use chary_kinds::connection::ingress_class::{KongVault, KongVaults, held_by, winner};
use chary_plan::Failure;
use http::StatusCode;
use kube::core::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::runtime::{Event, Runtime};

/// As while the CRD is missing.
const RETRY: Duration = Duration::from_secs(10);

#[derive(Clone)]
struct Guard {
    runtime: Arc<Runtime>,
    known: Arc<KongVaults>,
}

fn open(runtime: &Runtime, waker: Waker) -> KongVaults {
    fn reader<T: Indexed>(runtime: &Runtime, waker: Waker) -> Arc<IndexReader<T>> {
        let shared = runtime.environment.shared.get_or_insert_with(Arc::default);
        IndexReader::new(shared, runtime.cluster.clone(), waker).into()
    }
    KongVaults { vaults: reader(runtime, waker.clone()), defaults: reader(runtime, waker) }
}

pub(super) fn router(runtime: Arc<Runtime>) -> Router {
    let known = open(&runtime, Arc::new(|| ())).into();
    Router::new().route("/kongvaults", post(review)).with_state(Guard { runtime, known })
}

async fn review(
    State(guard): State<Guard>,
    Json(review): Json<AdmissionReview<DynamicObject>>,
) -> Result<Json<AdmissionReview<DynamicObject>>, (StatusCode, String)> {
    let request: AdmissionRequest<DynamicObject> = review
        .try_into()
        .map_err(|_| (StatusCode::BAD_REQUEST, "the review holds no request".into()))?;
    let [new, old] = [&request.object, &request.old_object]
        .map(|object| object.as_ref().map(|it| KongVault::of(&json!(it))));
    let mut response = AdmissionResponse::from(&request);
    if let Some(new) = new {
        // An error rather than a guess, so that the failure policy decides.
        let objection = guard.objection(&new, old.as_ref()).await;
        if let Some(objection) =
            objection.map_err(|it| (StatusCode::SERVICE_UNAVAILABLE, it.message))?
        {
            response = response.deny(objection);
        }
    }
    Ok(Json(response.into_review()))
}

impl Guard {
    /// Only a class that it enters counts, or a duplicate could not be repaired.
    async fn objection(
        &self,
        new: &KongVault,
        old: Option<&KongVault>,
    ) -> Result<Option<String>, Failure> {
        let defaults = self.known.default_classes().await?;
        let mut others = self.known.with_prefix(&new.prefix).await?;
        others.retain(|it| it.name != new.name);
        others.sort();
        for class in new.classes(&defaults) {
            if old.is_some_and(|old| old.is_in(class, &defaults)) {
                continue;
            }
            let holds = |it: &KongVault| it.prefix == new.prefix && it.is_in(class, &defaults);
            for holder in others.iter().filter(|it| holds(it)) {
                // The index may lag behind a deletion that was made to free the prefix.
                let now = self.runtime.cluster.get(&KongVault::at(&holder.name)).await?;
                if now.is_some_and(|it| holds(&KongVault::of(&it))) {
                    return Ok(Some(format!(
                        "{}; use another prefix or class",
                        held_by(holder, class)
                    )));
                }
            }
        }
        Ok(None)
    }
}

/// Tells each KongVault that loses to another, once. Only the leader runs it.
pub(crate) async fn report_duplicates(runtime: &Runtime) -> Infallible {
    let changed = Arc::new(Notify::new());
    let notifier = changed.clone();
    let known = open(runtime, Arc::new(move || notifier.notify_one()));
    let mut told = HashSet::new();
    loop {
        match tokio::try_join!(known.vaults.all(), known.default_classes()) {
            Ok((vaults, defaults)) => {
                let now = duplicates(vaults, &defaults);
                for Duplicate { name, uid, note } in now.difference(&told) {
                    let event = Event::warning("DuplicatePrefix", note.clone());
                    event.post(&runtime.cluster, &KongVault::at(name), uid).await;
                }
                told = now;
                changed.notified().await;
            }
            Err(error) => {
                tracing::debug!(%error, "cannot look for duplicate KongVaults");
                sleep(RETRY).await;
            }
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Duplicate {
    name: String,
    uid: String,
    note: String,
}

fn duplicates(vaults: Vec<Arc<KongVault>>, defaults: &[String]) -> HashSet<Duplicate> {
    let mut by_prefix = HashMap::<_, Vec<_>>::new();
    for vault in vaults {
        by_prefix.entry(vault.prefix.clone()).or_default().push(vault);
    }
    let mut found = HashSet::new();
    for (vault, rivals) in by_prefix.values().flat_map(|all| all.iter().map(move |it| (it, all))) {
        for class in vault.classes(defaults) {
            let Some(winner) = winner(rivals, class, defaults).filter(|it| it.name != vault.name)
            else {
                continue;
            };
            let note = format!(
                "{}: Kong's ingress controller takes the oldest, then the first by name, and leaves this \
                 one out; delete one of the two",
                held_by(winner, class)
            );
            found.insert(Duplicate { name: vault.name.clone(), uid: vault.uid.clone(), note });
        }
    }
    found
}
