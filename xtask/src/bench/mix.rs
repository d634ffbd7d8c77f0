//! A seeded mix of large, dense and hostile input from several tenants, under a cap on the operator's memory.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use testbed::hostile::{ANSWERS, HostileServer};
use testbed::{Api, PATIENCE, address, condition, has_condition, poll};

use super::memory::LIMIT;
use super::meter::{LONGEST_WORK, SETTLED};
use super::subject::{ACCOUNT, Running, Setup, Subject};
use super::table::{Goal, Row, Table, Unit, percentile};
use super::{Bench, work};

const TENANTS: usize = 4;
const FREE_FORM: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boards.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Board, plural: boards}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
";

/// What a tenant can do to fill the operator's memory.
#[derive(Clone, Copy, Debug)]
enum Input {
    /// A revision of 46 MB whose names all change, so that its plan also has as many deletes.
    Renamed,
    /// Revisions that do not compress.
    Binary,
    /// Empty manifests, whose targets somebody else has filled.
    LargeTargets,
    /// Objects whose spec is long.
    LongSpecs,
    /// An Object whose manifest is many small maps, and one that observes such a resource.
    Dense,
    /// Objects whose kubeconfig leads to a hostile server.
    Hostile,
}

const INPUTS: [Input; 6] = [
    Input::Renamed,
    Input::Binary,
    Input::LargeTargets,
    Input::LongSpecs,
    Input::Dense,
    Input::Hostile,
];

struct Mix<'a> {
    bench: &'a Bench,
    setup: Setup<'a>,
    hostile: HostileServer,
}

pub async fn measure(bench: &Bench, table: &mut Table) -> Result<()> {
    let seed = std::env::var("CHARY_SEED").ok().and_then(|it| it.parse().ok()).unwrap_or(1);
    let setup = Setup::new(Subject::Chary(&bench.chary)).await?;
    let mix = Mix { bench, hostile: HostileServer::start(setup.plane.admin()).await?, setup };
    mix.setup.api.apply(FREE_FORM).await?;
    let small = config_map("small", "as it should be".into());
    mix.setup
        .api
        .apply(work::chary_resource("Bundle", "small", json!({"manifests": [small]})))
        .await?;

    // All is stored first, so that it meets the operator at once. The second revisions come after that.
    let (mut rng, mut placed) = (Rng::with_seed(seed), Vec::new());
    for input in INPUTS.into_iter().cycle().take(2 * INPUTS.len()) {
        placed.push((input, rng.usize(..TENANTS), rng.u64(..)));
    }
    let (mut peak, mut repairs) = (0.0_f64, Vec::new());
    for revision in [Some(0), Some(1), None] {
        for (index, (input, tenant, seed)) in placed.iter().enumerate() {
            if let Some(revision) = revision {
                mix.store(
                    *input,
                    *tenant,
                    &format!("input-{index}"),
                    revision,
                    Rng::with_seed(seed ^ revision),
                )
                .await?;
            }
        }
        let operator = mix.setup.start(&format!("--memory-limit={LIMIT}"))?;
        operator.cap_memory(LIMIT as u64)?;
        repairs.extend(
            mix.until_settled(&operator)
                .await
                .with_context(|| format!("seed {seed}: {}", operator.last_words()))?,
        );
        peak = peak.max(operator.peak_megabytes()?);
    }
    let all = mix.resources().await?;
    let count = |wanted: &str| all.iter().filter(|it| has_condition(it, wanted)).count() as f64;
    let row =
        |what: &str, unit, chary, goal| Row { what: what.into(), unit, chary, other: None, goal };
    table.section(
        format!(
            "{} large, dense and hostile resources of {TENANTS} tenants, under a cap of 512Mi",
            all.len()
        ),
        "",
    );
    table.row(row("peak memory", Unit::Megabytes, peak, Goal::AtMost(LIMIT as f64 / 1e6)));
    table.row(row("resources that are Ready", Unit::Count, count("Ready"), Goal::None));
    table.row(row(
        "resources that are stalled as too large",
        Unit::Count,
        count("Stalled=True/Unsupported"),
        Goal::None,
    ));
    table.row(row(
        "the slowest repair of another tenant's meanwhile",
        Unit::Seconds,
        percentile(repairs, 1.0),
        Goal::None,
    ));
    Ok(())
}

fn config_map(name: &str, text: String) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": text}})
}

