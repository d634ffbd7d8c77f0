//! Chary's own CPU time for each command and kind, at a usual size and at ten times that.

mod inputs;
mod kinds;
mod values;

use std::collections::BTreeMap;
use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Scratch, ThreadTimes, has_condition, text};
use wait4::{ResUse, Wait4};

use self::inputs::{DIMENSIONS, Dimension};
use super::meter::{Meter, SETTLED};
use super::subject::{ACCOUNT, Running, Setup, Subject};
use super::table::{Goal, Row, Table, Unit, median};
use super::{Bench, work};

const LINEAR: Goal = Goal::TimesAtMost(12.0);

/// Seconds of CPU time, by what took them.
type Times = BTreeMap<&'static str, f64>;

/// One run of one row.
struct Sample {
    work: String,
    usual: Times,
    tenfold: Times,
}

struct Growth<'a> {
    bench: &'a Bench,
    setup: Setup<'a>,
    operator: Running,
    files: Scratch,
}

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let mut rows = BTreeMap::<usize, Vec<Sample>>::new();
    for _ in 0..bench.runs {
        for (row, sample) in samples(bench).await?.into_iter().enumerate() {
            rows.entry(row).or_default().push(sample);
        }
    }
    table.section("Own CPU at ten times the size, where it grows most", "the usual size");
    for runs in rows.values() {
        table.row(steepest(runs).context("nothing was measured")?);
    }
    Ok(())
}

async fn samples(bench: &Bench) -> Result<Vec<Sample>> {
    let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
    kinds::prepare(&setup).await?;
    let (operator, files) = (setup.start("")?, Scratch::new("bench")?);
    let (growth, mut samples) = (Growth { bench, setup, operator, files }, Vec::new());
    let dimensions = DIMENSIONS.iter().take(if bench.is_smoke() { 2 } else { usize::MAX });
    for (index, dimension) in dimensions.enumerate() {
        let size = bench.scaled(dimension.usual);
        // What is short varies most, so it is repeated.
        let usual =
            growth.times(dimension, &format!("usual-{index}"), size, bench.scaled(5)).await?;
        let tenfold = growth.times(dimension, &format!("tenfold-{index}"), 10 * size, 1).await?;
        samples.push(Sample { work: format!("{} {}", 10 * size, dimension.name), usual, tenfold });
    }
    samples.push(values::sample(&growth).await?);
    samples.extend(kinds::samples(&growth).await?);
    Ok(samples)
}

/// Of all that was timed, what grew most, by the medians of the runs.
fn steepest(runs: &[Sample]) -> Option<Row> {
    let Sample { work, usual, .. } = runs.first()?;
    let medians = usual.keys().filter_map(|what| {
        let (tenfold, usual) =
            (median(runs, |it| it.tenfold[what])?, median(runs, |it| it.usual[what])?);
        eprintln!("  {what}: {tenfold:.3} s, {usual:.3} s");
        Some((what, tenfold, usual))
    });
    let (what, chary, usual) = medians.max_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)))?;
    let what = format!("{work}: {what}");
    Some(Row { what, unit: Unit::Seconds, chary, other: Some(usual), goal: LINEAR })
}

