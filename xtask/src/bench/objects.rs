//! Objects and a Bundle against provider-kubernetes: to Ready, under drift, through a restart, and idle.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testbed::{PATIENCE, Scratch, address, poll};

use super::meter::{Cost, Meter, time};
use super::subject::{Running, Setup, Subject};
use super::table::{Goal, Runs, Table, Unit, median, percentile};
use super::{Bench, bundle, curl, work};

const PEER: &str = "provider-kubernetes";
/// Longer than any pause within one repair.
const REPAIRED: Duration = Duration::from_millis(120);

/// From an operator's start until it has nothing left to do.
pub struct Start {
    pub cost: Cost,
    pub requests_each: f64,
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
}

pub struct Drift {
    milliseconds: Vec<f64>,
    requests_each: f64,
}

pub struct Phases {
    pub first: Start,
    pub drift: Drift,
    pub restart: Start,
    pub restart_floor: Option<f64>,
    pub idle_requests: Option<f64>,
}

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let (mut chary, mut bundles, mut peer) = (Vec::new(), Vec::new(), Vec::new());
    let mut probed = Vec::new();
    for _ in 0..bench.runs {
        chary.push(live(bench, Subject::Chary(&bench.chary)).await?);
        for subject in bench.peer.iter().map(Subject::Peer) {
            peer.push(live(bench, subject).await?);
        }
        bundles.push(bundle::live(bench).await?);
        probed.push(bundle::with_probes(bench).await?.cost.seconds);
    }
    let (runs, size) = (Runs(&chary, &peer), bench.size);
    let (seconds, count, better) = (Unit::Seconds, Unit::Count, Goal::TimesBetter);

    table.section(format!("{size} Objects to Ready"), PEER);
    table.row(runs.row("time", seconds, better(2.5), |it| it.first.cost.seconds));
    table.row(runs.row("own CPU", seconds, better(5.0), |it| it.first.cpu_seconds));
    table.row(
        runs.row("API server's CPU", seconds, Goal::None, |it| it.first.cost.server_cpu_seconds),
    );
    table
        .row(runs.row("requests an Object", count, Goal::AtMost(8.0), |it| it.first.requests_each));
    table.row(runs.row("peak memory", Unit::Megabytes, better(4.0), |it| it.first.peak_megabytes));

    table.section("Drift to repaired among them", PEER);
    table.row(runs.row("median", Unit::Milliseconds, Goal::None, |it| it.drift.percentile(0.5)));
    table.row(
        runs.row("99th percentile", Unit::Milliseconds, better(1.0), |it| {
            it.drift.percentile(0.99)
        }),
    );
    table.row(runs.row("requests a repair", count, Goal::AtMost(5.0), |it| it.drift.requests_each));

    table.section("Restart with them settled", PEER);
    table.row(runs.row("time", seconds, better(12.0), |it| it.restart.cost.seconds));
    table.row(runs.row("requests", count, Goal::AtMost(150.0), |it| it.restart.cost.requests));
    table.row(runs.row("writes", count, Goal::AtMost(0.0), |it| it.restart.cost.writes));
    table.row(runs.row("peak memory", Unit::Megabytes, Goal::None, |it| it.restart.peak_megabytes));

    let restarts: Vec<_> = chary.iter().map(|it| it.restart.cost.seconds).collect();
    let floors: Vec<_> = chary.iter().filter_map(|it| it.restart_floor).collect();
    table.section("That restart", "the floor");
    table.row(Runs(&restarts, &floors).row("time", seconds, Goal::None, |it| *it));

    table.section(format!("Idle for {:?}", bench.patience), "");
    let idle = |phases: &Phases| phases.idle_requests.unwrap_or(f64::NAN);
    let what = "requests but watches and the Lease";
    table.row(Runs(&chary, &[]).row(what, count, Goal::AtMost(0.0), idle));

    let runs = Runs(&bundles, &peer);
    table.section(format!("A Bundle of {size} to Ready"), &format!("{PEER}, {size} Objects"));
    table.row(runs.row("time", seconds, better(8.0), |it| it.first.cost.seconds));
    let of_peer: Vec<_> = peer.iter().map(|it| it.first.cost.seconds).collect();
    table.row(Runs(&probed, &of_peer).row(
        "time, with readiness probes",
        seconds,
        better(8.0),
        |it| *it,
    ));
    table.row(runs.row("own CPU", seconds, Goal::None, |it| it.first.cpu_seconds));
    table.row(
        runs.row("API server's CPU", seconds, Goal::None, |it| it.first.cost.server_cpu_seconds),
    );
    table.row(runs.row("requests a target", count, Goal::AtMost(2.3), |it| it.first.requests_each));
    table.row(runs.row("peak memory", Unit::Megabytes, Goal::None, |it| it.first.peak_megabytes));

    let runs = Runs(&bundles, &chary);
    table.section("That Bundle, settled", "Chary's Objects");
    table.row(
        runs.row("requests a repair", count, Goal::TimesAtMost(1.0), |it| it.drift.requests_each),
    );
    table.row(
        runs.row("median repair", Unit::Milliseconds, Goal::None, |it| it.drift.percentile(0.5)),
    );
    table.row(runs.row("requests of a restart", count, Goal::None, |it| it.restart.cost.requests));
    Ok(())
}

