//! Requests and bytes at a usual size and at ten times that, for work that could grow with the square.

use anyhow::{Result, ensure};
use kube::api::GroupVersionKind;
use serde_json::{Value, json};
use testbed::{Api, Handshake, Operator, Relay, Request, address, poll};

use super::meter::{LONGEST_WORK, Meter, SETTLED};
use super::subject::{Setup, Subject};
use super::table::{Goal, Row, Table, Unit};
use super::{Bench, work};

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let size = bench.scaled(10);
    let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
    let _operator = setup.start("")?;
    table.section(format!("{} of each", 10 * size), &size.to_string());
    let mut row = |what: &str, most, usual, chary| {
        table.row(Row {
            what: what.into(),
            unit: Unit::Count,
            chary,
            other: Some(usual),
            goal: Goal::TimesAtMost(most),
        });
    };
    row(
        "Bundles that each prune: reads",
        10.0,
        prunes(&setup, size).await?,
        prunes(&setup, 10 * size).await?,
    );
    row("waves: dry runs", 12.0, waves(&setup, size).await?, waves(&setup, 10 * size).await?);
    row("hooks: dry runs", 12.0, hooks(&setup, size).await?, hooks(&setup, 10 * size).await?);
    row(
        "shared objects with a Secret: kB",
        12.0,
        shared(bench, size).await?,
        shared(bench, 10 * size).await?,
    );
    Ok(())
}

/// How many requests that are `counted` the operator makes for `bundles`.
async fn requests(
    setup: &Setup<'_>,
    bundles: Vec<Value>,
    counted: fn(&Request) -> bool,
) -> Result<f64> {
    let mut meter = Meter::start(&setup.plane)?;
    work::store(&setup.api, bundles).await?;
    meter.until_ready(&setup.api, "Bundle").await?;
    Ok(meter.requests().await?.iter().filter(|it| it.by_operator() && counted(it)).count() as f64)
}

fn config_map(name: String, annotations: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}, "data": {"k": "v"}})
}

fn bundle(name: &str, manifests: Vec<Value>) -> Value {
    work::chary_resource("Bundle", name, json!({"manifests": manifests}))
}

async fn prunes(setup: &Setup<'_>, count: usize) -> Result<f64> {
    let bundles = |revision: u32| {
        let one = |index| {
            let name = format!("pruning-{count}-{index}");
            bundle(
                &name,
                vec![
                    config_map(name.clone(), json!({})),
                    config_map(format!("{name}-{revision}"), json!({})),
                ],
            )
        };
        (0..count).map(one).collect()
    };
    requests(setup, bundles(0), |_| false).await?;
    requests(setup, bundles(1), |it| ["get", "list"].contains(&&*it.verb)).await
}

async fn waves(setup: &Setup<'_>, count: usize) -> Result<f64> {
    let wave = |index: usize| {
        config_map(format!("wave-{count}-{index}"), json!({"chary.dev/wave": index.to_string()}))
    };
    requests(setup, vec![bundle(&format!("waves-{count}"), (0..count).map(wave).collect())], |it| {
        it.dry_run
    })
    .await
}

/// So many Jobs, one after the other, before as many ConfigMaps.
async fn hooks(setup: &Setup<'_>, count: usize) -> Result<f64> {
    let hook_and_target = |index: usize| {
        let (name, pod) = (
            format!("hook-{count}-{index}"),
            json!({"restartPolicy": "Never", "containers": [{"name": "job", "image": "job"}]}),
        );
        let annotations =
            json!({"helm.sh/hook": "pre-install", "helm.sh/hook-weight": index.to_string()});
        let metadata = json!({"name": name, "annotations": annotations});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}});
        [job, config_map(name, json!({"chary.dev/wave": "1"}))]
    };
    let bundles =
        vec![bundle(&format!("hooks-{count}"), (0..count).flat_map(hook_and_target).collect())];
    let complete = |_: &_| {
        let (now, conditions) = (
            "2030-01-01T00:00:00Z",
            ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"})),
        );
        json!({"startTime": now, "completionTime": now, "conditions": conditions})
    };
    tokio::select! {
        count = requests(setup, bundles, |it| it.dry_run) => count,
        Err(error) = work::answer(&setup.api, GroupVersionKind::gvk("batch", "v1", "Job"), complete) => Err(error),
    }
}

/// The kilobytes that the provider's API server sends to both operators, while so many objects go up with a Secret each.
async fn shared(bench: &Bench, count: usize) -> Result<f64> {
    let ((provider, theirs), (consumer, ours)) = (work::cluster().await?, work::cluster().await?);
    let relay = Relay::start(
        provider.admin().server.trim_start_matches("https://").parse()?,
        Handshake::None,
    )?;
    let (server, mut operators) = (format!("https://{}", relay.address()), Vec::new());
    for (plane, by_relay) in [(&provider, true), (&consumer, false)] {
        plane.install_chart("--set sharedGroups={example.com}").await?;
        let access = plane.operator_access().await?;
        let access = if by_relay { access.at_server(&server) } else { access };
        operators.push(Operator::spawn(
            &bench.chary,
            &access,
            "",
            &plane.dir().join("subject.log"),
        )?);
    }
    theirs.apply(OFFER).await?;
    theirs.wait("APIGrant/shop", "UpToDate").await?;
    ours.apply(provider.run(&bench.chary, &format!("bind shop --server {server}")).stdout().await?)
        .await?;
    until_synced(&ours, 0).await?;
    let mut meter = Meter::start(&provider)?;
    meter.until_quiet(SETTLED / 2).await?;

    let before = relay.bytes_received();
    let pair = |index| {
        let name = format!("login-{index}");
        let password: String = std::iter::repeat_with(fastrand::alphanumeric).take(4000).collect();
        let mut secret = work::secret(&name, json!({"password": password}));
        secret["metadata"]["labels"] = json!({"chary.dev/share": "shop"});
        [
            secret,
            json!({"apiVersion": "example.com/v1", "kind": "Issuer", "metadata": {"name": name}, "spec": {"secret": name}}),
        ]
    };
    work::store(&ours, (0..count).flat_map(pair)).await?;
    until_synced(&ours, count).await?;
    meter.until_quiet(SETTLED / 2).await?;
    Ok(((relay.bytes_received() - before) / 1000) as f64)
}

async fn until_synced(consumer: &Api, count: usize) -> Result<()> {
    let binding = consumer.wait("APIBinding/shop", "Ready").await?;
    poll(LONGEST_WORK / 30, async || {
        let status = consumer.get(address(&binding)).await?["status"].take();
        ensure!(status["objects"]["synced"].as_u64().unwrap_or(0) == count as u64, "{status:#}");
        Ok(())
    })
    .await
}

const OFFER: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: issuers.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Issuer, plural: issuers}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {secret: {type: string}}}}}}
---
apiVersion: chary.dev/v1alpha1
kind: APIExport
metadata: {name: issuers}
spec: {crds: [issuers.example.com], related: [{kind: Secret, namePath: spec.secret, direction: Up}]}
---
apiVersion: chary.dev/v1alpha1
kind: APIGrant
metadata: {name: shop}
spec: {exportRef: {name: issuers}, namespaces: [bench]}
";
