//! A hundred times the usual number of Objects, in one process. It is run once, as it takes over half an hour.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Api, PATIENCE, PlaneOptions, address, has_condition, text};

use super::subject::{Setup, Subject};
use super::table::{Goal, Row, Table, Unit, percentile};
use super::{Bench, memory, work};

/// "At once", on a server that has no CPU to spare.
const AT_ONCE: Goal = Goal::AtMost(1000.0);
const LIMIT: Goal = Goal::AtMost(512.0);

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let size = if bench.is_smoke() { bench.size } else { 100 * bench.size };
    // The audit log would take gigabytes.
    let options = PlaneOptions { api_server_flags: "--audit-log-path=", ..PlaneOptions::default() };
    let setup = Setup::on(work::cluster_with(options).await?, Subject::Chary(&bench.chary)).await?;
    let object = |index| setup.object(work::target(index, 0));
    let (edited, pause) = (bench.size / 10, bench.patience / 3);
    work::store(&setup.api, (0..size).map(object)).await?;

    table.section(format!("{size} Objects"), "");
    let mut row = |what: &str, unit, chary, goal| {
        table.row(Row { what: what.into(), unit, chary, other: None, goal });
    };
    let flags = format!("--memory-limit={}", memory::LIMIT);
    let (began, operator) = (Instant::now(), setup.start(&flags)?);
    operator.until_objects_are_ready(size / 10, pause).await?;
    let meanwhile = repairs(&setup.api, edited).await?;
    operator.until_objects_are_ready(size, pause).await?;
    row("time to Ready", Unit::Seconds, began.elapsed().as_secs_f64(), Goal::None);
    row("a repair meanwhile, 99th percentile", Unit::Milliseconds, meanwhile, AT_ONCE);
    let afterwards = repairs(&setup.api, edited).await?;
    row("a repair afterwards, 99th percentile", Unit::Milliseconds, afterwards, AT_ONCE);
    row("peak memory", Unit::Megabytes, operator.peak_megabytes()?, LIMIT);
    operator.terminate().await;

    let (began, operator) = (Instant::now(), setup.start(&flags)?);
    operator.until_found_ready("Object", size, pause).await?;
    row("time for a restart", Unit::Seconds, began.elapsed().as_secs_f64(), Goal::None);
    row("peak memory after it", Unit::Megabytes, operator.peak_megabytes()?, LIMIT);
    Ok(())
}

/// Edits the targets of the first Objects that are Ready, one at a time.
async fn repairs(api: &Api, count: usize) -> Result<f64> {
    let objects = api.list(format!("Object?limit={}", 20 * count)).await?;
    let mut milliseconds = Vec::new();
    for object in objects.iter().filter(|it| has_condition(it, "Ready")).take(count) {
        let target = &object["spec"]["manifest"];
        let ((field, value), at, began) = (work::drift(target), address(target), Instant::now());
        api.patch(&at, json!([{"op": "replace", "path": field, "value": value}])).await?;
        while api.get(&at).await?.pointer(field) != target.pointer(field) {
            ensure!(
                began.elapsed() < PATIENCE,
                "{} is not repaired",
                text(&object["metadata"]["name"])
            );
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        milliseconds.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    ensure!(!milliseconds.is_empty(), "none of the first Objects is Ready");
    Ok(percentile(milliseconds, 0.99))
}
