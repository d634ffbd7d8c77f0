//! What many grants of large CRDs cost a provider's operator.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Api, Operator, address, has_condition, items, text};

use super::meter::{LONGEST_WORK, Meter, SETTLED, megabytes};
use super::table::{Goal, Runs, Table, Unit};
use super::{Bench, work};

/// 150 MiB.
const LIMIT: Goal = Goal::AtMost(157.3);

struct Run {
    seconds: f64,
    first: f64,
    restart: f64,
}

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let crds = bench.crds()?;
    let (grants, mut runs) = (bench.size / 10, Vec::new());
    for _ in 0..bench.runs {
        runs.push(run(bench, &crds, grants).await?);
    }
    let kilobytes = json!(crds).to_string().len() / 1000;
    table.section(format!("{grants} grants of {} CRDs, {kilobytes} kB together", crds.len()), "");
    let runs = Runs(&runs, &[]);
    table.row(runs.row("time to Ready", Unit::Seconds, Goal::None, |it| it.seconds));
    table.row(
        runs.row("peak memory, also through an upgrade", Unit::Megabytes, LIMIT, |it| it.first),
    );
    table.row(runs.row("peak memory after a restart", Unit::Megabytes, LIMIT, |it| it.restart));
    Ok(())
}

/// Half of the grants follow the upgrade, and half hold it as a plan.
async fn run(bench: &Bench, crds: &[Value], grants: usize) -> Result<Run> {
    let (plane, api) = work::cluster().await?;
    let groups: BTreeSet<_> = crds.iter().map(|crd| text(&crd["spec"]["group"])).collect();
    plane
        .install_chart(&format!("--set sharedGroups={{{}}}", Vec::from_iter(groups).join(",")))
        .await?;
    plane.stop_controller_manager();
    work::store(&api, crds.to_vec()).await?;
    let names: Value = crds.iter().map(|crd| crd["metadata"]["name"].clone()).collect();
    api.apply(work::chary_resource("APIExport", "all", json!({"crds": names}))).await?;
    let grant = |index: usize| {
        let policy = ["Always", "Never"][index % 2];
        let spec = json!({"exportRef": {"name": "all"}, "namespaces": ["shop"], "schemaUpdatePolicy": policy});
        work::chary_resource("APIGrant", &format!("consumer-{index}"), spec)
    };
    work::store(&api, (0..grants).map(grant)).await?;

    let (access, log) = (plane.operator_access().await?, plane.dir().join("subject.log"));
    // The safety net would keep a slow run from ever coming to rest.
    let start = || Operator::spawn(&bench.chary, &access, "--schema-sync-interval 1h", &log);
    let peak = |operator: &Operator| anyhow::Ok(megabytes(operator.usage()?.peak_resident_kib));
    let (mut meter, operator) = (Meter::start(&plane)?, start()?);
    operator.ready().await?;
    until_all(&mut meter, &api, |it| has_condition(it, "Ready")).await?;
    let seconds = meter.cost(testbed::OPERATOR_USER).await?.seconds;

    for crd in crds {
        let path = "/spec/versions/0/schema/openAPIV3Schema/description";
        api.patch(address(crd), json!([{"op": "add", "path": path, "value": "upgraded"}])).await?;
    }
    let has_seen_it = |grant: &Value| {
        let held = if grant["spec"]["schemaUpdatePolicy"] == "Never" { crds.len() } else { 0 };
        items(&grant["status"]["plan"]["resources"]).len() == held
    };
    until_all(&mut meter, &api, has_seen_it).await?;
    let first = peak(&operator)?;
    operator.terminate().await;

    // A restart changes no status, so this tells when each grant has had its turn.
    for grant in api.list("APIGrant").await? {
        let request = json!({"metadata": {"annotations": {"chary.dev/reconcile": "restart"}}});
        api.patch(address(&grant), request).await?;
    }
    let operator = start()?;
    until_all(&mut meter, &api, |it| it["status"]["lastHandledReconcile"] == "restart").await?;
    Ok(Run { seconds, first, restart: peak(&operator)? })
}

/// Silence alone proves nothing here: the operator makes no request while it parses a large schema.
async fn until_all(
    meter: &mut Meter<'_>,
    api: &Api,
    is_done: impl Fn(&Value) -> bool,
) -> Result<()> {
    let began = Instant::now();
    loop {
        meter.until_quiet(SETTLED).await?;
        let grants = api.list("APIGrant").await?;
        let Some(late) = grants.iter().find(|it| !is_done(it)) else { return Ok(()) };
        ensure!(
            began.elapsed() < LONGEST_WORK,
            "{} never got there: {:#}",
            address(late),
            late["status"]
        );
    }
}
