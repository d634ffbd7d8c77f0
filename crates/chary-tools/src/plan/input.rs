//! From manifests to distinct resources of this cluster.

use std::collections::{HashMap, HashSet};

use chary_client::Cluster;
use chary_cluster::{Applier, Scopes};
use chary_plan::kubernetes::hook::Usage;
use chary_plan::kubernetes::{Contents, Keep};
use chary_plan::{Doc, Failure, Observation, Ref, kubernetes};
use serde_json::Value;

use super::Input;
use crate::manifest::{Manifest, Origin};
use chary_source::revision::twice;

/// Where resources go that name no namespace.
pub enum Namespace {
    /// The context's.
    Default(String),
    /// Given with `-n`. As in kubectl, a resource that names another is an error.
    Required(String),
}

impl Namespace {
    pub fn name(&self) -> &str {
        let (Self::Default(name) | Self::Required(name)) = self;
        name
    }
}

/// An input whose resources have their namespaces, and are each there once.
pub(crate) struct Located {
    pub entries: Vec<Entry>,
    /// What the base has and the input lacks.
    pub dropped: Vec<Entry>,
    /// For a client-side Helm release: what the base has, by its resource without a version.
    pub earlier: HashMap<Ref, Doc>,
    pub scopes: Scopes,
    /// One for each resource that is given again, unchanged, and for each hook that is left out.
    pub remarks: Vec<String>,
}

impl Located {
    pub async fn of(
        cluster: &Cluster,
        Input { manifests, base }: Input,
        namespace: &Namespace,
        applier: Applier,
    ) -> Result<Self, Failure> {
        let kinds = manifests.iter().chain(&base).map(|it| &it.value);
        let scopes = Scopes::discover(cluster, kinds).await;
        let locate = |manifest| Entry::new(manifest, &scopes, namespace);
        // Helm applies what only Argo CD takes for a hook.
        let is_left_out = |it: &Entry| {
            applier == Applier::Kubectl && Usage::of(it.body.expose()).is_for_another_occasion()
        };
        let (hooks, entries): (Vec<_>, Vec<_>) =
            manifests.into_iter().map(locate).partition(|it| is_left_out(it));
        check(&entries, namespace)?;
        let (entries, mut remarks) = distinct(entries)?;
        remarks.extend(hooks.iter().map(|Entry { origin, at, .. }| {
            format!("{origin}: {at} is left out: it is a hook, and not for an install or an upgrade; to apply it, remove its hook annotation")
        }));
        let mut base: Vec<_> = base.into_iter().map(locate).collect();
        locate_retired(cluster, &mut base, &scopes, namespace).await?;
        let merged = base.iter().filter(|_| applier == Applier::HelmClientSide);
        let earlier = merged.map(|it| (it.at.unversioned(), it.body.clone())).collect();
        let dropped = dropped(entries.iter().chain(&hooks), base.into_iter());
        Ok(Self { entries, dropped, earlier, scopes, remarks })
    }
}

/// One resource of the input.
pub(crate) struct Entry {
    pub at: Ref,
    /// What to apply: the manifest, without what `kubectl get` adds.
    pub body: Doc,
    pub origin: Origin,
    pub is_helm_output: bool,
    preconditions: Preconditions,
}

/// What a saved copy of a live object carries, and kubectl would send along.
struct Preconditions {
    uid: Value,
    resource_version: Value,
    has_managed_fields: bool,
}

