//! What unrelated Secrets cost an operator whose targets are Secrets in the same namespace.

use anyhow::Result;
use serde_json::json;

use super::subject::{Setup, Subject};
use super::table::{Goal, Runs, Table, Unit};
use super::{Bench, objects, work};

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let (mut with, mut without) = (Vec::new(), Vec::new());
    for _ in 0..bench.runs {
        without.push(peak_megabytes(bench, 0).await?);
        with.push(peak_megabytes(bench, 5 * bench.size).await?);
    }
    let work = format!("{} unrelated Secrets of 50 kB", 5 * bench.size);
    table.section(work, "Chary without them");
    let goal = Goal::AboveByUnder(10.0);
    table.row(Runs(&with, &without).row("peak memory", Unit::Megabytes, goal, |peak| *peak));
    Ok(())
}

/// Half of the Secrets are there when the operator starts, half arrive under its watch, and then it restarts.
async fn peak_megabytes(bench: &Bench, unrelated: usize) -> Result<f64> {
    let (setup, size) = (Setup::new(Subject::Chary(&bench.chary)).await?, bench.size / 2);
    let target = |index| work::secret(&format!("target-{index}"), json!({"password": "hunter2"}));
    let other =
        |index| work::secret(&format!("other-{index}"), json!({"blob": "x".repeat(50_000)}));
    work::store(&setup.api, (0..size).map(|index| setup.object(target(index)))).await?;

    work::store(&setup.api, (0..unrelated / 2).map(other)).await?;
    let (operator, _) = objects::start(&setup, size).await?;
    work::store(&setup.api, (unrelated / 2..unrelated).map(other)).await?;
    let first = operator.peak_megabytes()?;
    operator.terminate().await;
    Ok(objects::restart(&setup, size).await?.1.peak_megabytes.max(first))
}
