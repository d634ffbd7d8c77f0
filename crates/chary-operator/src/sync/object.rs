//! One sync over one object: the requests that carry out a [`SyncStep`].

use chary_api::sharing::Direction;
use chary_client::memory::{Priority, Refusal};
use chary_client::{Effect, Patch};
use chary_kinds::StatusWrites;
use chary_plan::{Failure, Path, Reason, Ref, kubernetes};
use kube::api::DynamicObject;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::context::{KindContext, key_of};
use super::copy::Copies;
use super::error::SyncError;
use super::link::{Identity, Link, MANAGER};
use super::origin::Origin;
use super::placement::Placement;
use super::related::up::{self, Outbox};
use super::related::{self, down};
use super::release::{finalizers_with, patch_metadata};
use super::state::{Entry, Key, Problem, SyncStatus};
use super::step::{self, BEHIND, ORPHAN, Obstacle, SyncStep, TAKE_OVER, is_set, is_terminating};
use super::{repair, status};
use crate::runtime::Event;

pub(super) struct ObjectSync<'a> {
    context: &'a KindContext,
    key: Key,
    /// As of our last write to it.
    object: Value,
    /// False while `object` has only its metadata, as a large one has in the store.
    is_whole: bool,
}

impl<'a> ObjectSync<'a> {
    pub fn new(object: &DynamicObject, context: &'a KindContext) -> Self {
        Self {
            key: key_of(object),
            object: json!(object),
            is_whole: !object.data.is_null(),
            context,
        }
    }

    /// Syncs within the operator's memory budget.
    pub async fn run(&mut self, priority: Priority) -> Result<SyncStatus, SyncError> {
        let Some(budget) = self.context.consumer.cluster.memory() else { return self.sync().await };
        match budget.reservation(&self.key.0, priority).run(self.sync()).await {
            Ok(result) => result,
            Err(Refusal::TooLarge(failure)) => Err(SyncError::Failed(failure)),
            Err(Refusal::Yielded) => Err(SyncError::Failed(Failure::new(
                Reason::Unreachable,
                "its sync was too slow, and other work needed the memory",
            ))),
        }
    }

    async fn sync(&mut self) -> Result<SyncStatus, SyncError> {
        if !self.is_whole {
            let at = kubernetes::identity(&self.object);
            let whole = self
                .context
                .consumer
                .cluster
                .get(&at)
                .await
                .map_err(SyncError::of("read this object"))?;
            // The watch brings the next sync of an object that has been deleted or made anew.
            let Some(mut whole) =
                whole.filter(|it| it["metadata"]["uid"] == self.object["metadata"]["uid"])
            else {
                return Ok(SyncStatus::Pending);
            };
            Path::of(["metadata", "managedFields"]).remove(&mut whole);
            (self.object, self.is_whole) = (whole, true);
        }
        let (assignment, api) = (&self.context.assignment, &self.context.assignment.api);
        if is_terminating(&self.object) && (!self.has_finalizer() || is_set(&self.object, ORPHAN)) {
            return self.release().await;
        }
        let Some(link) = &assignment.link else {
            let is_local = !api.resource.namespaced && !api.is_offered && !self.has_finalizer();
            return Ok(if is_local { SyncStatus::Local } else { SyncStatus::Pending });
        };
        let located = self.context.reach.borrow().locate(api, &self.key);
        let at = match located {
            Ok(at) => at,
            Err(SyncStatus::Failed(problem, note)) if is_terminating(&self.object) => {
                let way_out =
                    format!("annotate {ORPHAN}=true to delete this object without its copy");
                return Ok(SyncStatus::Failed(problem, format!("{note}, or {way_out}")));
            }
            Err(sync_status) => return Ok(sync_status),
        };
        let mut copy =
            link.provider.get(&at).await.map_err(SyncError::of("read the provider's copy"))?;

        let step = step::decide(&Identity::of(&link.config), api, &self.object, copy.as_ref());
        let (pushed, sync_status) = match step {
            SyncStep::Hold(hold) => return self.hold(hold).await,
            SyncStep::DeleteCopy => return self.delete_copy(link, copy.as_ref()).await,
            SyncStep::Release => {
                // A copy that stays keeps what it needs.
                if copy.is_none() {
                    let ours = self.key.0.clone();
                    open_outbox(self.context, link, &ours, &at, &self.object)
                        .await?
                        .release(&self.object)
                        .await?;
                }
                return self.release().await;
            }
            SyncStep::AwaitCopy => (Ok(()), SyncStatus::Pending),
            SyncStep::Push | SyncStep::Settled => {
                (self.push(link, &at, &mut copy, step).await, SyncStatus::Synced)
            }
        };
        // Also when an edit was refused: the copy lives on as it was.
        let pulled = match &copy {
            Some(copy) => self.pull(link, copy).await,
            None => Ok(()),
        };
        SyncError::both(pushed, pulled).map(|()| sync_status)
    }

