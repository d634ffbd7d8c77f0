//! The grant's Lease: it shows the provider that we are alive, carries our requests, and keeps a second cluster out.
//!
//! It never expires. A cluster that is silent may only be down, so only a person can move it.

use std::sync::Arc;

use chary_client::{Backoff, Patch, Resource, Waker};
use chary_kinds::LinkConfig;
use chary_kinds::sharing::{HEARTBEAT, REQUESTS, Requests};
use chary_plan::{Doc, Failure, Health, Reason, Unhealthy};
use futures::{StreamExt, future};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::link::{Link, announce};

/// Not `chary/…`: the grant would take that for an earlier owner's, and rewrite the Lease after each renewal.
const MANAGER: &str = "chary-consumer";

pub(super) struct Heartbeat {
    config: LinkConfig,
    lease_status: Arc<Mutex<LeaseStatus>>,
    requests: watch::Sender<Requests>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, PartialEq)]
pub(super) struct LeaseStatus {
    /// As last known: an outage does not change it.
    pub is_holder: bool,
    pub health: Health,
}

impl Heartbeat {
    /// `previous` if it runs on the same link, or else its successor.
    pub fn follow(previous: Option<Self>, link: Link, requests: Requests, waker: Waker) -> Self {
        let lease_status = match previous {
            Some(previous) if previous.config == link.config => {
                announce(&previous.requests, requests);
                return previous;
            }
            Some(previous) => previous.lease_status(),
            None => LeaseStatus {
                is_holder: false,
                health: Err(Unhealthy::progressing("the sync is starting")),
            },
        };
        let (config, lease_status) = (link.config.clone(), Arc::new(Mutex::new(lease_status)));
        let (requests, latest) = watch::channel(requests);
        let task = tokio::spawn(run(link, latest, lease_status.clone(), waker));
        Self { config, lease_status, requests, _task: AbortOnDropHandle::new(task) }
    }

    pub fn lease_status(&self) -> LeaseStatus {
        self.lease_status.lock().clone()
    }
}

async fn run(
    link: Link,
    mut requests: watch::Receiver<Requests>,
    lease_status: Arc<Mutex<LeaseStatus>>,
    waker: Waker,
) {
    let LinkConfig { lease, cluster, .. } = &link.config;
    let (api_version, kind) = (lease.api_version.clone(), lease.kind.clone());
    let leases = Resource { api_version, kind, plural: "leases".into(), namespaced: true };
    let only_ours = watcher::Config::default().fields(&format!("metadata.name={}", lease.name));
    let events =
        link.provider.watch::<DynamicObject>(&leases, lease.namespace.as_deref(), only_ours);
    let mut changed = events.filter(|event| {
        future::ready(match event {
            Ok(Event::Apply(lease) | Event::InitApply(lease)) => {
                lease.data["spec"]["holderIdentity"] != *cluster
            }
            Ok(Event::Init | Event::InitDone) => false,
            Ok(Event::Delete(_)) | Err(_) => true,
        })
    });
    let mut failures = 0;
    loop {
        let asked = json!(*requests.borrow_and_update()).to_string();
        let outcome = renew(&link, &asked).await;
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        let before = lease_status.lock().clone();
        let now = match outcome {
            Ok(Holder::We) => LeaseStatus { is_holder: true, health: Ok(()) },
            Ok(Holder::Another(conflict)) => {
                LeaseStatus { is_holder: false, health: Err(conflict.into()) }
            }
            Err(failure) => LeaseStatus {
                health: Err(failure.context("cannot renew the grant's Lease").into()),
                ..before
            },
        };
        if now != before {
            *lease_status.lock() = now;
            waker();
        }
        let pause = if failures == 0 { HEARTBEAT } else { Backoff::REQUESTS.jittered(failures) };
        tokio::select! {
            () = tokio::time::sleep(pause) => {}
            _ = changed.next() => {}
            Ok(()) = requests.changed() => {}
        }
    }
}

enum Holder {
    We,
    Another(Failure),
}

async fn renew(link: &Link, requests: &str) -> Result<Holder, Failure> {
    let at = &link.config.lease;
    loop {
        let missing = || Failure::new(Reason::NotFound, format!("the provider has no {at}"));
        let lease = link.provider.get(at).await?.ok_or_else(missing)?;
        let transitions = match transitions_once_ours(&link.config, &lease["spec"]) {
            Ok(transitions) => transitions,
            Err(conflict) => return Ok(Holder::Another(conflict)),
        };
        let patch = json!({
            "metadata": {"resourceVersion": lease["metadata"]["resourceVersion"], "annotations": {REQUESTS: requests}},
            "spec": {
                "holderIdentity": link.config.cluster,
                "renewTime": MicroTime(jiff::Timestamp::now()),
                "leaseTransitions": transitions,
            },
        });
        let live = Doc::new(lease.clone());
        match link.provider.merge_patch::<Value>(Patch::of(at, &live, &patch), MANAGER).await {
            Err(error) if error.is_stale() => {
                tokio::time::sleep(Backoff::REQUESTS.jittered(0)).await
            }
            reply => return Ok(reply.map(|_| Holder::We)?),
        }
    }
}

/// The count of handovers is part of `takeOver`, so two clusters cannot take the Lease back and forth.
fn transitions_once_ours(config: &LinkConfig, lease: &Value) -> Result<i64, Failure> {
    let transitions = lease["leaseTransitions"].as_i64().unwrap_or_default();
    let holder = lease["holderIdentity"].as_str().unwrap_or_default();
    let token = format!("{holder}/{transitions}");
    if holder.is_empty() || holder == config.cluster {
        Ok(transitions)
    } else if config.take_over.as_ref() == Some(&token) {
        Ok(transitions + 1)
    } else {
        let message = format!(
            "another cluster, {holder}, uses this grant, so no object is synced; ask the provider for a grant of \
             your own or, if this cluster replaces that one, set spec.takeOver to {token}"
        );
        Err(Failure::new(Reason::Conflict, message).labelled("GrantInUse"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lease_moves_only_on_a_request_that_names_this_tenure() {
        let after = |take_over: Option<&str>, lease: Value| {
            let config = LinkConfig {
                credential: String::new(),
                lease: Default::default(),
                cluster: "me".into(),
                take_over: take_over.map(Into::into),
            };
            transitions_once_ours(&config, &lease).ok()
        };
        let held = |holder: &str| json!({"holderIdentity": holder, "leaseTransitions": 2, "renewTime": "2001-01-01T00:00:00Z"});
        assert_eq!(after(None, Value::Null), Some(0));
        assert_eq!(after(None, held("me")), Some(2));
        assert_eq!(after(None, held("other")), None, "however long it has been silent");
        assert_eq!(after(Some("other/2"), held("other")), Some(3));
        assert_eq!(after(Some("other/0"), held("other")), None);
    }
}
