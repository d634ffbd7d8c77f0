//! What the Objects of an input would do to their targets: the operator's plan, with the user's rights.

use std::collections::{HashMap, HashSet};

use chary_api::status::Status;
use chary_apply::{CONCURRENCY, observe_and_plan};
use chary_cluster::manifest::Manifest;
use chary_cluster::{Cluster, Installation, KubeTarget, Resource, defined_by};
use chary_operator::kinds::object::{desired_for_plan, policy};
use chary_plan::{Action, Change, Failure, Hold, Inventory, Reason, Ref, ResourcePlan};
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::owners::holds;
use super::{Options, deletion};
use crate::object::{DefaultNamespaces, ObjectFile, cluster_of};

pub(super) struct Objects<'a> {
    cluster: &'a Cluster,
    options: &'a Options,
    files: HashMap<Ref, ObjectFile>,
    /// The kinds that the input's CRDs define, those inside Objects too.
    announced: Vec<Resource>,
    /// The kind and name of all that the input would make or change, by itself or through Objects.
    coming: HashSet<(String, String)>,
}

impl<'a> Objects<'a> {
    pub fn of(cluster: &'a Cluster, input: &[Manifest], options: &'a Options) -> Self {
        // The server says what is wrong with an Object that cannot be read.
        let files =
            input.iter().filter_map(|it| ObjectFile::read(&it.value, &namespaces(options))?.ok());
        let files: HashMap<_, _> = files.map(|file| (file.at.clone(), file)).collect();
        let manifests =
            input.iter().map(|it| &it.value).chain(files.values().map(|it| &it.spec.manifest.0));
        let announced = manifests.flat_map(defined_by).collect();
        Self { cluster, options, files, announced, coming: HashSet::new() }
    }

    /// `resources`, with each Object's target right after the Object.
    pub async fn with_targets(mut self, resources: Vec<ResourcePlan>) -> Vec<ResourcePlan> {
        let written =
            resources.iter().filter(|it| !matches!(it.action, Action::Delete | Action::Unchanged));
        let made = written
            .map(|plan| self.files.get(&plan.at).map_or(plan.at.clone(), ObjectFile::target));
        self.coming = made.map(|at| (at.kind, at.name)).collect();

        let with_targets = stream::iter(resources).map(async |mut plan| {
            let targets = match self.files.get(&plan.at) {
                Some(object) => self.of_applied(object, &mut plan).await.into_iter().collect(),
                None if plan.action == Action::Delete => self.of_deleted(&mut plan).await,
                None => Vec::new(),
            };
            let via = Some(plan.at.to_string());
            let targets =
                targets.into_iter().map(move |it| ResourcePlan { via: via.clone(), ..it });
            stream::iter([plan].into_iter().chain(targets))
        });
        with_targets.buffered(CONCURRENCY).flatten().collect().await
    }

    async fn of_applied(
        &self,
        object: &ObjectFile,
        own: &mut ResourcePlan,
    ) -> Option<ResourcePlan> {
        let change = match self.plan_apply(object, own.action).await {
            Ok(change) => change?,
            Err(failure) if failure.reason == Reason::NotFound && self.is_waiting(object) => {
                own.warnings.push(format!(
                    "its target cannot be planned before more of this input is applied: {failure}"
                ));
                return None;
            }
            Err(failure) => {
                return Some(ResourcePlan::blocked(object.target(), Action::Update, &failure));
            }
        };
        let (holds, digest) =
            (holds("Object", object.spec.common.suspend, &change), change.manifest_digest());
        let mut plan = change.plan;
        if plan.blocked.as_ref().is_some_and(|it| it.reason == Reason::NotFound.as_str())
            && self.is_waiting(object)
        {
            (plan.blocked, plan.validated, plan.preconditions.manifest) = (None, false, digest);
        }
        if plan.blocked.is_none() {
            plan.warnings.extend(holds);
        }
        Some(plan.without(&self.options.ignore))
    }

    async fn plan_apply(
        &self,
        object: &ObjectFile,
        own: Action,
    ) -> Result<Option<Change>, Failure> {
        let cluster = self.cluster_of(object).await?;
        let desired =
            desired_for_plan(&object.spec, &object.at.name, &object.home, self.cluster, &cluster)
                .await?;
        let inventory = if own == Action::Create {
            Inventory::default()
        } else {
            self.inventory(&object.at).await?
        };
        let (target, policy) = (self.as_target(&cluster, object), policy(&object.spec).into());
        let changes = observe_and_plan(&target, &[desired], &inventory, &policy).await.changes;
        match changes.into_iter().next() {
            Some(Change { hold: Some(Hold::Unknown(failure)), .. }) => Err(failure),
            change => Ok(change),
        }
    }

    /// The live Object or Bundle decides, not the file's earlier revision. Its delete is blocked if what that
    /// would do cannot be told.
    async fn of_deleted(&self, own: &mut ResourcePlan) -> Vec<ResourcePlan> {
        if !deletion::has_targets_of_its_own(&own.at) || own.blocked.is_some() {
            return Vec::new();
        }
        let targets = async {
            let Some(owner) = self.cluster.get(&own.at).await? else { return Ok(Vec::new()) };
            deletion::of(self.cluster, &owner, &self.options.operator_namespace).await
        };
        targets.await.unwrap_or_else(|failure: Failure| {
            own.blocked = Some((&failure.context("cannot tell what would go with it")).into());
            Vec::new()
        })
    }

    fn as_target(&self, cluster: &Cluster, object: &ObjectFile) -> KubeTarget {
        let (home, owner) = (self.cluster.place().into(), object.at.clone());
        KubeTarget::for_owner(&cluster.read_only(), Installation { key: None, home, owner })
    }

    /// That of the live Object. Where Chary is not installed yet, there is none.
    async fn inventory(&self, at: &Ref) -> Result<Inventory, Failure> {
        let stored = match self.cluster.get(at).await {
            Err(error) if error.missing.is_some() => None,
            stored => stored?,
        };
        let status = stored.and_then(|object| Status::deserialize(&object["status"]).ok());
        Ok(status.map(|status| status.inventory()).unwrap_or_default())
    }

    async fn cluster_of(&self, object: &ObjectFile) -> Result<Cluster, Failure> {
        cluster_of(self.cluster, &object.home, object.spec.kubeconfig_secret_ref.as_ref()).await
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
            || needs.any(|need| self.coming.contains(&(need.kind, need.name)))
    }
}

fn namespaces(options: &Options) -> DefaultNamespaces<'_> {
    DefaultNamespaces {
        of_objects: options.namespace.name(),
        of_cluster_objects: &options.operator_namespace,
    }
}
