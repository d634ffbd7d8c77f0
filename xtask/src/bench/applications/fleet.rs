//! Thousands of applications in one process, with drift to repair meanwhile.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{PATIENCE, poll};

use super::controllers::{Controller, Installed, Running};
use crate::bench::Bench;
use crate::bench::meter::{LONGEST_WORK, megabytes};
use crate::bench::table::{Goal, Row, Table, Unit, percentile};

const READY: &str =
    r#"chary_resources{kind="Bundle",condition="Ready",status="True",reason="Ready"} "#;

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let count = bench.scaled(5000);
    let installed = Installed::new(Controller::Chary(&bench.chary), count).await?;
    let (began, mut repairs) = (Instant::now(), Vec::new());
    let Running::Chary(operator) = installed.start().await? else { return Ok(()) };
    let config_maps = installed.api.in_namespace("");
    loop {
        tokio::time::sleep(bench.patience / 10).await;
        let metrics = operator.metrics().await.unwrap_or_default();
        let ready =
            metrics.lines().find_map(|it| it.strip_prefix(READY)?.parse().ok()).unwrap_or(0);
        let installed_by_now =
            config_maps.list("ConfigMap?fieldSelector=metadata.name=web&limit=100").await?;
        // Each repair is of another target, since Chary backs off from one that is edited again and again.
        if let Some(target) = installed_by_now.get(repairs.len()).filter(|_| ready > 0) {
            let (at, edited) = (testbed::address(target), Instant::now());
            installed.api.patch(&at, json!({"data": {"revision": "drifted"}})).await?;
            poll(PATIENCE, async || {
                ensure!(
                    installed.api.get(&at).await?["data"]["revision"] == "0",
                    "{at} is not repaired"
                );
                Ok(())
            })
            .await?;
            repairs.push(edited.elapsed());
        }
        if ready == count {
            break;
        }
        ensure!(
            operator.status().is_none() && began.elapsed() < LONGEST_WORK,
            "{}",
            operator.last_words()
        );
    }
    let row =
        |what: &str, unit, chary, goal| Row { what: what.into(), unit, chary, other: None, goal };
    let (slowest, peak) = (
        percentile(repairs.iter().map(Duration::as_secs_f64), 1.0),
        operator.usage()?.peak_resident_kib,
    );
    table.section(format!("{count} applications"), "");
    table.row(row("time to Ready", Unit::Seconds, began.elapsed().as_secs_f64(), Goal::None));
    table.row(row(
        &format!("the slowest of {} repairs meanwhile", repairs.len()),
        Unit::Seconds,
        slowest,
        Goal::AtMost(1.0),
    ));
    table.row(row("peak memory", Unit::Megabytes, megabytes(peak), Goal::AtMost(256.0)));
    Ok(())
}
