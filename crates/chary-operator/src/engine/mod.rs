//! The one loop that every kind runs on.
//!
//! ```text
//! reflect ──► store ──rings──► worker ──► pass ──► converge: claims, plan, decide, write
//!               ▲                │          │  └─► deletion
//!               └── ledger ◄─────┼──────────┴────► summary ──► status, Events
//!   watches of targets and inputs┘
//! ```
//!
//! `claims`, `decide`, `inventory`, `pending`, `summary`, `pace` and `fight` are pure. `ledger` is the one
//! place that writes a resource's finalizer and status.

mod bell;
mod claims;
mod converge;
mod decide;
mod deletion;
pub(crate) mod events;
mod fight;
mod inputs;
mod inventory;
mod key;
mod kind;
mod lanes;
mod ledger;
mod outcome;
mod outputs;
mod pace;
mod pass;
mod pending;
mod readings;
mod reflect;
mod registration;
mod resource;
mod store;
mod summary;
mod worker;

use std::any::{Any, TypeId};
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use chary_cluster::Cluster;
use chary_plan::{Claim, Failure, Fingerprinter, Reason};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

pub(crate) use self::decide::is_ours;
pub use self::inputs::Inputs;
pub(crate) use self::inventory::records;
pub use self::kind::*;
use self::lanes::Lanes;
pub use self::registration::Registration;
pub use self::resource::{ResourceId, Stored};
use self::store::Store;
use crate::Settings;
use crate::metrics::Metrics;

/// Names this process in the Lease and in Events.
pub(crate) static INSTANCE: LazyLock<String> = LazyLock::new(|| {
    format!(
        "{}_{:08x}",
        std::env::var("HOSTNAME").unwrap_or_else(|_| "chary".into()),
        fastrand::u32(..)
    )
});

pub struct Engine {
    cluster: Cluster,
    settings: Settings,
    metrics: Metrics,
    kinds: Vec<Arc<Registration>>,
    store: Store,
    unsynced: watch::Sender<BTreeSet<String>>,
    /// The operator's key while it reconciles: not before it leads, and not while it drains.
    duty: watch::Sender<Option<Fingerprinter>>,
    /// The end of the leader's term. Without an election there is none.
    term: Mutex<Option<Instant>>,
    in_flight: TaskTracker,
    lanes: Lanes,
    shared: Mutex<inputs::Kept>,
}

impl Engine {
    /// Starts to fill the store. Nothing is reconciled before [`begin`](Self::begin).
    pub(crate) fn start(
        cluster: Cluster,
        settings: Settings,
        metrics: Metrics,
        kinds: Vec<Registration>,
    ) -> Arc<Self> {
        let engine = Arc::new(Self {
            unsynced: watch::Sender::new(kinds.iter().map(|kind| kind.api.kind.clone()).collect()),
            kinds: kinds.into_iter().map(Arc::new).collect(),
            store: Store::default(),
            duty: watch::Sender::new(None),
            term: Mutex::default(),
            in_flight: TaskTracker::new(),
            lanes: Lanes::default(),
            shared: Mutex::default(),
            cluster,
            settings,
            metrics,
        });
        for kind in &engine.kinds {
            tokio::spawn(reflect::run(engine.clone(), kind.clone()));
        }
        engine
    }

    /// Loads the operator's key, and waits for every kind's first list: no claim is decided before.
    pub(crate) async fn prepare(&self) -> Result<Fingerprinter, Failure> {
        let key = key::load(&self.cluster, &self.settings.namespace).await?;
        // The sender lives in `self`, so this cannot fail.
        let _ = self.unsynced.subscribe().wait_for(BTreeSet::is_empty).await;
        Ok(key)
    }

    pub(crate) fn begin(&self, key: Fingerprinter) {
        let records = self.store.all().into_iter().flat_map(|it| records(&it.status().common));
        let here = records.filter(|record| record.place.as_deref() == Some(self.cluster.place()));
        self.cluster.expect_reads(here.map(|record| record.at));
        self.metrics.leader.set(1);
        self.duty.send_replace(Some(key));
    }

    /// Starts no further pass, and waits for those under way.
    pub(crate) async fn drain(&self) {
        self.duty.send_replace(None);
        self.in_flight.close();
        self.in_flight.wait().await;
    }

    pub(crate) fn permit_writes_until(&self, end_of_term: Instant) {
        *self.term.lock() = Some(end_of_term);
    }

    /// Asked right before a write: a process that was frozen past its term must not go on where it stood.
    fn check_term(&self) -> Result<(), Failure> {
        match *self.term.lock() {
            Some(end) if end <= Instant::now() => {
                Err(Failure::new(Reason::Unreachable, "this replica no longer leads"))
            }
            _ => Ok(()),
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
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
        let conditions = |stored: Arc<Stored>| {
            stored
                .status()
                .common
                .conditions
                .into_iter()
                .map(move |condition| (stored.id.kind.clone(), condition))
        };
        self.metrics.render(self.store.all().into_iter().flat_map(conditions))
    }

    /// `id` as the store spells it: with a namespace exactly if its kind has one.
    fn resolve(&self, id: &ResourceId) -> Result<ResourceId, Failure> {
        let unknown = || {
            let known: Vec<_> = self.kinds.iter().map(|kind| kind.api.kind.as_str()).collect();
            Failure::invalid(format!(
                "this operator does not run the kind {}; it runs {}",
                id.kind,
                known.join(", ")
            ))
        };
        let kind = self.kinds.iter().find(|kind| kind.api.kind == id.kind).ok_or_else(unknown)?;
        Ok(ResourceId { namespace: id.namespace.clone().filter(|_| kind.namespaced), ..id.clone() })
    }

    fn shared<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let value = self
            .shared
            .lock()
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Arc::new(T::default()))
            .clone();
        value.downcast().unwrap_or_default()
    }
}
