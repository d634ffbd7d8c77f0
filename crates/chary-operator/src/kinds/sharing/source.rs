//! Where a shared schema comes from, and its canonical form.

use chary_api::sharing::{BoundSchemaSpec, SharedCrd};
use chary_plan::{Failure, Reason};
use serde_json::{Value, json};

use super::{crd_ref, parse};
use crate::engine::Inputs;
use crate::sync::digest;

/// The one place that knows that a source is a CRD of this cluster. `None`: there is no such source.
pub(super) async fn read(inputs: &Inputs, name: &str) -> Result<Option<SharedCrd>, Failure> {
    inputs.get(&crd_ref(name)).await?.map(|crd| shared(&crd)).transpose()
}

pub(super) fn missing(name: &str) -> Failure {
    Failure::new(
        Reason::DependencyNotReady,
        format!("the CRD {name} does not exist; it is shared as soon as it does"),
    )
}

fn shared(crd: &Value) -> Result<SharedCrd, Failure> {
    let mut shared: SharedCrd = parse("the CRD", &crd["spec"])?;
    // The consumer cannot call the provider's webhook, and without it only one version means what it says.
    if crd["spec"]["conversion"]["strategy"] == "Webhook" {
        let rank = |version: &Value| (version["served"] != true, version["storage"] != true);
        shared.versions = shared.versions.into_iter().min_by_key(rank).into_iter().collect();
        for version in shared.versions.iter_mut().filter_map(Value::as_object_mut) {
            version.insert("storage".into(), true.into());
        }
    }
    Ok(shared)
}

pub(super) fn hash(spec: &BoundSchemaSpec) -> String {
    digest(&json!(spec))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(conversion: &str) -> Value {
        let version = |name: &str, served: bool, storage: bool| json!({"name": name, "served": served, "storage": storage});
        json!({"spec": {
            "group": "example.com", "names": {"plural": "databases"}, "scope": "Namespaced",
            "conversion": {"strategy": conversion},
            "versions": [version("v1", true, false), version("v2", true, true)],
        }})
    }

    fn hash_of(crd: &Value) -> String {
        hash(&BoundSchemaSpec { crd: shared(crd).unwrap(), related: Vec::new() })
    }

    #[test]
    fn the_hash_covers_the_canonical_spec_alone() {
        let mut crd = crd("None");
        crd["spec"]["versions"] = json!([]);
        // printf %s '{"crd":{"group":"example.com","names":{"plural":"databases"},"scope":"Namespaced","versions":[]}}' | sha256sum
        let expected = "07c9654b0b76182ba7821f7461d7fca1698d6ddff03ea40fa66e8a3d4e1d7d7f";
        assert_eq!(hash_of(&crd), expected);
        crd["metadata"] = json!({"resourceVersion": "7", "labels": {"a": "b"}});
        crd["status"] = json!({"storedVersions": ["v1"]});
        assert_eq!(hash_of(&crd), expected);
        crd["spec"]["scope"] = "Cluster".into();
        assert_ne!(hash_of(&crd), expected);
    }

    #[test]
    fn a_crd_with_a_webhook_is_shared_in_one_served_version() {
        assert_eq!(shared(&crd("None")).unwrap().versions.len(), 2);
        let mut crd = crd("Webhook");
        assert_eq!(
            shared(&crd).unwrap().versions,
            [json!({"name": "v2", "served": true, "storage": true})]
        );
        crd["spec"]["versions"][1]["served"] = false.into();
        assert_eq!(
            shared(&crd).unwrap().versions,
            [json!({"name": "v1", "served": true, "storage": true})]
        );
    }
}
