//! `chary adopt`: Objects for what already runs.

use std::process::ExitCode;

use chary_tools::adopt::{SecretData, Selection, adopt};

use crate::{Global, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The resources to adopt, as KIND/NAME. With -l, the kinds to search
    #[arg(
        value_name = "KIND/NAME",
        value_delimiter = ',',
        required_unless_present = "helm_release"
    )]
    resources: Vec<String>,
    /// Adopt the resources of the given kinds that match this label selector
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Adopt every resource that this Helm release installed
    #[arg(long, value_name = "NAME", conflicts_with_all = ["resources", "selector"])]
    helm_release: Option<String>,
    /// The ServiceAccount to act as [default: chary-manager]
    #[arg(long, value_name = "NAME")]
    pub(super) service_account: Option<String>,
}

impl Args {
    pub(super) fn selection(&self) -> Selection {
        match (self.helm_release.clone(), self.selector.clone()) {
            (Some(release), _) => Selection::HelmRelease(release),
            (None, Some(selector)) => {
                Selection::Labelled { kinds: self.resources.clone(), selector }
            }
            (None, None) => Selection::Named(self.resources.clone()),
        }
    }
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<ExitCode> {
    let selection = args.selection();
    let cluster = global.connect().await?;
    let (namespace, account) = (global.namespace(&cluster), args.service_account.as_deref());
    terminal::print_generated(
        &adopt(&cluster, &selection, namespace, account, SecretData::LeftOut).await?,
    )
}
