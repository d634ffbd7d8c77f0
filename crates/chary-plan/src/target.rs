//! The contract between the engine and a place where things live.

use std::collections::BTreeMap;

use async_trait::async_trait;

use crate::{Doc, Failure, Managers, Path, Ref, ResourcePlan};

/// A place where things live, as one resource sees it: a cluster, Kong's vaults, WSO2's subscriptions.
///
/// The engine calls [`observe`](Self::observe) and [`predict`](Self::predict), decides, and only then
/// [`write`](Self::write) or [`delete`](Self::delete). Afterwards it predicts from the receipt again,
/// unless the receipt is what was predicted. A `Progressing` failure before the write means that the
/// target moved meanwhile, and the engine plans again at once.
#[async_trait]
pub trait Target: Send + Sync {
    /// What is there now. `None` is proven absence: a failed read is an error.
    ///
    /// `want` is missing when the engine means to delete, so that answer must not come from a cache.
    async fn observe(
        &self,
        at: &Ref,
        want: Option<&Want>,
        record: Option<&Record>,
    ) -> Result<Option<Live>, Failure>;

    /// What a write would leave. It changes nothing.
    async fn predict(
        &self,
        want: &Want,
        live: Option<&Live>,
        record: Option<&Record>,
    ) -> Result<Prediction, Failure>;

    /// What to store with `Creating`, so that the result can be recognised if the reply is lost.
    async fn before_create(&self, _want: &Want) -> Result<Memo, Failure> {
        Ok(Memo::new())
    }

    /// Creates or updates in place. It is also called to adopt a target with no diff.
    ///
    /// After a create that fails as `Unreachable`, the entry stays `Creating`: the outcome is unknown.
    async fn write(&self, step: &Step) -> Result<Written, Failure>;

    /// Deletes exactly `live`. What is already gone is no error.
    async fn delete(&self, at: &Ref, live: &Live) -> Result<(), Failure>;

    /// The keys that a resource must hold to write or delete `at`, whose id is known once it exists.
    fn claims(&self, at: &Ref, id: Option<&str>) -> Vec<Claim>;

    /// Tells this place from another that the same spec could lead to. Moving waits for approval.
    fn place(&self) -> Option<String> {
        None
    }

    /// False for an identity that passes every prediction, and yet can never write.
    fn can_write(&self) -> bool {
        true
    }
}

/// What a resource wants one target to be.
#[derive(Clone)]
pub struct Want {
    pub at: Ref,
    pub doc: Doc,
    /// Left as they are once the target exists.
    pub ignore: Vec<Path>,
    /// Not looked at until this earlier target is ours, as a RoleBinding waits for its Namespace.
    pub after: Option<Ref>,
}

impl Want {
    pub fn new(at: Ref, doc: Doc) -> Self {
        Self { at, doc, ignore: Vec::new(), after: None }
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
}

/// Whether a target bears the resource's mark: its field manager, derived id or tag, or being the one
/// new match after a create. A target whose id is in the inventory is ours either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mark {
    Ours,
    #[default]
    Missing,
}

/// What a target needs to remember between passes. It is stored in the inventory, so it holds no secret.
pub type Memo = BTreeMap<String, String>;

/// What the inventory says of a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub at: Ref,
    /// Unknown while `Creating`.
    pub id: Option<String>,
    pub tenure: Tenure,
    pub place: Option<String>,
    pub memo: Memo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenure {
    /// A create may have been sent.
    Creating,
    Created,
    Adopted,
}

#[derive(Clone, Default)]
pub struct Prediction {
    pub after: Doc,
    pub managers: Managers,
    /// The change is known and is shown, but the target cannot make it.
    pub refusal: Option<Failure>,
    /// Why a person must approve this, if there is more to it than the engine's own rules: a clause
    /// that follows "Approval is required:". Gateways use it for an adoption with no diff.
    pub hold: Option<String>,
    /// Write even if the content is the same, as when only field ownership would change.
    pub rewrite: bool,
    pub warnings: Vec<String>,
}

impl Prediction {
    pub fn of(after: Doc) -> Self {
        Self { after, ..Self::default() }
    }
}

/// One write, exactly as it was planned.
#[derive(Clone)]
pub struct Step {
    pub want: Want,
    pub live: Option<Live>,
    pub record: Option<Record>,
    pub prediction: Prediction,
}

impl Step {
    pub fn plan(&self) -> ResourcePlan {
        let before = self.live.as_ref().map(|live| (&live.content, &live.managers));
        let after = (&self.prediction.after, &self.prediction.managers);
        ResourcePlan {
            blocked: self.prediction.refusal.as_ref().map(Into::into),
            warnings: self.prediction.warnings.clone(),
            ..ResourcePlan::between(self.want.at.clone(), before, Some(after))
        }
    }
}

pub enum Written {
    Done(Box<Receipt>),
    /// The target is no longer what was planned against, and nothing was written: plan again.
    Moved,
}

pub struct Receipt {
    /// The target after the write.
    pub live: Live,
    /// Replaces the inventory's memo.
    pub memo: Memo,
    /// Set when only a part of the change was accepted.
    pub refusal: Option<Failure>,
}

impl From<Receipt> for Written {
    fn from(receipt: Receipt) -> Self {
        Self::Done(Box::new(receipt))
    }
}

/// A key that one resource may hold at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The cluster or gateway in which `key` is unique.
    pub place: String,
    /// Readable and free of secrets, as in `vault prefix team-a`: a loser's message quotes it.
    pub key: String,
    /// Told to a loser instead of the key and its holder.
    pub anonymous: Option<String>,
}

impl Claim {
    pub fn new(place: impl Into<String>, key: impl Into<String>) -> Self {
        Self { place: place.into(), key: key.into(), anonymous: None }
    }

    /// Its form in `status.claims`.
    pub fn id(&self) -> String {
        format!("{} @ {}", self.key, self.place)
    }
}
