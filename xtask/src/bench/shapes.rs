//! Objects that are large, that depend on each other, or that are spread over many namespaces.

use std::ops::Range;

use anyhow::Result;
use serde_json::json;
use testbed::Manifest;

use super::meter::{Meter, SETTLED};
use super::objects::{self, Start};
use super::subject::{ACCOUNT, Setup, Subject};
use super::table::{Goal, Runs, Table, Unit};
use super::{Bench, work};

/// The first start, and a restart.
async fn twice(setup: &Setup<'_>, count: usize) -> Result<[Start; 2]> {
    let mut meter = Meter::start(&setup.plane)?;
    let operator = setup.start("")?;
    operator.until_objects_are_ready(count, SETTLED / 4).await?;
    meter.until_quiet(SETTLED).await?;
    let first = Start::of(&operator, meter.cost(setup.user()).await?, count)?;
    operator.terminate().await;
    Ok([first, objects::restart(setup, count).await?.1])
}

fn memory_rows(table: &mut Table, runs: &[[Start; 2]], goal: Goal) {
    let runs = Runs(runs, &[]);
    table.row(runs.row("time to Ready", Unit::Seconds, Goal::None, |it| it[0].cost.seconds));
    table.row(runs.row("peak memory", Unit::Megabytes, goal, |it| it[0].peak_megabytes));
    table.row(
        runs.row("peak memory after a restart", Unit::Megabytes, goal, |it| it[1].peak_megabytes),
    );
}

pub async fn crds(bench: &Bench, table: &mut Table) -> Result<()> {
    let count = bench.scaled(60);
    let crds: Vec<_> = work::copies(&bench.crds()?).take(count).collect();
    let mut runs = Vec::new();
    for _ in 0..bench.runs {
        let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
        for (team, crds) in crds.chunks(count.div_ceil(4)).enumerate() {
            let api = setup.api.in_namespace(&format!("team-{team}"));
            api.apply(work::namespace(&api.access().namespace)).await?;
            api.apply(ACCOUNT).await?;
            work::store(&api, crds.iter().map(|crd| setup.object(crd.clone()))).await?;
        }
        runs.push(twice(&setup, count).await?);
    }
    let megabytes = json!(crds).to_string().len() as f64 / 1e6;
    table.section(
        format!("{count} CRDs as Objects, {megabytes:.1} MB together, in four namespaces"),
        "",
    );
    memory_rows(table, &runs, Goal::AtMost(150.0));
    Ok(())
}

/// Each Object waits for the one before it.
pub async fn chain(bench: &Bench, table: &mut Table) -> Result<()> {
    let length = bench.scaled(20);
    table.section(format!("A `dependsOn` chain of {}", 10 * length), &format!("one of {length}"));
    dependencies(bench, table, length, |index, _| index.saturating_sub(1)..index).await?;

    let count = bench.scaled(50);
    let work = format!("{} Objects, of which one depends on all others", 10 * count);
    table.section(work, &format!("{count} such"));
    dependencies(bench, table, count, |index, count| if index == 0 { 1..count } else { 0..0 }).await
}

/// `needs` tells what the Object with an index depends on, among so many.
async fn dependencies(
    bench: &Bench,
    table: &mut Table,
    usual_count: usize,
    needs: fn(usize, usize) -> Range<usize>,
) -> Result<()> {
    let once = async |count: usize| {
        let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
        let target = |index: usize| work::target(4 * index, 0);
        let need = |index| json!({"kind": "Object", "name": target(index)["metadata"]["name"]});
        let object = |index| {
            let mut object = setup.object(target(index));
            object["spec"]["dependsOn"] = needs(index, count).map(need).collect();
            object
        };
        work::store(&setup.api, (0..count).map(object)).await?;
        anyhow::Ok(objects::start(&setup, count).await?.1)
    };
    let (mut usual, mut tenfold) = (Vec::new(), Vec::new());
    for _ in 0..bench.runs {
        usual.push(once(usual_count).await?);
        tenfold.push(once(10 * usual_count).await?);
    }
    let runs = Runs(&tenfold, &usual);
    table.row(runs.row("own CPU", Unit::Seconds, Goal::TimesAtMost(12.0), |it| it.cpu_seconds));
    table.row(runs.row("requests an Object", Unit::Count, Goal::None, |it| it.requests_each));
    Ok(())
}

/// One Object in each, whose account may touch nothing but its target.
pub async fn namespaces(bench: &Bench, table: &mut Table) -> Result<()> {
    let mut runs = Vec::new();
    for _ in 0..bench.runs {
        let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
        let name = |index| format!("team-{index}");
        let object = |index| {
            let target = work::moved_to(&name(index), work::target(index, 0));
            work::moved_to(&name(index), setup.object(target))
        };
        work::store(&setup.api, (0..bench.size).map(|index| work::namespace(&name(index)))).await?;
        let objects = work::file((0..bench.size).map(object))?;
        let roles = setup.plane.run(&bench.chary, "rbac -f -").stdin(objects).stdout().await?;
        let roles: Result<Vec<_>> = roles.split("\n---\n").map(|it| it.documents("")).collect();
        work::store(&setup.api, roles?.concat()).await?;
        work::store(&setup.api, (0..bench.size).map(object)).await?;
        runs.push(twice(&setup, bench.size).await?);
    }
    table.section(format!("{} namespaces, under the roles of `chary rbac`", bench.size), "");
    memory_rows(table, &runs, Goal::AtMost(60.0));
    Ok(())
}
