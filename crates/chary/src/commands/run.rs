//! `chary run`: the operator.

use std::io::IsTerminal;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use chary_client::ExecPlugins;
use chary_kinds::{Controller, Settings};
use chary_operator::Options;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use crate::{Global, signals};

#[derive(clap::Args)]
pub struct Args {
    /// The namespace of the operator's own Secret and Lease
    #[arg(long, value_name = "NAME", default_value = "chary-system")]
    operator_namespace: String,
    /// The address on which to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    metrics_address: Option<SocketAddr>,
    /// The address on which to serve the admission webhook
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    webhook_address: Option<SocketAddr>,
    /// A folder with the webhook's tls.crt and tls.key [default: the operator generates a certificate]
    #[arg(long, value_name = "DIR", requires = "webhook_address")]
    webhook_cert_dir: Option<PathBuf>,
    /// Emit an Event on each KongVault whose prefix is held by another KongVault of the same ingress class
    #[arg(long)]
    report_kong_vaults: bool,
    /// Reconcile only while holding the Lease; needed with more than one replica
    #[arg(long)]
    leader_elect: bool,
    /// The controllers to run: object, exposure, vault, subscription, provider or binding [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    controllers: Option<Vec<Controller>>,
    /// Treat every resource as if its mode were Observe
    #[arg(long)]
    observe_only: bool,
    /// How often to resync exported CRDs, in addition to watching them; at least 10s. A short interval loads the API
    /// server, because every grant reads its CRDs and dry-runs its targets each time
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = sync_interval)]
    schema_sync_interval: Duration,
    /// The cluster's DNS domain, for internal URLs
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local")]
    cluster_domain: String,
    /// Allow exec plugins in a ClusterObject's kubeconfig. A plugin runs with the operator's permissions
    #[arg(long)]
    allow_kubeconfig_exec: bool,
    /// The operator's memory limit. A resource too large to plan within the limit is marked Stalled
    #[arg(long, value_name = "BYTES", env = "CHARY_MEMORY_LIMIT")]
    memory_limit: Option<usize>,
    /// A Secret in the operator's namespace with the `url` of a webhook to notify, and optionally a `signingKey`
    #[arg(long, value_name = "NAME")]
    notify_secret: Option<String>,
    /// The log format. Logs go to standard error, and RUST_LOG sets the log level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let with_host = if text.starts_with(':') { format!("0.0.0.0{text}") } else { text.into() };
    with_host
        .to_socket_addrs()
        .ok()
        .and_then(|mut all| all.next())
        .ok_or_else(|| "write it like 127.0.0.1:8080".into())
}

fn sync_interval(text: &str) -> Result<Duration, String> {
    let interval =
        humantime::parse_duration(text).map_err(|error| format!("{error}; write it like 5m"))?;
    if interval < Duration::from_secs(10) {
        Err("it must be at least 10s".into())
    } else {
        Ok(interval)
    }
}

fn start_logging(format: LogFormat) {
    let layer =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let layer = match format {
        LogFormat::Text => layer
            .with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())
            .boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    // Libraries log whole bodies, which may hold secrets, so no level switches them on.
    let ours = filter_fn(|metadata| metadata.target().starts_with("chary"));
    let level = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    tracing_subscriber::registry().with(level).with(layer.with_filter(ours)).init();
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    start_logging(args.log_format);
    let mut signals = signals::Stop::listen()?;
    let stop = signals.next();
    let settings = Settings {
        namespace: args.operator_namespace,
        cluster_domain: args.cluster_domain,
        schema_sync_interval: args.schema_sync_interval,
        kubeconfig_exec: if args.allow_kubeconfig_exec {
            ExecPlugins::Allowed
        } else {
            ExecPlugins::Refused
        },
        observe_only: args.observe_only,
    };
    let options = Options {
        access: global.access(),
        settings,
        controllers: args.controllers.unwrap_or_else(|| Controller::ALL.into()),
        metrics_address: args.metrics_address,
        webhook_address: args.webhook_address,
        webhook_cert_dir: args.webhook_cert_dir,
        report_kong_vaults: args.report_kong_vaults,
        leader_elect: args.leader_elect,
        memory_limit: args.memory_limit,
        notify_secret: args.notify_secret,
    };
    chary_operator::run(options, stop).await?;
    Ok(ExitCode::SUCCESS)
}
