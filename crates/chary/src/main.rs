//! The `chary` command: arguments and terminal output.

mod commands;
mod global;
mod progress;
mod prompt;
mod signals;
mod terminal;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::global::Global;

/// As `kubectl diff`: 1 means changes, so an error is 2.
const ERROR: u8 = 2;
/// The reviewed plan is no longer the plan.
const STALE: u8 = 3;

/// Plans, adopts and manages Kubernetes resources and gateway access, and shows changes before applying them.
#[derive(Parser)]
#[command(name = "chary", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: Global,
}

#[tokio::main]
async fn main() -> ExitCode {
    let mut cli = Cli::parse();
    cli.global.namespace.take_if(|namespace| namespace.is_empty());
    cli.command.run(&cli.global).await.unwrap_or_else(|error| {
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(anstream::stderr(), "error: {error:#}");
        ExitCode::from(ERROR)
    })
}