impl Mix<'_> {
    async fn store(
        &self,
        input: Input,
        tenant: usize,
        name: &str,
        revision: u64,
        mut rng: Rng,
    ) -> Result<()> {
        let api = self.setup.api.in_namespace(&format!("tenant-{tenant}"));
        api.apply(work::namespace(&api.access().namespace)).await?;
        api.apply(ACCOUNT).await?;
        let each = |real| (0..self.bench.scaled(real)).map(|index| format!("{name}-{index}"));
        let object = |name: &str, spec| work::chary_resource("Object", name, spec);
        match input {
            Input::Renamed => {
                let text: String = (0..5000)
                    .map(|line| format!("line {line:6} of revision {revision} of a script\n"))
                    .collect();
                let count = rng.usize(150..=230);
                self.push(
                    &api,
                    name,
                    each(count)
                        .map(|it| config_map(&format!("{it}-{revision}"), text.clone()))
                        .collect(),
                )
                .await
            }
            Input::Binary => {
                for name in each(12) {
                    let mut part = |part| {
                        config_map(
                            &format!("{name}-{part}"),
                            std::iter::repeat_with(|| rng.alphanumeric()).take(900_000).collect(),
                        )
                    };
                    self.push(&api, &name, (0..4).map(&mut part).collect()).await?;
                }
                Ok(())
            }
            Input::LargeTargets => {
                if revision > 0 {
                    work::store(
                        &api,
                        each(rng.usize(40..=90)).map(|it| config_map(&it, "x".repeat(900_000))),
                    )
                    .await?;
                }
                let empty = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"revision": revision.to_string()}}});
                self.push(&api, name, each(90).map(empty).collect()).await
            }
            Input::LongSpecs => {
                let spec = |name: &str| json!({"manifest": config_map(name, revision.to_string().repeat(900_000))});
                work::store(&api, each(40).map(|it| object(&it, spec(&it)))).await
            }
            Input::Dense => {
                let mut board = |name: &str| {
                    let panels = vec![
                        json!({"a": revision});
                        self.bench.scaled(rng.usize(20_000..=170_000))
                    ];
                    json!({"apiVersion": "example.com/v1", "kind": "Board", "metadata": {"name": name}, "panels": panels})
                };
                let (observed, mut named) = (format!("{name}-observed"), board(name));
                api.apply(object(name, json!({"manifest": named}))).await?;
                api.apply(board(&observed)).await?;
                named = json!({"apiVersion": named["apiVersion"], "kind": named["kind"]});
                Ok(api
                    .apply(object(&observed, json!({"mode": "Observe", "manifest": named})))
                    .await
                    .map(drop)?)
            }
            Input::Hostile => {
                api.apply(work::secret(
                    "hostile",
                    json!({"kubeconfig": self.hostile.access.kubeconfig()}),
                ))
                .await?;
                let asking = |answer| {
                    let manifest = config_map(answer, revision.to_string());
                    object(
                        &format!("{name}-{answer}"),
                        json!({"mode": "Observe", "kubeconfigSecretRef": {"name": "hostile"}, "manifest": manifest}),
                    )
                };
                work::store(&api, ANSWERS.map(asking)).await
            }
        }
    }

    async fn push(&self, api: &Api, name: &str, manifests: Vec<Value>) -> Result<()> {
        let run = self.setup.plane.run(
            &self.bench.chary,
            &format!("bundle push {name} -n {} -f -", api.access().namespace),
        );
        run.stdin(json!({"apiVersion": "v1", "kind": "List", "items": manifests}))
            .stdout()
            .await
            .map(drop)
    }

    /// As metadata and status, since the specs are long.
    async fn resources(&self) -> Result<Vec<Value>> {
        let everywhere = self.setup.api.in_namespace("");
        let mut all = [everywhere.list("Bundle").await?, everywhere.list("Object").await?].concat();
        all.iter_mut().for_each(|it| drop(it["spec"].take()));
        Ok(all)
    }

    /// Waits until each resource has a verdict, and returns the seconds that each repair took meanwhile.
    async fn until_settled(&self, operator: &Running) -> Result<Vec<f64>> {
        let (api, began, mut repairs) = (&self.setup.api, Instant::now(), Vec::new());
        api.settle("Bundle/small").await?;
        loop {
            let edited = Instant::now();
            api.patch("ConfigMap/small", json!({"data": {"text": "drifted"}})).await?;
            poll(PATIENCE, async || {
                ensure!(
                    api.get("ConfigMap/small").await?["data"]["text"] != "drifted",
                    "it is not repaired"
                );
                Ok(())
            })
            .await?;
            repairs.push(edited.elapsed().as_secs_f64());
            // Chary backs off from repairs that follow each other within ten seconds.
            tokio::time::sleep(if self.bench.is_smoke() { SETTLED } else { 6 * SETTLED }).await;
            let has_verdict = |it: &Value| {
                has_condition(it, "Ready")
                    || has_condition(it, "Stalled")
                    || condition(it, "Ready")["reason"] == "TooLarge"
            };
            let all = self.resources().await?;
            ensure!(
                operator.status().is_none(),
                "the operator has ended with {:?}",
                operator.status()
            );
            let Some(late) = all.iter().find(|it| !has_verdict(it)) else { return Ok(repairs) };
            ensure!(
                began.elapsed() < LONGEST_WORK / 12,
                "{} has no verdict: {:#}",
                address(late),
                late["status"]["conditions"]
            );
        }
    }
}
