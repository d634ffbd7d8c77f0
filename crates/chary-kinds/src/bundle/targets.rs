//! From a Bundle's manifests to what it wants.

use std::collections::{HashMap, HashSet};

use chary_api::bundle::{Bundle, IgnoreRule};
use chary_cluster::{Prerequisites, ReadOnlyCluster, defined_by};
use chary_plan::kubernetes::annotations::Occasion;
use chary_plan::kubernetes::{self, Keep, annotations, autoscaler};
use chary_plan::{Desired, Failure, Path, Pattern, Ref, RolloutStep};
use serde_json::{Value, json};

use crate::object::manifest::{ignored, placed};

/// The bytes that the inventory may take of the 1.5 MiB that etcd allows an object. The rest is for claims, plan and
/// conditions.
const INVENTORY_ROOM: usize = 1_100_000;
/// The size of an inventory entry, not counting its target's names.
const ENTRY_BYTES: usize = 150;

pub(super) struct Targets {
    pub desired: Vec<Desired>,
    pub prerequisites: Prerequisites,
    /// The manifests that are not applied: those marked to be skipped, and hooks for anything but an install or an
    /// upgrade.
    pub left_out: Vec<Ref>,
}

impl Targets {
    /// The targets of the manifests that are left out. They are still in the input, so they must not be pruned.
    pub fn spared(&self) -> impl Iterator<Item = (Ref, Keep)> {
        let why = "the revision still has it, and only skips it";
        self.left_out.iter().map(|at| (at.clone(), Keep::Always(why.into())))
    }
}

pub(super) async fn targets(
    bundle: &Bundle,
    mut manifests: Vec<Value>,
    cluster: &ReadOnlyCluster,
) -> Result<Targets, Failure> {
    let (spec, status) = (&bundle.spec, bundle.status.as_ref());
    let home = bundle.metadata.namespace.as_deref().unwrap_or_default();
    let inventory = status.map(|it| it.common.inventory()).unwrap_or_default();
    let is_first = spec.revision.is_some() && status.is_none_or(|it| it.applied_revision.is_none());
    let occasion = if is_first { Occasion::Install } else { Occasion::Upgrade };
    let left_out: Vec<_> = manifests.extract_if(.., |it| annotations::is_left_out(it)).collect();
    if manifests.is_empty() {
        return Err(Failure::invalid(
            "it has only hooks that are left out; to remove all, delete the Bundle",
        ));
    }
    let rule = |(index, rule): (usize, &IgnoreRule)| {
        ignored(&rule.paths, &format!("spec.ignore[{index}].paths"))
    };
    let paths: Vec<Vec<Pattern>> =
        spec.ignore.iter().enumerate().map(rule).collect::<Result<_, _>>()?;
    let recorded: Vec<_> = inventory.iter().map(|it| json!(it.at)).collect();
    let scopes = cluster.scopes(manifests.iter().chain(&recorded).chain(&left_out).collect()).await;
    let left_out =
        left_out.iter().map(|it| scopes.locate(kubernetes::identity(it), home)).collect();

    let (mut desired, mut seen) = (Vec::new(), HashMap::new());
    for manifest in manifests {
        let at = scopes.locate(kubernetes::identity(&manifest), home);
        let rules = spec.ignore.iter().zip(&paths).filter(|(rule, _)| covers(rule, &at));
        let ignore = rules.flat_map(|(_, paths)| paths.clone()).collect();
        let target =
            one(manifest, &at, ignore, occasion).map_err(|failure| failure.context(&at))?;
        match seen.insert(at.unversioned(), target.doc.clone()) {
            None => desired.push(target),
            Some(first) if first.expose() == target.doc.expose() => {}
            Some(_) => {
                return Err(Failure::invalid(format!(
                    "{at} is in it twice, and the two differ; remove one"
                )));
            }
        }
    }
    leave_replicas_to_autoscalers(&mut desired);
    put_crds_before_their_objects(&mut desired);
    let has_pre_hooks = desired.iter().any(|it| it.stage.step == RolloutStep::PreHooks);
    desired.iter_mut().for_each(|it| it.stage_if_new = it.stage.if_new(has_pre_hooks));
    let all: HashSet<_> =
        seen.into_keys().chain(inventory.iter().map(|it| it.at.unversioned())).collect();
    check_room(all.iter())?;
    let prerequisites = Prerequisites::of(desired.iter().map(|it| &it.at), scopes);
    Ok(Targets { desired, prerequisites, left_out })
}

fn one(
    manifest: Value,
    at: &Ref,
    mut ignore: Vec<Pattern>,
    occasion: Occasion,
) -> Result<Desired, Failure> {
    let (stage, allowed) =
        (annotations::stage(&manifest, occasion)?, annotations::allowed_in_bundle(&manifest)?);
    if annotations::is_written_once(&manifest) {
        ignore.extend(["data", "stringData"].map(|field| Path::of([field]).into()));
    }
    Ok(Desired { ignore, stage, allowed, ..Desired::new(at.clone(), placed(manifest, at)?) })
}

/// A pre-hook or an earlier wave may use a field or a version that only the changed CRD has.
fn put_crds_before_their_objects(desired: &mut [Desired]) {
    let mut earliest = HashMap::new();
    for Desired { at, stage, .. } in desired.iter().filter(|it| kubernetes::is_custom(&it.at)) {
        let first = earliest.entry((at.api_version.clone(), at.kind.clone())).or_insert(*stage);
        *first = (*first).min(*stage);
    }
    for crd in desired {
        let mut uses =
            defined_by(crd.doc.expose()).filter_map(|it| earliest.get(&(it.api_version, it.kind)));
        if uses.any(|stage| *stage < crd.stage) {
            crd.stage = crd.stage.in_preparation();
        }
    }
}

/// An ignored field is set when its target is created, and keeps its live value from then on, even if a later
/// revision drops it.
fn leave_replicas_to_autoscalers(desired: &mut [Desired]) {
    let scaled: HashSet<_> =
        desired.iter().filter_map(|it| autoscaler::scale_target(&it.at, it.doc.expose())).collect();
    for workload in desired.iter_mut().filter(|it| scaled.contains(&it.at.unversioned())) {
        workload.ignore.push(autoscaler::replicas().into());
    }
}

fn covers(IgnoreRule { kind, namespace, name, .. }: &IgnoreRule, at: &Ref) -> bool {
    kind.as_ref().is_none_or(|it| *it == at.kind)
        && name.as_ref().is_none_or(|it| *it == at.name)
        && (namespace.is_none() || *namespace == at.namespace)
}

/// Fails if the inventory could not list `targets`. During an upgrade it lists the targets of both revisions.
fn check_room<'a>(targets: impl Iterator<Item = &'a Ref>) -> Result<(), Failure> {
    let bytes: usize =
        targets.map(|at| ENTRY_BYTES + at.api_version.len() + at.to_string().len()).sum();
    (bytes <= INVENTORY_ROOM).then_some(()).ok_or_else(|| {
        Failure::invalid(
            "the names of its new and old resources together would not fit in its status; drop the old \
             ones in a revision of their own first, or split it into Bundles",
        )
    })
}
