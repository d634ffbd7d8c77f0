//! Stores, watches, queues and leadership. It knows when to reconcile a resource, and not how.
//!
//! ```text
//! reflector ──► store ──trigger──► worker ──limiter──► Reconcile
//!                                    ▲                     │
//!                                    └── watches, requeue ◄┘
//! ```

mod claims;
mod controller;
mod drift;
mod events;
pub(crate) mod health;
mod key;
mod leader;
mod limiter;
mod metrics;
mod needs;
mod reflector;
mod requeue;
mod store;
mod trigger;
mod worker;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use chary_client::memory::MemoryBudget;
use chary_client::{Cluster, WriteGate};
use chary_kinds::{Environment, Registration, ResourceId, Settings, TypeMap};
use chary_plan::{Claim, Failure, Fingerprinter};
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

pub(crate) use self::claims::{Answer, Right, Waiter, Wish};
pub(crate) use self::controller::{NewReconciler, Reconcile, Reconciled, Request};
pub(crate) use self::drift::DriftBackoff;
pub(crate) use self::events::{Event, MAX_NOTE_BYTES};
pub(crate) use self::leader::Elector;
use self::limiter::ConcurrencyLimiter;
pub(crate) use self::metrics::Metrics;
pub(crate) use self::requeue::Ending;
use self::store::Store;
pub(crate) use self::store::{Inquiry, Source};
pub(crate) use self::trigger::Trigger;
use crate::notify::Notifier;

/// Names this process in the Lease and in Events.
pub(crate) static INSTANCE: LazyLock<String> = LazyLock::new(|| {
    format!(
        "{}_{:08x}",
        std::env::var("HOSTNAME").unwrap_or_else(|_| "chary".into()),
        fastrand::u32(..)
    )
});

pub(crate) struct Runtime {
    /// The operator's own cluster. Every write to it goes through `gate`.
    pub cluster: Cluster,
    pub environment: Arc<Environment>,
    pub metrics: Arc<Metrics>,
    pub notifier: Notifier,
    pub store: Store,
    pub memory: Arc<MemoryBudget>,
    kinds: Vec<Arc<Registration>>,
    new_reconciler: NewReconciler,
    /// The kinds whose first list has not arrived yet.
    unsynced: watch::Sender<BTreeSet<String>>,
    /// The operator's key while it reconciles: not before it leads, and not while it drains.
    leadership: watch::Sender<Option<Fingerprinter>>,
    /// Open while this replica holds the Lease, and always without an election.
    pub gate: WriteGate,
    in_flight: TaskTracker,
    limiter: ConcurrencyLimiter,
}

impl Runtime {
    /// Starts to fill the store. Nothing is reconciled before [`begin`](Self::begin).
    pub(crate) fn start(
        cluster: Cluster,
        settings: Settings,
        metrics: Metrics,
        notifier: Notifier,
        kinds: Vec<Arc<Registration>>,
        new_reconciler: NewReconciler,
    ) -> Arc<Self> {
        let gate = WriteGate::default();
        let memory = cluster.memory().cloned().unwrap_or_else(|| MemoryBudget::new(None));
        let (cluster, metrics) = (cluster.behind(&gate), Arc::new(metrics));
        let counted = metrics.clone();
        let environment = Environment {
            cluster: (&cluster).into(),
            settings,
            shared: TypeMap::default(),
            count_requests: Box::new(move |target| counted.requests(target)),
        };
        let runtime = Arc::new(Self {
            unsynced: watch::Sender::new(
                kinds.iter().map(|kind| kind.resource.kind.clone()).collect(),
            ),
            environment: environment.into(),
            store: Store::default(),
            memory,
            leadership: watch::Sender::new(None),
            in_flight: TaskTracker::new(),
            limiter: ConcurrencyLimiter::default(),
            kinds,
            new_reconciler,
            cluster,
            gate,
            metrics,
            notifier,
        });
        for kind in &runtime.kinds {
            tokio::spawn(reflector::run(runtime.clone(), kind.resource.clone()));
        }
        runtime
    }

    pub fn settings(&self) -> &Settings {
        &self.environment.settings
    }

    /// Loads the operator's key, and waits for every kind's first list: no claim is decided before.
    pub(crate) async fn prepare(&self) -> Result<Fingerprinter, Failure> {
        let key = key::load(&self.cluster, &self.settings().namespace).await?;
        // The sender lives in `self`, so this cannot fail.
        let _ = self.unsynced.subscribe().wait_for(BTreeSet::is_empty).await;
        Ok(key)
    }

    pub(crate) fn begin(&self, key: Fingerprinter) {
        let records = self.store.all().into_iter().flat_map(|it| it.inventory());
        let here = records.filter(|record| record.place.as_deref() == Some(self.cluster.place()));
        self.cluster.expect_reads(here.map(|record| record.target.into()));
        self.metrics.leader.set(1);
        self.leadership.send_replace(Some(key));
    }

    /// Starts no further reconcile, waits for those under way, and then for the writes of the sync.
    pub(crate) async fn drain(&self) {
        self.leadership.send_replace(None);
        self.in_flight.close();
        self.in_flight.wait().await;
        self.gate.close().await;
    }

    pub fn is_synced(&self) -> bool {
        self.unsynced.borrow().is_empty()
    }

    pub(crate) fn unsynced_kinds(&self) -> Vec<String> {
        self.unsynced.borrow().iter().cloned().collect()
    }

    /// The resource that holds `claim`, or is about to record it.
    pub fn holder(&self, claim: &Claim) -> Option<ResourceId> {
        self.store.holder(claim)
    }

    /// A resource from the store.
    pub fn get<K>(&self, namespace: Option<&str>, name: &str) -> Result<Option<K>, Failure>
    where
        K: kube::Resource<DynamicType = ()> + serde::de::DeserializeOwned,
    {
        let id = self.resolve(&ResourceId::of::<K>(namespace, name))?;
        self.store.get(&id).map(|stored| stored.parse()).transpose()
    }

    pub(crate) fn render_metrics(&self) -> String {
        self.metrics.render(self.store.all().iter().map(|it| (&it.id, it.conditions())))
    }

    /// `id` as the store spells it: with a namespace exactly if its kind has one.
    pub fn resolve(&self, id: &ResourceId) -> Result<ResourceId, Failure> {
        let unknown = || {
            let known: Vec<_> = self.kinds.iter().map(|kind| kind.resource.kind.as_str()).collect();
            Failure::invalid(format!(
                "this operator does not run the kind {}; it runs {}",
                id.kind,
                known.join(", ")
            ))
        };
        let kind = &self.kind(&id.kind).ok_or_else(unknown)?.resource;
        Ok(ResourceId::new(&id.kind, id.namespace.as_deref().filter(|_| kind.namespaced), &id.name))
    }

    fn kind(&self, name: &str) -> Option<&Arc<Registration>> {
        self.kinds.iter().find(|kind| kind.resource.kind == name)
    }
}
