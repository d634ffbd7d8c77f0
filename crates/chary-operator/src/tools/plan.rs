//! `chary plan`: the preview of an apply, and what the Objects in it would then do to their targets.
//!
//! A target is planned by the code that the operator uses, but with the user's rights.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use chary_api::common::{Approval, DeletionPolicy, Mode};
use chary_api::status::Status;
use chary_cluster::manifest::Manifest;
use chary_cluster::preview::{CONCURRENCY, Options, Preview, defined_by, preview};
use chary_cluster::{Cluster, ExecPlugins, KubeTarget, Resource, field_manager};
use chary_plan::{Action, Failure, Reason, Record, Ref, ResourcePlan, Step, Target, schema};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use super::catalog::existing;
use super::object::{Homes, ObjectFile};
use crate::engine::{Policy, is_ours, records};
use crate::kinds::object::want_for_plan;

/// As [`preview`], with each Object's target right after the Object.
pub async fn plan(
    cluster: &Cluster,
    input: Vec<Manifest>,
    base: Vec<Manifest>,
    options: &Options,
    operator_namespace: &str,
    progress: &(dyn Fn() + Sync),
) -> Result<Preview, Failure> {
    let homes =
        Homes { of_objects: options.namespace.name(), of_cluster_objects: operator_namespace };
    // The server says what is wrong with an Object that cannot be read.
    let objects: Vec<_> =
        input.iter().filter_map(|it| ObjectFile::read(&it.value, &homes)?.ok()).collect();
    let manifests =
        input.iter().map(|it| &it.value).chain(objects.iter().map(|it| &it.spec.manifest.0));
    let announced = manifests.flat_map(defined_by).collect();

    let mut preview = preview(cluster, input, base, options, progress).await?;
    let by_ref: HashMap<_, _> = objects.iter().map(|it| (&it.at, it)).collect();
    let resources = preview.plan.resources.iter();
    let written = resources.filter(|it| matches!(it.action, Action::Create | Action::Update));
    let made = |plan: &ResourcePlan| by_ref.get(&plan.at).map_or(plan.at.clone(), |it| it.target());
    let targets = Targets { cluster, homes, coming: written.map(made).collect(), announced };
    let with_targets = stream::iter(preview.plan.resources).map(async |mut plan| {
        let target = match by_ref.get(&plan.at) {
            Some(object) => {
                targets.of_applied(object, &mut plan).await.map(|it| options.without_ignored(it))
            }
            None if plan.action == Action::Delete => targets.of_deleted(&plan).await,
            None => None,
        };
        let via = Some(plan.at.to_string());
        stream::iter([plan].into_iter().chain(target.map(|it| ResourcePlan { via, ..it })))
    });
    preview.plan.resources = with_targets.buffered(CONCURRENCY).flatten().collect().await;
    Ok(preview)
}

struct Targets<'a> {
    cluster: &'a Cluster,
    homes: Homes<'a>,
    /// All that the input would make or change, by itself or through Objects.
    coming: Vec<Ref>,
    /// The kinds that the CRDs among that define.
    announced: Vec<Resource>,
}

