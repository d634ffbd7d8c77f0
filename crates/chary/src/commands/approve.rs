//! `chary approve`: letting a pending plan through.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use chary_plan::render::{Report, counted};
use chary_tools::pending::{Ending, Pending};

use super::input::read_plan;
use super::waiting::{self, Waiting};
use crate::prompt::Prompt;
use crate::terminal::{Folding, View};
use crate::{Global, STALE, terminal};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 1 if you answered no or, with --wait, if the plan still waits for a person; with 2 if \
    the plan is blocked, rejected or fails; and with 3 if the pending plan does not match --plan."
)]
pub struct Args {
    /// A Chary resource, such as object/web
    #[arg(value_name = "KIND/NAME")]
    resource: String,
    /// Approve without asking, if the pending plan has this id
    #[arg(long)]
    id: Option<String>,
    /// Approve without asking, if the pending plan matches this file from `chary plan -o json`
    #[arg(long, value_name = "FILE", conflicts_with = "id")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    folding: Folding,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let reviewed = args.plan.as_ref().map(read_plan).transpose()?;
    let cluster = global.connect().await?;
    let pending = Pending::read(&cluster, &args.resource, global.namespace(&cluster)).await?;
    let at = &pending.at;
    let plan = pending.undecided()?;
    let id = &plan.id;

    let asks = args.id.is_none() && reviewed.is_none();
    if let Some(given) = &args.id {
        ensure!(
            given == id,
            "the pending plan of {at} is {id}, not {given}; review it with `chary diff {}`",
            args.resource
        );
    } else if let Some(reviewed) = &reviewed {
        let why_not = match pending.differences(&cluster, reviewed).await? {
            Ok(differences) if differences.is_empty() => None,
            Ok(differences) => {
                terminal::print(&Report::of_differences(pending.summary(), &differences).text())?;
                Some(format!("The pending plan of {at} is not the one that was reviewed."))
            }
            Err(elsewhere) => Some(elsewhere),
        };
        if let Some(why_not) = why_not {
            terminal::remark(&format!("{why_not} Nothing was approved."));
            return Ok(STALE.into());
        }
    } else {
        terminal::print(&pending.report(args.folding.detail(View::Text))?.text())?;
    }
    pending.check_not_blocked()?;
    // Whoever gives an id may have taken it from the status.
    let is_seen_whole = args.id.is_none() && pending.whole.is_some();
    for cut in pending.cuts().iter().filter(|_| !is_seen_whole) {
        terminal::remark(&format!(
            "warning: in the status, {cut}. An approval covers all of it, which `chary diff --full` shows"
        ));
    }
    if let Some(mode) = &pending.restricting_mode {
        terminal::remark(&format!(
            "warning: in mode {mode:?} this plan is not applied; it will be once the mode allows it"
        ));
    }
    if asks && !Prompt::on_stdin().confirm(&format!("Approve plan {id} of {at}?"))? {
        terminal::remark(&format!("Not approved. To approve without being asked, add --id {id}"));
        return Ok(ExitCode::FAILURE);
    }
    let missing = pending.approve(&cluster, plan).await?;
    terminal::print(&format!("Approved plan {id} of {at}.\n"))?;
    if missing > 0 {
        terminal::print(&format!("It still needs {}.\n", counted(missing, "more approver")))?;
    }
    // The plan may be that of the resource's deletion.
    let ending = args.waiting.follow(&cluster, at, pending.revision()).await?;
    Ok(waiting::exit_code(ending.filter(|it| *it != Ending::Deleted)))
}
