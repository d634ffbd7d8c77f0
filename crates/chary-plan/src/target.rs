//! The contract between the executor and a place where things live.

use std::collections::HashSet;

use async_trait::async_trait;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::kubernetes::job::Ending;
use crate::schema::Finding;
use crate::{
    Action, Doc, Doubt, Failure, Health, Listing, Managers, Memo, Path, Pattern, Permit, Record,
    Ref, ResourcePlan, Scope, Scrubber, Stage, Unhealthy,
};

/// A place where things live, as one owner sees it: a cluster, Kong's vaults, WSO2's subscriptions.
///
/// [`observe`](Self::observe) and [`predict`](Self::predict) feed the planner. [`write`](Self::write) and
/// [`delete`](Self::delete) take a [`Permit`], which only an approved plan has. A failure as
/// [`Stale`](crate::Reason::Stale) means that the target changed meanwhile, and it is planned again at once.
#[async_trait]
pub trait Target: Send + Sync {
    /// Whether a watch shows that `at` is still as its owner last saw it, so that it need not be read.
    fn is_unchanged(&self, _at: &Ref) -> bool {
        false
    }

    /// Announces the targets that are about to be observed, so that many of one kind can be read with one list.
    async fn read_ahead(&self, _targets: Vec<Ref>) {}

    /// Whether `at` is so likely to be absent that a dry run of its create may come first, and prove that. The target
    /// is watched from now on, as after a read.
    async fn is_presumed_absent(&self, _at: &Ref) -> bool {
        false
    }

    /// What is there now. `None` is proven absence: a failed read is an error.
    ///
    /// `desired` is missing when a delete is being planned, so that answer must not come from an old cache.
    async fn observe(
        &self,
        at: &Ref,
        desired: Option<&Desired>,
        record: Option<&Record>,
    ) -> Result<Option<Live>, Failure>;

    /// What a write would leave. It changes nothing.
    async fn predict(
        &self,
        desired: &Desired,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Failure>;

    /// Whether a delete of `live` would be accepted. It changes nothing.
    async fn predict_delete(&self, _live: &Live) -> Result<(), Failure> {
        Ok(())
    }

    /// What is in `scope`. The owners of what is found are followed up to those in `deleted`, which are uids.
    /// By default nothing is there: only a cluster deletes one thing because of another.
    async fn survey(&self, _scope: &Scope, _deleted: &HashSet<String>) -> Result<Listing, Failure> {
        Ok(Listing::default())
    }

    /// The last versions of the first target at `at` that `is_it`, which is gone, oldest first. Empty if they are no
    /// longer known.
    async fn last_versions(
        &self,
        _at: &Ref,
        _is_it: &(dyn for<'a> Fn(&'a Value) -> bool + Sync),
    ) -> Result<Vec<Value>, Failure> {
        Ok(Vec::new())
    }

    /// Adds to the message of `unhealthy` what keeps the Job or Pod `object` from succeeding, such as an exit code.
    async fn explain(&self, _object: &Value, unhealthy: Unhealthy) -> Unhealthy {
        unhealthy
    }

    /// The stored RBAC bindings of `scope`.
    async fn bindings(&self, _scope: &crate::BindingScope) -> Result<Vec<Value>, Failure> {
        Ok(Vec::new())
    }

    /// Whether this identity has the right to change `at`.
    async fn may_update(&self, _at: &Ref) -> Result<bool, Failure> {
        Ok(self.can_write())
    }

    /// What to store with `Creating`, so that the result can be recognised if the reply is lost.
    async fn before_create(&self, _desired: &Desired) -> Result<Memo, Failure> {
        Ok(Memo::new())
    }

    /// Creates or updates, by the prediction's [`Method`]. It is also called to adopt a target with no diff.
    ///
    /// After a create that fails as `Unreachable`, the record stays `Creating`: the outcome is unknown.
    async fn write(&self, step: &Step, permit: Permit) -> Result<Written, Failure>;

    /// Deletes exactly `live`. What is already gone is no error.
    async fn delete(&self, at: &Ref, live: &Live, permit: Permit) -> Result<Deleted, Failure>;

    /// The keys that a resource must hold to write or delete `at`, whose id is known once it exists.
    fn claims(&self, at: &Ref, id: Option<&str>) -> Vec<Claim>;

    /// The name of this cluster or gateway. If a spec leads to another place than its inventory records, writing waits
    /// for approval.
    fn place(&self) -> Option<String> {
        None
    }

    /// For a cluster: a digest of its CA. A kubeconfig with another digest cannot lead to this cluster.
    fn authority(&self) -> Option<&str> {
        None
    }

