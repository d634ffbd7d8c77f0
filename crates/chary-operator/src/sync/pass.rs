//! One pass over one object: the requests that carry out a [`Step`].

use std::sync::Arc;

use chary_cluster::{Effect, Error, Missing, Propagation, Resource};
use chary_plan::{Failure, Reason, Ref, kubernetes};
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::controller::Action;
use serde_json::{Value, json};

use super::ledger::{Entry, Key, Standing, Trouble};
use super::stamp::Stamp;
use super::step::{self, BEHIND, Hold, ORPHAN, Step, TAKE_OVER, is_set, is_terminating};
use super::watch::backoff;
use super::worker::{Context, key_of};
use super::{Home, Link, MANAGER, StatusWrites, related, status};
use crate::engine::events::Event;

pub(super) async fn run(object: Arc<DynamicObject>, context: Arc<Context>) -> Action {
    let mut pass = Pass { key: key_of(&object), object: json!(*object), context: &context };
    let outcome = pass.sync().await;
    let must_repeat = outcome.is_err();
    let standing = match outcome {
        Ok(standing) => standing,
        // Somebody wrote in between, which is no news about the object.
        Err(Setback::Stale(_)) if pass.book(Entry::race_again) != Some(false) => {
            return Action::requeue(backoff(0));
        }
        Err(Setback::Failed(failure)) if failure.reason == Reason::Unreachable => {
            Standing::Troubled(Trouble::Unreachable, failure.message)
        }
        Err(Setback::Stale(failure) | Setback::Failed(failure)) => {
            Standing::Troubled(Trouble::Refused, failure.message)
        }
    };
    let booked = pass.book(|entry| {
        entry.failures = if must_repeat { entry.failures + 1 } else { 0 };
        (std::mem::replace(&mut entry.standing, standing.clone()) != standing, entry.failures)
    });
    let Some((is_news, failures)) = booked else { return Action::await_change() };
    if is_news {
        context.news.notify_one();
        if let Standing::Troubled(trouble, note) = standing {
            let (at, uid) = (kubernetes::identity(&pass.object), object.uid().unwrap_or_default());
            Event::warning(trouble.as_str(), note).post(&context.home.cluster, &at, &uid).await;
        }
    }
    if must_repeat { Action::requeue(backoff(failures)) } else { Action::await_change() }
}

pub(super) enum Setback {
    Stale(Failure),
    Failed(Failure),
}

impl Setback {
    /// For `map_err`: says what could not be done.
    pub fn of(doing: impl std::fmt::Display) -> impl FnOnce(Error) -> Self {
        move |error| {
            let is_stale = error.is_stale() || error.missing == Some(Missing::Object);
            let failure = error.failure.context(format_args!("cannot {doing}"));
            if is_stale { Self::Stale(failure) } else { Self::Failed(failure) }
        }
    }
}

struct Pass<'a> {
    context: &'a Context,
    key: Key,
    /// As of our last write to it.
    object: Value,
}

