//! Where a shared schema comes from, and its canonical form.

use std::collections::BTreeSet;

use chary_api::sharing::{APIExportSpec, BoundSchemaSpec, Related, SchemaSource, SharedCrd};
use chary_client::{Reader, Resource};
use chary_plan::{Failure, Reason, Ref, kubernetes};
use serde_json::{Value, json};

use super::{crd_ref, digest, parse};
use crate::Context;

/// The annotation without which the API server refuses a CRD in a `k8s.io` or `kubernetes.io` group.
pub(super) const API_APPROVAL: &str = "api-approved.kubernetes.io";
const PROTECTED_GROUPS: [&str; 2] = [".k8s.io", ".kubernetes.io"];

/// The BoundSchema spec for a CRD of this cluster, under the APIExport's terms. `bound` is the spec that the grant has
/// shared so far.
pub(super) fn offered(
    crd: &Value,
    export: &APIExportSpec,
    bound: Option<&BoundSchemaSpec>,
) -> Result<BoundSchemaSpec, Failure> {
    let mut spec = BoundSchemaSpec::of(shared(crd, bound.map(|it| &it.crd))?);
    if PROTECTED_GROUPS.iter().any(|it| format!(".{}", spec.crd.group).ends_with(it)) {
        spec.api_approval = crd["metadata"]["annotations"][API_APPROVAL].as_str().map(Into::into);
    }
    let is_for_it = |it: &&Related| {
        it.crds.is_empty() || it.crds.iter().any(|name| crd["metadata"]["name"] == *name)
    };
    let related = export
        .related
        .iter()
        .filter(is_for_it)
        .map(|it| Related { crds: Vec::new(), ..it.clone() });
    if spec.crd.is_namespaced() {
        spec.related = related.collect();
    } else {
        spec.cluster_scoped = export.cluster_scoped;
    }
    if spec.shares_objects() {
        spec.metadata = export.metadata.clone();
    }
    Ok(bound.filter(|bound| has_same_meaning(bound, &spec)).cloned().unwrap_or(spec))
}

/// An earlier release stored some rules in `extraRelated`, and rules for kinds that can have none. Such a BoundSchema
/// stays as it is until its source changes, so that an upgrade leaves no pinned grant with a pending change.
fn has_same_meaning(bound: &BoundSchemaSpec, offered: &BoundSchemaSpec) -> bool {
    let split = |spec: &BoundSchemaSpec| {
        let rules = spec.all_related().filter(|_| spec.crd.is_namespaced());
        let rules: BTreeSet<_> = rules.map(|it| json!(it).to_string()).collect();
        (rules, BoundSchemaSpec { related: Vec::new(), extra_related: Vec::new(), ..spec.clone() })
    };
    split(bound) == split(offered)
}

/// The API resource of a CRD, in a served version. The storage version is preferred, since it needs no conversion.
pub(super) fn resource(crd: &Value) -> Option<Resource> {
    let served = crd["spec"]["versions"].as_array()?.iter().filter(|it| it["served"] == true);
    chary_cluster::resource_of(crd, served.min_by_key(|it| it["storage"] != true)?)
}

/// As [`resource`], but in the version that `bound` shares while that is served. A rule's path is of that version.
pub(super) fn as_shared(crd: &Value, bound: Option<&BoundSchemaSpec>) -> Option<Resource> {
    let shared =
        bound.and_then(|it| it.crd.versions.iter().find(|version| version["storage"] == true));
    let is_shared = |it: &&Value| {
        it["served"] == true && shared.is_some_and(|shared| shared["name"] == it["name"])
    };
    let version = crd["spec"]["versions"].as_array()?.iter().find(is_shared);
    version.map_or_else(|| resource(crd), |version| chary_cluster::resource_of(crd, version))
}

