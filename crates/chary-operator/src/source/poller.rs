//! Looking a tag up at its interval, once for all the Bundles that follow it with the same credentials.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use chary_api::source::OciSource;
use chary_client::{Backoff, Waker, WeakMap};
use chary_kinds::Context;
use chary_plan::{Failure, Fingerprinter};
use chary_source::registry::{Artifact, Login, Repository, Transport};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretSlice};
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

pub(super) struct Poller {
    pub repository: Repository,
    /// An HMAC of the credentials. What was downloaded with one login is not handed to another.
    pub credentials: String,
    state: Arc<State>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    latest: Mutex<Option<Result<Artifact, Failure>>>,
    followers: Mutex<HashMap<usize, Weak<dyn Fn() + Send + Sync>>>,
    asked: Notify,
}

impl Poller {
    pub fn shared(
        oci: &OciSource,
        secret: Option<&BTreeMap<String, SecretSlice<u8>>>,
        context: &dyn Context,
        key: &Fingerprinter,
    ) -> Result<Arc<Self>, Failure> {
        let [config, ca] =
            [".dockerconfigjson", "ca.crt"].map(|name| Some(secret?.get(name)?.expose_secret()));
        let of_secret = |failure: Failure| failure.context("its pull Secret");
        if secret.is_some() && config.or(ca).is_none() {
            return Err(of_secret(Failure::invalid(
                "it has neither .dockerconfigjson nor ca.crt; make it with `kubectl create secret docker-registry`",
            )));
        }
        let credentials = key.of([config, ca].map(Option::unwrap_or_default));
        let id = json!([oci.reference(), oci.insecure, oci.interval, credentials]).to_string();
        let all = context.shared::<WeakMap<String, Self>>();
        if let Some(running) = all.get(&id) {
            return Ok(running);
        }
        let transport = if oci.insecure { Transport::PlainHttp } else { Transport::Tls };
        let login = |host: &str| {
            config.map(|it| Login::of_pull_secret(it, host).map_err(of_secret)).transpose()
        };
        let repository = Repository::new(&oci.reference(), transport, ca, login)?;
        Ok(all.get_or_make(id, || {
            let state = Arc::<State>::default();
            let task = tokio::spawn(poll(repository.clone(), oci.clone(), state.clone()));
            Self { repository, credentials, state, _task: AbortOnDropHandle::new(task) }
        }))
    }

    /// The last answer of the registry. `waker` is called when that changes.
    pub fn latest(&self, waker: &Waker, ask_now: bool) -> Option<Result<Artifact, Failure>> {
        self.state.followers.lock().insert(Arc::as_ptr(waker).addr(), Arc::downgrade(waker));
        if ask_now {
            self.state.asked.notify_one();
        }
        self.state.latest.lock().clone()
    }
}

async fn poll(repository: Repository, oci: OciSource, state: Arc<State>) {
    let (backoff, mut failures) = (Backoff::new(Duration::from_secs(1), oci.interval.0), 0_u32);
    loop {
        let answer = repository.resolve().await;
        failures = if answer.is_ok() { 0 } else { failures.saturating_add(1) };
        if state.latest.lock().replace(answer.clone()).as_ref() != Some(&answer) {
            let followers = std::mem::take(&mut *state.followers.lock());
            followers.values().filter_map(Weak::upgrade).for_each(|wake| wake());
        }
        match failures.checked_sub(1) {
            // What a digest names never changes.
            None if oci.digest.is_some() => return,
            retry => drop(
                tokio::time::timeout(
                    retry.map_or(oci.interval.0, |it| backoff.jittered(it)),
                    state.asked.notified(),
                )
                .await,
            ),
        }
    }
}
