//! Bodies as Go's handlers read and write them.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::json;

pub(super) type Reply = Result<Response, Refusal>;

pub(super) struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"status": "error", "message": self.1}))).into_response()
    }
}

pub(super) fn bad_request(message: impl Into<String>) -> Refusal {
    Refusal(StatusCode::BAD_REQUEST, message.into())
}

pub(super) fn not_found(message: impl Into<String>) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, message.into())
}

pub(super) fn conflict(message: &str) -> Refusal {
    Refusal(StatusCode::CONFLICT, message.into())
}

pub(super) fn internal(message: &str) -> Refusal {
    Refusal(StatusCode::INTERNAL_SERVER_ERROR, message.into())
}

pub(super) fn ok(body: impl Serialize) -> Reply {
    Ok(Json(body).into_response())
}

pub(super) fn created(body: impl Serialize) -> Reply {
    Ok((StatusCode::CREATED, Json(body)).into_response())
}

pub(super) fn no_content() -> Reply {
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|_| bad_request("Invalid request body"))
}

pub(super) fn one_of(status: String, allowed: &[&str]) -> Result<String, Refusal> {
    if allowed.contains(&status.as_str()) {
        Ok(status)
    } else {
        Err(bad_request(format!("invalid status: {status}")))
    }
}

/// A field of a partial update.
#[derive(Default)]
pub(super) enum Patch<T> {
    #[default]
    Absent,
    Null,
    Value(T),
}

impl<T> Patch<T> {
    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Value(value) => Some(value),
            Self::Absent | Self::Null => None,
        }
    }

    /// Before the newer generation, a null is as good as absent.
    pub fn apply(self, field: &mut Option<T>, newer: bool) {
        match self {
            Self::Value(value) => *field = Some(value),
            Self::Null if newer => *field = None,
            Self::Null | Self::Absent => {}
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Patch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Null, Self::Value))
    }
}
