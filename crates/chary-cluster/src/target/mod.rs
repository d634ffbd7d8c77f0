//! A cluster as a [`Target`]: server-side apply under one field manager, which is also the mark.
//!
//! ```text
//! observe ──► predict: dry run, or else an estimate ──► write: apply, then field ownership
//! ```
//!
//! The [`FieldPolicy`] picks the body that is sent, and what becomes of earlier managers: `handover` for
//! an owner, and `migration` for kubectl.

mod admission;
mod advice;
mod body;
mod collateral;
mod dependents;
mod estimate;
mod handover;
mod installation;
mod kubectl;
mod last_applied;
mod migration;
mod notes;
mod predict;
mod replace;
mod side_effects;
mod survey;
mod unchanged;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use chary_plan::kubernetes::managers::deployers;
pub use chary_plan::kubernetes::managers::field_manager;
use chary_plan::kubernetes::{Keep, Notes};
use chary_plan::{
    Claim, Desired, Doc, Failure, FieldPolicy, Listing, Live, Managers, Mark, Memo, Method, Path,
    Permit, Prediction, Reason, Record, Ref, Scope, Step, Target, Written, kubernetes,
};
use serde_json::{Value, json};

pub use self::dependents::Dependents;
pub use self::estimate::Prerequisites;
pub use self::installation::Installation;
use crate::{Cluster, Effect, Error, ListCache, Missing, Propagation, ReadOnlyCluster, Reader};

/// kubectl's own field manager for server-side apply.
pub const KUBECTL: &str = "kubectl";

pub struct KubeTarget {
    cluster: Cluster,
    manager: String,
    fields: FieldPolicy,
    installation: Option<Installation>,
    reads: Reads,
    dry_runs: DryRuns,
    applier: Applier,
    prerequisites: Option<Prerequisites>,
    propagation: Propagation,
    /// The most that its identity is allowed.
    reach: Effect,
}

enum Reads {
    Plain,
    Watched(Arc<Reader>),
    Listed(ListCache),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DryRuns {
    #[default]
    Always,
    /// None where content and field ownership prove that nothing changes.
    WhereNeeded,
}

/// Whose apply is predicted, where it is no owner's. They differ in which earlier writes they take for their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applier {
    Kubectl,
    Helm,
}

impl KubeTarget {
    /// `cluster` as a Chary resource writes to it.
    pub fn for_owner(cluster: &ReadOnlyCluster, installation: Installation) -> Self {
        let plain = Self::like_kubectl(cluster, field_manager(&installation.owner));
        Self { fields: FieldPolicy::Owner, installation: Some(installation), ..plain }
    }

    /// `cluster` as `kubectl apply --server-side --force-conflicts` writes to it.
    pub fn like_kubectl(cluster: &ReadOnlyCluster, manager: String) -> Self {
        Self {
            cluster: cluster.0.clone(),
            manager,
            fields: FieldPolicy::Kubectl,
            installation: None,
            reads: Reads::Plain,
            dry_runs: DryRuns::default(),
            applier: Applier::Kubectl,
            prerequisites: None,
            propagation: Propagation::default(),
            reach: Effect::Real,
        }
    }

    /// Watches whatever it observes.
    #[must_use]
    pub fn watched_by(self, reader: Arc<Reader>) -> Self {
        Self { reads: Reads::Watched(reader), ..self }
    }

    /// Takes its first look at each object from `listed`.
    #[must_use]
    pub fn reading_from(self, listed: ListCache) -> Self {
        Self { reads: Reads::Listed(listed), ..self }
    }

    #[must_use]
    pub fn with_dry_runs(self, dry_runs: DryRuns) -> Self {
        Self { dry_runs, ..self }
    }

    #[must_use]
    pub fn applied_by(self, applier: Applier) -> Self {
        Self { applier, ..self }
    }

    /// Estimates what the server refuses only for want of something that the same plan brings.
    #[must_use]
    pub fn expecting(self, prerequisites: Prerequisites) -> Self {
        Self { prerequisites: Some(prerequisites), ..self }
    }

