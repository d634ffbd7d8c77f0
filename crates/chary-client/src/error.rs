//! What an API server's refusal means.

use chary_plan::{Failure, Reason};
use serde::Deserialize;

/// A failed request. The message holds no secret of the objects that the request names as quotable: see
/// [`Request`](crate::Request).
#[derive(Clone, Debug, thiserror::Error)]
#[error("{failure}")]
pub struct Error {
    pub failure: Failure,
    /// The HTTP status, if the server answered.
    pub code: Option<u16>,
    pub missing: Option<Missing>,
    pub causes: Vec<Cause>,
}

/// What a 404 was about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Object,
    Namespace,
    Kind,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub reason: String,
    pub field: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    kind: String,
    name: String,
    causes: Vec<Cause>,
}

/// Server-side apply reports unknown fields, wrong types and duplicate keys as a 500.
const MANIFEST_ERRORS: [&str; 4] = [
    "failed to create typed patch object",
    "failed to convert new object",
    "error decoding",
    "not declared in schema",
];

impl Error {
    /// Classes the answer to a request for `path`.
    pub(crate) fn from_reply(code: u16, body: &[u8], path: &str) -> Self {
        let Status { message, details } = serde_json::from_slice(body).unwrap_or_default();
        let said = if message.is_empty() {
            format!("the API server answered {code} for {path}")
        } else {
            message
        };
        let is_namespace_itself = path.ends_with(&format!("/namespaces/{}", details.name));
        let missing = (code == 404).then_some(match details.kind.as_str() {
            _ if details.name.is_empty() => Missing::Kind,
            "namespaces" if !is_namespace_itself => Missing::Namespace,
            _ => Missing::Object,
        });
        let (reason, message) = match code {
            401 => (
                Reason::Forbidden,
                "the API server does not accept these credentials; renew them".into(),
            ),
            403 if is_terminating(&details.causes) => (Reason::DependencyNotReady, said),
            403 if is_missing_right(&said) => {
                (Reason::Forbidden, format!("{said}; grant that permission"))
            }
            403 => (Reason::Forbidden, said),
            404 => (Reason::NotFound, said),
            409 | 410 => (Reason::Stale, said),
            400 | 405 | 413 | 415 | 422 => (Reason::Invalid, said),
            500 if MANIFEST_ERRORS.iter().any(|sign| said.contains(sign)) => {
                (Reason::Invalid, said)
            }
            _ => (Reason::Unreachable, said),
        };
        Self {
            failure: Failure::new(reason, message),
            code: Some(code),
            missing,
            causes: details.causes,
        }
    }

    /// Whether RBAC refused the request. A refusal of the request's content by admission does not count.
    pub fn is_missing_right(&self) -> bool {
        self.code == Some(401)
            || (self.code == Some(403) && is_missing_right(&self.failure.message))
    }

    /// The API version that an entry of the object's `managedFields` names, if an apply has failed because that version
    /// is gone.
    pub fn retired_version(&self) -> Option<&str> {
        let (_, rest) = self
            .failure
            .message
            .split_once("request to convert CR to an invalid group/version: ")?;
        rest.split(|c: char| !c.is_ascii_alphanumeric() && !"./-".contains(c)).next()
    }

    /// Whether a create was refused because its namespace is being deleted.
    pub fn is_of_terminating_namespace(&self) -> bool {
        is_terminating(&self.causes)
    }

    /// Whether the request was neither accepted nor refused: the server is out of reach, overloaded or broken.
    pub fn is_unanswered(&self) -> bool {
        self.failure.reason == Reason::Unreachable
    }

    /// Whether a precondition failed: the object is not the one, or the revision, that was named.
    pub fn is_stale(&self) -> bool {
        self.code == Some(409) || self.causes.iter().any(|cause| cause.field == "metadata.uid")
    }
}

fn is_terminating(causes: &[Cause]) -> bool {
    causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
}

fn is_missing_right(message: &str) -> bool {
    message.contains("\" cannot ") && message.contains("User \"")
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self { failure, code: None, missing: None, causes: Vec::new() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.failure
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_404_says_what_is_missing() {
        let about = |kind| {
            json!({"message": "not found", "details": {"kind": kind, "name": "a"}}).to_string()
        };
        for (body, path, expected) in [
            (about("configmaps"), "/api/v1/namespaces/n/configmaps/a", Missing::Object),
            (about("namespaces"), "/api/v1/namespaces/a/configmaps/c", Missing::Namespace),
            (about("namespaces"), "/api/v1/namespaces/a", Missing::Object),
            ("404 page not found".into(), "/apis/example.com/v1/things/a", Missing::Kind),
        ] {
            assert_eq!(
                Error::from_reply(404, body.as_bytes(), path).missing,
                Some(expected),
                "{path}"
            );
        }
    }

    #[test]
    fn not_every_500_is_transient() {
        let reason = |message: &str| {
            Error::from_reply(500, json!({"message": message}).to_string().as_bytes(), "/")
                .failure
                .reason
        };
        assert_eq!(
            reason("failed to create typed patch object (n/a): .spec.x: field not declared"),
            Reason::Invalid
        );
        assert_eq!(reason("etcdserver: leader changed"), Reason::Unreachable);
    }
}