/// The definition of the resource `name` in this cluster, in the form of a CRD.
pub(super) async fn read(
    name: &str,
    source: SchemaSource,
    reader: &Reader,
    context: &dyn Context,
) -> Result<Option<Value>, Failure> {
    match source {
        SchemaSource::Crd => Ok(context.cluster().get(reader, &crd_ref(name)).await?),
        SchemaSource::OpenApi => {
            let group = name.split_once('.').map_or("", |(_, group)| group);
            if !kubernetes::is_custom(&Ref::new(&format!("{group}/v1"), "", None, "")) {
                return Err(Failure::invalid(format!(
                    "{name} is built into Kubernetes, so every consumer has its own; remove it from spec.crds"
                )));
            }
            context.cluster().definition_from_openapi(name).await
        }
    }
}

/// How this cluster serves the resource `name`, whichever source it was shared from.
pub(super) async fn served(name: &str, context: &dyn Context) -> Result<Option<Resource>, Failure> {
    let definition = match context.get(&crd_ref(name)).await? {
        None => context.cluster().definition_from_openapi(name).await?,
        crd => crd,
    };
    Ok(definition.as_ref().and_then(resource))
}

pub(super) fn missing(name: &str, source: SchemaSource) -> Failure {
    let message = match source {
        SchemaSource::Crd => {
            format!("the CRD {name} does not exist; it is shared as soon as it does")
        }
        SchemaSource::OpenApi => {
            format!("this cluster does not serve {name}; it is shared once it does")
        }
    };
    Failure::new(Reason::DependencyNotReady, message)
}

fn shared(crd: &Value, bound: Option<&SharedCrd>) -> Result<SharedCrd, Failure> {
    let mut shared: SharedCrd = parse("the CRD", &crd["spec"])?;
    // The consumer cannot call the provider's conversion webhook, so only one version of such a CRD is shared.
    if crd["spec"]["conversion"]["strategy"] == "Webhook" {
        // The consumer cannot convert its stored objects either, so it keeps its version for as long as the provider
        // serves that.
        let is_bound = |version: &Value| {
            let mut versions = bound.iter().flat_map(|bound| &bound.versions);
            versions.any(|it| it["name"] == version["name"] && it["storage"] == true)
        };
        let rank = |it: &Value| (it["served"] != true, !is_bound(it), it["storage"] != true);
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
        let export = serde_json::from_value(json!({"crds": []})).unwrap();
        hash(&offered(crd, &export, None).unwrap())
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
    fn rules_that_were_stored_in_two_lists_stay_until_they_change() {
        let rule = |path: &str, direction: &str, crds: &[&str]| json!({"kind": "Secret", "namePath": path, "direction": direction, "crds": crds});
        let related = [
            rule("status.login", "Down", &["databases.example.com"]),
            rule("status.other", "Down", &["queues.example.com"]),
            rule("status.all[*]", "Down", &[]),
            rule("spec.ca", "Up", &[]),
            json!({"kind": "Secret", "name": "{name}-tls"}),
        ];
        let export = serde_json::from_value(json!({"crds": [], "related": related})).unwrap();
        let mut crd = crd("None");
        crd["metadata"]["name"] = "databases.example.com".into();
        let spec = offered(&crd, &export, None).unwrap();
        assert_eq!((spec.related.len(), spec.extra_related.len()), (4, 0));

        let mut stored = spec.clone();
        stored.extra_related = stored.related.split_off(1);
        assert_eq!(offered(&crd, &export, Some(&stored)).unwrap(), stored);
        stored.extra_related.pop();
        assert_eq!(offered(&crd, &export, Some(&stored)).unwrap(), spec);
    }

    #[test]
    fn a_crd_with_a_webhook_is_shared_in_one_served_version() {
        assert_eq!(shared(&crd("None"), None).unwrap().versions.len(), 2);
        let mut crd = crd("Webhook");
        assert_eq!(
            shared(&crd, None).unwrap().versions,
            [json!({"name": "v2", "served": true, "storage": true})]
        );
        let v1 = vec![json!({"name": "v1", "served": true, "storage": true})];
        let bound = SharedCrd { versions: v1.clone(), ..shared(&crd, None).unwrap() };
        assert_eq!(shared(&crd, Some(&bound)).unwrap().versions, v1);
        crd["spec"]["versions"][1]["served"] = false.into();
        assert_eq!(
            shared(&crd, None).unwrap().versions,
            [json!({"name": "v1", "served": true, "storage": true})]
        );
    }
}
