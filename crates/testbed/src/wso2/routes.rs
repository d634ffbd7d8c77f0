//! What a request passes before a handler sees it: base path, authentication and limits.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    extract::Query,
    response::{IntoResponse, Response},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, StatusCode, header::AUTHORIZATION, request::Parts};
use parking_lot::Mutex;
use serde_json::json;

use super::{
    Login, Release,
    database::Database,
    reply::{Refusal, Reply},
};

const NEWER_BODY_LIMIT: usize = 64 << 10;

pub(super) struct Controller {
    pub release: Release,
    pub immutable: bool,
    pub database: Database,
    authorization: String,
}

pub(super) fn router(controller: Arc<Mutex<Controller>>) -> Router {
    // The base path moves with the release, so routes are matched per request.
    Router::new().fallback(
        move |Query(query): Query<HashMap<String, String>>, head: Parts, body: Bytes| {
            std::future::ready(controller.lock().serve(&head, &query, &body))
        },
    )
}

impl Controller {
    pub fn new(release: Release, login: &Login) -> Self {
        let basic = BASE64_STANDARD.encode(format!("{}:{}", login.username, login.password));
        Self {
            release,
            immutable: false,
            database: Database::default(),
            authorization: format!("Basic {basic}"),
        }
    }

    pub fn is_newer(&self) -> bool {
        self.release == Release::Newer
    }

    fn serve(&mut self, head: &Parts, query: &HashMap<String, String>, body: &[u8]) -> Response {
        // Every release also serves its routes without the base path.
        let path = head.uri.path();
        let path = path.strip_prefix(self.release.base_path()).unwrap_or(path);
        let (collection, id) = match path.split('/').collect::<Vec<_>>()[..] {
            ["", collection] => (collection, None),
            ["", collection, id] if !id.is_empty() => (collection, Some(id)),
            _ => return no_route(),
        };
        if !["rest-apis", "subscriptions", "subscription-plans"].contains(&collection) {
            return no_route();
        }
        match head.headers.get(AUTHORIZATION) {
            Some(header) if header == &self.authorization => {}
            Some(header) if header.as_bytes().starts_with(b"Basic ") => {
                return unauthorized("authentication_failed");
            }
            _ => return unauthorized("skip_authz"),
        }
        self.handle(&head.method, collection, id, query, body).into_response()
    }

    fn handle(
        &mut self,
        method: &Method,
        collection: &str,
        id: Option<&str>,
        query: &HashMap<String, String>,
        body: &[u8],
    ) -> Reply {
        if self.immutable && !method.is_safe() {
            return Err(Refusal(
                StatusCode::METHOD_NOT_ALLOWED,
                "Gateway is in immutable mode".into(),
            ));
        }
        if self.is_newer() && body.len() > NEWER_BODY_LIMIT {
            return Err(Refusal(StatusCode::PAYLOAD_TOO_LARGE, "Request body too large".into()));
        }
        match (method.as_str(), collection, id) {
            ("POST", "rest-apis", None) => self.create_api(body),
            ("GET", "rest-apis", None) => self.list_apis(),
            ("GET", "rest-apis", Some(handle)) => self.get_api(handle),
            ("PUT", "rest-apis", Some(handle)) => self.update_api(handle, body),
            ("DELETE", "rest-apis", Some(handle)) => self.delete_api(handle),
            ("GET", "subscriptions", None) => self.list_subscriptions(query),
            ("POST", "subscriptions", None) => self.create_subscription(body),
            ("GET", "subscriptions", Some(id)) => self.get_subscription(id),
            ("PUT", "subscriptions", Some(id)) => self.update_subscription(id, body),
            ("DELETE", "subscriptions", Some(id)) => self.delete_subscription(id),
            ("GET", "subscription-plans", None) => self.list_plans(),
            ("POST", "subscription-plans", None) => self.create_plan(body),
            ("GET", "subscription-plans", Some(id)) => self.get_plan(id),
            ("PUT", "subscription-plans", Some(id)) => self.update_plan(id, body),
            ("DELETE", "subscription-plans", Some(id)) => self.delete_plan(id),
            _ => Ok((StatusCode::METHOD_NOT_ALLOWED, "Method Not Allowed\n").into_response()),
        }
    }
}

fn no_route() -> Response {
    (StatusCode::NOT_FOUND, "404 page not found\n").into_response()
}

fn unauthorized(code: &str) -> Response {
    (StatusCode::UNAUTHORIZED, Json(json!({"code": code, "message": "authentication required"})))
        .into_response()
}
