//! An upgrade that uses one feature, through the command line and the operator, at a usual size and at ten times that.

mod inputs;

use anyhow::{Context, Result};
use serde_json::json;
use testbed::flux::{self, Flux, tarball};
use testbed::{Api, OPERATOR_USER, Run, Scratch, Tool, address};

use self::inputs::{Case, FEATURES, Feature};
use super::meter::{Meter, SETTLED, time};
use super::subject::{ACCOUNT, Setup, Subject};
use super::table::{Goal, Row, Table, Unit, percentile};
use super::{Bench, work};

/// Seconds, from start to end.
struct Times {
    plan: f64,
    page: f64,
    operator: f64,
    /// For a chart: Helm's two renderings, and then the plan of their output.
    by_hand: Option<f64>,
}

struct Features<'a> {
    bench: &'a Bench,
    setup: Setup<'a>,
    flux: Flux,
    files: Scratch,
}

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
    setup.api.wait(address(&setup.api.apply(flux::CRD).await?), "Established").await?;
    let _operator = setup.start("")?;
    let features =
        Features { bench, setup, flux: Flux::start().await?, files: Scratch::new("bench")? };
    let row = |what: &str, chary, other, most| Row {
        what: what.into(),
        unit: Unit::Seconds,
        chary,
        other: Some(other),
        goal: Goal::TimesAtMost(most),
    };
    for (index, (feature, usual, counted)) in FEATURES.into_iter().enumerate() {
        let size = bench.scaled(usual);
        let case = |size| Case { feature, size, namespace: format!("feature-{index}-{size}") };
        let (usual, tenfold) =
            (features.times(case(size)).await?, features.times(case(10 * size)).await?);
        table.section(format!("{} {counted}", 10 * size), &size.to_string());
        table.row(row("`plan --bundle`", tenfold.plan, usual.plan, 12.0));
        table.row(row("with `-o html`", tenfold.page, usual.page, 12.0));
        table.row(row("the operator", tenfold.operator, usual.operator, 12.0));
        if let Some((small, large)) = usual.by_hand.zip(tenfold.by_hand) {
            table.section("`plan --chart`", "Helm, then `plan`");
            table.row(row(&format!("{size} templates"), usual.plan, small, 1.3));
            table.row(row(&format!("{} templates", 10 * size), tenfold.plan, large, 1.3));
        }
    }
    Ok(())
}

impl Features<'_> {
    async fn times(&self, case: Case) -> Result<Times> {
        let (api, plane) = (self.setup.api.in_namespace(&case.namespace), &self.setup.plane);
        api.apply(work::namespace(&case.namespace)).await?;
        api.apply(ACCOUNT).await?;
        self.roll_out(&api, &case, 0, "Ready").await?;
        case.populate(&api).await?;

        let input = case.input(&self.files, 1)?;
        let plan = |flags: &str| self.chary(&case, &format!("plan --bundle shop {flags}"));
        let seconds = async |flags: &str| {
            self.median(async || Ok(time(plane, [plan(flags)?], 1).await?.seconds)).await
        };
        let by_hand = match input.strip_prefix("--chart ") {
            Some(chart) => {
                // With a folder for its output, Helm does not read each resource to see who owns it.
                let output = self.files.path().join(&case.namespace);
                let flags = format!(
                    "template shop {chart} -n {} --is-upgrade --dry-run=server --output-dir {}",
                    case.namespace,
                    output.display()
                );
                let twice = async || {
                    Ok(time(plane, [plane.helm(&flags)?, plane.helm(&flags)?], 0).await?.seconds)
                };
                Some(
                    self.median(twice).await?
                        + seconds(&format!("-R -f {}", output.display())).await?,
                )
            }
            None => None,
        };
        let (plan, page) = (seconds(&input).await?, seconds(&format!("{input} -o html")).await?);
        Ok(Times {
            plan,
            page,
            by_hand,
            operator: self.roll_out(&api, &case, 1, case.outcome()).await?,
        })
    }

    /// The seconds from the push or the commit to the operator's last request.
    async fn roll_out(&self, api: &Api, case: &Case, revision: u32, outcome: &str) -> Result<f64> {
        let (input, archive) =
            (case.input(&self.files, revision)?, tarball(&case.files(revision)?)?);
        let mut meter = Meter::start(&self.setup.plane)?;
        if case.feature == Feature::Source {
            api.apply(self.flux.commit(&format!("{}-{revision}", case.namespace), archive)).await?;
            let source = json!({"flux": {"kind": "GitRepository", "name": "apps"}});
            api.apply(work::chary_resource("Bundle", "shop", json!({"source": source}))).await?;
        } else {
            self.chary(case, &format!("bundle push shop {input}"))?.stdout().await?;
        }
        api.wait_until("Bundle/shop", |it| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && testbed::has_condition(it, outcome)
                && (outcome != "Ready" || it["status"]["appliedRevision"] == revision + 1)
        })
        .await?;
        let seconds = meter.cost(OPERATOR_USER).await?.seconds;
        meter.until_quiet(SETTLED / 10).await?;
        Ok(seconds)
    }

    /// A command that finds the tests' Helm.
    fn chary(&self, case: &Case, arguments: &str) -> Result<Run> {
        let helm = Tool::Helm.path()?;
        let run =
            self.setup.plane.run(&self.bench.chary, &format!("{arguments} -n {}", case.namespace));
        Ok(run.env("PATH", helm.parent().context("Helm is in no folder")?))
    }

    async fn median(&self, seconds: impl AsyncFn() -> Result<f64>) -> Result<f64> {
        let mut all = Vec::new();
        for _ in 0..if self.bench.is_smoke() { 1 } else { 3 * self.bench.runs } {
            all.push(seconds().await?);
        }
        Ok(percentile(all, 0.5))
    }
}
