use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use serde_json::{Map, Value, json};

/// An error as Kong sends it.
#[derive(Debug)]
pub struct Error {
    status: StatusCode,
    body: Value,
}

impl Error {
    /// An error of the web layer, which has no code.
    pub fn bare(status: StatusCode, message: &str) -> Self {
        Self { status, body: json!({"message": message}) }
    }

    fn coded(status: StatusCode, code: u8, name: &str, message: &str) -> Self {
        Self { status, body: json!({"code": code, "name": name, "message": message}) }
    }

    fn with(mut self, key: &str, detail: Value) -> Self {
        self.body[key] = detail;
        self
    }

    pub fn not_found() -> Self {
        Self::bare(StatusCode::NOT_FOUND, "Not found")
    }

    pub fn schema_violation(fields: Map<String, Value>) -> Self {
        let mut reasons: Vec<_> =
            fields.iter().flat_map(|(field, reason)| flatten(field, reason)).collect();
        reasons.sort();
        let message = match reasons.as_slice() {
            [reason] => format!("schema violation ({reason})"),
            _ => format!("{} schema violations ({})", reasons.len(), reasons.join("; ")),
        };
        Self::coded(StatusCode::BAD_REQUEST, 2, "schema violation", &message)
            .with("fields", fields.into())
    }

    pub fn id_taken(id: &str) -> Self {
        let message = format!("primary key violation on key '{{id=\"{id}\"}}'");
        Self::coded(StatusCode::BAD_REQUEST, 3, "primary key violation", &message)
            .with("fields", json!({"id": id}))
    }

    pub fn prefix_taken(prefix: &str) -> Self {
        let message = format!("UNIQUE violation detected on '{{prefix=\"{prefix}\"}}'");
        Self::coded(StatusCode::CONFLICT, 5, "unique constraint violation", &message)
            .with("fields", json!({"prefix": prefix}))
    }

    pub fn nothing_to_patch() -> Self {
        Self::coded(StatusCode::NOT_FOUND, 6, "not found", "could not find the entity")
    }

    pub fn invalid_offset(offset: &str) -> Self {
        Self::coded(
            StatusCode::BAD_REQUEST,
            7,
            "invalid offset",
            &format!("'{offset}' is not a valid offset"),
        )
    }

    pub fn invalid_size() -> Self {
        Self::coded(
            StatusCode::BAD_REQUEST,
            9,
            "invalid size",
            "size must be an integer between 1 and 1000",
        )
    }

    pub fn invalid_prefix(reason: &str) -> Self {
        Self::coded(StatusCode::BAD_REQUEST, 10, "invalid unique prefix", reason)
    }

    pub fn invalid_tags(reason: &str) -> Self {
        Self::coded(
            StatusCode::BAD_REQUEST,
            11,
            "invalid options",
            &format!("invalid option (tags: {reason})"),
        )
        .with("options", json!({"tags": reason}))
    }

    pub fn needs_database(verb: &str) -> Self {
        let message = format!("cannot {verb} 'vaults' entities when not using a database");
        Self::coded(StatusCode::METHOD_NOT_ALLOWED, 12, "operation unsupported", &message)
    }
}

fn flatten(field: &str, reason: &Value) -> Vec<String> {
    let nested = |key: String, reason| flatten(&format!("{field}.{key}"), reason);
    match reason {
        Value::String(reason) => vec![format!("{field}: {reason}")],
        Value::Object(reasons) => {
            reasons.iter().flat_map(|(key, reason)| nested(key.clone(), reason)).collect()
        }
        Value::Array(reasons) => (1..)
            .zip(reasons)
            .flat_map(|(n, reason): (u32, _)| nested(n.to_string(), reason))
            .collect(),
        _ => Vec::new(),
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.status, Json(self.body)).into_response()
    }
}
