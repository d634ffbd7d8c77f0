//! `chary schema check`: what a change to CRDs would break.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use chary_client::Cluster;
use chary_cluster::{Among, ReadOnlyCluster};
use chary_plan::schema::Review;
use chary_plan::{Ref, render};
use chary_tools::manifest::{self, Folders};
use serde_json::Value;

use crate::Global;
use crate::terminal::{self, View};

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "CustomResourceDefinition";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Compare new CRDs with old ones or the cluster's, and classify each change: safe, rejectsWrites, losesData or
    /// unknown
    #[command(
        override_usage = "chary schema check [OPTIONS] OLD NEW\n       chary schema check [OPTIONS] -f NEW",
        after_help = "Exits with 0 if every change is safe, 1 if one is not, and 2 for an error."
    )]
    Check(Check),
}

#[derive(clap::Args)]
struct Check {
    /// The old CRDs: a file, a folder, or - for standard input. Other kinds of resource are ignored
    #[arg(required_unless_present = "files", conflicts_with = "files")]
    old: Option<PathBuf>,
    /// The new CRDs
    #[arg(required_unless_present = "files")]
    new: Option<PathBuf>,
    /// The new CRDs, to compare with the CRDs in the cluster
    #[arg(short, long = "filename", value_name = "NEW")]
    files: Vec<PathBuf>,
    /// Objects to check each change against, instead of the cluster's objects: a file or a folder
    #[arg(long, value_name = "FILE|DIR")]
    objects: Vec<PathBuf>,
    /// Read subfolders too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: View,
}

type Crds = BTreeMap<String, Value>;

pub async fn run(
    Args { command: Command::Check(args) }: Args,
    global: &Global,
) -> anyhow::Result<ExitCode> {
    let folders = if args.recursive { Folders::Recursive } else { Folders::TopLevel };
    let inputs = args.old.iter().chain(&args.new).chain(&args.files).chain(&args.objects);
    ensure!(
        inputs.filter(|it| *it == Path::new("-")).count() < 2,
        "only one of OLD and NEW can be standard input, or else --objects"
    );
    let (old, new, cluster) = match args.old.zip(args.new) {
        Some((old, new)) => (read(&[old], folders)?, read(&[new], folders)?, None),
        None => {
            let (new, cluster) = (read(&args.files, folders)?, global.connect().await?);
            (installed(&cluster, &new).await?, new, Some(ReadOnlyCluster::from(&cluster)))
        }
    };
    let objects =
        (!args.objects.is_empty()).then(|| read_objects(&args.objects, folders)).transpose()?;
    let mut findings = Vec::new();
    for (crd, impact) in Review::changes(&old, &new) {
        findings.extend(match (&objects, &cluster) {
            (Some(objects), _) => impact.against(crd, objects),
            (None, Some(cluster)) => cluster.count_affected(crd, impact, Among::All).await,
            (None, None) => impact.findings(),
        });
    }
    let review = Review::new(findings);
    match args.output {
        View::Text => terminal::print(&review.text())?,
        View::Markdown => terminal::print_raw(review.markdown().as_bytes())?,
        View::Html => terminal::print_raw(review.html().as_bytes())?,
        View::Json => terminal::print_raw(render::json(&review)?.as_bytes())?,
    }
    Ok(u8::from(!review.is_safe()).into())
}

fn read(paths: &[PathBuf], folders: Folders) -> anyhow::Result<Crds> {
    let mut crds = Crds::new();
    for crd in manifest::read(paths, folders)?.into_iter().filter(|found| found.kind() == KIND) {
        let origin = &crd.origin;
        crd.warnings
            .iter()
            .for_each(|warning| terminal::remark(&format!("warning: {origin}: {warning}")));
        ensure!(
            crd.api_version() == API_VERSION,
            "{origin}: only CRDs of {API_VERSION} can be checked"
        );
        let name = crd
            .name()
            .with_context(|| format!("{origin}: the CRD has no metadata.name"))?
            .to_owned();
        ensure!(
            crd.value["spec"]["versions"][0].is_object(),
            "{origin}: the CRD {name} has no spec.versions"
        );
        let differs = crds.get(&name).is_some_and(|first| *first != crd.value);
        ensure!(!differs, "{origin}: the CRD {name} is there twice, and the two differ; keep one");
        crds.insert(name, crd.value);
    }
    // An empty side would make every change look like a new CRD, and pass.
    let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    ensure!(!crds.is_empty(), "there is no {KIND} in {}", names.join(", "));
    Ok(crds)
}

fn read_objects(paths: &[PathBuf], folders: Folders) -> anyhow::Result<Vec<Value>> {
    let objects: Vec<_> = manifest::read(paths, folders)?.into_iter().map(|it| it.value).collect();
    // Without objects every change would seem to touch none.
    ensure!(!objects.is_empty(), "--objects has no resources");
    Ok(objects)
}

async fn installed(cluster: &Cluster, wanted: &Crds) -> anyhow::Result<Crds> {
    let mut crds = Crds::new();
    for name in wanted.keys() {
        let crd = cluster.get(&Ref::new(API_VERSION, KIND, None, name)).await?;
        crds.extend(crd.map(|crd| (name.clone(), crd)));
    }
    Ok(crds)
}
