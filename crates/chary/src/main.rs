//! The `chary` command: arguments and terminal output.

mod commands;
mod terminal;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use chary_cluster::{Access, Cluster};
use clap::Parser;

/// As `kubectl diff`: 1 means changes, so an error is 2.
const ERROR: u8 = 2;

/// Looks before it writes: plans, adopts and manages Kubernetes resources and gateway access.
#[derive(Parser)]
#[command(name = "chary", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: Global,
}

/// kubectl's flags, which every command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster options")]
struct Global {
    /// The kubeconfig file [default: KUBECONFIG, else ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
}

impl Global {
    fn access(&self) -> Access {
        Access {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            impersonate: self.impersonate.clone(),
        }
    }

    async fn connect(&self) -> anyhow::Result<Cluster> {
        Ok(Cluster::connect(&self.access(), None).await?)
    }

    /// `-n`, else the context's.
    fn namespace<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        self.namespace.as_deref().unwrap_or(cluster.default_namespace())
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.command.run(&cli.global).await.unwrap_or_else(|error| {
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(anstream::stderr(), "error: {error:#}");
        ExitCode::from(ERROR)
    })
}
