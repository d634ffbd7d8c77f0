//! `chary reject`: ending a pending plan.

use std::process::ExitCode;

use anyhow::ensure;
use chary_tools::pending::Pending;
use clap::builder::NonEmptyStringValueParser;

use crate::{Global, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A Chary resource, such as bundle/shop
    #[arg(value_name = "KIND/NAME")]
    resource: String,
    /// The reason for the rejection, which is shown to the pusher and stored in the PlanRecord
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    reason: String,
    /// Reject only if the pending plan has this id
    #[arg(long)]
    id: Option<String>,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let cluster = global.connect().await?;
    let pending = Pending::read(&cluster, &args.resource, global.namespace(&cluster)).await?;
    let (at, id) = (&pending.at, &pending.undecided()?.id);
    ensure!(
        pending.awaits_approval,
        "plan {id} of {at} does not wait for approval, so it cannot be rejected"
    );
    ensure!(
        args.id.as_ref().is_none_or(|given| given == id),
        "the pending plan of {at} is {id}; review it with `chary diff {}`",
        args.resource
    );
    pending.reject(&cluster, id, &args.reason).await?;
    terminal::print(&format!("Rejected plan {id} of {at}.\n"))?;
    Ok(ExitCode::SUCCESS)
}