impl Pass<'_> {
    async fn sync(&mut self) -> Result<Standing, Setback> {
        let Context { home, assignment, .. } = self.context;
        if is_terminating(&self.object) && (!self.has_finalizer() || is_set(&self.object, ORPHAN)) {
            return self.release().await;
        }
        let Some(link) = &assignment.link else { return Ok(Standing::Pending) };
        let Some(namespace) = link.terms.namespaces.get(&self.key.0) else {
            let mut note = format!(
                "the grant does not name the namespace {}; ask the provider to add it",
                self.key.0
            );
            if is_terminating(&self.object) {
                note +=
                    &format!(", or annotate {ORPHAN}=true to delete this object without its copy");
            }
            return Ok(Standing::Troubled(Trouble::NotGranted, note));
        };
        let at = Ref { namespace: Some(namespace.clone()), ..kubernetes::identity(&self.object) };
        let copy = link.provider.get(&at).await.map_err(Setback::of("read the provider's copy"))?;

        let (copy, pushed) = match step::decide(
            &link.terms.identity(),
            assignment.api.status_writes,
            &self.object,
            copy.as_ref(),
        ) {
            Step::Release => return self.release().await,
            Step::Hold(hold) => return self.hold(hold).await,
            Step::AwaitCopy => (copy, Ok(Standing::Pending)),
            Step::DeleteCopy => {
                // Deleting a CRD deletes its objects, but nobody has asked for their copies to go.
                let crd = Ref::new(
                    "apiextensions.k8s.io/v1",
                    "CustomResourceDefinition",
                    None,
                    &assignment.api.crd,
                );
                if home
                    .cluster
                    .get(&crd)
                    .await
                    .map_err(Setback::of("read the CRD"))?
                    .as_ref()
                    .is_none_or(is_terminating)
                {
                    return self.release().await;
                }
                let uid = copy
                    .as_ref()
                    .and_then(|copy| copy["metadata"]["uid"].as_str())
                    .unwrap_or_default();
                let deleted = link.provider.delete(&at, uid, Propagation::Background).await;
                return deleted
                    .map(|()| Standing::Pending)
                    .map_err(Setback::of("delete the provider's copy"));
            }
            Step::Settled => (copy, self.secure().await.map(|()| Standing::Synced)),
            Step::Push => match self.push(link, &at, copy.as_ref()).await {
                Ok(copy) => (Some(copy), Ok(Standing::Synced)),
                Err(setback) => (copy, Err(setback)),
            },
        };
        // Also when an edit was refused: the copy lives on as it was.
        let pulled = match &copy {
            Some(copy) => self.pull(link, copy).await,
            None => Ok(()),
        };
        pushed.and_then(|standing| pulled.map(|()| standing))
    }

    async fn push(
        &mut self,
        link: &Link,
        at: &Ref,
        copy: Option<&Value>,
    ) -> Result<Value, Setback> {
        // First, so that no copy exists whose object could vanish unseen.
        self.set_finalizer(true).await?;
        let namespace = at.namespace.as_deref().unwrap_or_default();
        let mut body =
            Stamp::of_object(&link.terms.cluster, &self.object).copy_of(&self.object, namespace);
        // No object is at version 1, and a create ignores the version: so this creates only if absent.
        body["metadata"]["resourceVersion"] =
            copy.map_or(json!("1"), |copy| copy["metadata"]["resourceVersion"].clone());
        let reply = link.provider.apply(at, &body, MANAGER, Effect::Real).await;
        let copy = reply.map_err(Setback::of("write the provider's copy"))?.body;
        self.secure().await?;
        Ok(copy)
    }

    /// Leaves the object as that of a copy which is ours: with the finalizer, and no request pending.
    async fn secure(&mut self) -> Result<(), Setback> {
        self.set_finalizer(true).await?;
        if is_set(&self.object, TAKE_OVER) || is_set(&self.object, BEHIND) {
            self.patch_metadata(json!({"annotations": {TAKE_OVER: null, BEHIND: null}})).await?;
        }
        Ok(())
    }

    async fn hold(&mut self, hold: Hold) -> Result<Standing, Setback> {
        if matches!(hold, Hold::Behind(_)) && !is_set(&self.object, BEHIND) {
            self.patch_metadata(json!({"annotations": {BEHIND: "true"}})).await?;
        }
        Ok(Standing::Troubled(
            Trouble::Held,
            format!("{hold}; to overwrite it, annotate this object with {TAKE_OVER}=true"),
        ))
    }

    async fn pull(&mut self, link: &Link, copy: &Value) -> Result<(), Setback> {
        let Context { home, assignment, .. } = self.context;
        let Some(stamp) = Stamp::on_copy(copy) else { return Ok(()) };
        let named = related::named_by(&assignment.api, copy);
        // Before they are read, so that no change of theirs goes unseen.
        self.book(|entry| entry.related.clone_from(&named.names));
        // Before the status, which tells a client to use them.
        let followed = if is_terminating(&self.object) {
            Ok(())
        } else {
            related::follow(home, link, &assignment.api, &self.object, copy, &named).await
        };

        if let Some(status) = status::change(&assignment.api, &self.object, copy, &stamp) {
            let patch = json!([
                {"op": "replace", "path": "/metadata/resourceVersion", "value": self.object["metadata"]["resourceVersion"]},
                if status.is_null() { json!({"op": "remove", "path": "/status"}) } else { json!({"op": "add", "path": "/status", "value": status}) },
            ]);
            let at = kubernetes::identity(&self.object);
            let reply = match assignment.api.status_writes {
                StatusWrites::Subresource => home.cluster.patch_status(&at, &patch, MANAGER).await,
                StatusWrites::WithObject => {
                    home.cluster.json_patch(&at, &patch, MANAGER, Effect::Real).await
                }
            };
            self.object = reply.map_err(Setback::of("write the provider's status here"))?.body;
        }
        followed
    }

    async fn release(&mut self) -> Result<Standing, Setback> {
        if self.has_finalizer() {
            related::remove(&self.context.home, &self.context.assignment.api, &self.object).await?;
            self.set_finalizer(false).await?;
        }
        Ok(Standing::Pending)
    }

    fn has_finalizer(&self) -> bool {
        finalizers_with(&self.context.home, &self.object, true).is_none()
    }

    async fn set_finalizer(&mut self, present: bool) -> Result<(), Setback> {
        match finalizers_with(&self.context.home, &self.object, present) {
            Some(finalizers) => self.patch_metadata(json!({"finalizers": finalizers})).await,
            None => Ok(()),
        }
    }

    async fn patch_metadata(&mut self, metadata: Value) -> Result<(), Setback> {
        let patched = patch_metadata(&self.context.home, &self.object, metadata).await;
        self.object = patched.map_err(Setback::of("write this object's metadata"))?;
        Ok(())
    }

    /// `None` if the object has gone.
    fn book<T>(&self, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let mut ledger = self.context.ledger.lock();
        ledger
            .objects
            .get_mut(&self.key)
            .filter(|entry| self.object["metadata"]["uid"] == entry.uid)
            .map(change)
    }
}

