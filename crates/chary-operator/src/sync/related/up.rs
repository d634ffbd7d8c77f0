//! The Secrets and ConfigMaps that an object names, sent up beside its copy.
//!
//! One goes only while the consumer has labelled it for the binding, so a provider gains nothing by naming it. It
//! is there before the copy, which therefore cannot own it: it lists the objects that name it, and the last deletes it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chary_api::sharing::{RelatedKind, SHARE_LABEL};
use chary_client::Cluster;
use chary_kinds::BoundApi;
use chary_kinds::sharing::{NAMED_BY, Reach, Readable, SENT_LABEL, is_name, named_by};
use chary_plan::{Failure, Reason, Ref, kubernetes};
use serde_json::{Value, json};

use super::theirs::{Access, Holder, Theirs};
use super::{Name, kept_type, resource, store, with_content};
use crate::sync::error::SyncError;
use crate::sync::link::{Consumer, MANAGER};

/// How long a withdrawal waits for the provider to list what has just been sent.
const WITHDRAWAL_PAUSE: Duration = Duration::from_millis(300);
const WITHDRAWAL_TRIES: usize = 10;

pub(in crate::sync) fn selector(consumer: &Consumer) -> String {
    format!("{SHARE_LABEL}={}", consumer.binding)
}

/// Deletes all objects of these `kinds` that the consumer has sent to `provider`.
pub(crate) async fn withdraw_all(
    consumer: &Consumer,
    provider: &Cluster,
    reach: &Reach,
    kinds: &BTreeSet<RelatedKind>,
) -> Result<(), Failure> {
    let mut labelled = BTreeMap::<_, BTreeSet<_>>::new();
    for &kind in kinds {
        for metadata in
            consumer.cluster.list_metadata(&resource(kind), None, &selector(consumer)).await?
        {
            let text = |field: &str| metadata[field].as_str().unwrap_or_default().to_owned();
            labelled.entry(text("namespace")).or_default().insert((kind, text("name")));
        }
    }
    for (ours, namespace) in &reach.namespaces {
        let (names, mut tries) = (labelled.remove(ours).unwrap_or_default(), 1..WITHDRAWAL_TRIES);
        loop {
            let access = match reach.by_name {
                true => Access::Only(
                    Readable::from_config_map(
                        &provider.get(&Readable::at(namespace)).await?.unwrap_or_default(),
                    )
                    .into(),
                ),
                false => Access::All,
            };
            let theirs = Theirs { provider, namespace: namespace.clone(), access };
            let withdrawn = async {
                Outbox::open(consumer, theirs, ours, kinds.clone(), &names, &|_| true)
                    .await?
                    .withdraw_each()
                    .await
            };
            match withdrawn.await {
                Ok(()) => break,
                Err(SyncError::Failed(failure)) => return Err(failure),
                Err(_) if tries.next().is_some() => tokio::time::sleep(WITHDRAWAL_PAUSE).await,
                Err(_) => {
                    return Err(Failure::new(
                        Reason::Unreachable,
                        "the provider's operator does not answer",
                    ));
                }
            }
        }
    }
    let out_of_reach = Vec::from_iter(labelled.into_keys()).join(", ");
    if out_of_reach.is_empty() {
        return Ok(());
    }
    let message = format!(
        "the grant does not cover {out_of_reach}, so what was sent from there cannot be reached"
    );
    Err(Failure::new(Reason::Forbidden, message))
}

/// One of the consumer's namespaces, and what has been sent from it.
pub(in crate::sync) struct Outbox<'a> {
    consumer: &'a Consumer,
    ours: &'a str,
    theirs: Theirs<'a>,
    sent: Vec<(Name, Value)>,
}

impl<'a> Outbox<'a> {
    /// Reads [what was sent](Theirs::sent) of these `kinds`. It makes no request if there are none.
    pub async fn open(
        consumer: &'a Consumer,
        theirs: Theirs<'a>,
        ours: &'a str,
        kinds: BTreeSet<RelatedKind>,
        names: &BTreeSet<Name>,
        of_interest: &(dyn Fn(&BTreeSet<String>) -> bool + Sync),
    ) -> Result<Self, SyncError> {
        let mut sent = Vec::new();
        for kind in kinds {
            sent.extend(theirs.sent(kind, names, of_interest).await?);
        }
        Ok(Self { consumer, ours, theirs, sent })
    }

    async fn withdraw_each(self) -> Result<(), SyncError> {
        for (_, sent) in &self.sent {
            self.withdraw(sent).await?;
        }
        Ok(())
    }

    /// Sends what `object` names. One that fails holds back no other.
    pub async fn send(&mut self, object: &Value, names: &BTreeSet<Name>) -> Result<(), SyncError> {
        let mut outcome = Ok(());
        for name in names {
            let sent = self.sent.extract_if(.., |(it, _)| it == name).next().map(|(_, it)| it);
            let done = self.send_one(object, name, sent).await;
            outcome = SyncError::both(outcome, done);
        }
        outcome
    }

    /// Takes `object` off all that it has not just sent.
    pub async fn release(self, object: &Value) -> Result<(), SyncError> {
        for (_, sent) in &self.sent {
            self.keep_holders(sent, |it| *it != holder(object)).await?;
        }
        Ok(())
    }

