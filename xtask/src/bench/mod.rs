//! Benchmarks. `docs/design/performance.md` has the method and the results.

mod applications;
mod apply;
mod bundle;
mod counts;
mod curl;
mod features;
mod gateways;
mod grants;
mod growth;
mod large;
mod memory;
mod meter;
mod mix;
mod objects;
mod plan;
mod schema;
mod secrets;
mod shapes;
mod subject;
mod table;
mod work;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use testbed::Manifest;

use self::subject::Peer;
use self::table::Table;

#[derive(clap::Args)]
pub struct Options {
    /// Run only these [default: all but `large`]
    #[arg(value_enum)]
    suites: Vec<Suite>,
    /// The binary of Chary [default: a new release build]
    #[arg(long, value_name = "FILE")]
    chary: Option<PathBuf>,
    /// The binary of Crossplane's provider-kubernetes. Without it, the operator is measured alone
    #[arg(long, value_name = "FILE", requires = "provider_crds")]
    provider: Option<PathBuf>,
    /// The folder of its CRDs
    #[arg(long, value_name = "DIR", requires = "provider")]
    provider_crds: Option<PathBuf>,
    /// A folder with Flux's `source-controller` and `kustomize-controller`, and their CRDs as `crds.yaml`
    #[arg(long, value_name = "DIR")]
    flux: Option<PathBuf>,
    /// A folder with `argocd`, `redis-server` and Argo CD's `core-install.yaml`
    #[arg(long, value_name = "DIR")]
    argo_cd: Option<PathBuf>,
    /// The binary of Carvel's kapp, for `apply --quick` to be compared with
    #[arg(long, value_name = "FILE")]
    kapp: Option<PathBuf>,
    /// A YAML file of CRDs for `grants`, `crds` and `memory`, in place of made-up ones
    #[arg(long, value_name = "FILE")]
    crds: Option<PathBuf>,
    /// How many runs each median is taken from. `plan` and `apply` get three times as many, and each run as many restarts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Only see that the benchmarks work: a debug build, one run, and a fiftieth of the work
    #[arg(long, conflicts_with = "runs")]
    smoke: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Suite {
    Plan,
    Apply,
    /// `schema check`, with stored objects to count
    Schema,
    /// Also as one Bundle
    Objects,
    /// Ten times as many Objects
    Scale,
    /// A hundred times as many
    Large,
    /// 300 applications, beside Flux and Argo CD
    Applications,
    /// 5,000 applications
    Fleet,
    /// A commit to a source that 300 Bundles follow
    Source,
    /// Prunes, waves, hooks and shared Secrets, at ten times the size
    Counts,
    /// Large, dense and hostile input from several tenants, under a cap on memory
    Mix,
    /// Objects that hold CRDs
    Crds,
    /// The largest Bundles
    Memory,
    /// Objects that depend on each other
    Chain,
    /// Objects in many namespaces, under narrow rights
    Namespaces,
    /// Each command and kind, at ten times the size
    Growth,
    /// Charts, hooks, losses, affected objects, policies and sources, at ten times the size
    Features,
    Secrets,
    Subscriptions,
    Webhook,
    Grants,
}

/// What every benchmark needs.
struct Bench {
    chary: PathBuf,
    peer: Option<Peer>,
    flux: Option<PathBuf>,
    argo_cd: Option<PathBuf>,
    kapp: Option<PathBuf>,
    crds: Option<PathBuf>,
    runs: usize,
    /// 1,000 in a real run. Every size is a multiple of it.
    size: usize,
    /// How long an idle operator is watched.
    patience: Duration,
}

pub async fn run(options: Options) -> Result<()> {
    // The harness shares the cores with what it measures, so it must be a release build too.
    if cfg!(debug_assertions) && !options.smoke && options.chary.is_none() {
        let mut again = crate::cargo::command();
        again.args(["run", "--release", "--bin", "xtask", "--"]).args(std::env::args_os().skip(1));
        ensure!(again.status()?.success(), "the benchmarks failed");
        return Ok(());
    }
    let peer = options.provider.zip(options.provider_crds);
    let isolated = |name, folder: Option<PathBuf>| {
        folder
            .map(|it| subject::ensure_loopback_alone(name).and_then(|()| Ok(it.canonicalize()?)))
            .transpose()
    };
    let bench = Bench {
        flux: isolated("Flux", options.flux)?,
        argo_cd: isolated("Argo CD", options.argo_cd)?,
        peer: peer.map(|(binary, crds)| Peer::new(&binary, &crds)).transpose()?,
        kapp: options.kapp.map(std::path::absolute).transpose()?,
        crds: options.crds,
        chary: options.chary.map_or_else(crate::cargo::build_chary, |it| Ok(it.canonicalize()?))?,
        runs: if options.smoke { 1 } else { options.runs.into() },
        size: if options.smoke { 20 } else { 1000 },
        patience: Duration::from_secs(if options.smoke { 1 } else { 30 }),
    };
    let wants = |suite: &&Suite| match options.suites[..] {
        [] => options.smoke || **suite != Suite::Large,
        _ => options.suites.contains(suite),
    };
    let suites = stream::iter(Suite::value_variants().iter().filter(wants));
    // A smoke run mostly waits, and its figures mean nothing.
    let at_once = if options.smoke { 3 } else { 1 };
    let tables = suites.map(|suite| suite.measure(&bench)).buffer_unordered(at_once);
    print!("{}", tables.try_collect::<Table>().await?);
    Ok(())
}

impl Suite {
    async fn measure(self, bench: &Bench) -> Result<Table> {
        let mut table = Table::default();
        match self {
            Self::Plan => plan::measure(bench, &mut table).await,
            Self::Apply => apply::measure(bench, &mut table).await,
            Self::Schema => schema::measure(bench, &mut table).await,
            Self::Objects => objects::measure(bench, &mut table).await,
            Self::Scale => objects::measure_tenfold(bench, &mut table).await,
            Self::Large => large::measure(bench, &mut table).await,
            Self::Applications => applications::measure(bench, &mut table).await,
            Self::Fleet => applications::fleet::measure(bench, &mut table).await,
            Self::Source => applications::source::measure(bench, &mut table).await,
            Self::Counts => counts::measure(bench, &mut table).await,
            Self::Mix => mix::measure(bench, &mut table).await,
            Self::Crds => shapes::crds(bench, &mut table).await,
            Self::Memory => memory::measure(bench, &mut table).await,
            Self::Chain => shapes::chain(bench, &mut table).await,
            Self::Namespaces => shapes::namespaces(bench, &mut table).await,
            Self::Growth => growth::measure(bench, &mut table).await,
            Self::Features => features::measure(bench, &mut table).await,
            Self::Secrets => secrets::measure(bench, &mut table).await,
            Self::Subscriptions => gateways::subscriptions(bench, &mut table).await,
            Self::Webhook => gateways::webhook(bench, &mut table).await,
            Self::Grants => grants::measure(bench, &mut table).await,
        }?;
        Ok(table)
    }
}

impl Bench {
    /// The size that is `real` in a real run.
    fn scaled(&self, real: usize) -> usize {
        (real * self.size).div_ceil(1000)
    }

    fn is_smoke(&self) -> bool {
        self.size < 1000
    }

    fn crds(&self) -> Result<Vec<Value>> {
        let Some(file) = &self.crds else { return Ok((0..3).map(work::large_crd).collect()) };
        let text = std::fs::read_to_string(file);
        text.with_context(|| format!("cannot read {}", file.display()))?.documents("")
    }
}