/// The two sizes take turns, so that a change in the machine's speed meets both. The peer runs once, as it takes many minutes.
pub async fn measure_tenfold(bench: &Bench, table: &mut Table) -> Result<()> {
    let size = 10 * bench.size;
    let once = async |subject, size| anyhow::Ok(start(&setup(subject, size).await?, size).await?.1);
    let (mut usual, mut tenfold, mut peer) = (Vec::new(), Vec::new(), Vec::new());
    let chary = Subject::Chary(&bench.chary);
    for _ in 0..bench.runs {
        usual.push(once(chary, bench.size).await?);
        tenfold.push(once(chary, size).await?);
        usual.push(once(chary, bench.size).await?);
    }
    let (time, memory) = (|it: &Start| it.cost.seconds, |it: &Start| it.peak_megabytes);
    let (runs, linear, seconds) = (Runs(&tenfold, &usual), Goal::TimesAtMost(11.0), Unit::Seconds);
    table.section(format!("{size} Objects to Ready"), &format!("Chary at {}", bench.size));
    table.row(runs.row("time", seconds, linear, time));
    table.row(runs.row("own CPU", seconds, Goal::None, |it| it.cpu_seconds));
    table.row(runs.row("API server's CPU", seconds, Goal::None, |it| it.cost.server_cpu_seconds));
    table.row(runs.row("requests an Object", Unit::Count, Goal::None, |it| it.requests_each));
    table.row(runs.row("peak memory", Unit::Megabytes, linear, memory));

    for subject in bench.peer.iter().map(Subject::Peer) {
        peer.push(once(subject, size).await?);
    }
    let runs = Runs(&tenfold, &peer);
    table.section("The same", PEER);
    table.row(runs.row("time", seconds, Goal::None, time));
    table.row(runs.row("peak memory", Unit::Megabytes, Goal::TimesBetter(5.0), memory));
    Ok(())
}

