//! The queue of syncs for one kind, and the tasks beside it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use chary_api::sharing::{Direction, ObjectCounts};
use chary_client::{Backoff, Resource, Waker};
use chary_kinds::sharing::Reach;
use chary_plan::{Health, Ref};
use futures::{FutureExt, StreamExt, future, stream};
use kube::api::DynamicObject;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::context::{Assignment, KindContext};
use super::events::{self, Addressee, Notice};
use super::link::{Consumer, Link, announce};
use super::outcome;
use super::related::{self, up::Outbox};
use super::state::{Key, Problem, SyncStatus};
use super::watches::Keys;

const CONCURRENCY: u16 = 8;
/// How long news gathers before the binding hears of it, which costs a status write.
const REPORT_DELAY: Duration = Duration::from_millis(500);
/// How long syncs in flight may take to end. One that takes longer waits for a dead provider.
const GRACE: Duration = Duration::from_secs(3);

pub(super) struct Worker {
    context: Arc<KindContext>,
    stopping: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Worker {
    pub fn start(
        consumer: Consumer,
        assignment: Assignment,
        reach: Arc<Reach>,
        waker: Waker,
    ) -> Self {
        let context = Arc::new(KindContext {
            consumer,
            assignment,
            state: Mutex::default(),
            reach: watch::Sender::new(reach),
            changed: Notify::new(),
            sweep_is_due: Notify::new(),
        });
        let stopping = CancellationToken::new();
        let (store, objects) = context.watch_objects();
        let keys = stream::select_all([objects].into_iter().chain(context.watch_for_link()));
        let keys = keys.take_until(stopping.clone().cancelled_owned()).boxed();
        let task = AbortOnDropHandle::new(tokio::spawn(context.clone().run(store, keys, waker)));
        Self { context, stopping, task }
    }

    pub async fn stop(mut self) {
        self.stopping.cancel();
        if tokio::time::timeout(GRACE, &mut self.task).await.is_err() {
            self.task.abort();
            // It can only tell that it was aborted.
            let _ = self.task.await;
        }
    }

    pub fn assignment(&self) -> &Assignment {
        &self.context.assignment
    }

    pub fn follow(&self, reach: Arc<Reach>) {
        announce(&self.context.reach, reach);
    }

    /// The objects that need a place on the provider, or `None` before they have been listed.
    pub fn objects(&self) -> Option<Vec<Key>> {
        let state = self.context.state.lock();
        state.has_listed.then(|| state.objects.keys().cloned().collect())
    }

    pub fn count(&self, counts: &mut ObjectCounts) {
        self.context.state.lock().count(&self.assignment().api.resource.kind, counts);
    }

    /// How many objects cannot sync, and the first with its cause. An object outside the grant is not meant to, and one
    /// whose Secret is not shared does.
    pub fn stuck(&self) -> Option<(usize, String)> {
        let state = self.context.state.lock();
        let mut stuck = state.objects.iter().filter_map(|(key, entry)| match &entry.sync_status {
            SyncStatus::Failed(Problem::Refused | Problem::Held | Problem::Unreachable, note) => {
                Some((key, note))
            }
            _ => None,
        });
        let ((namespace, name), note) = stuck.next()?;
        let Resource { api_version, kind, namespaced, .. } = &self.assignment().api.resource;
        Some((
            1 + stuck.count(),
            format!(
                "{}: {note}",
                Ref::new(api_version, kind, namespaced.then_some(namespace), name)
            ),
        ))
    }

    pub fn watches(&self) -> Health {
        let state = self.context.state.lock();
        state.faults.values().max_by_key(|fault| fault.reason()).cloned().map_or(Ok(()), Err)
    }
}

impl KindContext {
    async fn run(self: Arc<Self>, store: Store<DynamicObject>, keys: Keys, waker: Waker) {
        let kind = self.assignment.api.resource.api_resource();
        let queue = keys.map(move |(namespace, name)| {
            let mut object = ObjectRef::<DynamicObject>::new_with(&name, kind.clone());
            object.namespace = Some(namespace).filter(|it| !it.is_empty());
            Ok::<_, Infallible>(object)
        });
        let reconciles = controller::applier(
            |object, context| outcome::run(object, context).map(Ok::<_, Infallible>).boxed(),
            |_, _, _| Action::await_change(),
            self.clone(),
            store,
            queue,
            controller::Config::default().concurrency(CONCURRENCY),
        );
        let report = async {
            loop {
                self.changed.notified().await;
                tokio::time::sleep(REPORT_DELAY).await;
                waker();
            }
        };
        tokio::select! {
            // Its only errors are for objects that have gone meanwhile.
            () = reconciles.for_each(|_| future::ready(())).boxed() => {}
            () = report => {}
            () = self.clone().serve_link().boxed() => {}
        }
    }

    async fn serve_link(self: Arc<Self>) {
        let Some(link) = &self.assignment.link else { return future::pending().await };
        let (notices, here) = (self.watch_notices(link.clone()), &self.consumer.cluster);
        let relay = events::relay(notices, here, |key, notice| self.addressee(key, notice));
        future::join(relay, self.keep_sweeping(link)).await;
    }

    /// An Event about a namesake, or about a copy that is not ours, is for nobody.
    fn addressee(&self, key: &Key, notice: &Notice) -> Addressee {
        let state = self.state.lock();
        let Some(entry) = state.objects.get(key) else {
            return if state.has_listed { Addressee::Nobody } else { Addressee::NotYet };
        };
        match &entry.copy {
            Some(uid) if notice.uid.is_empty() || notice.uid == *uid => {
                let Resource { api_version, kind, namespaced, .. } = &self.assignment.api.resource;
                let at = Ref::new(api_version, kind, namespaced.then_some(&key.0), &key.1);
                Addressee::Known(at, entry.uid.clone())
            }
            None if entry.sync_status == SyncStatus::Pending => Addressee::NotYet,
            _ => Addressee::Nobody,
        }
    }

    /// An object's sync does the same for what it names. This is for what an orphaned copy still holds.
    async fn keep_sweeping(&self, link: &Link) {
        let mut failures = 0;
        loop {
            self.sweep_is_due.notified().await;
            let (due, reach) =
                (std::mem::take(&mut self.state.lock().unswept), self.reach.borrow().clone());
            let mut failed = Vec::new();
            for (ours, theirs) in reach.namespaces.iter().filter(|(ours, _)| due.contains(*ours)) {
                let (api, theirs) = (&self.assignment.api, self.theirs(link, ours, theirs));
                let swept = async {
                    let kinds = related::kinds(api, Direction::Up);
                    Outbox::open(&self.consumer, theirs, ours, kinds, &BTreeSet::new(), &|_| true)
                        .await?
                        .sweep(api)
                        .await
                };
                failed.extend(swept.await.err().map(|_| ours.clone()));
            }
            failures = if failed.is_empty() { 0 } else { failures + 1 };
            if failures > 0 {
                tokio::time::sleep(Backoff::REQUESTS.jittered(failures)).await;
                self.sweep(&mut self.state.lock(), failed);
            }
        }
    }
}
