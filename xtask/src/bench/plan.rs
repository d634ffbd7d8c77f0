//! `chary plan` against `kubectl diff --server-side`.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{ControlPlane, Run, Scratch, Usage};

use super::meter::{Cost, Meter, SETTLED, megabytes, time};
use super::table::{Goal, Row, Runs, Table, Unit};
use super::work::is_changed;
use super::{Bench, work};

/// A cluster with the objects, and a folder with a file for each: kubectl is fastest on that.
struct Repository {
    plane: ControlPlane,
    files: Scratch,
    size: usize,
}

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let usual = Repository::new(bench.size).await?;
    let (mut exact, mut quick, mut kubectl) = (Vec::new(), Vec::new(), Vec::new());
    let diff = || usual.plane.kubectl("diff --server-side --concurrency=16 -f .");
    // Fills kubectl's cache of discovery.
    usual.time(diff()?).await?;
    usual.check(bench).await?;
    for _ in 0..3 * bench.runs {
        exact.push(usual.time(usual.plan(bench, "")).await?);
        kubectl.push(usual.time(diff()?).await?);
        quick.push(usual.time(usual.plan(bench, "--quick")).await?);
    }
    for (command, runs, goal) in [("plan", &exact, 1.6), ("plan --quick", &quick, 12.0)] {
        let runs = Runs(runs, &kubectl);
        let work = format!("`{command}`, {} objects, 5% changed", bench.size);
        table.section(work, "`kubectl diff`");
        table.row(runs.row("time", Unit::Seconds, Goal::TimesBetter(goal), |it| it.seconds));
        table.row(runs.row("requests", Unit::Count, Goal::None, |it| it.requests));
        table.row(
            runs.row("API server's CPU", Unit::Seconds, Goal::None, |it| it.server_cpu_seconds),
        );
    }
    let usual_memory = usual.peak_memory(usual.plan(bench, ""))?;

    let large = Repository::new(10 * bench.size).await?;
    large.check(bench).await?;
    let (mut tenfold, mut exact) = (Vec::new(), Vec::new());
    for _ in 0..3 * bench.runs {
        exact.push(usual.time(usual.plan(bench, "")).await?);
        tenfold.push(large.time(large.plan(bench, "")).await?);
        exact.push(usual.time(usual.plan(bench, "")).await?);
    }
    let (goal, chary) = (Goal::TimesAtMost(11.0), large.peak_memory(large.plan(bench, ""))?);
    table.section(format!("`plan`, {} objects", large.size), &format!("Chary at {}", bench.size));
    let runs = Runs(&tenfold, &exact);
    table.row(runs.row("time", Unit::Seconds, goal, |it| it.seconds));
    table.row(runs.row("API server's CPU", Unit::Seconds, Goal::None, |it| it.server_cpu_seconds));
    let (what, unit, other) = ("peak memory".into(), Unit::Megabytes, Some(usual_memory));
    table.row(Row { what, unit, chary, other, goal });
    Ok(())
}

impl Repository {
    async fn new(size: usize) -> Result<Self> {
        let ((plane, api), files) = (work::cluster().await?, Scratch::new("bench")?);
        plane.stop_controller_manager();
        work::store(&api, (0..size).map(|index| work::target(index, 0))).await?;
        for index in 0..size {
            let target = work::target(index, is_changed(index).into());
            files.write(&format!("{index:05}.yaml"), serde_saphyr::to_string(&target)?)?;
        }
        Meter::start(&plane)?.until_quiet(SETTLED).await?;
        Ok(Self { plane, files, size })
    }

    fn plan(&self, bench: &Bench, flags: &str) -> Run {
        self.plane.run(&bench.chary, &format!("plan {flags} -f ."))
    }

    /// A fast wrong answer is worth nothing.
    async fn check(&self, bench: &Bench) -> Result<()> {
        let changed = (0..self.size).filter(|index| is_changed(*index)).count();
        let expected = json!({"create": 0, "update": changed, "delete": 0, "unchanged": self.size - changed, "blocked": 0});
        for flags in ["-o json", "-o json --quick"] {
            let output = self.plan(bench, flags).dir(self.files.path()).output().await?;
            let summary = &serde_json::from_str::<Value>(&output.stdout)?["summary"];
            ensure!(*summary == expected, "`plan {flags}` gave {summary}, not {expected}");
        }
        Ok(())
    }

    async fn time(&self, run: Run) -> Result<Cost> {
        time(&self.plane, [run.dir(self.files.path())], 1).await
    }

    /// In a run of its own: the figure goes with the process, so it must be read again and again.
    fn peak_memory(&self, run: Run) -> Result<f64> {
        let mut command = run.dir(self.files.path()).into_command();
        let (mut child, mut peak) = (command.stdout(Stdio::null()).spawn()?, 0);
        while child.try_wait()?.is_none() {
            peak = Usage::of(child.id()).map_or(peak, |usage| usage.peak_resident_kib);
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(megabytes(peak))
    }
}