impl Growth<'_> {
    async fn times(
        &self,
        dimension: &Dimension,
        place: &str,
        size: usize,
        repeats: usize,
    ) -> Result<Times> {
        let api = self.setup.api.in_namespace(place);
        api.apply(work::namespace(place)).await?;
        api.apply(ACCOUNT).await?;
        let [old, new] = [0, 1].map(|revision| (dimension.manifests)(place, size, revision));
        self.files.write("old.yaml", work::file(old.clone())?)?;
        self.files.write("new.yaml", work::file(new.clone())?)?;
        self.files
            .write("crossplane.yaml", work::file(new.iter().enumerate().map(for_crossplane))?)?;
        let is_here =
            |it: &&Value| it["metadata"]["namespace"].as_str().is_none_or(|it| it == place);
        let named = |it: &Value| format!("{}/{}", text(&it["kind"]), text(&it["metadata"]["name"]));
        let adopt = format!(
            "adopt {}",
            old.iter().filter(is_here).map(named).collect::<Vec<_>>().join(" ")
        );
        let run = |arguments: &str| self.run(place, &[arguments], 1);
        let repeated = |arguments: &str| self.run(place, &[arguments], repeats);

        let mut times = Times::new();
        run("apply --yes -f old.yaml")?;
        for (what, arguments) in [
            ("`plan`", "plan -f new.yaml"),
            ("`plan --quick`", "plan --quick -f old.yaml"),
            ("`plan --ignore`", "plan --ignore **.value -f new.yaml"),
            ("`plan -o markdown`", "plan -o markdown -f new.yaml"),
            ("`plan -o html`", "plan -o html -f new.yaml"),
            ("`rbac`", "rbac -f new.yaml"),
            ("`convert`", "convert -f crossplane.yaml"),
            ("`adopt`", &adopt),
        ] {
            times.insert(what, repeated(arguments)?);
        }
        if old.iter().all(|it| it["kind"] == "CustomResourceDefinition") {
            times.insert("`schema check`", repeated("schema check old.yaml new.yaml")?);
        }
        if let [manifest] = &new[..] {
            self.files.write("object.yaml", work::file([ignoring_values(manifest)])?)?;
            times.insert("`plan` of an Object with `ignore`", repeated("plan -f object.yaml")?);
        } else {
            self.files
                .write("half.yaml", work::file(new[..2 * new.len().div_ceil(4)].to_vec())?)?;
            times.insert("`plan --base`", repeated("plan --base old.yaml -f half.yaml")?);
        }
        let there_and_back = ["apply --yes -f new.yaml", "apply --yes -f old.yaml"];
        times.insert("`apply`", self.run(place, &there_and_back, repeats)?);

        let settled = |condition: &'static str| {
            let api = &api;
            async move {
                let is_done = |it: &Value| {
                    has_condition(it, condition)
                        && it["status"]["observedGeneration"] == it["metadata"]["generation"]
                };
                api.wait_until("Bundle/all", is_done).await.map(drop)
            }
        };
        let handover = async {
            run("bundle push all --approval Required -f old.yaml")?;
            settled("UpToDate").await
        };
        times.insert("a Bundle's handover", self.operator_time(handover).await?);
        let plan = async {
            run("bundle push all -f new.yaml")?;
            settled("Stalled").await
        };
        times.insert("a Bundle's plan", self.operator_time(plan).await?);
        for (what, arguments) in [
            ("`bundle push`", "bundle push all -f new.yaml"),
            ("`bundle get`", "bundle get all"),
            ("`plan --bundle`", "plan --bundle all -f new.yaml"),
            ("`rbac --bundle`", "rbac --bundle all -f new.yaml"),
            ("`diff`", "diff bundle/all"),
            ("`history`", "history bundle/all"),
            ("`status`", "status"),
        ] {
            times.insert(what, repeated(arguments)?);
        }
        let id = api.get("Bundle/all").await?["status"]["plan"]["id"].clone();
        let upgrade = async {
            run(&format!("approve --id {} bundle/all", text(&id)))?;
            settled("UpToDate").await
        };
        times.insert("a Bundle's upgrade", self.operator_time(upgrade).await?);
        // Without a controller manager, a Namespace never goes.
        if old.iter().all(|it| it["kind"] != "Namespace") {
            api.patch("Bundle/all", json!({"spec": {"deletionPolicy": "Delete"}})).await?;
            self.operator_time(settled("UpToDate")).await?;
            let deletion = async {
                api.delete("Bundle/all").await?;
                api.gone("Bundle/all").await
            };
            times.insert("a Bundle's deletion", self.operator_time(deletion).await?);
        }
        api.purge("Bundle/all").await?;
        Ok(times)
    }

    /// The CPU time that `commands` take together, on average.
    fn run(&self, place: &str, commands: &[&str], repeats: usize) -> Result<f64> {
        let (kubeconfig, mut cpu) = (self.files.path().join("kubeconfig"), Duration::ZERO);
        self.setup.plane.admin().in_namespace(place).write(&kubeconfig)?;
        for arguments in commands.iter().cycle().take(commands.len() * repeats) {
            let run =
                self.setup.plane.run(&self.bench.chary, arguments).env("KUBECONFIG", &kubeconfig);
            cpu += cpu_time(run.dir(self.files.path()).into_command())
                .with_context(|| format!("`chary {arguments:.80}` failed"))?;
        }
        Ok(cpu.as_secs_f64() / repeats as f64)
    }

    async fn operator_time(&self, work: impl Future<Output = Result<()>>) -> Result<f64> {
        let before = ThreadTimes::of(self.operator.pid())?;
        work.await?;
        Meter::start(&self.setup.plane)?.until_quiet(SETTLED / 10).await?;
        Ok(ThreadTimes::of(self.operator.pid())?.since(&before).as_secs_f64())
    }
}

fn ignoring_values(manifest: &Value) -> Value {
    json!({
        "apiVersion": "chary.dev/v1alpha1", "kind": "Object", "metadata": {"name": "all"},
        "spec": {"manifest": manifest, "ignore": ["**.value"]},
    })
}

fn for_crossplane((index, manifest): (usize, &Value)) -> Value {
    json!({
        "apiVersion": "kubernetes.crossplane.io/v1alpha2", "kind": "Object",
        "metadata": {"name": format!("object-{index}")}, "spec": {"forProvider": {"manifest": manifest}},
    })
}

/// From `wait4`, since `/proc` counts in steps of 10 ms, and many commands take less than one.
fn cpu_time(mut command: Command) -> Result<Duration> {
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let words = child.stderr.take().map(io::read_to_string);
    let ResUse { status, rusage } = child.wait4()?;
    // 1 means changes, or findings.
    ensure!(matches!(status.code(), Some(0 | 1)), words.transpose()?.unwrap_or_default());
    Ok(rusage.utime + rusage.stime)
}
