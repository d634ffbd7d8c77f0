//! `chary plan`: what an apply would change.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use chary_plan::SavedPlan;
use chary_plan::render::{self, Report};
use chary_tools::bundle::{self, BundleClient};
use chary_tools::plan::{self, Purpose};

use super::chart::ChartFlags;
use super::input::Planning;
use crate::Global;
use crate::terminal::{self, View};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 for no change, 1 for changes, and 2 for an error or a blocked change."
)]
#[command(mut_arg("files", |files| files.required_unless_present("chart")))]
#[command(group(clap::ArgGroup::new("owner").args(["bundle", "helm_release"])))]
#[command(mut_arg("chart", |chart| chart.requires("owner")), mut_arg("release", |it| it.conflicts_with("helm_release")))]
pub struct Args {
    #[command(flatten)]
    planning: Planning,
    /// Show what pushing the input to this Bundle would do
    #[arg(long, value_name = "NAME", conflicts_with_all = ["base", "replace", "field_manager", "quick"])]
    bundle: Option<String>,
    /// Show what upgrading this release to the input with `helm upgrade` would do
    #[arg(long, value_name = "NAME", conflicts_with_all = ["base", "bundle", "replace", "field_manager"])]
    helm_release: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: View,
    /// Also write the plan to this file, as `-o json` would, for `apply --plan` or `approve --plan`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    chart: ChartFlags,
}

pub async fn run(
    Args { planning, bundle, helm_release, output, save, chart }: Args,
    global: &Global,
) -> anyhow::Result<ExitCode> {
    chary_client::warm_up();
    let chart = chart.input(global)?;
    let mut input =
        if chart.is_some() { plan::Input::default() } else { planning.change.read()? };
    let count = input.manifests.len();
    let whole =
        || chart.unwrap_or_else(|| bundle::Input::Manifests(std::mem::take(&mut input.manifests)));
    let cluster = global.connect().await?;
    let mut options = planning.options(Purpose::Show, global, &cluster);

    let (mut heading, mut destination) = (Vec::new(), cluster.name());
    let (plan, field_manager) = if let Some(name) = bundle {
        let bundle = BundleClient::new(&cluster, global.namespace(&cluster), &name)?;
        let planned = bundle.plan(whole(), &options.ignore).await?;
        terminal::remark(&planned.notes.to_string());
        heading.extend(planned.heading.filter(|_| planned.plan.summary().has_changes()));
        destination = planned.cluster.name();
        (planned.plan, bundle.field_manager())
    } else {
        let progress = terminal::progress_bar("planning", count);
        let step = || progress.inc(1);
        let preview = match helm_release {
            Some(name) => plan::plan_release(&cluster, &name, whole(), &mut options, &step).await?,
            None => plan::plan(&cluster, input, &options, &step).await?,
        };
        drop(progress);
        preview.remarks.iter().for_each(|remark| terminal::remark(&format!("warning: {remark}")));
        (preview.plan, options.field_manager)
    };
    let code = terminal::exit_code(&plan.summary());
    if output != View::Json {
        let mut report =
            Report::of(&plan, planning.folding.detail(output)).for_cluster(destination);
        report.heading = heading;
        terminal::print_plan(output, &report, &plan)?;
    }
    if output == View::Json || save.is_some() {
        let saved = render::json(
            &SavedPlan::new(plan::describe(&cluster).await?, field_manager, plan).to_file(),
        )?;
        if let Some(path) = &save {
            std::fs::write(path, &saved)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if output == View::Json {
            terminal::print_raw(saved.as_bytes())?;
        }
    }
    Ok(code)
}