    /// False for an identity that may make dry runs only.
    fn can_write(&self) -> bool {
        true
    }
}

/// What one target should be.
#[derive(Clone)]
pub struct Desired {
    pub at: Ref,
    pub doc: Doc,
    /// Paths that an owner leaves alone, and that a plan of kubectl's apply does not show.
    pub ignore: Vec<Pattern>,
    pub stage: Stage,
    /// This target is not read until the owner owns this earlier one, as a RoleBinding waits for its Namespace.
    pub after: Option<Ref>,
    /// Whether the target may be replaced if an immutable field changes.
    pub allowed: Method,
    /// For a Secret: why a change of its values may not be meant.
    pub doubt: Option<Doubt>,
    /// The room in the owner's status for the largest entry of this target's memo.
    pub memo_bytes: usize,
}

/// How a target that exists is changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    #[default]
    InPlace,
    /// The target is deleted and created again, because an immutable field changes.
    Replace,
}

impl Desired {
    pub fn new(at: Ref, doc: Doc) -> Self {
        let (stage, allowed) = (Stage::of(&at), Method::InPlace);
        Self {
            at,
            doc,
            ignore: Vec::new(),
            stage,
            after: None,
            allowed,
            doubt: None,
            memo_bytes: 32 << 10,
        }
    }

    /// Removes the secrets of this manifest, and of the `live` target, from text that may quote them.
    pub fn scrubber(&self, live: Option<&Live>) -> Scrubber {
        let mut secrets = crate::kubernetes::with_secrets_marked(self.doc.clone()).scrubber();
        live.into_iter().for_each(|live| secrets.merge(live.whole.scrubber()));
        secrets
    }

    /// What `ignore` leaves out between two revisions of the target.
    pub fn ignored(&self, one: &Value, other: &Value) -> impl Iterator<Item = Path> {
        self.ignored_by_pattern(one, other).flatten()
    }

    /// As [`ignored`](Self::ignored), in one group for each pattern. No path of a group lies below another, as
    /// [`Path::edit_all`] requires.
    pub fn ignored_by_pattern(
        &self,
        one: &Value,
        other: &Value,
    ) -> impl Iterator<Item = Vec<Path>> {
        self.ignore.iter().map(|pattern| pattern.places(one, other).into_iter().rev().collect())
    }
}

/// A target as it was observed.
#[derive(Clone, Default)]
pub struct Live {
    /// Its uid, or its id on a gateway.
    pub id: String,
    /// What is compared with [`Prediction::after`].
    pub content: Doc,
    /// All that the server said, status included.
    pub whole: Doc,
    pub managers: Managers,
    pub mark: Mark,
    /// The target's health, where its Target knows more about that than `whole` shows.
    pub verdict: Option<Health>,
}

impl Live {
    pub fn is_ours(&self, record: Option<&Record>) -> bool {
        match self.mark {
            Mark::Ours => true,
            Mark::Missing => record.is_some_and(|record| record.has_id(&self.id)),
            Mark::Foreign => false,
        }
    }

    pub fn health(&self) -> Health {
        let by_status = || crate::kubernetes::health::health(self.whole.expose());
        self.verdict
            .clone()
            .unwrap_or_else(by_status)
            .map_err(|it| it.scrubbed(&self.whole.scrubber()))
    }

    pub fn is_terminating(&self) -> bool {
        crate::kubernetes::is_terminating(self.whole.expose())
    }
}

/// Whether a target bears the owner's mark: its field manager, derived id or tag, or being the one
/// new match after a create.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mark {
    Ours,
    /// The mark is missing. The target is still the owner's if its id is in the inventory.
    #[default]
    Missing,
    /// The target bears the mark of another installation of Chary, whose claims this one cannot see.
    Foreign,
}

/// What a write would leave of a target, as a dry run or an estimate tells.
#[derive(Clone, Default)]
pub struct Prediction {
    /// The target's content after the write. Null if a create was refused before anything could be predicted.
    pub after: Doc,
    pub managers: Managers,
    pub basis: Basis,
    /// For an estimate: the Namespace, CRD or other target of the same plan that must be written before a dry run is possible.
    pub needs: Option<Ref>,
    pub method: Method,
    /// Why the server would refuse the write. The change is still shown.
    pub refusal: Option<Failure>,
    /// Why a person must approve this, if there is more to it than the planner's own rules: a clause
    /// that follows "Approval is required:". Gateways use it for an adoption with no diff.
    pub hold: Option<String>,
    /// Write even if the content is the same, as when only field ownership would change.
    pub rewrite: bool,
    pub warnings: Vec<String>,
    /// For a CRD: what its update does to stored objects.
    pub findings: Vec<Finding>,
    /// Fields that somebody else set, and that the manifest leaves alone.
    pub unmanaged: Vec<Path>,
    /// For a Job that has gone before its result was read: how it ended.
    pub ending: Option<Ending>,
    /// What the target's record must have, even if the target is not written.
    pub memo: Memo,
}

