//! The targets of the `objects` benchmark as one Bundle.

use std::convert::Infallible;

use anyhow::{Context, Result};
use kube::api::{DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use testbed::Api;

use super::meter::Meter;
use super::objects::{self, Phases, Start};
use super::subject::{Running, Setup, Subject};
use super::{Bench, work};

pub async fn live(bench: &Bench) -> Result<Phases> {
    let (setup, operator, first) = install(bench, |target| target).await?;
    // ConfigMaps only: an edit of a Deployment also changes its health, and so the status.
    let edited = (0..bench.size / 10).map(|edit| edit * 8);
    let drift = objects::drift(&setup, "Bundle", edited).await?;
    operator.terminate().await;
    let (_, restart) = objects::restart_with(&setup, "Bundle", 1).await?;
    Ok(Phases { first, drift, restart, restart_floor: None, idle_requests: None })
}

/// The same Bundle with a readiness probe on each container, so that its rollout does not wait for stable Pods.
pub async fn with_probes(bench: &Bench) -> Result<Start> {
    let probed = |mut target: Value| {
        if let Some(container) = target.pointer_mut("/spec/template/spec/containers/0") {
            container["readinessProbe"] = json!({"tcpSocket": {"port": 8080}});
        }
        target
    };
    Ok(install(bench, probed).await?.2)
}

async fn install(bench: &Bench, edit: fn(Value) -> Value) -> Result<(Setup<'_>, Running, Start)> {
    let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
    push(bench, &setup, (0..bench.size).map(|index| edit(work::target(index, 0)))).await?;

    let mut meter = Meter::start(&setup.plane)?;
    let operator = setup.start("")?;
    tokio::select! {
        ready = meter.until_ready(&setup.api, "Bundle") => ready.with_context(|| operator.last_words())?,
        Err(error) = roll_out(&setup.api) => return Err(error),
    }
    let first = Start::of(&operator, meter.cost(setup.user()).await?, bench.size)?;
    Ok((setup, operator, first))
}

pub async fn push(
    bench: &Bench,
    setup: &Setup<'_>,
    manifests: impl IntoIterator<Item = Value>,
) -> Result<()> {
    let run =
        setup.plane.run(&bench.chary, &format!("bundle push all -n {} -f -", work::NAMESPACE));
    run.stdin(work::file(manifests)?).stdout().await.map(drop)
}

/// Gives each new Deployment the status of one that is rolled out. A Bundle takes no other for healthy.
async fn roll_out(api: &Api) -> Result<Infallible> {
    let available = |deployment: &DynamicObject| {
        let count = &deployment.data["spec"]["replicas"];
        json!({
            "observedGeneration": deployment.metadata.generation,
            "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
        })
    };
    work::answer(api, GroupVersionKind::gvk("apps", "v1", "Deployment"), available).await
}
