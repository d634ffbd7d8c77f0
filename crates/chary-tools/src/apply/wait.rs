//! Waiting until what was applied is healthy and what was deleted is gone, by watch.

use std::collections::BTreeMap;
use std::time::Duration;

use chary_apply::CONCURRENCY;
use chary_client::Cluster;
use chary_cluster::ReadOnlyCluster;
use chary_plan::kubernetes;
use chary_plan::kubernetes::health::{Stabilizing, progress};
use chary_plan::kubernetes::job::{self, Ending};
use chary_plan::{Action, Change, Failure, Health, Reason, Ref, Unhealthy};
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Progress;
use crate::follow::Follower;

pub(super) struct Waiter<'a> {
    cluster: ReadOnlyCluster,
    progress: &'a dyn Progress,
    /// `None` is too far off to matter.
    deadline: Option<Instant>,
    stop: &'a CancellationToken,
    reads: Semaphore,
}

/// One resource as it was read, with its health.
struct Sample<'a> {
    change: &'a Change,
    object: Option<Value>,
    health: Health,
}

impl<'a> Waiter<'a> {
    pub fn new(
        cluster: &Cluster,
        progress: &'a dyn Progress,
        deadline: Option<Instant>,
        stop: &'a CancellationToken,
    ) -> Self {
        let reads = Semaphore::new(CONCURRENCY);
        Self { cluster: cluster.into(), progress, deadline, stop, reads }
    }

    /// Each resource's health, once all are healthy, one has failed, or the time is up.
    pub async fn wait(&self, changes: Vec<&Change>) -> BTreeMap<Ref, Health> {
        let (settled, open): (Vec<_>, Vec<_>) = changes.into_iter().partition(|it| is_settled(it));
        let mut looks = stream::select_all(open.iter().map(|it| self.follow(it).boxed_local()));
        let (mut latest, mut has_failed) = (BTreeMap::<&Ref, Sample>::new(), false);
        loop {
            // Nothing is called unhealthy without having been looked at.
            let has_seen_all = latest.len() == open.len();
            let look = tokio::select! {
                biased;
                () = self.stop.cancelled() => None,
                () = self.time_up(has_failed), if has_seen_all => None,
                look = looks.next() => look,
            };
            let Some(look) = look else { break };
            let at = look.change.at();
            if latest.get(at).is_none_or(|earlier| earlier.health != look.health) {
                self.progress.health(at, look.change.plan().action, &look.health);
            }
            has_failed |= look.health.as_ref().is_err_and(Unhealthy::needs_a_person);
            latest.insert(at, look);
        }
        let explained = stream::iter(latest.into_values()).map(|look| self.explained(look));
        let mut all: BTreeMap<_, _> = explained.buffer_unordered(CONCURRENCY).collect().await;
        all.extend(settled.into_iter().map(|change| (change.at().clone(), Ok(()))));
        all
    }

    async fn time_up(&self, has_failed: bool) {
        match self.deadline {
            _ if has_failed => {}
            Some(deadline) => sleep_until(deadline).await,
            None => std::future::pending().await,
        }
    }

    /// A look after each event, until it is healthy.
    fn follow<'c>(&self, change: &'c Change) -> impl Stream<Item = Sample<'c>> {
        let workload =
            change.live().and_then(|live| Stabilizing::after(change.plan(), live.whole.expose()));
        stream::unfold(Some((Follower::default(), workload)), async move |state| {
            let (mut follower, mut workload) = state?;
            let stable_in = workload.and_then(|it| it.time_left(Timestamp::now()));
            let _ = timeout(stable_in.unwrap_or(Duration::MAX), follower.news()).await;
            let _turn = self.reads.acquire().await;
            let read = follower.read(&self.cluster, change.at()).await;
            let (mut health, object) = match read {
                Ok(object) => (self.health(change, object.as_ref()).await, object),
                // Its CRD went with it.
                Err(error) if change.is_prune() && error.missing.is_some() => (Ok(()), None),
                Err(error) => (Err(error.failure.into()), None),
            };
            if let Some(workload) = &mut workload {
                health =
                    workload.judge(health, object.as_ref().map_or(0, progress), Timestamp::now());
            }
            let state = health.is_err().then_some((follower, workload));
            // Only what is not healthy is asked about again.
            let object = object.filter(|_| health.is_err());
            Some((Sample { change, object, health }, state))
        })
    }

    /// `now` is the object that has the name of the target of `change`.
    async fn health(&self, change: &Change, now: Option<&Value>) -> Health {
        let written = change.live();
        let now = now.filter(|now| written.is_none_or(|it| now["metadata"]["uid"] == it.id));
        match (change.plan().action, now, written) {
            (Action::Delete, None, _) => Ok(()),
            (Action::Delete, Some(now), _) => {
                Err(Unhealthy::progressing(kubernetes::awaited_finalizers(now)))
            }
            (_, Some(now), _) => {
                let health = self.cluster.health(now).await;
                health.map_err(|it| it.scrubbed(&kubernetes::whole(now.clone()).scrubber()))
            }
            (_, None, Some(job)) if job::is_job(change.at()) => {
                let is_it = |it: &Value| it["metadata"]["uid"] == job.id;
                let versions = self.cluster.last_versions(change.at(), &is_it).await?;
                Ending::of_deleted(&versions)
                    .health()
                    .map_err(|it| it.scrubbed(&job.whole.scrubber()))
            }
            (_, None, _) => Err(Failure::new(Reason::Conflict, "somebody has deleted it").into()),
        }
    }

    async fn explained(&self, Sample { change, object, health }: Sample<'_>) -> (Ref, Health) {
        let health = match (health, object) {
            (Err(unhealthy), Some(object)) if !change.is_prune() => {
                let unhealthy = self.cluster.with_stuck_cause(&object, unhealthy).await;
                Err(unhealthy.scrubbed(&kubernetes::whole(object).scrubber()))
            }
            (health, _) => health,
        };
        (change.at().clone(), health)
    }
}

/// Whether there is nothing to wait for: it is gone, or it is of one of Kubernetes' kinds that have no status.
fn is_settled(change: &Change) -> bool {
    match change.live() {
        Some(live) => {
            let has_no_status =
                live.whole.expose().get("status").is_none() && !kubernetes::is_custom(change.at());
            has_no_status && !change.is_prune() && live.health().is_ok()
        }
        None => change.is_prune(),
    }
}
