//! `chary history`: a resource's rollouts, and the plans that it has waited with.

use std::process::ExitCode;

use anyhow::bail;
use chary_plan::render::{Detail, Report};
use chary_tools::history::{Entry, Records, State};
use serde_json::json;

use crate::Global;
use crate::terminal::{self, Format, View};

const HEADINGS: [&str; 6] = ["ID", "WHEN", "STATE", "APPROVER", "SUMMARY", "WHAT"];

#[derive(clap::Args)]
pub struct Args {
    /// A Chary resource, such as bundle/shop
    #[arg(value_name = "KIND/NAME")]
    resource: String,
    /// Show this plan, whole
    #[arg(long)]
    id: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: View,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let cluster = global.connect().await?;
    let records = Records::of(&cluster, &args.resource, global.namespace(&cluster)).await?;
    if let Some(id) = &args.id {
        let (entry, plan) = records.read(id, None).await?;
        let mut report =
            Report::of(&plan, if args.output == View::Html { Detail::Page } else { Detail::Full })
                .for_cluster(cluster.name());
        let [_, when, state, ..] = cells(&entry).map(|cell| cell.unwrap_or("-".into()));
        let verb = if entry.state == Some(State::Rejected) { "Rejected" } else { "Approved" };
        report.heading.extend(entry.heading.clone());
        report.notes.push(format!("Plan {id}: {state} at {when}"));
        report.notes.extend(entry.approver().map(|name| format!("{verb} by: {name}")));
        report.notes.extend(entry.message.as_ref().map(|it| format!("Reason: {it}")));
        let mut json = json!(entry);
        json["cluster"] = json!(cluster.name());
        (json["summary"], json["resources"]) = (json!(plan.summary()), json!(plan.resources));
        return terminal::print_plan(args.output, &report, &json).map(|_| ExitCode::SUCCESS);
    }
    let format = match args.output {
        View::Text => Format::Text,
        View::Markdown => Format::Markdown,
        View::Json => Format::Json,
        View::Html => bail!("a page shows one plan; choose it with --id"),
    };
    let entries = records.list().await?;
    if entries.is_empty() && format != Format::Json {
        terminal::remark(&format!(
            "No plan of {} has waited for approval, and none was a rollout.",
            records.at
        ));
    } else {
        let rows = entries.iter().map(|entry| cells(entry).into());
        terminal::print_list(format, &HEADINGS, rows, &json!({"records": entries}))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn cells(entry: &Entry) -> [Option<String>; HEADINGS.len()] {
    [
        Some(entry.id.clone()),
        entry.since.clone(),
        entry.state.map(|state| format!("{state:?}")),
        entry.approver().map(Into::into),
        entry.summary.clone(),
        entry.heading.clone(),
    ]
}