/// The object's finalizers with or without the binding's, or `None` if it is so already.
fn finalizers_with(home: &Home, object: &Value, present: bool) -> Option<Vec<Value>> {
    let ours = Value::from(format!("binding.chary.dev/{}", home.binding));
    let all = object["metadata"]["finalizers"].as_array().map_or(&[][..], Vec::as_slice);
    let others = all.iter().filter(|finalizer| **finalizer != ours).cloned();
    (all.contains(&ours) != present).then(|| others.chain(present.then(|| ours.clone())).collect())
}

async fn patch_metadata(home: &Home, object: &Value, mut metadata: Value) -> Result<Value, Error> {
    metadata["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
    Ok(home
        .cluster
        .merge_patch(&kubernetes::identity(object), &json!({"metadata": metadata}), MANAGER)
        .await?
        .body)
}

/// Takes the binding's finalizer off every object of a kind. The sync must have stopped.
pub(crate) async fn release_all(home: &Home, resource: &Resource) -> Result<(), Failure> {
    let mut outcome = Ok(());
    for object in home.cluster.list(resource, None, None).await? {
        let Some(finalizers) = finalizers_with(home, &object, false) else { continue };
        match patch_metadata(home, &object, json!({"finalizers": finalizers})).await {
            Err(error) if error.missing != Some(Missing::Object) => {
                outcome = Err(error
                    .failure
                    .context(format_args!("cannot release {}", kubernetes::identity(&object))));
            }
            _ => {}
        }
    }
    outcome
}
