//! What goes up to the provider, and the annotations by which a copy is known to be ours.

use chary_api::sharing::SharedMetadata;
use chary_kinds::sharing::{COPY_UID as UID, digest, matches_any};
use chary_plan::Ref;
use chary_plan::kubernetes::LAST_APPLIED;
use serde_json::{Map, Value, json};

use super::ownership;

const CLUSTER: &str = "chary.dev/consumer-cluster";
const GENERATION: &str = "chary.dev/consumer-generation";
const CONTENT: &str = "chary.dev/consumer-content-hash";
const ENTRIES: &str = "chary.dev/consumer-metadata-hash";
pub(super) const METADATA: [&str; 2] = ["labels", "annotations"];

/// Which object of which cluster a copy was last written from, and in what state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Origin {
    pub cluster: String,
    pub uid: String,
    pub generation: i64,
    /// Compared in place of the copy itself, which the provider may default or mutate.
    pub content: String,
    /// The same for the labels and annotations that went along, if any did.
    pub metadata: Option<String>,
}

impl Origin {
    pub fn of_object(cluster: &str, object: &Value, shared: &SharedMetadata) -> Self {
        let metadata = shared_metadata(object, shared);
        Self {
            cluster: cluster.to_owned(),
            uid: object["metadata"]["uid"].as_str().unwrap_or_default().to_owned(),
            generation: object["metadata"]["generation"].as_i64().unwrap_or_default(),
            content: digest(&content(object).into()),
            metadata: (!metadata.is_empty()).then(|| digest(&metadata.into())),
        }
    }

    /// `None`: no sync wrote this object.
    pub fn on_copy(copy: &Value) -> Option<Self> {
        let annotation = |key: &str| copy["metadata"]["annotations"][key].as_str();
        Some(Self {
            cluster: annotation(CLUSTER)?.to_owned(),
            uid: annotation(UID)?.to_owned(),
            generation: annotation(GENERATION)?.parse().ok()?,
            content: annotation(CONTENT)?.to_owned(),
            metadata: annotation(ENTRIES).map(Into::into),
        })
    }

    /// The copy to apply. Of the object's own metadata only what is `shared` goes along: an owner reference or
    /// a GitOps label would invite the provider's tools to delete the copy.
    pub fn copy_of(&self, object: &Value, shared: &SharedMetadata, at: &Ref) -> Value {
        let mut metadata = Value::from(shared_metadata(object, shared));
        metadata["name"] = at.name.as_str().into();
        if let Some(namespace) = &at.namespace {
            metadata["namespace"] = namespace.as_str().into();
        }
        let generation = self.generation.to_string();
        let stamps = [
            (CLUSTER, &self.cluster),
            (UID, &self.uid),
            (GENERATION, &generation),
            (CONTENT, &self.content),
        ];
        for (key, value) in stamps.into_iter().chain(self.metadata.iter().map(|it| (ENTRIES, it))) {
            metadata["annotations"][key] = json!(value);
        }
        if let Some(names) = ownership::field_names(object) {
            metadata["annotations"][ownership::SENT_FIELDS] = names.into();
        }
        let mut copy = content(object);
        copy.insert("metadata".to_owned(), metadata);
        copy.into()
    }
}

pub(super) fn is_own_key(key: &str) -> bool {
    key.starts_with("chary.dev/")
}

/// No pattern takes Chary's own keys, or kubectl's copy of the whole manifest.
fn shared_metadata(object: &Value, shared: &SharedMetadata) -> Map<String, Value> {
    let pick = |(field, patterns): (&str, &Vec<String>)| {
        let mut entries = object["metadata"][field].as_object()?.clone();
        entries
            .retain(|key, _| matches_any(patterns, key) && !is_own_key(key) && key != LAST_APPLIED);
        (!entries.is_empty()).then(|| (field.to_owned(), entries.into()))
    };
    METADATA.into_iter().zip([&shared.labels, &shared.annotations]).filter_map(pick).collect()
}

pub(super) fn content(object: &Value) -> Map<String, Value> {
    let fields = object.as_object().into_iter().flatten();
    fields
        .filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object() -> Value {
        json!({
            "apiVersion": "example.com/v1",
            "kind": "Database",
            "metadata": {
                "name": "orders", "namespace": "team-a", "uid": "u1", "generation": 3,
                "labels": {"app.kubernetes.io/instance": "shop"},
                "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
                "finalizers": ["example.com/mine"],
                "ownerReferences": [{"uid": "u0"}],
            },
            "spec": {"size": 1},
            "parameters": {"tuned": true},
            "status": {"phase": "Ready"},
        })
    }

    fn at() -> Ref {
        Ref::new("example.com/v1", "Database", Some("theirs"), "orders")
    }

    #[test]
    fn not_even_a_star_takes_charys_keys_or_the_last_applied_manifest() {
        let (mut object, all) = (object(), vec!["*".to_owned()]);
        object["metadata"]["annotations"]["chary.dev/orphan"] = "true".into();
        let shared = SharedMetadata { labels: all.clone(), annotations: all };
        let labels = json!({"labels": {"app.kubernetes.io/instance": "shop"}});
        assert_eq!(Value::from(shared_metadata(&object, &shared)), labels);
        let origin = Origin::of_object("c1", &object, &shared);
        assert_eq!(Origin::on_copy(&origin.copy_of(&object, &shared, &at())), Some(origin));
    }

    #[test]
    fn everything_but_status_and_metadata_goes_up() {
        let origin = Origin::of_object("c1", &object(), &SharedMetadata::default());
        let fields = r#"{"apiVersion":0,"kind":0,"parameters":{"tuned":0},"spec":{"size":0}}"#;
        let annotations = json!({CLUSTER: "c1", UID: "u1", GENERATION: "3", CONTENT: origin.content, ownership::SENT_FIELDS: fields});
        let copy = origin.copy_of(&object(), &SharedMetadata::default(), &at());
        assert_eq!(
            copy,
            json!({
                "apiVersion": "example.com/v1",
                "kind": "Database",
                "metadata": {"name": "orders", "namespace": "theirs", "annotations": annotations},
                "spec": {"size": 1},
                "parameters": {"tuned": true},
            })
        );
        assert_eq!(Origin::on_copy(&copy), Some(origin));
        assert_eq!(Origin::on_copy(&object()), None);
    }

    #[test]
    fn only_content_moves_the_hash() {
        let hash_with = |pointer: &str| {
            let mut object = object();
            *object.pointer_mut(pointer).unwrap() = json!({});
            Origin::of_object("c1", &object, &SharedMetadata::default()).content
        };
        assert_eq!(hash_with("/status"), hash_with("/metadata/labels"));
        assert_ne!(hash_with("/status"), hash_with("/parameters"));
    }
}
