//! `chary apply`: doing the plan that was reviewed, or nothing.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use chary_plan::render::{self, Detail, Report};
use chary_tools::apply::{self, Ending, Prepared, Run, RunRecord};
use chary_tools::plan::Purpose;
use tokio_util::sync::CancellationToken;

use super::input::{Planning, read_plan};
use super::waiting::Waiting;
use crate::progress::ApplyProgress;
use crate::prompt::Prompt;
use crate::terminal::{self, Format};
use crate::{ERROR, Global, STALE, signals};

#[derive(clap::Args)]
#[command(after_help = "\
Exits with 0 on success, 1 if you answered no, 2 for an error, a blocked change or a resource that is \
not healthy in time, and 3 if the plan has changed since the review.")]
pub struct Args {
    #[command(flatten)]
    planning: Planning,
    /// Apply without asking, if the plan still matches this file from `chary plan -o json`
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Apply without asking, whatever the plan is
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    waiting: Waiting,
    /// Accept an empty input, which deletes every resource in --base
    #[arg(long)]
    allow_empty: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    chary_client::warm_up();
    let Args { planning, plan, yes, waiting, allow_empty, output: format } = args;
    let reviewed = plan.as_ref().map(read_plan).transpose()?;
    let prompt = (reviewed.is_none() && !yes).then(|| {
        Prompt::on_terminal(planning.change.reads_stdin()).context(
            "there is no terminal to ask on; give --plan FILE, from `chary plan -o json`, or --yes",
        )
    });
    let prompt = prompt.transpose()?;
    let input = planning.change.read()?;
    ensure!(
        allow_empty || !input.manifests.is_empty(),
        "the input has no resources, so all that the base has would be deleted; if that is meant, add --allow-empty"
    );
    let cluster = global.connect().await?;
    let options = planning.options(Purpose::Apply, global, &cluster);
    let detail = planning.folding.detail(format);

    let progress = ApplyProgress::new(input.manifests.len(), format);
    let prepared = apply::prepare(&cluster, input, &options, reviewed.as_ref(), &progress).await;
    progress.clear();
    let run = match prepared? {
        Prepared::Ready(run) => run,
        Prepared::Refused(record) => {
            let report = record.report(detail).filter(|_| format == Format::Text);
            report.map(|it| terminal::print(&it.text())).transpose()?;
            return conclude(&record, format, detail);
        }
    };
    if !consents(&run, prompt, format, detail)? {
        return conclude(&run.decline(), format, detail);
    }
    let record = run.execute(waiting.limit(), &stop_on_signal()?).await;
    progress.clear();
    conclude(&record, format, detail)
}

/// Shows the plan, and asks if there is somebody to ask and something to ask about.
fn consents(
    run: &Run,
    prompt: Option<Prompt>,
    format: Format,
    detail: Detail,
) -> anyhow::Result<bool> {
    let (shown, prompt) = (run.plan(), prompt.filter(|_| run.writes_anything()));
    let text = Report::of(&shown.plan, detail).for_cluster(shown.cluster.name()).text();
    if format == Format::Text {
        terminal::print(&text)?;
    }
    // Nobody is asked about a plan that went into a file.
    if prompt.is_some() && !(format == Format::Text && io::stdout().is_terminal()) {
        write!(anstream::stderr(), "{text}").context("cannot show the plan")?;
    }
    run.cautions().iter().for_each(|caution| terminal::remark(caution));
    prompt.map_or(Ok(true), |prompt| prompt.confirm(&format!("Apply this to {}?", shown.cluster)))
}

/// After a first signal, the writes that are under way end. A second ends the process.
fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (stop, mut signals) = (CancellationToken::new(), signals::Stop::listen()?);
    let token = stop.clone();
    tokio::spawn(async move {
        signals.next().await;
        terminal::remark("Stopping once the writes under way have ended.");
        stop.cancel();
        signals.next().await;
        std::process::exit(ERROR.into());
    });
    Ok(token)
}

fn conclude(record: &RunRecord, format: Format, detail: Detail) -> anyhow::Result<ExitCode> {
    let lines = record.closing_lines();
    match format {
        Format::Json => terminal::print_raw(render::json(&record.json())?.as_bytes())?,
        Format::Markdown => {
            let mut report = record.report(detail).unwrap_or_default();
            report.notes.splice(..0, lines.iter().cloned());
            terminal::print_raw(report.markdown().as_bytes())?;
        }
        Format::Text => {}
    }
    if format == Format::Text && record.ending == Ending::Applied {
        lines.iter().try_for_each(|line| terminal::print(&format!("{line}\n")))?;
    } else {
        lines.iter().for_each(|line| terminal::remark(line));
    }
    Ok(match record.ending {
        Ending::Applied => ExitCode::SUCCESS,
        Ending::Declined => ExitCode::FAILURE,
        Ending::Stale => STALE.into(),
        Ending::Blocked | Ending::Stopped | Ending::Interrupted | Ending::Unhealthy => ERROR.into(),
    })
}
