//! Starting and stopping the tasks of one binding, and how their work stands.

use std::collections::BTreeMap;
use std::sync::Arc;

use chary_api::sharing::ObjectCounts;
use chary_client::Waker;
use chary_kinds::sharing::{Reach, Requests, SYNCED};
use chary_kinds::{BoundApi, Condition, ConditionStatus};
use chary_plan::render::counted;
use chary_plan::{Failure, Health, Reason, Unhealthy};

use super::context::Assignment;
use super::heartbeat::Heartbeat;
use super::link::{Consumer, Link};
use super::placement::Placement;
use super::worker::Worker;

/// How the sync stands.
pub(crate) struct Progress {
    pub lease: Health,
    /// The first watch that fails, or has not listed yet.
    pub watches: Health,
    pub objects: ObjectCounts,
    /// Why objects cannot sync, if any cannot.
    pub unsynced: Health,
}

/// The tasks of one binding. Dropping it ends them.
#[derive(Default)]
pub(crate) struct Supervisor {
    heartbeat: Option<Heartbeat>,
    workers: BTreeMap<String, Worker>,
}

impl Supervisor {
    /// Starts, restarts and stops what differs from the last call. `waker` is called when the result
    /// would be another. Without a `link`, objects can only be orphaned.
    pub async fn update(
        &mut self,
        consumer: &Consumer,
        link: Option<Link>,
        reach: Arc<Reach>,
        apis: Vec<BoundApi>,
        waker: &Waker,
    ) -> Progress {
        let (previous, requests) = (self.heartbeat.take(), self.requests(&reach, &apis));
        self.heartbeat =
            link.clone().map(|link| Heartbeat::follow(previous, link, requests, waker.clone()));
        let lease_status = self.heartbeat.as_ref().map(Heartbeat::lease_status);
        let link = link
            .filter(|_| lease_status.as_ref().is_some_and(|lease_status| lease_status.is_holder));

        let assign = |api: BoundApi| {
            (
                api.crd.clone(),
                Assignment {
                    link: link.clone().filter(|_| api.is_offered),
                    api,
                    by_name: reach.by_name,
                },
            )
        };
        let wanted: BTreeMap<_, _> = apis.into_iter().map(assign).collect();
        let outdated =
            self.workers.extract_if(.., |crd, worker| wanted.get(crd) != Some(worker.assignment()));
        // Before their successors start, so that two never write one object.
        futures::future::join_all(outdated.map(|(_, worker)| worker.stop())).await;
        for (crd, assignment) in wanted {
            let start =
                || Worker::start(consumer.clone(), assignment, reach.clone(), waker.clone());
            self.workers.entry(crd).or_insert_with(start).follow(reach.clone());
        }

        let mut objects = ObjectCounts::default();
        self.workers.values().for_each(|worker| worker.count(&mut objects));
        let watches = self.workers.values().try_for_each(Worker::watches);
        let stuck: Vec<_> = self.workers.values().filter_map(Worker::stuck).collect();
        let count: usize = stuck.iter().map(|(count, _)| count).sum();
        let unsynced = stuck.first().map_or(Ok(()), |(_, example)| {
            let message = format!("{} cannot sync, such as {example}", counted(count, "object"));
            Err(Failure::new(Reason::DependencyNotReady, message)
                .labelled("ObjectsNotSynced")
                .into())
        });
        Progress {
            unsynced,
            lease: lease_status.map_or(Ok(()), |lease_status| lease_status.health),
            watches,
            objects,
        }
    }

    /// A kind that has not been listed yet keeps the places that it has.
    fn requests(&self, reach: &Reach, apis: &[BoundApi]) -> Requests {
        let mut objects = Vec::new();
        for api in apis.iter().filter(|api| api.is_offered) {
            let known = || reach.places(api).iter().map(|place| place.key("")).collect();
            let keys = self.workers.get(&api.crd).and_then(Worker::objects).unwrap_or_else(known);
            objects.extend(keys.into_iter().map(|key| (api.crd.clone(), key)));
        }
        reach.requests(objects)
    }

    /// Returns when nothing more will be written.
    pub async fn stop(&mut self) {
        self.heartbeat = None;
        futures::future::join_all(
            std::mem::take(&mut self.workers).into_values().map(Worker::stop),
        )
        .await;
    }
}

/// A binding's `ObjectsSynced`.
pub(crate) fn condition(progress: Option<&Progress>, failure: Option<&Unhealthy>) -> Condition {
    let Some(Progress { lease, watches, objects, .. }) = progress else {
        return Condition::new(
            SYNCED,
            ConditionStatus::Unknown,
            "Stopped",
            "the binding only observes, or has installed no CRD",
        );
    };
    if let Some(failure) = failure.or(lease.as_ref().err()).or(watches.as_ref().err()) {
        return Condition::new(
            SYNCED,
            ConditionStatus::Unknown,
            failure.label(),
            failure.message(),
        );
    }
    let unsynced = [
        (objects.held, "Held", "held"),
        (objects.refused, "Refused", "refused"),
        (objects.not_granted, "NotGranted", "in a namespace that was not granted"),
        (objects.pending, "Progressing", "pending"),
    ];
    let mut unsynced = unsynced.into_iter().filter(|(count, ..)| *count > 0).peekable();
    let (status, reason) =
        unsynced.peek().map_or((ConditionStatus::True, "Synced"), |(_, reason, _)| {
            (ConditionStatus::False, *reason)
        });
    let counts = [(objects.synced, "synced")]
        .into_iter()
        .chain(unsynced.map(|(count, _, what)| (count, what)));
    let counts = counts
        .chain((objects.orphaned > 0).then_some((objects.orphaned, "orphaned on the provider")));
    Condition::new(
        SYNCED,
        status,
        reason,
        counts.map(|(count, what)| format!("{count} {what}")).collect::<Vec<_>>().join(", "),
    )
}