/// What a prediction rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// The server has checked the write in a dry run.
    #[default]
    Validated,
    /// No dry run was made, since field ownership or an earlier dry run proves that nothing changes.
    Skipped,
    /// The server cannot check the write until another part of the same plan is applied, so its result was estimated.
    Estimated,
    /// No dry run was made, since the manifest is wrong in itself.
    Malformed,
}

impl Prediction {
    pub fn of(after: Doc) -> Self {
        Self { after, ..Self::default() }
    }

    /// The prediction that `live` stays as it is, made without a dry run.
    pub fn skipped(live: &Live) -> Self {
        let (managers, basis) = (live.managers.clone(), Basis::Skipped);
        Self { managers, basis, ..Self::of(live.content.clone()) }
    }

    /// The prediction for a write that the server refuses, without telling what it would have changed.
    pub fn refused(refusal: Failure, live: Option<&Live>) -> Self {
        let after = live.map(|live| live.content.clone()).unwrap_or_default();
        Self { refusal: Some(refusal), ..Self::of(after) }
    }
}

/// One write, exactly as it was planned.
#[derive(Clone)]
pub struct Step {
    pub desired: Desired,
    /// The target as it was planned against. The write is made only if its content is still the same.
    pub live: Option<Live>,
    pub record: Option<Record>,
    pub prediction: Prediction,
}

impl Step {
    pub fn plan(&self) -> ResourcePlan {
        let Prediction { after, managers, basis, method, refusal, warnings, unmanaged, .. } =
            &self.prediction;
        let (at, live) = (self.desired.at.clone(), self.live.as_ref());
        let before = live.map(|live| (&live.content, &live.managers));
        let plan = if live.is_none() && after.expose().is_null() {
            ResourcePlan::new(at, Action::Create)
        } else {
            ResourcePlan::between(at, before, Some((after, managers)))
        };
        ResourcePlan {
            action: if *method == Method::Replace { Action::Replace } else { plan.action },
            blocked: refusal.as_ref().map(Into::into),
            validated: *basis != Basis::Estimated,
            warnings: warnings.clone(),
            unmanaged: unmanaged.clone(),
            ..plan
        }
    }
}

/// The result of a write that did not fail.
pub enum Written {
    Done(Box<WriteResult>),
    /// The target is no longer what was planned against, and nothing was written: plan again.
    Moved,
    /// The target has been deleted to be replaced, and waits for its finalizers.
    Terminating,
}

/// The result of a delete that did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deleted {
    /// The server has said that the target is gone.
    Gone,
    /// The target may still be there, as while it waits for its finalizers.
    Accepted,
}

/// What a write has left.
pub struct WriteResult {
    /// The target after the write.
    pub live: Live,
    /// The new memo for the target's record in the inventory.
    pub memo: Memo,
    /// Why a later request of the write was refused, if only a part of the change was made.
    pub refusal: Option<Failure>,
}

impl From<WriteResult> for Written {
    fn from(result: WriteResult) -> Self {
        Self::Done(Box::new(result))
    }
}

/// A key, such as a target's name or a hostname, that only one Chary resource may hold at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The cluster or gateway in which `key` is unique.
    pub place: String,
    /// The key in readable form, as in `vault prefix team-a`. It holds no secret, since the status of a resource that
    /// loses it quotes it.
    pub key: String,
    /// If set, a resource that loses the claim is told this message, and learns neither the key nor its holder.
    pub anonymous: Option<String>,
}

impl Claim {
    pub fn new(place: impl Into<String>, key: impl Into<String>) -> Self {
        Self { place: place.into(), key: key.into(), anonymous: None }
    }

    /// The claim's form in `status.claims`.
    pub fn id(&self) -> String {
        format!("{} @ {}", self.key, self.place)
    }

    /// The short form of an [`id`](Self::id), for a status with too many claims to spell out. An id that is a short
    /// form already is returned as it is.
    pub fn digest(id: &str) -> String {
        if id.starts_with('#') && !id.contains(" @ ") {
            return id.into();
        }
        format!("#{}", hex::encode(&Sha256::digest(id)[..12]))
    }
}
