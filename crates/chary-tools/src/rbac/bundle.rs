//! The rights that a Bundle takes: for each stored revision, for the coming one, and for what it prunes.

use std::collections::BTreeSet;

use chary_api::common::DeletionPolicy;
use chary_client::Cluster;
use chary_kinds::bundle::revision::Content;
use chary_plan::kubernetes::hook::Usage;
use chary_plan::kubernetes::{self, Keep};
use chary_plan::{Failure, Reason, Ref};
use serde_json::Value;

use super::needs::{Needs, READ, scopes_of};
use super::rights::{Account, Rights};
use super::{Options, Purpose, missing_namespaces, policy, recorded_manifest, wrapped};
use crate::Generated;
use crate::bundle::{BundleClient, Input};
use crate::object::ObjectFile;

pub async fn for_bundle(
    cluster: &Cluster,
    named: &BundleClient<'_>,
    input: Option<Input>,
    options: &Options<'_>,
) -> Result<Generated, Failure> {
    let (mut generated, account, rights) = rights_of(cluster, named, input, options).await?;
    if options.purpose == Purpose::Observe {
        generated.resources.extend(policy::dry_run_only(&account));
    }
    generated
        .resources
        .extend(rights.manifests(cluster, &account, Some(&label(named, options))).await?);
    Ok(generated)
}

pub(super) fn label(named: &BundleClient, options: &Options) -> String {
    options.label.map_or_else(|| format!("bundle-{}", named.at.name), Into::into)
}

/// The Bundle's account and its rights, after the Namespaces that its roles need.
pub(super) async fn rights_of(
    cluster: &Cluster,
    named: &BundleClient<'_>,
    input: Option<Input>,
    options: &Options<'_>,
) -> Result<(Generated, Account, Rights), Failure> {
    let (bundle, mut generated) = (named.existing_or_new().await?, Generated::default());
    let (spec, notes) = (&bundle.spec, &mut generated.notes);
    if spec.kubeconfig_secret_ref.is_some() {
        return Err(Failure::invalid(format!(
            "the targets of {} are in another cluster; print the roles there, with `chary bundle get | chary rbac -f -`",
            named.at
        )));
    }
    let inline = spec.manifests.iter().flatten().map(|it| it.0.clone()).collect();
    let mut manifests = with_usage(Content { manifests: inline, ..Content::default() });
    for number in named.history().await?.heads.into_keys() {
        match named.read_revision(number).await {
            Ok(stored) => manifests.extend(with_usage(stored)),
            Err(failure) if failure.reason == Reason::Unreachable => return Err(failure),
            Err(failure) => notes.add(&named.at, format!("left out: {failure}")),
        }
    }
    let mut coming = Vec::new();
    if let Some(input) = input {
        let draft = named.draft(&bundle, input).await?;
        notes.append(draft.notes);
        coming = with_usage(draft.content);
    }
    manifests.extend(coming.iter().cloned());
    if manifests.is_empty() {
        return Err(Failure::new(
            Reason::NotFound,
            format!("{} has no revision; give its first with -f or --chart", named.at),
        ));
    }

    let inventory = bundle.status.as_ref().map(|it| it.common.inventory()).unwrap_or_default();
    let account =
        Account { namespace: named.namespace().into(), name: spec.service_account_name.clone() };
    let as_object = |manifest: &Value| -> Result<Option<ObjectFile>, Failure> {
        let object =
            wrapped(&kubernetes::identity(manifest).name, manifest, &account.name, options)?;
        Ok(object.map(|mut object| {
            object.spec.common.deletion_policy = Some(DeletionPolicy::Retain);
            object
        }))
    };
    let wanted: Vec<_> =
        manifests.iter().map(|(manifest, _)| as_object(manifest)).collect::<Result<_, _>>()?;
    let mut recorded = Vec::new();
    for record in inventory.iter() {
        recorded.push(as_object(&recorded_manifest(cluster, &record.at).await?)?);
    }
    let scopes = scopes_of(cluster, wanted.iter().chain(&recorded).flatten()).await;

    let (mut rights, mut namespaces) = (Rights::default(), BTreeSet::<Ref>::new());
    let usages = manifests.iter().map(|(_, usage)| Some(usage)).chain(std::iter::repeat(None));
    for (object, usage) in wanted.iter().chain(&recorded).zip(usages) {
        let Some(object) = object else { continue };
        let is_hook = matches!(usage, Some(Usage::Hook(_)));
        let (manifest, at) =
            (&object.spec.manifest.0, scopes.locate(object.target(), named.namespace()));
        let mut needs = Needs { object, scopes: &scopes, options, rights: &mut rights, notes };
        let target = match needs.protected(at.clone()) {
            Ok(target) => target,
            Err(failure) if coming.iter().any(|(it, _)| it == manifest) => {
                return Err(failure.context(at));
            }
            Err(failure) => {
                needs.notes.add(at, format!("left out: {failure}"));
                continue;
            }
        };
        needs.rights.grant(target.clone(), &READ);
        if usage.is_some() {
            needs.collect()?;
            if is_hook {
                needs.run_hook(target.clone());
            }
            namespaces.insert(at.clone());
        }
        // What the Bundle has adopted is deleted too, by approval, once a revision drops it.
        let is_kept = is_hook || matches!(Keep::of(manifest), Some(Keep::Always(_)));
        if !is_kept
            && spec.common.deletion_policy != Some(DeletionPolicy::Retain)
            && options.purpose != Purpose::Observe
        {
            if options.purpose == Purpose::Manage {
                needs.rights.grant(target, &["delete"]);
            }
            needs.survey_delete();
        }
    }

    generated.resources = missing_namespaces(cluster, namespaces.iter()).await?;
    let rights = rights.widened(options.reach, &mut generated.notes);
    Ok((generated, account, rights))
}

/// The manifests that a Bundle writes, each with what it is for.
fn with_usage(Content { manifests, origin, .. }: Content) -> Vec<(Value, Usage)> {
    let all = manifests.into_iter().map(|manifest| (origin.usage(&manifest), manifest));
    all.filter(|(usage, _)| matches!(usage, Usage::Resource | Usage::Hook(_)))
        .map(|(usage, it)| (it, usage))
        .collect()
}
