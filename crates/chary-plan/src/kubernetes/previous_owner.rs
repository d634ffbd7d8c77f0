//! The tools that installed a resource, and could still delete it.

use serde_json::Value;

use crate::{Managers, Path};

/// The label by which Argo CD tracked its resources before 3.0, and still can. Many charts set it too.
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";

/// With a release's name, this annotation says that Helm's marks of that release are Chary's, and not Helm's own.
pub const CHART_RELEASE: &str = "chary.dev/release";

/// Another tool that has deployed an object, and could still prune it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PreviousOwner {
    FluxHelmRelease { namespace: String, name: String },
    FluxKustomization { namespace: String, name: String },
    ArgoCd { application: String },
    Helm { namespace: String, release: String },
    Crossplane { object: String },
}

impl PreviousOwner {
    pub fn tool(&self) -> &'static str {
        match self {
            Self::FluxHelmRelease { .. } | Self::FluxKustomization { .. } => "Flux",
            Self::ArgoCd { .. } => "Argo CD",
            Self::Helm { .. } => "Helm",
            Self::Crossplane { .. } => "Crossplane",
        }
    }

    /// The tools that have deployed `object`, by the labels and annotations that they left. Flux and Argo CD come
    /// first, since they may drive Helm.
    pub fn of(object: &Value) -> Vec<Self> {
        let metadata = &object["metadata"];
        let pair = |map: &str, namespace: &str, name: &str| {
            let namespace = metadata[map][namespace].as_str().unwrap_or_default();
            Some((namespace.to_owned(), metadata[map][name].as_str()?.to_owned()))
        };
        let flux = |controller: &str| {
            let label = |key| format!("{controller}.toolkit.fluxcd.io/{key}");
            pair("labels", &label("namespace"), &label("name"))
        };
        let managers = metadata["managedFields"].as_array().into_iter().flatten();
        let mut names = managers.filter_map(|entry| entry["manager"].as_str());
        // The instance label stays when Argo CD is retired, because selectors may need it. These sync options show that
        // it has been retired.
        let is_disarmed = || {
            [("sync", "Prune=false"), ("sync", "Delete=false"), ("compare", "IgnoreExtraneous")]
                .iter()
                .all(|(sort, option)| {
                    let options = metadata["annotations"]
                        [format!("argocd.argoproj.io/{sort}-options")]
                    .as_str();
                    options.is_some_and(|it| it.contains(option))
                })
        };
        let is_tracking = || {
            let label = Path::of(["metadata", "labels", INSTANCE_LABEL]);
            !is_disarmed()
                && Managers::of(object).owners(&label).iter().any(|name| name.starts_with("argocd"))
        };
        let argo = metadata["annotations"]["argocd.argoproj.io/tracking-id"]
            .as_str()
            .and_then(|id| id.split(':').next())
            .or(metadata["labels"]["argocd.argoproj.io/instance"].as_str())
            .or(metadata["labels"][INSTANCE_LABEL].as_str().filter(|_| is_tracking()));
        [
            flux("helm").map(|(namespace, name)| Self::FluxHelmRelease { namespace, name }),
            flux("kustomize").map(|(namespace, name)| Self::FluxKustomization { namespace, name }),
            argo.map(|application| Self::ArgoCd { application: application.into() }),
            pair("annotations", "meta.helm.sh/release-namespace", "meta.helm.sh/release-name")
                .filter(|(_, release)| metadata["annotations"][CHART_RELEASE] != *release)
                .map(|(namespace, release)| Self::Helm { namespace, release }),
            names
                .find_map(|name| name.strip_prefix("provider-kubernetes/"))
                .map(|object| Self::Crossplane { object: object.into() }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