impl Targets<'_> {
    async fn of_applied(
        &self,
        object: &ObjectFile,
        own: &mut ResourcePlan,
    ) -> Option<ResourcePlan> {
        let mut plan = match self.predict(object, own.action).await {
            Ok(plan) => plan,
            Err(failure) if failure.reason == Reason::NotFound && self.is_waiting(object) => {
                own.warnings.push(format!(
                    "its target cannot be planned before more of this input is applied: {failure}"
                ));
                return None;
            }
            Err(failure) => ResourcePlan::blocked(object.target(), Action::Update, &failure),
        };
        if plan.blocked.as_ref().is_some_and(|it| it.reason == Reason::NotFound.as_str())
            && self.is_waiting(object)
        {
            (plan.blocked, plan.validated) = (None, false);
        }
        if plan.blocked.is_none() {
            plan.warnings.extend(restriction(object, &plan));
        }
        Some(plan)
    }

    async fn predict(&self, object: &ObjectFile, own: Action) -> Result<ResourcePlan, Failure> {
        let cluster = self.cluster_of(object).await?;
        let want =
            want_for_plan(&object.spec, &object.at.name, &object.home, self.cluster, &cluster)
                .await?;
        let stored = if own == Action::Create { None } else { self.stored(&object.at).await? };
        let record = stored.iter().flat_map(inventory).find(|it| it.at.same_target(&want.at));

        let target = as_target(cluster, object);
        let live = target.observe(&want.at, Some(&want), record.as_ref()).await?;
        let prediction = target.predict(&want, live.as_ref(), record.as_ref()).await?;
        let adopt = live.as_ref().is_some_and(|live| !is_ours(live, record.as_ref()));
        let crd = live.as_ref().filter(|_| want.at.kind == "CustomResourceDefinition");
        let findings =
            crd.map(|live| schema::check(live.whole.expose(), prediction.after.expose()));
        let plan = Step { want, live, record, prediction }.plan();
        Ok(ResourcePlan { adopt, findings: findings.unwrap_or_default(), ..plan })
    }

    /// The live Object decides, not the file's earlier revision.
    async fn of_deleted(&self, own: &ResourcePlan) -> Option<ResourcePlan> {
        let object = ObjectFile::read(own.before.as_ref()?, &self.homes)?.ok()?;
        let policy = Policy::of(
            &object.spec.common,
            DeletionPolicy::DeleteIfCreated,
            Policy::CLUSTER_INTERVAL,
        );
        if policy.leaves_everything() {
            return None;
        }
        let deletion = async {
            let stored = self.stored(&object.at).await?;
            let Some(record) =
                stored.iter().flat_map(inventory).find(|it| policy.deletes(it.tenure))
            else {
                return Ok(None);
            };
            let target = as_target(self.cluster_of(&object).await?, &object);
            let live = target.observe(&record.at, None, Some(&record)).await?;
            Ok(live.filter(|live| is_ours(live, Some(&record))).map(|live| {
                ResourcePlan::between(record.at, Some((&live.content, &live.managers)), None)
            }))
        };
        deletion.await.unwrap_or_else(|failure| {
            Some(ResourcePlan::blocked(object.target(), Action::Delete, &failure))
        })
    }

    /// The live Object. Where Chary is not installed yet, there is none.
    async fn stored(&self, at: &Ref) -> Result<Option<Value>, Failure> {
        match self.cluster.get(at).await {
            Err(error) if error.missing.is_some() => Ok(None),
            stored => Ok(stored?),
        }
    }

    async fn cluster_of(&self, object: &ObjectFile) -> Result<Cluster, Failure> {
        let Some(reference) = &object.spec.kubeconfig_secret_ref else {
            return Ok(self.cluster.clone());
        };
        let at = Ref::new("v1", "Secret", Some(&object.home), &reference.name);
        let secret = existing(self.cluster, &at).await?;
        let kubeconfig = secret["data"][&reference.key]
            .as_str()
            .and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok())
            .ok_or_else(|| {
                Failure::invalid(format!("{at} has no text under the key {}", reference.key))
            })?;
        let remote = self.cluster.remote(&kubeconfig, ExecPlugins::Refused).await;
        remote.map_err(|failure| failure.context(format!("the kubeconfig in {at}")))
    }

    /// Whether the input brings something that the Object needs: a namespace, a CRD or a source.
    fn is_waiting(&self, object: &ObjectFile) -> bool {
        let target = object.target();
        let kubeconfig = object
            .spec
            .kubeconfig_secret_ref
            .iter()
            .map(|it| Ref::new("v1", "Secret", None, &it.name));
        let namespace =
            Ref::new("v1", "Namespace", None, target.namespace.as_ref().unwrap_or(&object.home));
        let mut needs = object.sources().chain(kubeconfig).chain([namespace]);
        self.announced
            .iter()
            .any(|it| (&it.api_version, &it.kind) == (&target.api_version, &target.kind))
            || needs.any(|need| {
                self.coming.iter().any(|it| (&it.kind, &it.name) == (&need.kind, &need.name))
            })
    }
}

fn as_target(cluster: Cluster, object: &ObjectFile) -> KubeTarget {
    let Ref { kind, namespace, name, .. } = &object.at;
    KubeTarget::new(cluster, field_manager(kind, namespace.as_deref(), name))
}

fn inventory(object: &Value) -> Vec<Record> {
    Status::deserialize(&object["status"]).map(|status| records(&status)).unwrap_or_default()
}

/// Why the Object would not simply go ahead.
fn restriction(object: &ObjectFile, plan: &ResourcePlan) -> Option<String> {
    let common = &object.spec.common;
    match (common.mode, plan.action) {
        (_, Action::Unchanged) => None,
        _ if common.suspend => Some("the Object is suspended, so this waits".into()),
        (mode @ Mode::Observe, _)
        | (mode @ Mode::CreateOnly, Action::Update)
        | (mode @ Mode::UpdateOnly, Action::Create) => {
            Some(format!("in mode {mode:?} the Object only reports this"))
        }
        _ if plan.adopt || common.approval == Approval::Required => {
            Some("the Object waits for `chary approve` before it does this".into())
        }
        _ => None,
    }
}
