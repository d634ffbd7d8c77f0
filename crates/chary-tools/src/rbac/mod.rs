//! The narrowest rights with which Objects work: each verb on named resources only.

mod bundle;
mod command;
mod needs;
mod pipeline;
mod policy;
mod rights;
mod survey;

use std::collections::BTreeMap;

use chary_api::object::{MANAGER_ACCOUNT, OBSERVER_ACCOUNT};
use chary_client::Cluster;
use chary_plan::{Failure, Ref, kubernetes};
use serde_json::{Value, json};

pub use self::bundle::for_bundle;
pub use self::command::for_command;
use self::needs::{Needs, scopes_of};
pub use self::pipeline::for_pipeline;
use self::rights::{Account, Rights};
use super::Generated;
use super::object::{DefaultNamespaces, ObjectFile};
use crate::manifest::Manifest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// What each Object's mode needs. An observer gets the rights to become a manager.
    Manage,
    /// What dry runs need, and the policy that allows no more.
    Observe,
    /// What `plan --bundle` needs: dry runs, and a look at what a prune would take with it.
    Preview,
}

/// Which objects of a kind a right is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Named,
    /// All in the namespace, so that a new name does not outdate the role.
    ByKind,
}

pub struct Options<'a> {
    pub purpose: Purpose,
    pub namespaces: DefaultNamespaces<'a>,
    /// Ends the roles' names.
    pub label: Option<&'a str>,
    pub reach: Reach,
    /// Whether an account may list the Pods beside its workloads.
    pub pods: bool,
    /// Whether an account reads the classes of its claims itself, as that of `apply` does. The operator does it for its own.
    pub reads_classes: bool,
}

#[derive(PartialEq)]
enum Given {
    AsObject,
    AsManifest,
}

/// The accounts and roles for the Objects in `input`, and for Objects yet to be made of its other manifests.
pub async fn rbac(
    cluster: &Cluster,
    input: &[Manifest],
    options: &Options<'_>,
) -> Result<Generated, Failure> {
    let mut generated = Generated::default();
    let mut objects = Vec::new();
    for manifest in input {
        let object = as_object(manifest, options).map_err(|it| it.context(&manifest.origin))?;
        let subject = format!("{}/{}", manifest.kind(), manifest.name().unwrap_or_default());
        match object {
            Some(object) if object.spec.kubeconfig_secret_ref.is_some() => {
                generated.notes.add(
                    subject,
                    "its target is in another cluster, where its kubeconfig needs the permissions",
                );
                objects.push((object, Given::AsObject));
            }
            Some(object) if manifest.group() == chary_api::GROUP => {
                objects.push((object, Given::AsObject))
            }
            Some(object) => objects.push((object, Given::AsManifest)),
            None => generated.notes.add(subject, "needs no roles: it acts as the operator"),
        }
    }

    cluster.server_version().await?;
    let scopes = scopes_of(cluster, objects.iter().map(|(object, _)| object)).await;

    let mut accounts = BTreeMap::<_, Rights>::new();
    for (object, given) in &objects {
        let account = Account {
            namespace: object.home.clone(),
            name: object.spec.service_account_name.clone(),
        };
        if options.purpose == Purpose::Manage && account.name == OBSERVER_ACCOUNT {
            let advice = format!(
                "the chart lets it make dry runs only; to manage, Objects act as {MANAGER_ACCOUNT}"
            );
            generated.notes.add(OBSERVER_ACCOUNT, advice);
        }
        let mut needs = Needs {
            object,
            scopes: &scopes,
            options,
            rights: accounts.entry(account).or_default(),
            notes: &mut generated.notes,
        };
        needs.collect().map_err(|failure| failure.context(&object.at))?;
        // For an Object in its own cluster the operator lists the volumes, so only a target that commonly has something
        // below it needs more. Plain manifests may be for a cluster that a kubeconfig leads to.
        let at = object.target();
        let may_have_dependents =
            kubernetes::is_custom(&at) || kubernetes::is_container(&at) || at.kind == "StatefulSet";
        if needs.may_delete() && (may_have_dependents || *given == Given::AsManifest) {
            needs.survey_delete();
        } else if needs.may_delete() {
            let at = needs.located_target();
            needs.rights.surveys.add_plain_delete(&at);
        }
    }

    for (ref account, rights) in accounts {
        if options.purpose == Purpose::Observe {
            // First, so that the rights never exist without it.
            generated.resources.extend(policy::dry_run_only(account));
            if account.name != OBSERVER_ACCOUNT {
                generated.notes.add(account.user_name(), format!(
                    "the policy stops all its writes, other Objects' too, until you run `kubectl delete \
                     validatingadmissionpolicybinding {}`; Objects with `serviceAccountName: \
                     {OBSERVER_ACCOUNT}` keep observing and managing apart",
                    policy::name(account)
                ));
            }
        }
        generated.resources.extend(
            rights
                .widened(options.reach, &mut generated.notes)
                .manifests(cluster, account, options.label)
                .await?,
        );
    }
    Ok(generated)
}

/// `None` for one of Chary's other kinds.
fn as_object(manifest: &Manifest, options: &Options) -> Result<Option<ObjectFile>, Failure> {
    if manifest.group() == chary_api::GROUP {
        return ObjectFile::read(&manifest.value, &options.namespaces).transpose();
    }
    let name = manifest.name().ok_or_else(|| {
        Failure::invalid("it has no metadata.name, and the roles list each resource by name")
    })?;
    let account =
        if options.purpose == Purpose::Observe { OBSERVER_ACCOUNT } else { MANAGER_ACCOUNT };
    wrapped(name, &manifest.value, account, options)
}

/// The Object that would manage `manifest`.
fn wrapped(
    name: &str,
    manifest: &Value,
    account: &str,
    options: &Options,
) -> Result<Option<ObjectFile>, Failure> {
    let object = json!({
        "apiVersion": chary_api::API_VERSION,
        "kind": "Object",
        "metadata": {"name": name},
        "spec": {"serviceAccountName": account, "manifest": manifest},
    });
    ObjectFile::read(&object, &options.namespaces).transpose()
}

/// What stands for the manifest of a target that only an inventory names. A CRD's rights depend on its content.
async fn recorded_manifest(cluster: &Cluster, at: &Ref) -> Result<Value, Failure> {
    let live = if kubernetes::is_crd(at) { cluster.get(at).await? } else { None };
    let Ref { api_version, kind, namespace, name } = at;
    let named = || json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}});
    Ok(live.unwrap_or_else(named))
}

/// The Namespaces among `targets` that do not exist yet, since roles can only go into one that does.
async fn missing_namespaces(
    cluster: &Cluster,
    targets: impl Iterator<Item = &Ref>,
) -> Result<Vec<Value>, Failure> {
    let mut missing = Vec::new();
    for at in targets.filter(|at| kubernetes::is_namespace(at)) {
        if cluster.get(at).await?.is_none() {
            missing
                .push(json!({"apiVersion": "v1", "kind": at.kind, "metadata": {"name": at.name}}));
        }
    }
    Ok(missing)
}
