//! The largest Bundles that the operator plans under the chart's memory limit.

use anyhow::{Result, ensure};
use chary_api::bundle::MAX_RESOURCES;
use chary_plan::json::parsed_size;
use serde_json::{Value, json};
use testbed::{has_condition, poll};

use super::meter::{LONGEST_WORK, SETTLED};
use super::subject::{Setup, Subject};
use super::table::{Goal, Row, Table, Unit};
use super::{Bench, bundle, work};

pub const LIMIT: usize = 512 << 20;
/// Just under the parsed size of manifests at which that limit stalls a Bundle.
const LARGEST_PARSED: usize = 46 << 20;

/// Each is installed, and then upgraded by a revision that changes every resource.
pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let crds = bench.crds()?;
    let schemas = |revision: u32| {
        let revised = |mut crd: Value| {
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] =
                revision.to_string().into();
            crd
        };
        as_many_as_fit(bench, work::copies(&crds).map(revised))
    };
    let texts = |revision: u32| {
        let filled = |index: usize| {
            let mut map = work::target(4 * index, 0);
            map["data"]["text"] = format!("{index:40} {revision:38}\n").repeat(2500).into();
            map
        };
        as_many_as_fit(bench, (0..).map(filled))
    };
    table.section("Peak memory for the largest Bundle that 512Mi admit", "");
    for (what, revisions) in [("CRDs", [0, 1].map(schemas)), ("ConfigMaps", [0, 1].map(texts))] {
        let [first, _] = &revisions;
        let megabytes = json!(first).to_string().len() as f64 / 1e6;
        let what = format!("{} {what}, {megabytes:.1} MB together", first.len());
        let (chary, goal) = (peak(bench, revisions).await?, Goal::AtMost(LIMIT as f64 / 1e6));
        table.row(Row { what, unit: Unit::Megabytes, chary, other: None, goal });
    }
    Ok(())
}

fn as_many_as_fit(bench: &Bench, manifests: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut parsed = 0;
    let fits = |manifest: &Value| {
        // With room for what `push` adds.
        parsed += parsed_size(&manifest.to_string()) + 1000;
        parsed <= LARGEST_PARSED
    };
    manifests.take(if bench.is_smoke() { 1 } else { MAX_RESOURCES }).take_while(fits).collect()
}

async fn peak(bench: &Bench, revisions: [Vec<Value>; 2]) -> Result<f64> {
    let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
    let operator = setup.start(&format!("--memory-limit={LIMIT}"))?;
    for (number, manifests) in (1..).zip(revisions) {
        bundle::push(bench, &setup, manifests).await?;
        let is_applied = |it: &Value| it["status"]["appliedRevision"] == number;
        let bundle = poll(LONGEST_WORK, async || {
            tokio::time::sleep(SETTLED / 4).await;
            let bundle = setup.api.get("Bundle/all").await?;
            ensure!(is_applied(&bundle) || has_condition(&bundle, "Stalled"), "it is not applied");
            Ok(bundle)
        })
        .await?;
        ensure!(is_applied(&bundle), "{:#}", bundle["status"]["conditions"]);
    }
    operator.peak_megabytes()
}
