//! Many small applications, beside Flux and Argo CD: installed, upgraded, through a restart, and deleted.

mod controllers;
pub mod fleet;
mod floor;
pub mod source;
mod work;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use self::controllers::{Controller, Installed, Running};
use super::Bench;
use super::meter::{Meter, SETTLED, megabytes};
use super::table::{Goal, Row, Runs, Table, Unit, median};

const PATIENCE: Duration = Duration::from_secs(600);

/// One step in the life of all applications.
#[derive(Clone, Copy, Default)]
struct Phase {
    seconds: f64,
    requests_each: f64,
}

#[derive(Default)]
struct Life {
    install: Phase,
    upgrade: Phase,
    restart: Phase,
    delete: Phase,
    cpu_seconds: f64,
    peak_megabytes: f64,
}

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let count = bench.scaled(300);
    let (mut chary, mut flux, mut argo_cd, mut floors) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..bench.runs {
        let (life, written) = live(Controller::Chary(&bench.chary), count).await?;
        chary.push(life);
        floors.push(floor::live(&bench.chary, count, &written).await?);
        for (runs, peer) in [
            (&mut flux, bench.flux.as_deref().map(Controller::Flux)),
            (&mut argo_cd, bench.argo_cd.as_deref().map(Controller::ArgoCd)),
        ] {
            if let Some(peer) = peer {
                runs.push(live(peer, count).await?.0);
            }
        }
    }
    let better = Goal::TimesBetter;
    for (name, others, deletion) in
        [("Flux", &flux, better(1.2)), ("Argo CD", &argo_cd, Goal::None)]
    {
        let runs = Runs(&chary, others);
        table.section(format!("{count} applications"), name);
        table.row(runs.row("install", Unit::Seconds, better(4.0), |it| it.install.seconds));
        table.row(runs.row("upgrade", Unit::Seconds, better(7.0), |it| it.upgrade.seconds));
        table.row(runs.row("delete", Unit::Seconds, deletion, |it| it.delete.seconds));
        table
            .row(runs.row("own CPU for all three", Unit::Seconds, Goal::None, |it| it.cpu_seconds));
        table.row(runs.row("peak memory", Unit::Megabytes, Goal::None, |it| it.peak_megabytes));
    }
    let (runs, most) = (Runs(&chary, &floors), Goal::AtMost);
    table.section("The same", "the floor");
    table.row(runs.row("install", Unit::Seconds, Goal::None, |it| it.install.seconds));
    table.row(runs.row("requests each", Unit::Count, most(16.0), |it| it.install.requests_each));
    table.row(runs.row("upgrade", Unit::Seconds, Goal::None, |it| it.upgrade.seconds));
    table.row(runs.row("requests each", Unit::Count, Goal::None, |it| it.upgrade.requests_each));
    table.row(runs.row("delete", Unit::Seconds, Goal::None, |it| it.delete.seconds));
    table.row(runs.row("requests each", Unit::Count, most(11.0), |it| it.delete.requests_each));
    let chary = median(&chary, |it| it.restart.requests_each).unwrap_or(f64::NAN);
    table.row(Row {
        what: "requests each, of a restart".into(),
        unit: Unit::Count,
        chary,
        other: None,
        goal: most(1.0),
    });
    Ok(())
}

/// Also returns a status and a record that Chary has written, for the floor to write the like.
async fn live(controller: Controller<'_>, count: usize) -> Result<(Life, floor::Written)> {
    let installed = Installed::new(controller, count).await?;
    let (mut life, mut written) = (Life::default(), floor::Written::default());
    let are_at = |revision, all: &[Value]| all.iter().all(|it| installed.is_at(revision, it));
    let meter = Meter::start(&installed.plane)?;
    let mut running = installed.start().await?;
    life.install = phase(&installed, &running, meter, count, |all| are_at(0, all)).await?;
    if let Running::Chary(_) = &running {
        written = floor::Written::read(&installed.api).await?;
    }

    let meter = Meter::start(&installed.plane)?;
    installed.declare(1).await?;
    life.upgrade = phase(&installed, &running, meter, count, |all| are_at(1, all)).await?;
    let last = installed.api.get(format!("ConfigMap/{}/web", work::name(count - 1))).await?;
    ensure!(last["data"]["revision"] == "1", "the upgrade has not happened: {last}");

    if let Running::Chary(operator) = &running {
        life.add_usage(&running)?;
        operator.terminate().await;
        let meter = Meter::start(&installed.plane)?;
        running = installed.start().await?;
        life.restart = phase(&installed, &running, meter, count, |all| are_at(1, all)).await?;
    }

    let meter = Meter::start(&installed.plane)?;
    delete_all(&installed, count).await?;
    life.delete = phase(&installed, &running, meter, count, <[Value]>::is_empty).await?;
    let left =
        installed.api.in_namespace("").list("Deployment?fieldSelector=metadata.name=web").await?;
    ensure!(left.is_empty(), "{} Deployments are left", left.len());
    life.add_usage(&running)?;
    Ok((life, written))
}

async fn delete_all(installed: &Installed<'_>, count: usize) -> Result<()> {
    let delete =
        |index| installed.api.delete(format!("{}/{}", installed.kind(), work::name(index)));
    Ok(stream::iter(0..count)
        .map(delete)
        .buffer_unordered(16)
        .try_for_each(async |_| Ok(()))
        .await?)
}

/// From the start of `meter` to the controller's last request, once the applications are as `is_done` wants them.
async fn phase(
    installed: &Installed<'_>,
    running: &Running,
    mut meter: Meter<'_>,
    count: usize,
    is_done: impl Fn(&[Value]) -> bool,
) -> Result<Phase> {
    let began = Instant::now();
    loop {
        meter.until_quiet(SETTLED).await?;
        if is_done(&installed.api.list(installed.kind()).await?) {
            break;
        }
        let processes = running.processes();
        let is_at_work =
            began.elapsed() < PATIENCE && processes.iter().all(|it| it.status().is_none());
        ensure!(is_at_work, "the work did not end: {}", processes[0].last_words());
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for it in meter.requests().await?.iter().filter(|it| it.user == installed.user()) {
        let verb = if it.dry_run { format!("dry-run {}", it.verb) } else { it.verb.clone() };
        *counts
            .entry(format!("{verb} {} {}", it.resource, it.subresource).trim().to_owned())
            .or_default() += 1;
    }
    counts.retain(|_, it| *it * 20 >= count);
    eprintln!("The most frequent requests for {}: {counts:?}", installed.kind());
    let cost = meter.cost(installed.user()).await?;
    Ok(Phase { seconds: cost.seconds, requests_each: cost.requests / count as f64 })
}

impl Life {
    fn add_usage(&mut self, running: &Running) -> Result<()> {
        let usages: Vec<_> =
            running.processes().iter().map(|it| it.usage()).collect::<Result<_>>()?;
        self.cpu_seconds += usages.iter().map(|it| it.cpu.as_secs_f64()).sum::<f64>();
        self.peak_megabytes =
            self.peak_megabytes.max(megabytes(usages.iter().map(|it| it.peak_resident_kib).sum()));
        Ok(())
    }
}
