//! `chary convert`: other operators' resources as Chary's. It needs no cluster.

use std::process::ExitCode;

use chary_tools::convert;

use super::input::Input;
use crate::{Global, terminal};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// The GatewayConnection for the converted Vaults, Subscriptions and SubscriptionPlans [default: a KongVault's
    /// ingress class, or wso2]
    #[arg(long, value_name = "NAME")]
    connection: Option<String>,
}

pub async fn run(args: Args, _: &Global) -> anyhow::Result<ExitCode> {
    terminal::print_generated(&convert(&args.input.read()?, args.connection.as_deref()))
}