    /// Withdraws what is no longer shared, whether or not an object still names it, and what only kinds hold that no
    /// longer send it.
    pub async fn sweep(self, api: &BoundApi) -> Result<(), SyncError> {
        for ((kind, name), sent) in &self.sent {
            let still_sends = |holder: &String| {
                holder
                    .split_once('/')
                    .is_some_and(|(of, _)| !api.not_sent.contains(&(*kind, of.into())))
            };
            match self.source(*kind, name).await?.is_some_and(|it| self.is_shared(&it)) {
                true => self.keep_holders(sent, still_sends).await?,
                false => self.withdraw(sent).await?,
            }
        }
        Ok(())
    }

    /// Takes each holder but those to `keep` off `sent`, and withdraws it if none is left.
    async fn keep_holders(
        &self,
        sent: &Value,
        keep: impl Fn(&String) -> bool,
    ) -> Result<(), SyncError> {
        let (kept, dropped): (BTreeSet<_>, _) = holders(sent).into_iter().partition(keep);
        if dropped.is_empty() {
            return Ok(());
        }
        if kept.is_empty() {
            return self.withdraw(sent).await;
        }
        let mut next = sent.clone();
        set_holders(&mut next, kept);
        let doing = format!("withdraw the provider's {}", kubernetes::identity(sent));
        self.theirs
            .provider
            .replace(&next, sent, MANAGER)
            .await
            .map(drop)
            .map_err(SyncError::of(doing))
    }

    async fn send_one(
        &self,
        object: &Value,
        (kind, name): &Name,
        mut sent: Option<Value>,
    ) -> Result<(), SyncError> {
        let source = self.source(*kind, name).await?;
        let shared = source.as_ref().filter(|source| self.is_shared(source));
        // A Secret's type cannot change in place.
        let is_outdated =
            |sent: &mut Value| shared.is_none_or(|it| kept_type(it) != kept_type(sent));
        let mut users = sent.as_ref().map(holders).unwrap_or_default();
        if let Some(outdated) = sent.take_if(is_outdated) {
            self.withdraw(&outdated).await?;
        }
        let Some(shared) = shared else {
            return Err(SyncError::NotShared(self.how_to_share(*kind, name, source.is_some())));
        };
        let metadata = json!({"namespace": self.theirs.namespace, "labels": {SENT_LABEL: "true"}});
        let mut wanted =
            with_content(shared, sent.as_ref(), metadata).map_err(SyncError::Failed)?;
        users.insert(holder(object));
        set_holders(&mut wanted, users);
        let at = kubernetes::identity(&wanted);
        match store(self.theirs.provider, &wanted, sent.as_ref()).await {
            Err(error)
                if error.is_stale()
                    && sent.is_none()
                    && self.is_providers(&(*kind, name.clone())).await =>
            {
                let message = format!(
                    "the provider has a {} {name} of its own, so yours is not sent; give yours another name",
                    kind.as_str()
                );
                Err(SyncError::Failed(Failure::new(Reason::Conflict, message)))
            }
            written => written.map_err(SyncError::of(format_args!("write the provider's {at}"))),
        }
    }

    async fn source(&self, kind: RelatedKind, name: &str) -> Result<Option<Value>, SyncError> {
        if !is_name(name) {
            return Ok(None);
        }
        let at = Ref::new("v1", kind.as_str(), Some(self.ours), name);
        self.consumer.cluster.get(&at).await.map_err(SyncError::of(format!("read {at}")))
    }

    fn is_shared(&self, source: &Value) -> bool {
        source["metadata"]["labels"][SHARE_LABEL] == self.consumer.binding
    }

    async fn is_providers(&self, name: &Name) -> bool {
        matches!(self.theirs.holder(name).await, Ok(Holder::Provider))
    }

    async fn withdraw(&self, sent: &Value) -> Result<(), SyncError> {
        let doing = format!("withdraw the provider's {}", kubernetes::identity(sent));
        self.theirs.provider.delete(sent).await.map_err(SyncError::of(doing))
    }

    fn how_to_share(&self, kind: RelatedKind, name: &str, exists: bool) -> String {
        let (what, label) = (kind.as_str(), selector(self.consumer));
        if exists {
            format!(
                "the provider needs {what} {name}, which is not shared with it; to send it, run `kubectl -n {} label {} {name} {label} --overwrite`",
                self.ours,
                what.to_lowercase()
            )
        } else {
            format!(
                "the provider needs {what} {name:?}, which does not exist; create it with the label {label}"
            )
        }
    }
}

/// By name, so that it still holds after a restore.
pub(in crate::sync) fn holder(object: &Value) -> String {
    let at = kubernetes::identity(object);
    format!("{}.{}/{}", at.kind, at.group(), at.name)
}

fn holders(sent: &Value) -> BTreeSet<String> {
    named_by(sent["metadata"]["annotations"][NAMED_BY].as_str())
}

fn set_holders(sent: &mut Value, holders: BTreeSet<String>) {
    sent["metadata"]["annotations"][NAMED_BY] = Vec::from_iter(holders).join(" ").into();
}