impl Entry {
    fn new(manifest: Manifest, scopes: &Scopes, namespace: &Namespace) -> Self {
        let Manifest { mut value, origin, is_helm_output, .. } = manifest;
        let at = scopes.locate(kubernetes::identity(&value), namespace.name());
        let metadata = &value["metadata"];
        let preconditions = Preconditions {
            uid: metadata["uid"].clone(),
            resource_version: metadata["resourceVersion"].clone(),
            has_managed_fields: !metadata["managedFields"].is_null(),
        };
        if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
            metadata.remove("namespace");
            metadata.extend(at.namespace.clone().map(|name| ("namespace".into(), name.into())));
        }
        let body = match scopes.has_plain_status(&at) {
            true => kubernetes::content_and_status(&value),
            false => kubernetes::content(&value),
        };
        Self { at, body, origin, is_helm_output, preconditions }
    }

    /// Why kubectl would refuse this file, although the plan of its content is sound.
    pub fn objection(&self, observation: &Observation) -> Option<String> {
        if matches!(observation, Observation::Unreadable(_)) {
            return None;
        }
        let live = observation.live().map(|live| live.whole.expose());
        let Preconditions { uid, resource_version, has_managed_fields } = &self.preconditions;
        let differs = |given: &Value, field: &str| {
            given.as_str().is_some_and(|given| !given.is_empty())
                && live.is_none_or(|live| live["metadata"][field] != *given)
        };
        let field = if differs(uid, "uid") {
            "an outdated metadata.uid"
        } else if live.is_some() && differs(resource_version, "resourceVersion") {
            "an outdated metadata.resourceVersion"
        } else {
            has_managed_fields.then_some("metadata.managedFields")?
        };
        let Self { origin, at, .. } = self;
        Some(format!(
            "{origin}: {at} has {field}; the plan leaves it out, and so must you, or kubectl refuses it"
        ))
    }
}

/// Gives their namespaces to the entries whose API version is no longer served. Without one, such an entry
/// would not be recognised in the input, and would be deleted.
async fn locate_retired(
    cluster: &Cluster,
    base: &mut [Entry],
    scopes: &Scopes,
    namespace: &Namespace,
) -> Result<(), Failure> {
    let is_retired = |at: &Ref| scopes.resource(at).is_err_and(|error| error.missing.is_some());
    for Entry { at, .. } in base.iter_mut().filter(|it| is_retired(&it.at)) {
        if let Some(served) = cluster.in_served_version(at).await? {
            at.namespace = cluster.locate(served, namespace.name()).await?.namespace;
        }
    }
    Ok(())
}

/// Fails on a resource that kubectl would not even send.
fn check(entries: &[Entry], namespace: &Namespace) -> Result<(), Failure> {
    entries.iter().try_for_each(|Entry { at, origin, .. }| {
        let Ref { kind, name, .. } = at;
        let problem = match (&at.namespace, namespace) {
            _ if name.is_empty() => {
                format!("this {kind} has no metadata.name, which an apply needs")
            }
            (Some(own), Namespace::Required(given)) if own != given => {
                format!(
                    "{kind} {name} is in the namespace {own}, but -n says {given}; leave -n out"
                )
            }
            _ => return Ok(()),
        };
        Err(Failure::invalid(problem).context(origin))
    })
}

fn distinct(given: Vec<Entry>) -> Result<(Vec<Entry>, Vec<String>), Failure> {
    let (mut entries, mut positions, mut remarks) =
        (Vec::<Entry>::new(), HashMap::new(), Vec::new());
    for entry in given {
        let position = *positions.entry(entry.at.unversioned()).or_insert(entries.len());
        match entries.get(position) {
            Some(first) => remarks.push(twice(
                &entry.at,
                (&first.origin, first.body.expose()),
                (&entry.origin, entry.body.expose()),
            )?),
            None => entries.push(entry),
        }
    }
    Ok((entries, remarks))
}

/// What `base` has and `entries` lack.
fn dropped<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    base: impl Iterator<Item = Entry>,
) -> Vec<Entry> {
    let mut seen: HashSet<_> = entries.map(|it| it.at.unversioned()).collect();
    base.filter(|old| !old.at.name.is_empty() && seen.insert(old.at.unversioned())).collect()
}

/// The deletes that would take a part of the input with them.
pub(super) fn lost_with(dropped: &[Entry], entries: &[Entry]) -> impl Iterator<Item = String> {
    let contents: Contents = entries.iter().map(|it| &it.at).collect();
    let is_kept = |old: &&Entry| matches!(Keep::of(old.body.expose()), Some(Keep::Always(_)));
    dropped.iter().filter(move |old| !is_kept(old)).filter_map(move |old| {
        let lost = contents.first_in(old.body.expose())?;
        Some(format!(
            "only the base has {}, and deleting it would take {lost} of the input with it; put it \
             back into the input, or take it out of the base",
            old.at
        ))
    })
}