async fn setup(subject: Subject<'_>, size: usize) -> Result<Setup<'_>> {
    let setup = Setup::new(subject).await?;
    work::store(&setup.api, (0..size).map(|index| setup.object(work::target(index, 0)))).await?;
    Ok(setup)
}

async fn live(bench: &Bench, subject: Subject<'_>) -> Result<Phases> {
    let setup = setup(subject, bench.size).await?;
    let (operator, first) = start(&setup, bench.size).await?;
    let drift =
        drift(&setup, &setup.object_kind(), (0..bench.size / 10).map(|edit| edit * 9)).await?;
    operator.terminate().await;
    let restart = restarts(&setup, bench).await?;
    let (restart_floor, idle_requests) = match subject {
        Subject::Chary(_) => {
            (restart_floor(&setup, bench).await?, Some(idle(&setup, bench.patience).await?))
        }
        Subject::Peer(_) => (None, None),
    };
    Ok(Phases { first, drift, restart, restart_floor, idle_requests })
}

/// The first of some restarts, with their median time. One is so short that the server's garbage collector can decide it.
async fn restarts(setup: &Setup<'_>, bench: &Bench) -> Result<Start> {
    let mut all = Vec::new();
    for _ in 0..bench.runs {
        let (operator, start) = restart(setup, bench.size).await?;
        operator.terminate().await;
        all.push(start);
    }
    let seconds = median(&all, |it| it.cost.seconds);
    let (first, seconds) = all.into_iter().next().zip(seconds).context("nothing was measured")?;
    Ok(Start { cost: Cost { seconds, ..first.cost }, ..first })
}

/// In seconds: a consistent list of the Objects, and then of the targets that they name.
async fn restart_floor(setup: &Setup<'_>, bench: &Bench) -> Result<Option<f64>> {
    if !curl::is_installed() {
        return Ok(None);
    }
    let files = Scratch::new("bench")?;
    let list = |api, plural| (format!("/{api}/namespaces/{}/{plural}", work::NAMESPACE), None);
    let objects = [list("apis/chary.dev/v1alpha1", "objects")];
    let targets = [list("api/v1", "configmaps"), list("apis/apps/v1", "deployments")];
    let mut costs = Vec::new();
    for _ in 0..bench.runs {
        let lists = [
            curl::command(&setup.plane, &files, "objects", &objects)?,
            curl::command(&setup.plane, &files, "targets", &targets)?,
        ];
        costs.push(time(&setup.plane, lists, 0).await?);
    }
    Ok(median(&costs, |it| it.seconds))
}

pub async fn start(setup: &Setup<'_>, size: usize) -> Result<(Running, Start)> {
    let mut meter = Meter::start(&setup.plane)?;
    let operator = setup.start("")?;
    let ready = meter.until_ready(&setup.api, &setup.object_kind()).await;
    ready.with_context(|| operator.last_words())?;
    let start = Start::of(&operator, meter.cost(setup.user()).await?, size)?;
    Ok((operator, start))
}

pub async fn restart(setup: &Setup<'_>, size: usize) -> Result<(Running, Start)> {
    restart_with(setup, "Object", size).await
}

/// It lasts until the last request, or until each resource has been looked at, whichever is later.
pub async fn restart_with(setup: &Setup<'_>, kind: &str, count: usize) -> Result<(Running, Start)> {
    let (mut meter, began) = (Meter::start(&setup.plane)?, Instant::now());
    let operator = setup.start("")?;
    operator.until_found_ready(kind, count, Duration::from_millis(10)).await?;
    let looked = began.elapsed().as_secs_f64();
    meter.until_ready(&setup.api, &setup.object_kind()).await?;
    let cost = meter.cost(setup.user()).await?;
    let start = Start::of(&operator, Cost { seconds: cost.seconds.max(looked), ..cost }, count)?;
    Ok((operator, start))
}

impl Start {
    pub fn of(operator: &Running, cost: Cost, targets: usize) -> Result<Self> {
        let (cpu_seconds, peak_megabytes) =
            (operator.usage()?.cpu.as_secs_f64(), operator.peak_megabytes()?);
        Ok(Self {
            cost,
            requests_each: cost.requests / targets as f64,
            cpu_seconds,
            peak_megabytes,
        })
    }
}

/// Edits the targets with those indexes, one at a time.
pub async fn drift(
    setup: &Setup<'_>,
    kind: &str,
    edited: impl Iterator<Item = usize>,
) -> Result<Drift> {
    let (mut meter, mut paths) = (Meter::start(&setup.plane)?, Vec::new());
    for index in edited {
        let target = work::target(index, 0);
        let (field, value) = work::drift(&target);
        let at = address(&target);
        setup.api.patch(&at, json!([{"op": "replace", "path": field, "value": value}])).await?;
        poll(PATIENCE, async || {
            meter.until_quiet(REPAIRED).await?;
            let live = setup.api.get(&at).await?;
            ensure!(live.pointer(field) == target.pointer(field), "{at} is not repaired");
            Ok(())
        })
        .await?;
        paths.push(setup.api.path(at).await?);
    }
    meter.until_ready(&setup.api, kind).await?;

    let requests = meter.requests().await?;
    let milliseconds = |path: &String| {
        let mut writes = requests.iter().filter(|it| it.is_write() && it.is_for(path));
        let (edit, repair) = writes.next().zip(writes.find(|it| it.code == 200))?;
        Some(repair.answered.duration_since(edit.received).as_millis_f64())
    };
    let milliseconds: Option<_> = paths.iter().map(milliseconds).collect();
    Ok(Drift {
        milliseconds: milliseconds.context("a repair is missing from the audit log")?,
        requests_each: meter.cost(setup.user()).await?.requests / paths.len() as f64,
    })
}

async fn idle(setup: &Setup<'_>, duration: Duration) -> Result<f64> {
    let _operator = setup.start("--leader-elect")?;
    // Shorter than the pause between two renewals of the Lease.
    Meter::start(&setup.plane)?.until_quiet(Duration::from_millis(1500)).await?;
    let meter = Meter::start(&setup.plane)?;
    tokio::time::sleep(duration).await;
    Ok(meter.requests().await?.iter().filter(|it| it.resource != "leases").count() as f64)
}

impl Drift {
    fn percentile(&self, share: f64) -> f64 {
        percentile(self.milliseconds.iter().copied(), share)
    }
}
