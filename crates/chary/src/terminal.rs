//! Terminal output: results on standard output, everything else on standard error.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Context;
use chary_client::WaitObserver;
use chary_plan::Summary;
use chary_plan::render::{self, Detail, Report, printable};
use chary_tools::{Generated, manifest};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// What `-o` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// For a pull request, truncated to fit one comment
    Markdown,
    Json,
}

/// What `-o` takes where the result is only read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum View {
    #[default]
    Text,
    /// For a pull request, truncated to fit one comment
    Markdown,
    Json,
    /// One page with the full result, search and filters
    Html,
}

impl From<Format> for View {
    fn from(format: Format) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Markdown => Self::Markdown,
            Format::Json => Self::Json,
        }
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct Folding {
    /// Show every change in full, with nothing folded, grouped or shortened
    #[arg(long)]
    full: bool,
}

impl Folding {
    pub fn detail(self, view: impl Into<View>) -> Detail {
        match view.into() {
            _ if self.full => Detail::Full,
            View::Html => Detail::Page,
            _ => Detail::Brief,
        }
    }
}

/// Writes a result. Colours are removed unless they are wanted, and a closed pipe is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    finished(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// Writes a result that is meant for a program, byte for byte.
pub fn print_raw(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    finished(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

fn finished(written: io::Result<()>) -> anyhow::Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

/// Writes lines to standard error. They may quote names from a file or a cluster.
pub fn remark(text: &str) {
    let mut stderr = io::stderr().lock();
    // With standard error closed there is nobody left to tell.
    let _ = text.lines().try_for_each(|line| writeln!(stderr, "{}", printable(line)));
}

/// Shows what requests are waiting for: seldom, as many may wait at once.
pub fn wait_notices() -> WaitObserver {
    const BETWEEN_NOTICES: Duration = Duration::from_secs(10);
    let next = Mutex::new(Instant::now());
    Arc::new(move |notice| {
        if let Some(mut next) = next.lock().ok().filter(|next| **next <= Instant::now()) {
            *next = Instant::now() + BETWEEN_NOTICES;
            // It first clears the line, on which a progress bar may be.
            let _ = writeln!(anstream::stderr(), "\r\x1b[K{}", printable(notice));
        }
    })
}

/// It draws only on a terminal, and leaves nothing behind.
pub fn progress_bar(doing: &'static str, total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {pos}/{len} {wide_bar}");
    ProgressBar::new(total as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(doing)
        .with_finish(ProgressFinish::AndClear)
}

/// Prints a plan, and gives the exit code of `kubectl diff` for it.
pub fn print_plan(view: View, report: &Report, json: &impl Serialize) -> anyhow::Result<ExitCode> {
    match view {
        View::Text => print(&report.text())?,
        View::Markdown => print_raw(report.markdown().as_bytes())?,
        View::Json => print_raw(render::json(json)?.as_bytes())?,
        View::Html => print_raw(report.html().as_bytes())?,
    }
    Ok(exit_code(&report.summary))
}

pub fn exit_code(summary: &Summary) -> ExitCode {
    if summary.blocked > 0 { crate::ERROR.into() } else { u8::from(summary.has_changes()).into() }
}

/// Prints resources to commit, and on standard error what to know about them.
pub fn print_generated(generated: &Generated) -> anyhow::Result<ExitCode> {
    print_raw(manifest::to_yaml(&generated.resources)?.as_bytes())?;
    remark(&format!("{}{}", generated.notes, generated.retirements));
    anyhow::ensure!(!generated.resources.is_empty(), "nothing is left to print");
    anyhow::ensure!(
        generated.unsearched.is_empty(),
        "the output may be incomplete, as {} did not answer; `kubectl get apiservices` shows why",
        generated.unsearched.join(" and ")
    );
    Ok(ExitCode::SUCCESS)
}

/// Rows in columns. The cells may come from a cluster.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.len())).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<Cow<str>>| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{cell}{}", " ".repeat(width + 3 - cell.len())));
        format!("{}\n", padded.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// Prints a table, in which an empty cell is a dash, or else `json`.
pub fn print_list(
    format: Format,
    headings: &[&str],
    rows: impl Iterator<Item = Vec<Option<String>>>,
    json: &impl Serialize,
) -> anyhow::Result<()> {
    let rows = rows.map(|row| row.into_iter().map(|cell| cell.unwrap_or("-".into())).collect());
    let rows: Vec<_> =
        [headings.iter().map(|it| it.to_string()).collect()].into_iter().chain(rows).collect();
    match format {
        Format::Json => print_raw(render::json(json)?.as_bytes()),
        Format::Markdown => print_raw(render::markdown::fenced("", &table(&rows)).as_bytes()),
        Format::Text => print(&table(&rows)),
    }
}
