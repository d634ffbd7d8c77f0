//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use crate::engine::Engine;

pub(crate) fn router(engine: Arc<Engine>) -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(engine)
}

async fn metrics(State(engine): State<Arc<Engine>>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        engine.render_metrics(),
    )
}

async fn readiness(State(engine): State<Arc<Engine>>) -> (StatusCode, String) {
    match engine.unsynced_kinds().as_slice() {
        [] => (StatusCode::OK, "ok\n".into()),
        kinds => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("not listed yet: {}\n", kinds.join(", ")))
        }
    }
}
