//! The operator's life: start, lead, drain.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chary_client::memory::MemoryBudget;
use chary_client::{Access, Cluster, Oversight};
use chary_kinds::{Controller, Settings};
use chary_plan::{Failure, Ref};
use futures::future::OptionFuture;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::notify::Notifier;
use crate::runtime::{Elector, INSTANCE, Metrics, Runtime, health};
use crate::{reconcile, webhook};

/// Inside the 30 s that Kubernetes gives a pod by default.
const DRAIN_LIMIT: Duration = Duration::from_secs(20);

pub struct Options {
    pub access: Access,
    pub settings: Settings,
    pub controllers: Vec<Controller>,
    pub metrics_address: Option<SocketAddr>,
    pub webhook_address: Option<SocketAddr>,
    pub webhook_cert_dir: Option<PathBuf>,
    /// Whether the leader posts an Event on each KongVault that loses its prefix to another.
    pub report_kong_vaults: bool,
    pub leader_elect: bool,
    /// In bytes.
    pub memory_limit: Option<usize>,
    /// The Secret, in the operator's namespace, that names the webhook for notifications.
    pub notify_secret: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] Failure),
    #[error("cannot serve metrics on {0}: {1}; choose another --metrics-address")]
    Metrics(SocketAddr, std::io::Error),
    #[error(transparent)]
    Webhook(#[from] webhook::Error),
    #[error(
        "the Lease could not be renewed in time, so this replica stopped before another can start"
    )]
    LostLease,
}

/// Runs until `stop` resolves, and then finishes what is in flight. After an error, the process must exit.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let metrics = Metrics::default();
    let oversight = Oversight {
        observer: metrics.requests("kubernetes"),
        memory: MemoryBudget::new(options.memory_limit),
    };
    let cluster = Cluster::connect(&options.access, Some(oversight)).await?;
    let notifier = options.notify_secret.map_or_else(Notifier::default, |name| {
        Notifier::start(
            cluster.clone(),
            Ref::new("v1", "Secret", Some(&options.settings.namespace), &name),
        )
    });
    let runtime = Runtime::start(
        cluster.clone(),
        options.settings,
        metrics,
        notifier,
        chary_kinds::registrations(&options.controllers),
        reconcile::reconciler,
    );
    let namespace = runtime.settings().namespace.clone();

    let stopped = CancellationToken::new();
    let _stop_servers = stopped.drop_guard_ref();
    let metrics = OptionFuture::from(
        options.metrics_address.map(|address| serve_metrics(address, runtime.clone())),
    );
    let webhook = OptionFuture::from(options.webhook_address.map(|address| {
        let options = webhook::Options {
            address,
            cert_dir: options.webhook_cert_dir,
            namespace: namespace.clone(),
        };
        webhook::serve(options, cluster.clone(), runtime.clone(), stopped.clone())
    }));
    let elector = options.leader_elect.then(|| Elector::new(cluster, &namespace, INSTANCE.clone()));
    let duplicates = OptionFuture::from(
        options.report_kong_vaults.then(|| webhook::report_duplicates(&runtime)),
    );
    tokio::select! {
        Some(Err(error)) = metrics => Err(error),
        Some(Err(error)) = webhook => Err(error.into()),
        result = lead(&runtime, elector, duplicates, stop) => result,
    }
}

async fn serve_metrics(address: SocketAddr, runtime: Arc<Runtime>) -> Result<(), Error> {
    let serve =
        async { axum::serve(TcpListener::bind(address).await?, health::router(runtime)).await };
    serve.await.map_err(|error| Error::Metrics(address, error))
}

/// Waits for the Lease, and reconciles while it holds it.
async fn lead(
    runtime: &Runtime,
    mut elector: Option<Elector>,
    while_leading: impl Future<Output = Option<Infallible>>,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    tokio::pin!(stop);
    let start = async {
        let key = runtime.prepare().await?;
        Ok::<_, Failure>((key, OptionFuture::from(elector.as_mut().map(Elector::acquire)).await))
    };
    let (key, lease_deadline) = tokio::select! {
        started = start => started?,
        () = &mut stop => return Ok(()),
    };
    let work = async {
        tracing::info!("reconciling");
        runtime.begin(key);
        tokio::select! {
            () = stop => {}
            Some(never) = while_leading => match never {},
        }
        tracing::info!("finishing what is in flight");
        let has_stopped = tokio::time::timeout(DRAIN_LIMIT, runtime.drain()).await.is_ok();
        if !has_stopped {
            tracing::warn!(
                "some work did not finish, so the Lease is left to expire; the next leader repeats it"
            );
        }
        has_stopped
    };
    let Some((elector, lease_deadline)) = elector.as_mut().zip(lease_deadline) else {
        work.await;
        return Ok(());
    };
    let outcome = tokio::select! {
        biased;
        () = elector.hold(lease_deadline, |until| runtime.gate.open_until(until)) => Err(Error::LostLease),
        has_stopped = work => Ok(has_stopped),
    };
    runtime.gate.open_until(tokio::time::Instant::now());
    // A write that is still under way could land after the next leader's first.
    if outcome? {
        elector.release().await;
    }
    Ok(())
}
