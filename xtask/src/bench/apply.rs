//! `chary apply` against the bare requests that it has to make, and against kapp.

use anyhow::{Result, ensure};
use serde_json::Value;
use testbed::{Api, ControlPlane, Run, Scratch, address};

use super::meter::{Cost, time};
use super::table::{Goal, Runs, Table, Unit};
use super::{Bench, curl, work};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Applier {
    Chary,
    /// curl: a dry run for each object, and then a write for each change.
    Floor,
    Kapp,
}

struct Costs {
    new: Cost,
    changed: Cost,
    /// Another 5%. kapp makes no dry run in any case.
    quick: Cost,
}

struct Cluster<'a> {
    bench: &'a Bench,
    plane: ControlPlane,
    api: Api,
    files: Scratch,
}

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let (plane, api) = work::cluster().await?;
    plane.stop_controller_manager();
    let cluster = Cluster { bench, plane, api, files: Scratch::new("bench")? };
    let has_curl = curl::is_installed();
    // The server's first requests of a kind are slow.
    cluster.costs(Applier::Chary, "warm-up").await?;
    let (mut chary, mut floor, mut kapp) = (Vec::new(), Vec::new(), Vec::new());
    for run in 0..3 * bench.runs {
        chary.push(cluster.costs(Applier::Chary, &format!("chary-{run}")).await?);
        if has_curl {
            floor.push(cluster.costs(Applier::Floor, &format!("floor-{run}")).await?);
        }
        if bench.kapp.is_some() {
            kapp.push(cluster.costs(Applier::Kapp, &format!("kapp-{run}")).await?);
        }
    }
    let (runs, near) = (Runs(&chary, &floor), Goal::TimesAtMost(1.15));
    let (seconds, count) = (Unit::Seconds, Unit::Count);
    table.section(format!("`apply`, {} new objects", bench.size), "the floor");
    table.row(runs.row("time", seconds, near, |it| it.new.seconds));
    table.row(runs.row("requests", count, Goal::None, |it| it.new.requests));
    table.row(runs.row("API server's CPU", seconds, Goal::None, |it| it.new.server_cpu_seconds));
    table.section("`apply`, 5% of them changed", "the floor");
    table.row(runs.row("time", seconds, near, |it| it.changed.seconds));
    table.row(runs.row("requests", count, Goal::None, |it| it.changed.requests));
    table
        .row(runs.row("API server's CPU", seconds, Goal::None, |it| it.changed.server_cpu_seconds));
    let runs = Runs(&chary, &kapp);
    table.section("`apply --quick`, 5% changed", "kapp");
    table.row(runs.row("time", seconds, Goal::TimesBetter(4.0), |it| it.quick.seconds));
    table.row(runs.row("requests", count, Goal::None, |it| it.quick.requests));
    Ok(())
}

impl Cluster<'_> {
    async fn costs(&self, applier: Applier, namespace: &str) -> Result<Costs> {
        self.api.apply(work::namespace(namespace)).await?;
        let new = self.apply(applier, namespace, 0, "").await?;
        let changed = self.apply(applier, namespace, 1, "").await?;
        let quick = match applier {
            Applier::Chary => self.apply(applier, namespace, 2, "--quick").await?,
            Applier::Floor | Applier::Kapp => changed,
        };
        Ok(Costs { new, changed, quick })
    }

    async fn apply(
        &self,
        applier: Applier,
        namespace: &str,
        revision: u32,
        flags: &str,
    ) -> Result<Cost> {
        let is_written = |index| revision == 0 || work::is_changed(index);
        let target = |index| work::target(index, if is_written(index) { revision } else { 0 });
        let targets: Vec<_> =
            (0..self.bench.size).map(|index| work::moved_to(namespace, target(index))).collect();
        let written: Vec<_> =
            (0..).zip(&targets).filter(|it| is_written(it.0)).map(|it| it.1).collect();
        self.files.write("all.yaml", work::file(targets.clone())?)?;
        let runs = match (applier, &self.bench.kapp) {
            (Applier::Floor, _) => vec![
                self.curl("dry-runs", "&dryRun=All", targets.iter()).await?,
                self.curl("writes", "", written.iter().copied()).await?,
            ],
            (Applier::Kapp, Some(kapp)) => {
                let flags = format!("deploy -a all -n {namespace} -f all.yaml -y --wait=false");
                vec![self.plane.run(kapp, &flags)]
            }
            _ => {
                vec![self.plane.run(&self.bench.chary, &format!("apply {flags} --yes -f all.yaml"))]
            }
        };
        let cost =
            time(&self.plane, runs.into_iter().map(|it| it.dir(self.files.path())), 0).await?;

        // A fast wrong answer is worth nothing.
        let image = "/spec/template/spec/containers/0/image";
        for target in written.iter().rev().take(4) {
            let live = self.api.get(address(target)).await?;
            let is_applied =
                ["/data", image].iter().all(|it| live.pointer(it) == target.pointer(it));
            ensure!(is_applied, "{} was not applied", address(target));
        }
        Ok(cost)
    }

    async fn curl(
        &self,
        name: &str,
        query: &str,
        targets: impl Iterator<Item = &Value>,
    ) -> Result<Run> {
        let mut requests = Vec::new();
        for target in targets {
            let path = self.api.path(address(target)).await?;
            requests.push((format!("{path}?fieldManager=kubectl&force=true{query}"), Some(target)));
        }
        curl::command(&self.plane, &self.files, name, &requests)
    }
}
