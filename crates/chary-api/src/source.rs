//! A Bundle's `source`: a registry or a Flux source that gives it rendered manifests.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::common::Span;

/// The condition that tells whether the source could be read.
pub const SOURCE_READY: &str = "SourceReady";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "has(self.oci) != has(self.flux)", "message": "set exactly one of oci and flux"}]))]
pub struct Source {
    /// An OCI artifact pushed by `chary bundle publish`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci: Option<OciSource>,
    /// A Flux source in the Bundle's namespace, instead of `oci`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flux: Option<FluxSource>,
    /// The file or folder to read, including subfolders. The default is the whole artifact.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024))]
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "!has(self.tag) || !has(self.digest)", "message": "set tag or digest, and not both"}]))]
#[serde(rename_all = "camelCase")]
pub struct OciSource {
    /// The repository URL without a tag, such as `oci://example.com/shop`.
    #[schemars(length(max = 512), regex(pattern = r"^oci://[^/@]+/[^:@]+$"))]
    pub url: String,
    /// The tag to follow. The default is `latest`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"))]
    pub tag: Option<String>,
    /// The digest of the artifact to use, instead of `tag`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = r"^sha256:[0-9a-f]{64}$"))]
    pub digest: Option<String>,
    /// A Secret in the Bundle's namespace with a `.dockerconfigjson`, a `ca.crt`, or both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<PullSecretRef>,
    /// How often Chary checks the tag for a new artifact.
    #[serde(default = "usual_interval")]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "duration(self) >= duration('1s')", "message": "must be at least 1s"}]))]
    pub interval: Span,
    /// Use plain HTTP.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure: bool,
}

fn usual_interval() -> Span {
    Span(Duration::from_secs(60))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PullSecretRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FluxSource {
    /// The Flux source's kind.
    pub kind: FluxKind,
    /// The Flux source's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FluxKind {
    GitRepository,
    OCIRepository,
    Bucket,
    ExternalArtifact,
}

/// The last version of the source that Chary could read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// The source's commit, or its tag and digest.
    pub revision: String,
    /// The artifact's digest.
    pub digest: String,
    /// The number of the Bundle revision that stores the source's manifests.
    pub stored_as: i64,
    /// An HMAC of the source's manifests.
    pub content: String,
    /// A digest of the `spec.source` that was read.
    pub observed_spec: String,
}

impl OciSource {
    /// The URL with its tag or digest.
    pub fn reference(&self) -> String {
        match (&self.digest, &self.tag) {
            (Some(digest), _) => format!("{}@{digest}", self.url),
            (None, tag) => format!("{}:{}", self.url, tag.as_deref().unwrap_or("latest")),
        }
    }
}

impl Source {
    /// For [`SourceStatus::observed_spec`].
    pub fn digest(&self) -> String {
        hex::encode(&Sha256::digest(serde_json::json!(self).to_string())[..8])
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.oci, &self.flux) {
            (Some(oci), _) => f.write_str(&oci.url),
            (None, Some(FluxSource { kind, name })) => write!(f, "{kind:?} {name}"),
            (None, None) => f.write_str("its source"),
        }
    }
}
