//! What a provider and a consumer must agree on, besides the offer.

use std::time::Duration;

use chary_client::{Metadata, Resource};
use kube::ResourceExt;
use serde_json::Value;
use sha2::{Digest, Sha256};
use wildmatch::WildMatch;

/// How often a consumer renews the grant's Lease.
pub const HEARTBEAT: Duration = Duration::from_secs(60);
/// The annotation on a copy that has the uid of the consumer's object.
pub const COPY_UID: &str = "chary.dev/consumer-uid";
/// The label of a Secret or ConfigMap that a consumer has sent. The chart's policy lets it write no other.
pub const SENT_LABEL: &str = "chary.dev/from-consumer";
/// The annotation of such an object that lists the objects which it was sent for.
pub const NAMED_BY: &str = "chary.dev/named-by";
/// The type of the condition that an APIBinding has while its grant holds a schema back.
pub const NEWER_SCHEMA: &str = "NewerSchema";
/// The type of the APIBinding's condition that reports on the sync of its objects.
pub const SYNCED: &str = "ObjectsSynced";

/// Whether `object`, on the provider, is a copy that a consumer's sync wrote.
pub fn is_copy(object: &Value) -> bool {
    object["metadata"]["annotations"][COPY_UID].is_string()
}

pub fn is_copy_metadata(object: &Metadata) -> bool {
    object.annotations().contains_key(COPY_UID)
}

pub fn core_resource(kind: &str, plural: &str) -> Resource {
    let namespaced = kind != "Namespace";
    Resource { api_version: "v1".into(), kind: kind.into(), plural: plural.into(), namespaced }
}

/// In a pattern, `*` stands for any text.
pub fn matches_any(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(text))
}

/// SHA-256 over compact JSON with sorted keys.
pub fn digest(value: &Value) -> String {
    let mut canonical = value.clone();
    canonical.sort_all_objects();
    hex::encode(Sha256::digest(canonical.to_string()))
}
