//! One commit to a source that many Bundles follow, which changes a few of them.

use anyhow::Result;
use serde_json::json;
use testbed::flux::{CRD, Flux, tarball};
use testbed::{OPERATOR_USER, address};

use super::controllers::{Controller, Installed};
use super::work::{files, name};
use crate::bench::meter::Meter;
use crate::bench::table::{Goal, Row, Table, Unit};
use crate::bench::{Bench, work};

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let (count, changed) = (bench.scaled(300), bench.scaled(15));
    let (installed, flux) =
        (Installed::new(Controller::Chary(&bench.chary), count).await?, Flux::start().await?);
    let api = &installed.api;
    api.wait(address(&api.apply(CRD).await?), "Established").await?;
    let following = |index| {
        let source =
            json!({"flux": {"kind": "GitRepository", "name": "apps"}, "path": name(index)});
        work::chary_resource("Bundle", &name(index), json!({"source": source}))
    };
    work::store(api, (0..count).map(following)).await?;
    api.apply(flux.commit("first", tarball(&files(count, |_| 0)?)?)).await?;
    let _running = installed.start().await?;
    Meter::start(&installed.plane)?.until_ready(api, "Bundle").await?;

    flux.server.clear_log();
    let mut meter = Meter::start(&installed.plane)?;
    api.apply(flux.commit("second", tarball(&files(count, |index| (index < changed).into())?)?))
        .await?;
    meter.until_ready(api, "Bundle").await?;
    let (cost, requests) = (meter.cost(OPERATOR_USER).await?, meter.requests().await?);
    let of_others = requests.iter().filter(|it| {
        it.by_operator() && it.namespace.starts_with("app-") && it.namespace >= name(changed)
    });
    let row =
        |what: &str, unit, chary, goal| Row { what: what.into(), unit, chary, other: None, goal };
    table.section(format!("A commit that changes {changed} of {count} Bundles"), "");
    table.row(row("time", Unit::Seconds, cost.seconds, Goal::None));
    table.row(row(
        "downloads",
        Unit::Count,
        flux.server.requests().len() as f64,
        Goal::AtMost(1.0),
    ));
    table.row(row(
        "requests for the others' targets",
        Unit::Count,
        of_others.count() as f64,
        Goal::AtMost(0.0),
    ));
    table.row(row(
        "requests for each Bundle",
        Unit::Count,
        cost.requests / count as f64,
        Goal::None,
    ));
    Ok(())
}