    async fn delete_copy(
        &mut self,
        link: &Link,
        copy: Option<&Value>,
    ) -> Result<SyncStatus, SyncError> {
        // Deleting a CRD deletes its objects, but nobody has asked for their copies to go.
        let name = &self.context.assignment.api.crd;
        let crd = Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, name);
        let crd = self.context.consumer.cluster.get(&crd).await;
        if crd.map_err(SyncError::of("read the CRD"))?.as_ref().is_none_or(is_terminating) {
            return self.release().await;
        }
        if let Some(copy) = copy {
            link.provider
                .delete(copy)
                .await
                .map_err(SyncError::of("delete the provider's copy"))?;
        }
        Ok(SyncStatus::Pending)
    }

    /// Brings the provider up to date, and leaves `copy` as it then is.
    async fn push(
        &mut self,
        link: &Link,
        at: &Ref,
        copy: &mut Option<Value>,
        step: SyncStep,
    ) -> Result<(), SyncError> {
        let (api, ours) = (&self.context.assignment.api, self.key.0.clone());
        // First, so that nothing exists there whose object could vanish unseen.
        self.set_finalizer(true).await?;
        let names = related::named(api, Direction::Up, &self.object);
        // Before they are read, so that no change of theirs goes unseen.
        self.update_entry(|entry| entry.set_related(Direction::Up, &names));
        // Before the copy, so that the provider's operator finds them.
        let mut outbox = open_outbox(self.context, link, &ours, at, &self.object).await?;
        let sent = outbox.send(&self.object, &names).await;
        if sent.as_ref().is_err_and(SyncError::is_passing) {
            return sent;
        }

        let origin = Origin::of_object(&link.config.cluster, &self.object, &api.metadata);
        let mut body = origin.copy_of(&self.object, &api.metadata, at);
        // No object is at version 1, and a create ignores the version: so this creates only if absent.
        body["metadata"]["resourceVersion"] =
            copy.as_ref().map_or(json!("1"), |copy| copy["metadata"]["resourceVersion"].clone());
        let written = match copy.as_ref().filter(|_| step == SyncStep::Settled) {
            Some(settled) => self.repair(link, settled, &body).await?,
            None => {
                Some(Copies { provider: &link.provider, api }.write(&body, copy.as_ref()).await?)
            }
        };
        *copy = written.or(copy.take());
        let accepted = copy.as_ref().map(|copy| repair::outcome(copy, &body));
        self.update_entry(|entry| entry.accepted = accepted);
        self.mark_synced().await?;
        // Only now has the copy stopped naming them.
        SyncError::both(sent, outbox.release(&self.object).await)
    }

    /// Writes `body` again if somebody has edited the copy, and then returns the result.
    async fn repair(
        &self,
        link: &Link,
        copy: &Value,
        body: &Value,
    ) -> Result<Option<Value>, SyncError> {
        let copies = Copies { provider: &link.provider, api: &self.context.assignment.api };
        let (seen, outcome) = (repair::view(copy, body), Some(repair::outcome(copy, body)));
        if seen == repair::view(body, body)
            || self.update_entry(|entry| entry.accepted == outcome) == Some(true)
            || copies.predict(body).await?.is_some_and(|it| seen == repair::view(&it, body))
        {
            return Ok(None);
        }
        let (at, now) = (kubernetes::identity(body), Instant::now());
        let pause = self.update_entry(|it| it.repairs.waiting(now).map(|(_, left)| left).max());
        if let Some(pause) = pause.flatten() {
            return Err(SyncError::Contested(pause));
        }
        let repaired = copies.write(body, Some(copy)).await?;
        self.update_entry(|entry| entry.repairs.repaired(&at, now));
        let note = "the copy was edited on the provider, and has been put right";
        self.post(Event::normal("Repaired", note.into())).await;
        Ok(Some(repaired))
    }

    pub async fn post(&self, event: Event) {
        let uid = self.object["metadata"]["uid"].as_str().unwrap_or_default();
        event.post(&self.context.consumer.cluster, &kubernetes::identity(&self.object), uid).await;
    }

    /// Leaves the object as that of a copy which is ours: with no request pending.
    async fn mark_synced(&mut self) -> Result<(), SyncError> {
        if is_set(&self.object, TAKE_OVER) || is_set(&self.object, BEHIND) {
            self.patch_metadata(json!({"annotations": {TAKE_OVER: null, BEHIND: null}})).await?;
        }
        Ok(())
    }

    async fn hold(&mut self, hold: Obstacle) -> Result<SyncStatus, SyncError> {
        self.update_entry(|entry| entry.copy = None);
        if matches!(hold, Obstacle::Behind(_)) && !is_set(&self.object, BEHIND) {
            self.patch_metadata(json!({"annotations": {BEHIND: "true"}})).await?;
        }
        Ok(SyncStatus::Failed(
            Problem::Held,
            format!("{hold}; to overwrite it, annotate this object with {TAKE_OVER}=true"),
        ))
    }

    async fn pull(&mut self, link: &Link, copy: &Value) -> Result<(), SyncError> {
        let KindContext { consumer, assignment, .. } = self.context;
        let Some(origin) = Origin::on_copy(copy) else { return Ok(()) };
        let names = related::named(&assignment.api, Direction::Down, copy);
        self.update_entry(|entry| {
            entry.copy = copy["metadata"]["uid"].as_str().map(Into::into);
            entry.set_related(Direction::Down, &names);
        });
        // Before the status, which tells a client to use them.
        let followed = if is_terminating(&self.object) {
            Ok(())
        } else {
            let theirs = self.context.theirs(
                link,
                &self.key.0,
                copy["metadata"]["namespace"].as_str().unwrap_or_default(),
            );
            down::follow(consumer, &theirs, &assignment.api, &self.object, copy, &names).await
        };

        if matches!(followed, Err(SyncError::NotReadable)) {
            return followed;
        }
        if let Some(status) = status::change(&assignment.api, &self.object, copy, &origin) {
            let patch = status::patch(&self.object, status);
            let (at, live) =
                (kubernetes::identity(&self.object), kubernetes::whole(self.object.clone()));
            let patch = Patch::of(&at, &live, &patch);
            let reply = match assignment.api.status_writes {
                StatusWrites::Subresource => {
                    consumer.cluster.patch_status::<Value>(patch, MANAGER).await
                }
                StatusWrites::WithObject => {
                    consumer.cluster.json_patch(patch, MANAGER, Effect::Real).await
                }
            };
            self.object = reply.map_err(SyncError::of("write the provider's status here"))?.body;
        }
        followed
    }

    async fn release(&mut self) -> Result<SyncStatus, SyncError> {
        if self.has_finalizer() {
            down::remove(&self.context.consumer, &self.context.assignment.api, &self.object)
                .await?;
            self.set_finalizer(false).await?;
        }
        Ok(SyncStatus::Pending)
    }

    fn has_finalizer(&self) -> bool {
        finalizers_with(&self.context.consumer, &self.object, true).is_none()
    }

    async fn set_finalizer(&mut self, present: bool) -> Result<(), SyncError> {
        match finalizers_with(&self.context.consumer, &self.object, present) {
            Some(finalizers) => self.patch_metadata(json!({"finalizers": finalizers})).await,
            None => Ok(()),
        }
    }

    async fn patch_metadata(&mut self, metadata: Value) -> Result<(), SyncError> {
        let patched = patch_metadata(&self.context.consumer, &self.object, metadata).await;
        self.object = patched.map_err(SyncError::of("write this object's metadata"))?;
        Ok(())
    }

    /// `None` if the object has gone.
    pub fn update_entry<T>(&self, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let mut state = self.context.state.lock();
        state
            .objects
            .get_mut(&self.key)
            .filter(|entry| self.object["metadata"]["uid"] == entry.uid)
            .map(change)
    }
}

async fn open_outbox<'a>(
    context: &'a KindContext,
    link: &'a Link,
    ours: &'a str,
    copy: &Ref,
    object: &Value,
) -> Result<Outbox<'a>, SyncError> {
    let (api, holder) = (&context.assignment.api, up::holder(object));
    let theirs = context.theirs(link, ours, copy.namespace.as_deref().unwrap_or_default());
    let (kinds, names) =
        (related::kinds(api, Direction::Up), related::named(api, Direction::Up, object));
    Outbox::open(&context.consumer, theirs, ours, kinds, &names, &|holders| {
        holders.contains(&holder)
    })
    .await
}
