//! `chary schema check` against listing the objects that it counts.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Scratch, address};

use super::meter::{Meter, SETTLED, time};
use super::table::{Goal, Runs, Table, Unit};
use super::{Bench, work};

const FIELDS: usize = 20;

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let ((plane, api), files, size) =
        (work::cluster().await?, Scratch::new("bench")?, 10 * bench.size);
    plane.stop_controller_manager();
    api.wait(
        address(&api.apply(definition(json!({"type": "integer"}), FIELDS)).await?),
        "Established",
    )
    .await?;
    work::store(&api, (0..size).map(object)).await?;
    let rules = json!([{"rule": "self % 2 == 0"}]);
    let narrower = json!({"type": "integer", "minimum": 1, "x-kubernetes-validations": rules});
    files.write("new.json", definition(narrower, FIELDS - 1).to_string())?;
    Meter::start(&plane)?.until_quiet(SETTLED).await?;

    let check = |flags: &str| {
        plane.run(&bench.chary, &format!("schema check -f new.json {flags}")).dir(files.path())
    };
    let said: Value = serde_json::from_str(&check("-o json").output().await?.stdout)?;
    let mut counts: Vec<_> = said["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| it["affected"]["count"].as_u64())
        .collect();
    counts.sort();
    ensure!(
        counts == [1, size / 2, size].map(|it| Some(it as u64)),
        "`schema check` counted {counts:?}"
    );

    let list = || plane.kubectl("get --raw /apis/bench.example.com/v1/databases");
    let (mut checks, mut lists) = (Vec::new(), Vec::new());
    for _ in 0..3 * bench.runs {
        checks.push(time(&plane, [check("")], 1).await?);
        lists.push(time(&plane, [list()?], 0).await?);
    }
    let runs = Runs(&checks, &lists);
    table.section(format!("`schema check`, {size} stored objects"), "listing them");
    table.row(runs.row("time", Unit::Seconds, Goal::TimesAtMost(2.0), |it| it.seconds));
    table.row(runs.row("API server's CPU", Unit::Seconds, Goal::None, |it| it.server_cpu_seconds));
    Ok(())
}

fn definition(size: Value, fields: usize) -> Value {
    let mut spec: Value =
        (0..fields).map(|it| (format!("option{it}"), json!({"type": "string"}))).collect();
    spec["size"] = size;
    let root =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "databases.bench.example.com"},
        "spec": {
            "group": "bench.example.com", "scope": "Namespaced", "names": {"kind": "Database", "plural": "databases"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": root}}],
        },
    })
}

fn object(index: usize) -> Value {
    let mut spec: Value =
        (0..FIELDS).map(|it| (format!("option{it}"), format!("value {it} of {index}"))).collect();
    spec["size"] = index.into();
    let metadata = json!({"name": format!("database-{index}"), "namespace": work::NAMESPACE});
    json!({"apiVersion": "bench.example.com/v1", "kind": "Database", "metadata": metadata, "spec": spec})
}
