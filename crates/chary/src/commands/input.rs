//! The flags that name manifests, and those that `plan` and `apply` share.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use chary_client::Cluster;
use chary_cluster::{DryRuns, KUBECTL};
use chary_plan::{Pattern, SavedPlan};
use chary_tools::bundle;
use chary_tools::manifest::{self, Folders, Manifest};
use chary_tools::plan::{self, Namespace, Options, Purpose};
use chary_tools::registry::{self, Repository, Transport};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::Global;
use crate::terminal::Folding;

#[derive(clap::Args)]
pub(super) struct Planning {
    #[command(flatten)]
    pub change: Change,
    /// The field manager for server-side apply
    #[arg(long, value_name = "NAME", default_value = KUBECTL)]
    field_manager: String,
    /// Ignore changes at and below this path, such as spec.replicas or **.labels.version
    #[arg(long, value_name = "PATH")]
    ignore: Vec<Pattern>,
    /// Skip the dry run, and so admission checks, for resources whose content and field ownership already match
    #[arg(long)]
    quick: bool,
    /// The operator's namespace, which is the default homeNamespace of a ClusterObject
    #[arg(long, value_name = "NAMESPACE", default_value = "chary-system")]
    operator_namespace: String,
    #[command(flatten)]
    pub folding: Folding,
}

impl Planning {
    pub fn options(&self, purpose: Purpose, global: &Global, cluster: &Cluster) -> Options {
        Options {
            purpose,
            field_manager: self.field_manager.clone(),
            namespace: namespace(global, cluster),
            ignore: self.ignore.clone(),
            operator_namespace: self.operator_namespace.clone(),
            dry_runs: if self.quick { DryRuns::WhereNeeded } else { DryRuns::Always },
            replace: self.change.replace.clone(),
        }
    }
}

pub(super) fn namespace(global: &Global, cluster: &Cluster) -> Namespace {
    let default = || Namespace::Default(cluster.default_namespace().into());
    global.namespace.clone().map_or_else(default, Namespace::Required)
}

/// From one revision to the next.
#[derive(clap::Args)]
pub(super) struct Change {
    #[command(flatten)]
    input: Input,
    /// The previous manifests. Resources that are in them but not in the input are planned for deletion
    #[arg(long, value_name = "FILE|DIR")]
    base: Vec<PathBuf>,
    /// Allow this resource to be deleted and recreated if an immutable field changes
    #[arg(long, value_name = "KIND/NAME")]
    pub replace: Vec<String>,
}

impl Change {
    /// The input may be empty only if the base is not.
    pub fn read(&self) -> anyhow::Result<plan::Input> {
        let mut base = Vec::new();
        for path in &self.base {
            base.extend(self.input.read_like(path)?);
        }
        let manifests = if base.is_empty() { self.input.read()? } else { self.input.read_any()? };
        Ok(plan::Input { manifests, base })
    }

    pub fn is_given(&self) -> bool {
        !self.input.files.is_empty() || self.input.kustomize.is_some() || !self.base.is_empty()
    }

    pub fn reads_stdin(&self) -> bool {
        self.input.files.iter().chain(&self.base).any(|path| path.as_os_str() == "-")
    }
}

/// Manifests, as kubectl takes them.
#[derive(clap::Args)]
pub(super) struct Input {
    /// A file or folder of manifests, an artifact as oci://HOST/PATH:TAG, or - for standard input
    #[arg(
        short,
        long = "filename",
        value_name = "FILE|DIR|-",
        required_unless_present = "kustomize"
    )]
    files: Vec<PathBuf>,
    /// Read subfolders too
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A kustomization, built with kubectl or kustomize from the PATH
    #[arg(short, long, value_name = "DIR", conflicts_with_all = ["files", "recursive"])]
    kustomize: Option<PathBuf>,
    /// Connect to the registry without TLS
    #[arg(long)]
    plain_http: bool,
}

impl Input {
    /// Fails if there is nothing in it: an empty pipe usually means that the command before it failed.
    pub fn read(&self) -> anyhow::Result<Vec<Manifest>> {
        let manifests = self.read_any()?;
        ensure!(
            !manifests.is_empty(),
            "the input has no resources; of a folder, only .yaml, .yml and .json files are read, and subfolders only with -R"
        );
        Ok(manifests)
    }

    fn read_any(&self) -> anyhow::Result<Vec<Manifest>> {
        match &self.kustomize {
            Some(folder) => Ok(manifest::kustomize(folder)?),
            None => self.read_paths(&self.files),
        }
    }

    fn read_paths(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Manifest>> {
        let (artifacts, files): (Vec<_>, Vec<_>) =
            paths.iter().partition(|it| it.to_string_lossy().starts_with(registry::SCHEME));
        let mut manifests = manifest::read(&files, self.folders())?;
        for url in artifacts {
            let repository = self.repository(&url.to_string_lossy())?;
            manifests.extend(block_in_place(|| {
                Handle::current().block_on(bundle::pull(&repository, ""))
            })?);
        }
        Ok(manifests)
    }

    pub fn repository(&self, url: &str) -> anyhow::Result<Repository> {
        Ok(Repository::of_user(
            url,
            if self.plain_http { Transport::PlainHttp } else { Transport::Tls },
        )?)
    }

    /// Reads another revision in the same way.
    fn read_like(&self, path: &PathBuf) -> anyhow::Result<Vec<Manifest>> {
        if self.kustomize.is_some() && path.is_dir() {
            Ok(manifest::kustomize(path)?)
        } else {
            self.read_paths(std::slice::from_ref(path))
        }
    }

    fn folders(&self) -> Folders {
        if self.recursive { Folders::Recursive } else { Folders::TopLevel }
    }
}

pub(super) fn read_plan(path: &PathBuf) -> anyhow::Result<SavedPlan> {
    let read = || {
        Ok::<_, anyhow::Error>(SavedPlan::parse(
            chary_client::yaml::decode(&std::fs::read(path)?)?.as_bytes(),
        )?)
    };
    read().with_context(|| format!("cannot use the plan {}", path.display()))
}
