//! From live resources to the Objects that observe them.

mod authored;
mod defaults;
mod find;

use std::collections::{BTreeSet, HashMap, HashSet};

use chary_client::{Cluster, Error};
use chary_plan::{Failure, Path, Ref, kubernetes};
use serde_json::{Value, json};

use self::authored::Context;
pub(super) use self::authored::is_bookkeeping;
pub use self::find::Selection;
use super::json::{compact, items, text};
use super::retire::{OldOwner, Subject};
use super::{Generated, Notes};

/// A resource's name holds 253 characters. This leaves room for telling two alike apart.
const LONGEST_NAME: usize = 245;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SecretData {
    LeftOut,
    /// For a revision, which is a Secret itself. Going back to one without the data would remove it.
    Included,
}

/// Observe-only Objects in `namespace`. They act as `account`, or else as the default.
pub async fn adopt(
    cluster: &Cluster,
    selection: &Selection,
    namespace: &str,
    account: Option<&str>,
    secrets: SecretData,
) -> Result<Generated, Failure> {
    let mut generated = Generated::default();
    let mut found = find::find(cluster, selection, namespace, &mut generated).await?;
    found.sort_by_cached_key(|live| {
        let Ref { api_version, kind, namespace, name } = kubernetes::identity(live);
        (kind, name, namespace, api_version)
    });
    found.dedup_by_key(|live| kubernetes::identity(live));
    found.retain(|live| is_adoptable(live, &mut generated.notes));

    let autoscaled = autoscaled(cluster, &found, &mut generated.notes).await?;
    let schemas = schemas(cluster, &found, &mut generated.notes).await?;
    let mut names = HashSet::new();
    for live in &found {
        let at = kubernetes::identity(live);
        let context = Context {
            has_autoscaler: autoscaled.contains(&at.unversioned()),
            schema: schemas.get(&(at.api_version.clone(), at.kind.clone())),
        };
        if kubernetes::is_secret(live) && secrets == SecretData::LeftOut {
            generated
                .notes
                .add(&at, "only its metadata and type are printed; its data stays as it is");
        }
        for path in kubernetes::Notes::of(live).sensitive {
            let advice =
                format!("{path} was filled from a Secret, and is left out; use valuesFrom");
            generated.notes.add(&at, advice);
        }
        let mut manifest = authored::manifest(live, &context);
        if kubernetes::is_secret(live) && secrets == SecretData::Included {
            kubernetes::pin(&mut manifest, &[Path::of(["data"])], live)?;
        }
        generated.resources.push(json!({
            "apiVersion": chary_api::API_VERSION,
            "kind": "Object",
            "metadata": {"name": unused_name(&at, &mut names), "namespace": namespace},
            "spec": compact(json!({"mode": "Observe", "serviceAccountName": account, "manifest": manifest})),
        }));
        for owner in OldOwner::of(live) {
            generated.retirements.add(owner, Subject::of(live));
        }
    }
    generated.note_obstacles();
    Ok(generated)
}

fn is_adoptable(live: &Value, notes: &mut Notes) -> bool {
    let (at, metadata) = (kubernetes::identity(live), &live["metadata"]);
    let controller = items(&metadata["ownerReferences"]).iter().find(|it| it["controller"] == true);
    let why_not = match controller {
        Some(owner) => format!("{} {} controls it", text(&owner["kind"]), text(&owner["name"])),
        None if !metadata["deletionTimestamp"].is_null() => "it is being deleted".to_owned(),
        None => return true,
    };
    notes.add(at, format!("skipped: {why_not}"));
    false
}

/// `<kind>-<name>`, as far as that is a valid name: a Role's may hold colons and capitals.
fn unused_name(at: &Ref, taken: &mut HashSet<String>) -> String {
    let valid =
        |c: char| if c.is_ascii_alphanumeric() || c == '.' { c.to_ascii_lowercase() } else { '-' };
    let name: String =
        format!("{}-{}", at.kind, at.name).chars().map(valid).take(LONGEST_NAME).collect();
    let labels =
        name.split('.').map(|label| label.trim_matches('-')).filter(|label| !label.is_empty());
    let stem = labels.collect::<Vec<_>>().join(".");
    let mut name = stem.clone();
    for number in 2.. {
        if taken.insert(name.clone()) {
            break;
        }
        name = format!("{stem}-{number}");
    }
    name
}

/// The targets of the autoscalers beside `found`.
async fn autoscaled(
    cluster: &Cluster,
    found: &[Value],
    notes: &mut Notes,
) -> Result<Vec<Ref>, Error> {
    let scalable = found.iter().filter(|live| !live["spec"]["replicas"].is_null());
    let namespaces: BTreeSet<_> =
        scalable.filter_map(|it| it["metadata"]["namespace"].as_str()).collect();
    let mut targets = Vec::new();
    for namespace in namespaces {
        let list = async {
            let kind = cluster.resolve("autoscaling/v2", "HorizontalPodAutoscaler").await?;
            cluster.list(&kind, Some(namespace), None).await
        };
        match list.await {
            Ok(autoscalers) => targets.extend(autoscalers.iter().filter_map(|it| {
                kubernetes::autoscaler::scale_target(&kubernetes::identity(it), it)
            })),
            Err(error) if error.is_unanswered() => return Err(error),
            Err(error) => notes
                .add(namespace, format!("remove `replicas` where an autoscaler sets it: {error}")),
        }
    }
    Ok(targets)
}

/// The schemas of the custom resources among `found`, by API version and kind.
async fn schemas(
    cluster: &Cluster,
    found: &[Value],
    notes: &mut Notes,
) -> Result<HashMap<(String, String), Value>, Error> {
    // A CRD's group has a dot in it, as only a few built-in ones do.
    let custom = found.iter().map(kubernetes::identity).filter(|at| at.group().contains('.'));
    let kinds: BTreeSet<_> = custom.map(|at| (at.api_version, at.kind)).collect();
    let mut schemas = HashMap::new();
    for (api_version, kind) in kinds {
        match schema(cluster, &api_version, &kind).await {
            Ok(schema) => schemas.extend(schema.map(|schema| ((api_version, kind), schema))),
            Err(error) if error.is_unanswered() => return Err(error),
            Err(_) if api_version.contains(".k8s.io/") => {}
            Err(error) => {
                notes.add(kind, format!("its CRD's defaults are still in the manifests: {error}"))
            }
        }
    }
    Ok(schemas)
}

async fn schema(cluster: &Cluster, api_version: &str, kind: &str) -> Result<Option<Value>, Error> {
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let name = format!("{}.{group}", cluster.resolve(api_version, kind).await?.plural);
    let at = Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, &name);
    let crd = cluster.get(&at).await?.unwrap_or_default();
    let version = items(&crd["spec"]["versions"]).iter().find(|it| it["name"] == version);
    Ok(version.map(|version| version["schema"]["openAPIV3Schema"].clone()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_valid_and_distinct() {
        let mut taken = HashSet::new();
        let mut name = |name: &str| unused_name(&Ref::new("v1", "Role", None, name), &mut taken);
        assert_eq!(name("system:Web.:v1:"), "role-system-web.v1");
        assert_eq!(
            [name("a:b"), name("a-b"), name("a_b")],
            ["role-a-b", "role-a-b-2", "role-a-b-3"]
        );
        assert_eq!(name(&"x".repeat(253)).len(), LONGEST_NAME);
    }
}
