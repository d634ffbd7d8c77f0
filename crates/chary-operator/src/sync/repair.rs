//! Telling an edit of a copy from what the provider's own defaults and webhooks make of it.
//!
//! A copy that differs from what was sent has drifted only if sending that again would change it, which a dry run
//! tells. What a write or a dry run has left is remembered, so a webhook that never gives the same answer starts no loop.

use chary_kinds::sharing::digest;
use serde_json::{Value, json};

use super::origin::{METADATA, content, is_own_key};

/// All of `copy` that applying `sent` could change.
pub(super) fn view(copy: &Value, sent: &Value) -> Value {
    let entries = METADATA.map(|field| {
        let keys = sent["metadata"][field].as_object().into_iter().flat_map(|it| it.keys());
        let keys = keys.filter(|key| !is_own_key(key));
        keys.map(|key| copy["metadata"][field][key].clone()).collect::<Value>()
    });
    json!([content(copy), entries])
}

/// Stands for the knowledge that `copy` is what the provider makes of `sent`.
pub(super) fn outcome(copy: &Value, sent: &Value) -> String {
    digest(&json!([view(sent, sent), view(copy, sent)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_content_and_the_metadata_that_was_sent_count() {
        let annotations = json!({"chary.dev/consumer-generation": "1"});
        let metadata = json!({"labels": {"tier": "gold"}, "annotations": annotations});
        let sent = json!({"metadata": metadata, "spec": {"size": 1}});
        let differs = |path: &str| {
            let mut copy = sent.clone();
            path.parse::<chary_plan::Path>().unwrap().set(&mut copy, "edited".into()).unwrap();
            view(&copy, &sent) != view(&sent, &sent)
        };
        assert!(["spec.size", "notes", "metadata.labels.tier"].into_iter().all(differs));
        let generation = r#"metadata.annotations["chary.dev/consumer-generation"]"#;
        assert!(!["status.phase", "metadata.labels.theirs", generation].into_iter().any(differs));
    }
}