    #[must_use]
    pub fn deleting_with(self, propagation: Propagation) -> Self {
        Self { propagation, ..self }
    }

    #[must_use]
    pub fn limited_to(self, reach: Effect) -> Self {
        Self { reach, ..self }
    }

    /// The key of a target's claim, such as `Deployment.apps demo/web`.
    pub fn claim_key(at: &Ref) -> String {
        let kind = if at.group().is_empty() {
            at.kind.clone()
        } else {
            format!("{}.{}", at.kind, at.group())
        };
        Ref { kind, ..at.clone() }.to_string()
    }

    async fn get(&self, at: &Ref) -> Result<Option<Value>, Error> {
        match &self.reads {
            Reads::Watched(reader) => reader.get(&self.cluster.read_only(), at).await,
            Reads::Listed(listed) if let Some(object) = listed.take(at) => Ok(object),
            Reads::Listed(_) | Reads::Plain => self.cluster.get(at).await,
        }
    }

    /// As [`get`](Self::get), but a kind that the input's discovery has missed is not asked about again.
    async fn get_if_served(&self, at: &Ref) -> Result<Option<Value>, Error> {
        match self.prerequisites.as_ref().map(|input| input.scopes.served(at)) {
            Some(Err(error)) if error.missing.is_some() => Err(error),
            Some(Err(error)) => {
                Err(Error { failure: error.failure.context(&at.api_version), ..error })
            }
            Some(Ok(_)) | None => self.get(at).await,
        }
    }

    async fn get_in_any_version(&self, at: &Ref) -> Result<Option<Value>, Error> {
        let Some(served) = self.cluster.in_served_version(at).await? else { return Ok(None) };
        self.get(&self.cluster.locate(served, self.cluster.default_namespace()).await?).await
    }

    fn will_be_defined(&self, at: &Ref) -> bool {
        self.prerequisites.as_ref().is_some_and(|input| input.will_define(at))
    }

    /// The part of `object` that a plan compares. kubectl's apply also writes a `status` that has no subresource.
    fn content(&self, object: &Value) -> Doc {
        let at = kubernetes::identity(object);
        match self.fields == FieldPolicy::Kubectl && self.cluster.has_plain_status(&at) {
            true => kubernetes::content_and_status(object),
            false => kubernetes::content(object),
        }
    }

    fn live(&self, object: Value, sensitive: &[Path]) -> Live {
        let managers = Managers::of(&object);
        Live {
            id: object["metadata"]["uid"].as_str().unwrap_or_default().into(),
            mark: if managers.applied_by(&self.manager).is_some() {
                Mark::Ours
            } else {
                Mark::Missing
            },
            managers,
            content: self.content(&object).masking(sensitive.to_vec()),
            whole: kubernetes::whole(object).masking(sensitive.to_vec()),
        }
    }

    /// What to remember once `desired` is written over `live`, and has left `object`.
    fn notes(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        record: Option<&Record>,
        object: &Doc,
    ) -> Notes {
        let noted = live.map(|live| Notes::of(live.whole.expose()).sensitive).unwrap_or_default();
        let earlier = [noted, notes::remembered(record).sensitive].concat();
        Notes {
            installation: self.signature(record),
            sensitive: notes::sensitive(desired, &earlier, object),
        }
    }

    /// `managers` as an owner's write leaves them.
    fn settled(&self, at: &Ref, managers: &Managers, notes: &Notes) -> Managers {
        notes.written_to(&handover::completed(managers, &self.manager), &at.api_version)
    }
}

#[async_trait]
impl Target for KubeTarget {
    fn is_unchanged(&self, at: &Ref) -> bool {
        matches!(&self.reads, Reads::Watched(reader) if reader.is_unchanged(&self.cluster, at))
    }

    async fn read_ahead(&self, targets: Vec<Ref>) {
        if let Reads::Watched(reader) = &self.reads {
            reader.read_ahead(&self.cluster, targets).await;
        }
    }

