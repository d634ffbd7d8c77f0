//! `chary diff`: a resource's pending plan.

use std::process::ExitCode;

use chary_plan::render::Detail;
use chary_tools::pending::Pending;

use crate::Global;
use crate::terminal::{self, Folding, View};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 for no change, 1 for changes, and 2 for an error or a blocked change."
)]
pub struct Args {
    /// A Chary resource, such as object/web
    #[arg(value_name = "KIND/NAME")]
    resource: String,
    #[command(flatten)]
    folding: Folding,
    /// The operator's namespace, which is the default homeNamespace of a ClusterObject
    #[arg(long, default_value = "chary-system", value_name = "NAMESPACE")]
    operator_namespace: String,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: View,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let cluster = global.connect().await?;
    let mut pending = Pending::read(&cluster, &args.resource, global.namespace(&cluster)).await?;
    let detail = args.folding.detail(args.output);
    if detail != Detail::Brief {
        pending.complete(&cluster, &args.operator_namespace).await?;
    }
    let report = pending.report(detail)?;
    terminal::print_plan(args.output, &report, &pending.json())
}
