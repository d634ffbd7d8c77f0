//! A cluster as a [`Target`]: server-side apply under one field manager, which is also the owner's mark.
//!
//! ```text
//! observe ──► predict: dry run, or else an estimate ──► write: apply, then field ownership
//! ```
//!
//! This module has what every strategy shares. [`Kubectl`] has the rules of `Strategy::Kubectl`, and [`Owner`] those
//! of a Chary resource. An application is an owner that is [expecting](KubeTarget::expecting) prerequisites.

mod advice;
mod dependents;
mod estimate;
mod kubectl;
mod made_up;
mod owner;
mod predict;
mod replace;
mod survey;
mod unchanged;
mod unmanaged;
mod write;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use chary_client::{Cluster, Effect, Error, Missing, Propagation, Reader};
use chary_plan::kubernetes::Keep;
use chary_plan::kubernetes::managers::deployers;
pub use chary_plan::kubernetes::managers::field_manager;
use chary_plan::{
    Claim, Deleted, Desired, Doc, Failure, Listing, Live, Managers, Mark, Memo, Method, Path,
    Permit, Prediction, Reason, Record, Ref, Scope, Step, Target, Unhealthy, Written, kubernetes,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use self::dependents::Dependents;
pub use self::estimate::Prerequisites;
pub use self::kubectl::{Applier, DryRuns, KUBECTL, Kubectl};
pub use self::owner::Owner;
use crate::{HealthRules, ReadOnlyCluster};

/// `W` is who writes: [`Kubectl`] or an [`Owner`].
pub struct KubeTarget<W> {
    cluster: Cluster,
    manager: String,
    writer: W,
    reader: Arc<Reader>,
    prerequisites: Option<Prerequisites>,
    propagation: Propagation,
    authorship: Authorship,
    health_rules: Option<Arc<dyn HealthRules>>,
    /// `DryRun` for an identity that may never write for real.
    reach: Effect,
}

/// Who wrote the targets' manifests.
enum Authorship {
    User,
    Chary {
        /// The storage scopes in which a volume has an owner that could not be read.
        untraced: Mutex<BTreeSet<Scope>>,
    },
}

/// What differs between kubectl's apply and an owner's.
#[async_trait]
pub trait ApplyRules: Send + Sync {
    /// What is sent for `desired`, without preconditions.
    fn body(&self, desired: &Desired, live: Option<&Live>) -> Result<Doc, Failure>;

    /// The part of `object` that a plan compares.
    fn content(&self, object: &Value) -> Doc;

    /// Turns an object that was read into what the planner sees.
    async fn observed(
        &self,
        object: Value,
        desired: Option<&Desired>,
        record: Option<&Record>,
    ) -> Result<Live, Failure>;

    async fn predict_apply(
        &self,
        desired: &Desired,
        body: &Doc,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Error>;

    /// Adds to the prediction of an update what its diff does not tell.
    async fn annotate_update(
        &self,
        desired: &Desired,
        body: &Doc,
        live: &Live,
        record: Option<&Record>,
        prediction: &mut Prediction,
    ) -> Result<(), Failure>;

    /// The warning about `body` itself, if it needs one.
    fn warning(&self, _body: &Doc) -> Option<String> {
        None
    }

    /// The prediction for a dry run that the server refused.
    fn refused(&self, at: &Ref, error: Error, body: Doc, live: Option<&Live>) -> Prediction;

    /// What to store with `Creating`.
    fn memo_of_create(&self, _desired: &Desired) -> Memo {
        Memo::new()
    }

    async fn write_in_place(&self, step: &Step) -> Result<Written, Failure>;

    /// Whether a replacement waits for the old object's finalizers. An owner does not, since its watch brings it back.
    fn waits_for_finalizers(&self) -> bool {
        false
    }

    /// The result of deleting `at`, when another object has taken its name since it was planned.
    fn delete_of_replaced(&self, at: &Ref) -> Result<(), Failure>;
}

/// The key of a target's claim, such as `Deployment.apps demo/web`.
pub fn claim_key(at: &Ref) -> String {
    let kind =
        if at.group().is_empty() { at.kind.clone() } else { format!("{}.{}", at.kind, at.group()) };
    Ref { kind, ..at.clone() }.to_string()
}

impl<W> KubeTarget<W> {
    fn new(cluster: &ReadOnlyCluster, manager: String, writer: W) -> Self {
        Self {
            cluster: cluster.0.clone(),
            manager,
            writer,
            reader: Arc::default(),
            prerequisites: None,
            propagation: Propagation::default(),
            authorship: Authorship::User,
            health_rules: None,
            reach: Effect::Real,
        }
    }

    #[must_use]
    pub fn reading_with(self, reader: Arc<Reader>) -> Self {
        Self { reader, ..self }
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

    /// For targets that Chary derives itself, such as routes and roles. The operator may not read every kind that can own
    /// a volume, and access must end even so. A target that may own a volume through such an owner is therefore deleted
    /// without its dependents.
    #[must_use]
    pub fn for_derived_targets(self) -> Self {
        Self { authorship: Authorship::Chary { untraced: Mutex::default() }, ..self }
    }

    fn propagation_for(&self, at: &Ref) -> Propagation {
        match &self.authorship {
            Authorship::Chary { untraced }
                if untraced.lock().contains(&Scope::Storage(at.namespace.clone())) =>
            {
                Propagation::Orphan
            }
            _ => self.propagation,
        }
    }

    #[must_use]
    pub fn judging_by(self, rules: Arc<dyn HealthRules>) -> Self {
        Self { health_rules: Some(rules), ..self }
    }

    #[must_use]
    pub fn limited_to(self, reach: Effect) -> Self {
        Self { reach, ..self }
    }
}

impl<W> KubeTarget<W>
where
    Self: ApplyRules,
{
    async fn get(&self, at: &Ref) -> Result<Option<Value>, Error> {
        self.reader.get(&self.cluster, at).await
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
            verdict: None,
            content: self.content(&object).masking(sensitive.to_vec()),
            whole: kubernetes::whole(object).masking(sensitive.to_vec()),
        }
    }
}

#[async_trait]
impl<W> Target for KubeTarget<W>
where
    Self: ApplyRules,
{
    fn is_unchanged(&self, at: &Ref) -> bool {
        self.reader.is_unchanged(&self.cluster, at)
    }

    async fn read_ahead(&self, targets: Vec<Ref>) {
        self.reader.read_ahead(&self.cluster, targets).await;
    }

    /// Only an application's new targets are mostly absent. The server of a custom kind may be an aggregated one, which
    /// need not refuse the create of an object that exists.
    async fn is_presumed_absent(&self, at: &Ref) -> bool {
        self.prerequisites.is_some()
            && !kubernetes::is_custom(at)
            && self.reader.presume_absent(&self.cluster, at).await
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
        self.observed(object, desired, record).await.map(Some)
    }

    async fn predict(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Failure> {
        self.predict_write(desired, live, record).await
    }

    async fn before_create(&self, desired: &Desired) -> Result<Memo, Failure> {
        Ok(self.memo_of_create(desired))
    }

    async fn write(&self, step: &Step, _: Permit) -> Result<Written, Failure> {
        match (step.prediction.method, &step.live) {
            (Method::Replace, Some(old)) => self.replace(step, old).await,
            _ if self.touches_more(step).await => Ok(Written::Moved),
            _ => self.write_in_place(step).await,
        }
    }

    async fn predict_delete(&self, live: &Live) -> Result<(), Failure> {
        let uid = json!({"uid": live.id});
        match self.cluster.delete_if(&live.whole, uid, self.propagation, Effect::DryRun).await {
            // A namespace that is on its way out answers with a conflict.
            Err(error) if error.is_stale() && live.is_terminating() => Ok(()),
            result => Ok(result.map(drop)?),
        }
    }

    async fn delete(&self, at: &Ref, live: &Live, _: Permit) -> Result<Deleted, Failure> {
        // The planner decided on the delete by the object's keep marks and deployers, so those must not have changed.
        let is_as_deletable = |then: &Live, now: &Live| {
            let [then, now] = [then, now].map(|it| it.whole.expose());
            Keep::of(then) == Keep::of(now)
                && deployers(now).all(|it| deployers(then).any(|known| known == it))
        };
        if let Some(deleted) = self.delete_while(live, &is_as_deletable).await? {
            if deleted == Deleted::Gone {
                self.reader.watches().saw(&self.cluster, at, None).await;
            }
            return Ok(deleted);
        }
        let now = self.cluster.get(&kubernetes::identity(live.whole.expose())).await?;
        match now.filter(|now| !kubernetes::is_terminating(now)) {
            None => Ok(Deleted::Accepted),
            Some(now) if now["metadata"]["uid"] == live.id => {
                let message =
                    format!("{at} has been marked to stay or taken over since it was planned");
                Err(Failure::new(Reason::Stale, message))
            }
            Some(_) => self.delete_of_replaced(at).map(|()| Deleted::Accepted),
        }
    }

    async fn survey(&self, scope: &Scope, deleted: &HashSet<String>) -> Result<Listing, Failure> {
        match scope {
            Scope::Storage(_) if self.propagation == Propagation::Orphan => Ok(Listing::default()),
            Scope::Storage(_) if let Authorship::Chary { untraced } = &self.authorship => {
                let listing = survey::look(&self.cluster, scope, deleted).await?;
                untraced.lock().extend((!listing.unread.is_empty()).then(|| scope.clone()));
                Ok(Listing { unread: Default::default(), ..listing })
            }
            Scope::Namespace(_) => Ok(survey::look(&self.cluster, scope, deleted)
                .await?
                .without_hooks_of(&self.manager)),
            _ => survey::look(&self.cluster, scope, deleted).await,
        }
    }

    async fn last_versions(
        &self,
        at: &Ref,
        is_it: &(dyn for<'a> Fn(&'a Value) -> bool + Sync),
    ) -> Result<Vec<Value>, Failure> {
        ReadOnlyCluster::from(&self.cluster).last_versions(at, is_it).await
    }

    async fn explain(&self, object: &Value, unhealthy: Unhealthy) -> Unhealthy {
        ReadOnlyCluster::from(&self.cluster).with_exit_code(object, unhealthy).await
    }

    async fn bindings(
        &self,
        (kind, namespace): &chary_plan::BindingScope,
    ) -> Result<Vec<Value>, Failure> {
        let resource = self.cluster.resolve("rbac.authorization.k8s.io/v1", kind).await?;
        Ok(self.cluster.list(&resource, namespace.as_deref(), None).await?)
    }

    async fn may_update(&self, at: &Ref) -> Result<bool, Failure> {
        let plural = self.cluster.resolve(&at.api_version, &at.kind).await?.plural;
        Ok(self.can_write() && self.cluster.is_allowed("patch", &plural, at).await?)
    }

    fn claims(&self, at: &Ref, _: Option<&str>) -> Vec<Claim> {
        vec![Claim::new(self.cluster.place_in_claims(), claim_key(at))]
    }

    fn place(&self) -> Option<String> {
        Some(self.cluster.place().into())
    }

    fn authority(&self) -> Option<&str> {
        Some(self.cluster.authority())
    }

    fn can_write(&self) -> bool {
        self.reach == Effect::Real
    }
}

fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}
