//! The rights that `chary apply` and `chary plan` take for one input.

use chary_api::common::DeletionPolicy;
use chary_api::status::Status;
use chary_client::Cluster;
use chary_cluster::Applier;
use chary_plan::Failure;
use serde::Deserialize;

use super::needs::{Needs, READ, scopes_of};
use super::rights::{Account, Protected, Rights};
use super::{Options, Purpose, missing_namespaces, policy, recorded_manifest, wrapped};
use crate::Generated;
use crate::object::ObjectFile;
use crate::plan::input::{Entry, Located};
use crate::plan::{Input, Namespace, replace};

/// What the command does with one target.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Apply,
    Replace,
    Delete,
    /// It is a target of an Object or a Bundle that is deleted.
    Read,
}

/// The account and the roles with which `input` is applied or, to observe, planned.
pub async fn for_command(
    cluster: &Cluster,
    input: Input,
    replace: &[String],
    namespace: &Namespace,
    options: &Options<'_>,
) -> Result<Generated, Failure> {
    cluster.server_version().await?;
    let Located { entries, dropped, scopes, .. } =
        Located::of(cluster, input, namespace, Applier::Kubectl).await?;
    let replaced = replace::select(cluster, replace, &entries, &scopes).await?;
    let name = if options.purpose == Purpose::Observe { "chary-planner" } else { "chary-deployer" };
    let account = Account { namespace: namespace.name().into(), name: name.into() };

    // A manifest takes what an Object of it would. The plan of an Object shows its target too.
    let mut uses = Vec::new();
    let applied = entries.iter().map(|it| {
        (it, if replaced.contains(&it.at) { Use::Replace } else { Use::Apply }, Use::Apply)
    });
    for (entry, own, of_target) in
        applied.chain(dropped.iter().map(|it| (it, Use::Delete, Use::Read)))
    {
        let Entry { at, body, origin, .. } = entry;
        let inner = ObjectFile::read(body.expose(), &options.namespaces).transpose();
        uses.extend(inner.map_err(|it| it.context(origin))?.map(|it| (it, of_target)));
        uses.extend(wrapped(&at.name, body.expose(), name, options)?.map(|it| (it, own)));
    }
    for Entry { at, .. } in
        dropped.iter().filter(|it| it.at.group() == chary_api::GROUP && it.at.kind == "Bundle")
    {
        let stored = cluster
            .get(at)
            .await
            .or_else(|it| if it.missing.is_some() { Ok(None) } else { Err(it) })?;
        let status =
            stored.and_then(|it| Status::deserialize(&it["status"]).ok()).unwrap_or_default();
        for record in status
            .inventory()
            .iter()
            .filter(|it| it.place.as_deref().is_some_and(Cluster::is_local))
        {
            let manifest = recorded_manifest(cluster, &record.at).await?;
            uses.extend(
                wrapped(&record.at.name, &manifest, name, options)?.map(|it| (it, Use::Read)),
            );
        }
    }
    uses.iter_mut()
        .for_each(|(it, _)| it.spec.common.deletion_policy = Some(DeletionPolicy::Retain));

    let scopes = scopes_of(cluster, uses.iter().map(|(object, _)| object)).await;
    let (mut generated, mut rights) = (Generated::default(), Rights::default());
    for (object, use_) in &uses {
        let (rights, notes) = (&mut rights, &mut generated.notes);
        let needs = Needs { object, scopes: &scopes, options, rights, notes };
        grant(needs, *use_).map_err(|failure| failure.context(object.target()))?;
    }

    generated.resources = missing_namespaces(cluster, entries.iter().map(|it| &it.at)).await?;
    if options.purpose == Purpose::Observe {
        // Before the roles, so that the rights never exist without it.
        generated.resources.extend(policy::dry_run_only(&account));
    }
    let rights = rights.widened(options.reach, &mut generated.notes);
    generated.resources.extend(rights.manifests(cluster, &account, options.label).await?);
    Ok(generated)
}

fn grant(mut needs: Needs, use_: Use) -> Result<(), Failure> {
    if matches!(use_, Use::Apply | Use::Replace) {
        needs.collect()?;
    }
    if let Some(kubeconfig) = &needs.object.spec.kubeconfig_secret_ref {
        let secret = Protected::secret(&needs.object.home, &kubeconfig.name);
        needs.rights.grant(secret, &["get"]);
        return Ok(());
    }
    let target = needs.protected(needs.object.target())?;
    needs.rights.grant(target.clone(), &READ);
    let may_write = needs.options.purpose == Purpose::Manage;
    match use_ {
        Use::Replace if may_write || policy::covers(&target) => needs.replace(target),
        Use::Delete if may_write => needs.rights.grant(target, &["delete"]),
        _ => {}
    }
    if matches!(use_, Use::Delete | Use::Read) {
        needs.survey_delete();
    }
    Ok(())
}
