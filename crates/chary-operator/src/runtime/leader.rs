//! Leader election on a Lease.
//!
//! Every write is guarded by the resourceVersion, and no replica reads another's clock: a candidate takes
//! over after it has seen the Lease stand still for [`LEASE_DURATION`] on its own monotonic one. The leader's
//! lease deadline is [`RENEW_DEADLINE`] after it sent its last renewal, well before that.

use std::time::Duration;

use chary_client::{Cluster, Error};
use chary_plan::Ref;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A renewal that hangs leaves time for a second one.
const TRY_DEADLINE: Duration = Duration::from_millis(3500);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// A released Lease is taken over within this time.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const MANAGER: &str = "chary";

pub(crate) struct Elector {
    cluster: Cluster,
    at: Ref,
    identity: String,
    /// The Lease as we last wrote it.
    held: Option<Value>,
}

impl Elector {
    pub(crate) fn new(cluster: Cluster, namespace: &str, identity: String) -> Self {
        Self {
            cluster,
            at: Ref::new("coordination.k8s.io/v1", "Lease", Some(namespace), "chary"),
            identity,
            held: None,
        }
    }

    /// Waits until this replica leads, and returns its first lease deadline.
    pub(crate) async fn acquire(&mut self) -> Instant {
        let mut last_change = (None, Instant::now());
        loop {
            match self.try_acquire(&mut last_change).await {
                Ok(Some(until)) => return until,
                Ok(None) => {}
                Err(error) if error.is_stale() => {}
                Err(error) => tracing::warn!(%error, "cannot take part in the leader election"),
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn try_acquire(
        &mut self,
        last_change: &mut (Option<Value>, Instant),
    ) -> Result<Option<Instant>, Error> {
        let lease = self.cluster.get(&self.at).await?;
        let is_first_look_at_nothing = lease.is_none() && last_change.0.is_none();
        if lease != last_change.0 && lease.is_some() {
            *last_change = (lease.clone(), Instant::now());
        }
        // A Lease that was deleted under a leader is not free until that leader's deadline has passed.
        let is_free = lease.as_ref().map_or(is_first_look_at_nothing, |lease| {
            [Some(""), None, Some(&self.identity)].contains(&holder(lease))
        });
        if !is_free && last_change.1.elapsed() < LEASE_DURATION {
            return Ok(None);
        }
        let transitions = lease
            .as_ref()
            .and_then(|lease| lease["spec"]["leaseTransitions"].as_i64())
            .map_or(0, |count| count + 1);
        let metadata = lease.as_ref().map_or_else(
            || json!({"name": self.at.name, "namespace": self.at.namespace}),
            |lease| lease["metadata"].clone(),
        );
        let spec = json!({
            "holderIdentity": self.identity, "leaseDurationSeconds": LEASE_DURATION.as_secs(),
            "acquireTime": now(), "renewTime": now(), "leaseTransitions": transitions,
        });
        let ours = json!({"apiVersion": self.at.api_version, "kind": self.at.kind, "metadata": metadata, "spec": spec});
        let sent = Instant::now();
        let reply = match &lease {
            Some(lease) => self.cluster.replace(&ours, lease, MANAGER).await,
            None => self.cluster.create(&ours, MANAGER).await,
        };
        self.held = Some(reply?.body);
        Ok(Some(sent + RENEW_DEADLINE))
    }

    /// Renews, and tells `extend` each new lease deadline. Returns when one has passed.
    pub(crate) async fn hold(&mut self, mut until: Instant, extend: impl Fn(Instant)) {
        loop {
            extend(until);
            match timeout_at(until, self.renew()).await {
                Ok(Some(sent)) => until = sent + RENEW_DEADLINE,
                Ok(None) | Err(_) => return,
            }
        }
    }

    /// Tries until a renewal succeeds, and returns when that was sent. `None` if the Lease is another's.
    async fn renew(&mut self) -> Option<Instant> {
        sleep(RENEW_EVERY).await;
        loop {
            let sent = Instant::now();
            match timeout(TRY_DEADLINE, self.update("renewTime", now())).await {
                Ok(Ok(is_ours)) => return is_ours.then_some(sent),
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the Lease"),
                Err(_) => tracing::warn!("a renewal of the Lease got no answer; trying again"),
            }
            sleep(RETRY_AFTER).await;
        }
    }

    /// Lets the next replica start at once.
    pub(crate) async fn release(&mut self) {
        if let Ok(Err(error)) = timeout(RENEW_EVERY, self.update("holderIdentity", "".into())).await
        {
            tracing::warn!(%error, "cannot release the Lease; it will expire");
        }
    }

    /// Sets a field of the spec. False if the Lease is no longer ours.
    async fn update(&mut self, field: &str, value: Value) -> Result<bool, Error> {
        // After a write whose outcome is unknown, `held` is empty and the Lease is read again.
        let lease = match self.held.take() {
            Some(lease) => Some(lease),
            None => self.cluster.get(&self.at).await?,
        };
        let Some(mut lease) = lease.filter(|lease| holder(lease) == Some(&self.identity)) else {
            return Ok(false);
        };
        // `spec` is a map: it has a holder.
        lease["spec"][field] = value;
        self.held = Some(self.cluster.replace(&lease, &lease, MANAGER).await?.body);
        Ok(true)
    }
}

fn holder(lease: &Value) -> Option<&str> {
    lease["spec"]["holderIdentity"].as_str()
}

fn now() -> Value {
    json!(MicroTime(jiff::Timestamp::now()))
}
