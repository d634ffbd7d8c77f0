//! `chary plan`: what an apply would change.

use std::process::ExitCode;

use chary_plan::SavedPlan;
use chary_plan::render::{self, Report};
use chary_tools::bundle::BundleClient;
use chary_tools::plan::{self, Purpose};

use super::input::Planning;
use crate::Global;
use crate::terminal::{self, View};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 for no change, 1 for changes, and 2 for an error or a blocked change."
)]
pub struct Args {
    #[command(flatten)]
    planning: Planning,
    /// Show what pushing the input to this Bundle would do
    #[arg(long, value_name = "NAME", conflicts_with_all = ["base", "replace", "field_manager", "quick"])]
    bundle: Option<String>,
    /// Show what `helm upgrade` of this release to the input would do
    #[arg(long, value_name = "NAME", conflicts_with_all = ["base", "bundle", "replace", "field_manager"])]
    helm_release: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: View,
}

pub async fn run(
    Args { planning, bundle, helm_release, output }: Args,
    global: &Global,
) -> anyhow::Result<ExitCode> {
    chary_client::warm_up();
    let input = planning.change.read()?;
    let cluster = global.connect().await?;
    let mut options = planning.options(Purpose::Show, global, &cluster);

    let (plan, field_manager) = if let Some(name) = bundle {
        let bundle = BundleClient::new(&cluster, global.namespace(&cluster), &name)?;
        let (plan, notes) = bundle.plan(input.manifests, &options.ignore).await?;
        terminal::remark(&notes.to_string());
        (plan, bundle.field_manager())
    } else {
        let progress = terminal::progress_bar("planning", input.manifests.len());
        let step = || progress.inc(1);
        let preview = match helm_release {
            Some(name) => {
                plan::plan_release(&cluster, &name, input.manifests, &mut options, &step).await?
            }
            None => plan::plan(&cluster, input, &options, &step).await?,
        };
        drop(progress);
        preview.remarks.iter().for_each(|remark| terminal::remark(&format!("warning: {remark}")));
        (preview.plan, options.field_manager)
    };
    if output != View::Json {
        let report = Report::of(&plan, planning.folding.detail(output));
        return terminal::print_plan(output, &report, &plan);
    }
    let code = terminal::exit_code(&plan.summary());
    let saved = SavedPlan::new(plan::describe(&cluster).await?, field_manager, plan);
    terminal::print_raw(render::json(&saved.to_file())?.as_bytes()).map(|()| code)
}
