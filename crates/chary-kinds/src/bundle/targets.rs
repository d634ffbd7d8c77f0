//! From a Bundle's manifests to what it wants.

use std::collections::{HashMap, HashSet};

use chary_api::bundle::{Bundle, IgnoreRule};
use chary_cluster::{Prerequisites, ReadOnlyCluster, defined_by};
use chary_plan::kubernetes::hook::Usage;
use chary_plan::kubernetes::{self, Keep, annotations, autoscaler};
use chary_plan::{Desired, Failure, Hook, Pattern, Ref, RolloutStep, Stage};
use serde_json::{Value, json};

use super::origin::Origin;
use super::revision::Content;
use crate::object::manifest::{ignored, placed};

/// The bytes that the inventory may take of the 1.5 MiB that etcd allows an object. The rest is for claims, plan and
/// conditions.
const INVENTORY_ROOM: usize = 1_190_000;
/// The size of an inventory entry, not counting its target's names.
const ENTRY_BYTES: usize = 195;

pub(super) struct Targets {
    pub desired: Vec<Desired>,
    /// The hooks of all occasions.
    pub hooks: Vec<Hook>,
    pub prerequisites: Prerequisites,
    /// The manifests that are not applied: those marked to be skipped, and hooks that no rollout runs, such as tests.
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
    Content { manifests, origin, .. }: Content,
    cluster: &ReadOnlyCluster,
) -> Result<Targets, Failure> {
    let (spec, status) = (&bundle.spec, bundle.status.as_ref());
    let home = bundle.metadata.namespace.as_deref().unwrap_or_default();
    let inventory = status.map(|it| it.common.inventory()).unwrap_or_default();
    let origin = origin.refined_by(&manifests);
    let rule = |(index, rule): (usize, &IgnoreRule)| {
        ignored(&rule.paths, &format!("spec.ignore[{index}].paths"))
    };
    let paths: Vec<Vec<Pattern>> =
        spec.ignore.iter().enumerate().map(rule).collect::<Result<_, _>>()?;
    let recorded: Vec<_> = inventory.iter().map(|it| json!(it.at)).collect();
    let scopes = cluster.scopes(manifests.iter().chain(&recorded).collect()).await;

    let (mut desired, mut hooks, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    let mut seen = HashMap::new();
    for manifest in manifests {
        let at = scopes.locate(kubernetes::identity(&manifest), home);
        let usage = origin.usage(&manifest);
        if matches!(usage, Usage::Skipped | Usage::Unused) {
            left_out.push(at);
            continue;
        }
        let rules = spec.ignore.iter().zip(&paths).filter(|(rule, _)| covers(rule, &at));
        let ignore = rules.flat_map(|(_, paths)| paths.clone()).collect();
        let target = one(manifest, &at, ignore, &origin).map_err(|failure| failure.context(&at))?;
        match (seen.insert((at.unversioned(), usage.events()), target.doc.clone()), usage) {
            (None, Usage::Hook(rules)) => hooks.push(Hook { desired: target, rules }),
            (None, _) => desired.push(target),
            (Some(first), _) if first.expose() == target.doc.expose() => {}
            (Some(_), _) => {
                return Err(Failure::invalid(format!(
                    "{at} is in it twice, and the two differ; remove one"
                )));
            }
        }
    }
    if desired.is_empty() && hooks.is_empty() {
        return Err(Failure::invalid(
            "it has only hooks that are left out; to remove all, delete the Bundle",
        ));
    }
    leave_replicas_to_autoscalers(&mut desired);
    put_crds_before_their_objects(&mut desired, &hooks);
    let recorded = inventory.iter().map(|it| it.at.unversioned());
    let all: HashSet<_> = seen.into_keys().map(|(at, _)| at).chain(recorded).collect();
    let custom = desired
        .iter()
        .map(|it| &it.at)
        .chain(inventory.iter().map(|it| &it.at))
        .filter(|at| kubernetes::is_custom(at))
        .map(Ref::unversioned)
        .collect::<HashSet<_>>()
        .len();
    let memo_bytes = spare_room(all.iter())? / custom.max(1);
    desired.iter_mut().for_each(|it| it.memo_bytes = it.memo_bytes.min(memo_bytes));
    let given = desired.iter().chain(hooks.iter().map(|hook| &hook.desired));
    let prerequisites = Prerequisites::of(given.map(|it| &it.at), scopes);
    Ok(Targets { desired, hooks, prerequisites, left_out })
}

fn one(
    manifest: Value,
    at: &Ref,
    ignore: Vec<Pattern>,
    origin: &Origin,
) -> Result<Desired, Failure> {
    Ok(Desired {
        ignore,
        stage: annotations::stage(&manifest)?,
        allowed: annotations::allowed_in_bundle(&manifest)?,
        doubt: origin.doubt(at, &manifest),
        ..Desired::new(at.clone(), placed(manifest, at)?)
    })
}

/// A pre-hook or an earlier wave may use a field or a version that only the changed CRD has.
fn put_crds_before_their_objects(desired: &mut [Desired], hooks: &[Hook]) {
    let pre_hooks = hooks.iter().filter(|hook| hook.rules.is_pre_hook());
    let pre_hooks =
        pre_hooks.map(|hook| (&hook.desired.at, Stage::of_hook(RolloutStep::PreHooks, 0)));
    let mut earliest = HashMap::new();
    for (at, stage) in desired.iter().map(|it| (&it.at, it.stage)).chain(pre_hooks) {
        if kubernetes::is_custom(at) {
            let first = earliest.entry((at.api_version.clone(), at.kind.clone())).or_insert(stage);
            *first = stage.min(*first);
        }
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

/// The room that is left for memos. Fails if the inventory could not list `targets`. During an upgrade it lists the targets of both revisions.
fn spare_room<'a>(targets: impl Iterator<Item = &'a Ref>) -> Result<usize, Failure> {
    let bytes: usize =
        targets.map(|at| ENTRY_BYTES + at.api_version.len() + at.to_string().len()).sum();
    INVENTORY_ROOM.checked_sub(bytes).ok_or_else(|| {
        Failure::invalid(
            "the names of its new and old resources together would not fit in its status; drop the old \
             ones in a revision of their own first, or split it into Bundles",
        )
    })
}
