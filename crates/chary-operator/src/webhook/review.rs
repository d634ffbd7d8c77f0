//! The answer to an admission request.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use chary_api::common::Mode;
use chary_api::connection::GatewayConnection;
use chary_api::vault::Vault;
use chary_gateway::kong;
use chary_kinds::{ResourceId, connection};
use http::StatusCode;
use kube::core::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};

use crate::runtime::Runtime;

pub fn router(runtime: Arc<Runtime>) -> Router {
    Router::new().route("/vaults", post(review)).with_state(runtime)
}

async fn review(
    State(runtime): State<Arc<Runtime>>,
    Json(review): Json<AdmissionReview<Vault>>,
) -> Result<Json<AdmissionReview<DynamicObject>>, (StatusCode, &'static str)> {
    let request: AdmissionRequest<Vault> =
        review.try_into().map_err(|_| (StatusCode::BAD_REQUEST, "the review holds no request"))?;
    // An error rather than a guess, so that the failure policy decides.
    if !runtime.is_synced() {
        return Err((StatusCode::SERVICE_UNAVAILABLE, "the operator has not read every Vault yet"));
    }
    let claimant =
        request.object.as_ref().filter(|vault| adds_claim(vault, request.old_object.as_ref()));
    let mut response = AdmissionResponse::from(&request);
    if let Some(objection) = claimant.and_then(|vault| objection(&runtime, vault)) {
        response = response.deny(objection);
    }
    Ok(Json(response.into_review()))
}

/// Prefix and connection are immutable. Any other update must pass, or a duplicate could not be repaired.
fn adds_claim(vault: &Vault, old: Option<&Vault>) -> bool {
    let observes = |vault: &Vault| vault.spec.common.mode == Mode::Observe;
    !observes(vault) && old.is_none_or(observes)
}

/// Without its connection, a Vault is on no gateway yet, and there is none.
fn objection(runtime: &Runtime, vault: &Vault) -> Option<String> {
    let connection =
        runtime.get::<GatewayConnection>(None, &vault.spec.connection_ref.name).ok()??;
    let claim = kong::prefix_claim(&connection::place(&connection.spec).ok()?, vault.prefix());
    let itself = ResourceId::of::<Vault>(None, vault.metadata.name.as_deref().unwrap_or_default());
    let holder = runtime.holder(&claim).filter(|holder| *holder != itself)?;
    Some(format!(
        "{} is held by {holder} on that gateway; use another prefix, or `mode: Observe`",
        claim.key
    ))
}