    async fn observe(
        &self,
        at: &Ref,
        desired: Option<&Desired>,
        record: Option<&Record>,
    ) -> Result<Option<Live>, Failure> {
        let object = match self.get_if_served(at).await {
            // An object whose CRD was removed needs no deleting; one whose version was retired does.
            Err(Error { missing: Some(Missing::Kind), .. })
                if desired.is_none() || self.will_be_defined(at) =>
            {
                self.get_in_any_version(at).await?
            }
            object => object?,
        };
        let Some(object) = object else { return Ok(None) };
        let mut live = self.live(object, &notes::masks(desired, record));
        if self.is_foreign(&live, record).await? {
            live.mark = Mark::Foreign;
        }
        Ok(Some(live))
    }

    async fn predict(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        self.predict_apply(desired, live, record).await
    }

    async fn before_create(&self, desired: &Desired) -> Result<Memo, Failure> {
        Ok(notes::memo(&self.notes(desired, None, None, &desired.doc), desired))
    }

    async fn write(&self, step: &Step, _: Permit) -> Result<Written, Failure> {
        match (step.prediction.method, &step.live) {
            (Method::Replace, Some(old)) => self.replace(step, old).await,
            _ => self.write_in_place(step).await,
        }
    }

    async fn predict_delete(&self, live: &Live) -> Result<(), Failure> {
        let uid = json!({"uid": live.id});
        match self.cluster.delete_if(&live.whole, uid, self.propagation, Effect::DryRun).await {
            // A namespace that is on its way out answers with a conflict.
            Err(error) if error.is_stale() && live.is_terminating() => Ok(()),
            result => Ok(result?),
        }
    }

    async fn delete(&self, at: &Ref, live: &Live, _: Permit) -> Result<(), Failure> {
        // The plan has judged by these whether the object may be deleted.
        let is_as_deletable = |then: &Live, now: &Live| {
            let [then, now] = [then, now].map(|it| it.whole.expose());
            Keep::of(then) == Keep::of(now)
                && deployers(now).all(|it| deployers(then).any(|known| known == it))
        };
        if self.delete_while(live, &is_as_deletable).await? {
            return Ok(());
        }
        let now = self.cluster.get(&kubernetes::identity(live.whole.expose())).await?;
        let change = match now {
            None => return Ok(()),
            Some(now) if kubernetes::is_terminating(&now) => return Ok(()),
            Some(now) if now["metadata"]["uid"] == live.id => {
                "has been marked to stay or taken over"
            }
            // Ours is gone, and what has its name is not ours.
            Some(_) if self.fields == FieldPolicy::Owner => return Ok(()),
            Some(_) => "has been created again, with another UID,",
        };
        Err(Failure::new(Reason::Stale, format!("{at} {change} since it was planned")))
    }

    async fn survey(&self, scope: &Scope, deleted: &HashSet<String>) -> Result<Listing, Failure> {
        match scope {
            Scope::Storage(_) if self.propagation == Propagation::Orphan => Ok(Listing::default()),
            _ => survey::look(&self.cluster, scope, deleted).await,
        }
    }

    async fn may_update(&self, at: &Ref) -> Result<bool, Failure> {
        let plural = self.cluster.resolve(&at.api_version, &at.kind).await?.plural;
        Ok(self.can_write() && self.cluster.is_allowed("patch", &plural, at).await?)
    }

    fn claims(&self, at: &Ref, _: Option<&str>) -> Vec<Claim> {
        let place = &self.cluster.shared.place;
        // Claims in this cluster still go by that name, and are no rivals of those in another.
        let former_place = place.former.clone().filter(|former| !Cluster::is_local(former));
        vec![Claim { former_place, ..Claim::new(&place.in_claims, Self::claim_key(at)) }]
    }

    fn place(&self) -> Option<String> {
        Some(self.cluster.place().into())
    }

    fn authority(&self) -> Option<&str> {
        Some(&self.cluster.shared.authority.digest)
    }

    fn former_place(&self) -> Option<String> {
        self.cluster.shared.place.former.clone()
    }

    fn can_write(&self) -> bool {
        self.reach == Effect::Real
    }
}

fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}
