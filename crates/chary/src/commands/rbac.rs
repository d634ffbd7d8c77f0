//! `chary rbac`: the rights that Objects, a Bundle or `apply` need.

use std::process::ExitCode;

use anyhow::ensure;
use chary_tools::DefaultNamespaces;
use chary_tools::bundle::{self, BundleClient};
use chary_tools::plan::Input;
use chary_tools::rbac::{Options, Purpose, Reach, for_bundle, for_command, for_pipeline, rbac};

use super::chart::ChartFlags;
use super::input::{Change, namespace};
use crate::{Global, terminal};

#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.required_unless_present("bundle")))]
#[command(mut_arg("chart", |chart| chart.requires("bundle")))]
pub struct Args {
    #[command(flatten)]
    change: Change,
    /// Print the ServiceAccount and roles to run `chary apply` on this input, or `chary plan` with --observe
    #[arg(long)]
    apply: bool,
    /// Print the roles that this Bundle needs for its stored revisions, and for the input if given
    #[arg(long, value_name = "NAME", conflicts_with = "apply")]
    bundle: Option<String>,
    /// Print the ServiceAccount for a pipeline that can plan, push and roll back the Bundle, and write nothing else
    #[arg(long, requires = "bundle", conflicts_with = "observe")]
    pipeline: bool,
    /// Grant each permission on all objects of a kind in the namespace, so that a new name needs no new role
    #[arg(long)]
    by_kind: bool,
    /// Grant only the permissions needed to observe, and print the admission policy that allows only dry runs
    #[arg(long)]
    observe: bool,
    /// Also grant `list` on Pods in each workload's namespace, so that Chary can report why a rollout is stuck and a
    /// failed hook's exit code
    #[arg(long)]
    pods: bool,
    /// The suffix of the role names. Reuse it to replace the same roles later [default: a hash of their resources]
    #[arg(long)]
    name: Option<String>,
    /// The operator's namespace, which is the default homeNamespace of a ClusterObject
    #[arg(long, value_name = "NAMESPACE", default_value = "chary-system")]
    operator_namespace: String,
    #[command(flatten)]
    chart: ChartFlags,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let input = if args.change.is_given() { args.change.read()? } else { Input::default() };
    let replace = &args.change.replace;
    ensure!(
        args.apply || (input.base.is_empty() && replace.is_empty()),
        "--base and --replace are about `chary apply`; add --apply"
    );
    let cluster = global.connect().await?;
    let options = Options {
        purpose: if args.observe { Purpose::Observe } else { Purpose::Manage },
        namespaces: DefaultNamespaces {
            of_objects: global.namespace(&cluster),
            of_cluster_objects: &args.operator_namespace,
        },
        label: args.name.as_deref(),
        reach: if args.by_kind { Reach::ByKind } else { Reach::Named },
        pods: args.pods,
        reads_classes: args.apply && !args.observe,
    };
    let generated = if let Some(name) = &args.bundle {
        let bundle = BundleClient::new(&cluster, global.namespace(&cluster), name)?;
        let manifests =
            (!input.manifests.is_empty()).then_some(bundle::Input::Manifests(input.manifests));
        let input = args.chart.input(global)?.or(manifests);
        match args.pipeline {
            true => for_pipeline(&cluster, &bundle, input, options).await?,
            false => for_bundle(&cluster, &bundle, input, &options).await?,
        }
    } else if args.apply {
        for_command(&cluster, input, replace, &namespace(global, &cluster), &options).await?
    } else {
        rbac(&cluster, &input.manifests, &options).await?
    };
    terminal::print_generated(&generated)
}
