//! `chary bind`: the Secret and APIBinding that a grant's consumer applies.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use chary_client::{Access, Cluster};
use chary_plan::Unhealthy;
use chary_tools::bind::{BindingManifests, Choices, Route};
use chary_tools::manifest;

use crate::global::connect;
use crate::{Global, terminal};

/// A grant that was applied just before is still being set up.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(250);
/// The API server's own limit.
const SHORTEST_TOKEN: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(after_help = "Run this against the provider. The output has a credential. \
    -n sets the Secret's namespace on the consumer [default: chary-system].")]
pub struct Args {
    /// The APIGrant's name
    grant: String,
    /// The URL at which the consumer reaches the provider's API server [default: the kubeconfig's]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// The PEM file of the CA that signed the provider's server certificate [default: the kubeconfig's]
    #[arg(long, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// Set acceptRelated, so that the export's Secrets and ConfigMaps are copied to the consumer
    #[arg(long)]
    accept_related: bool,
    /// Set aggregateRoles, which adds the bound kinds to the consumer's view, edit and admin roles
    #[arg(long)]
    aggregate_roles: bool,
    /// How long the printed token is valid. Once the output is applied, the consumer renews the token itself
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = humantime::parse_duration)]
    valid_for: Duration,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    ensure!(args.valid_for >= SHORTEST_TOKEN, "--valid-for must be at least 10m");
    // Here these two flags are for the consumer, and not for this connection.
    let access =
        Access { server: String::new(), certificate_authority: String::new(), ..global.access() };
    let route = route(&args, &access)?;
    let grant = await_grant(&connect(&access).await?, &args).await?;
    let namespace = global.namespace.as_deref().unwrap_or("chary-system");
    let choices =
        Choices { accept_related: args.accept_related, aggregate_roles: args.aggregate_roles };
    terminal::print_raw(
        manifest::to_yaml(&grant.manifests(&route, namespace, choices))?.as_bytes(),
    )?;

    terminal::remark(&format!(
        "This holds a credential. Apply it to the consumer before {:.0}.",
        grant.expires()
    ));
    grant.remarks(choices).iter().for_each(|remark| terminal::remark(remark));
    if route.certificate_authority.is_none() {
        terminal::remark(
            "It names no CA, so the consumer will trust its system's; --certificate-authority adds one.",
        );
    }
    Ok(ExitCode::SUCCESS)
}

async fn await_grant(provider: &Cluster, args: &Args) -> Result<BindingManifests, Unhealthy> {
    let began = Instant::now();
    loop {
        match BindingManifests::request(provider, &args.grant, args.valid_for).await {
            Err(Unhealthy::Progressing { .. }) if began.elapsed() < PATIENCE => {
                tokio::time::sleep(POLL).await;
            }
            grant => return grant,
        }
    }
}

fn route(args: &Args, access: &Access) -> anyhow::Result<Route> {
    let config = access.load()?;
    let server = args.server.clone().unwrap_or_else(|| config.server.to_string());
    ensure!(
        server.starts_with("https://"),
        "the server is no https:// URL, and the token would travel to it; give one with --server"
    );
    ensure!(!server.contains('@'), "--server may have no user part: the consumer sends a token");
    let certificate_authority = match &args.certificate_authority {
        Some(file) => {
            let pem =
                std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
            let is_certificate =
                pem.contains("-----BEGIN CERTIFICATE-----") && !pem.contains("PRIVATE KEY-----");
            ensure!(is_certificate, "{file} must hold PEM certificates, and no key");
            Some(pem)
        }
        None => config
            .certificate_authorities()?
            .map(|certificates| certificates.iter().map(|der| pem(der)).collect()),
    };
    Ok(Route {
        server,
        certificate_authority,
        tls_server_name: config.tls_server_name.filter(|_| args.server.is_none()),
    })
}

fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}
