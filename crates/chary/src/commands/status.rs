//! `chary status`: one table of all Chary resources.

use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use chary_client::Cluster;
use chary_plan::render;
use chary_tools::overview::{self, Row, Scope};
use futures::StreamExt;
use serde_json::json;

use crate::{Global, terminal};

const HEADINGS: [&str; 10] = [
    "NAMESPACE",
    "NAME",
    "MODE",
    "READY",
    "PENDING",
    "CONFLICT",
    "REASON",
    "PLAN",
    "WAITING",
    "MESSAGE",
];
const NARROW_COLUMNS: usize = 7;
/// With `--watch`, it lists at most this often.
const BETWEEN_LISTS: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(
    after_help = "With --check, exits with 1 unless every listed resource is Ready and up to date."
)]
pub struct Args {
    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show only the resources with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Show only the resources with a pending plan
    #[arg(long)]
    pending: bool,
    /// Keep running, and print a row again when it changes
    #[arg(short, long, conflicts_with = "check")]
    watch: bool,
    /// Exit with 1 unless every listed resource is Ready and up to date
    #[arg(long)]
    check: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// Adds the plan's id, how long the plan has waited, and the message
    Wide,
    Json,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let cluster = global.connect().await?;
    let namespace = (!args.all_namespaces).then(|| global.namespace(&cluster));
    let scope = Scope { namespace, labels: args.selector.as_deref() };
    let mut overview = overview::overview(&cluster, &scope).await?;
    overview.rows.retain(|row| !args.pending || row.is_pending());
    match args.output {
        Format::Json if args.watch => {
            print_rows(&overview.rows.iter().collect::<Vec<_>>(), args.output)?
        }
        Format::Json => {
            terminal::print_raw(render::json(&json!({"resources": overview.rows}))?.as_bytes())?
        }
        _ if overview.rows.is_empty() => {
            terminal::remark(&format!(
                "No Chary resources in {}.",
                namespace.unwrap_or("any namespace")
            ));
        }
        format => {
            let headings =
                HEADINGS.iter().take(format.columns()).map(|it| it.to_string()).collect();
            let rows =
                [headings].into_iter().chain(overview.rows.iter().map(|row| cells(row, format)));
            terminal::print(&terminal::table(&rows.collect::<Vec<_>>()))?;
        }
    }
    let unlisted = overview.notes.to_string();
    terminal::remark(&unlisted);
    if args.watch {
        return watch(&cluster, &scope, &args, overview.rows).await;
    }
    anyhow::ensure!(
        !args.check || unlisted.is_empty(),
        "what could not be listed cannot be checked"
    );
    let is_well = overview.rows.iter().all(Row::is_ready_and_up_to_date);
    Ok(if args.check && !is_well { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// A row that leaves the selection is printed once more, as it is then.
async fn watch(
    cluster: &Cluster,
    scope: &Scope<'_>,
    args: &Args,
    mut shown: Vec<Row>,
) -> anyhow::Result<ExitCode> {
    let mut changes = overview::changes(cluster, scope).await?;
    while changes.next().await.is_some() {
        let mut rows = overview::overview(cluster, scope).await?.rows;
        let before = |row: &Row| {
            let order =
                |it: &Row| (it.at.namespace.clone(), it.at.kind.clone(), it.at.name.clone());
            shown.binary_search_by_key(&order(row), order).ok().and_then(|index| shown.get(index))
        };
        let is_news = |row: &&Row| {
            before(row).map_or(!args.pending || row.is_pending(), |before| before != *row)
        };
        print_rows(&rows.iter().filter(is_news).collect::<Vec<_>>(), args.output)?;
        let still_there: std::collections::HashSet<_> = rows.iter().map(|row| &row.at).collect();
        for gone in shown.iter().filter(|row| !still_there.contains(&row.at)) {
            terminal::remark(&format!("{} is gone.", gone.at));
        }
        rows.retain(|row| !args.pending || row.is_pending());
        shown = rows;
        tokio::time::sleep(BETWEEN_LISTS).await;
    }
    Ok(ExitCode::SUCCESS)
}

fn print_rows(rows: &[&Row], format: Format) -> anyhow::Result<()> {
    if format == Format::Json {
        return rows.iter().try_for_each(|row| terminal::print_raw(render::json(row)?.as_bytes()));
    }
    terminal::print(&terminal::table(
        &rows.iter().map(|row| cells(row, format)).collect::<Vec<_>>(),
    ))
}

impl Format {
    fn columns(self) -> usize {
        if self == Self::Wide { HEADINGS.len() } else { NARROW_COLUMNS }
    }
}

fn cells(Row { at, mode, report }: &Row, format: Format) -> Vec<String> {
    let report = report.as_ref();
    let cells = [
        at.namespace.clone(),
        Some(format!("{}/{}", at.kind.to_lowercase(), at.name)),
        mode.clone(),
        report.map(|it| it.ready.clone()),
        report.and_then(|it| it.pending).map(|count| count.to_string()),
        report.filter(|it| it.has_conflict).map(|_| "yes".into()),
        report.map(|it| it.reason.clone()),
        report.and_then(|it| it.plan_id.clone()),
        report.and_then(|it| age(it.pending_since.as_ref()?)),
        report.and_then(|it| it.message.lines().next()).map(Into::into),
    ];
    cells.into_iter().take(format.columns()).map(|cell| cell.unwrap_or("-".into())).collect()
}

/// In its greatest unit, such as `3h`.
fn age(since: &str) -> Option<String> {
    let age =
        SystemTime::now().duration_since(humantime::parse_rfc3339(since).ok()?).unwrap_or_default();
    let age = humantime::format_duration(Duration::from_secs(age.as_secs())).to_string();
    age.split(' ').next().map(Into::into)
}
