//! The tool that installed a target, and could still delete it.

use chary_plan::{Managers, Ref};
use serde_json::Value;

use crate::engine::{Truth, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PreviousOwner {
    Helm { release: String, namespace: String },
    Flux,
    ArgoCd,
    Crossplane { object: String },
}

impl PreviousOwner {
    /// By the marks that it left. Flux and Argo CD come first, since they may drive Helm.
    pub fn of(object: &Value) -> Option<Self> {
        let label = |key| object["metadata"]["labels"][key].as_str();
        let annotation = |key| object["metadata"]["annotations"][key].as_str();
        if label("kustomize.toolkit.fluxcd.io/name")
            .or(label("helm.toolkit.fluxcd.io/name"))
            .is_some()
        {
            return Some(Self::Flux);
        }
        if annotation("argocd.argoproj.io/tracking-id")
            .or(label("argocd.argoproj.io/instance"))
            .is_some()
        {
            return Some(Self::ArgoCd);
        }
        if let Some(release) = annotation("meta.helm.sh/release-name") {
            let namespace = annotation("meta.helm.sh/release-namespace").unwrap_or_default();
            return Some(Self::Helm { release: release.into(), namespace: namespace.into() });
        }
        let crossplane = |entry: &chary_plan::Manager| {
            entry.name.strip_prefix("provider-kubernetes/").map(Into::into)
        };
        Managers::of(object).0.iter().find_map(crossplane).map(|object| Self::Crossplane { object })
    }

    pub(super) fn verdict(&self, target: &Ref) -> Verdict {
        let (reason, danger) = match self {
            Self::Helm { release, .. } => ("Helm", format!("`helm uninstall {release}`")),
            Self::Flux => ("Flux", "a Flux prune".into()),
            Self::ArgoCd => ("ArgoCD", "an Argo CD prune".into()),
            Self::Crossplane { object } => {
                ("Crossplane", format!("deleting the Crossplane Object {object}"))
            }
        };
        let message = format!(
            "{danger} could still delete {target}; `chary adopt` prints the steps that retire that owner safely"
        );
        Verdict::new("PreviousOwner", Truth::True, reason, message)
    }
}
