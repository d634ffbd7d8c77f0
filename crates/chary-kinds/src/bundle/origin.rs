//! Where a revision's manifests come from. It is stored beside them, and decides how far a Secret's value is trusted.

use chary_plan::kubernetes;
use chary_plan::kubernetes::hook::{self, Dialect, Usage};
use chary_plan::{Doubt, Ref};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Origin {
    /// Files that say nothing of how they were made.
    #[default]
    Manifests,
    /// The output of `helm template`.
    HelmTemplate,
    /// What ran already, and was adopted. The chart is that of its Helm release, if it had one.
    Adoption { chart: Option<Chart> },
    /// A chart that `--chart` has rendered against the cluster.
    Chart { chart: Chart },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Chart {
    pub name: String,
    pub version: String,
    pub release: String,
    /// The release's namespace.
    pub namespace: String,
    /// The names of the CRDs in the chart's `crds/` folders.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub crds: Vec<String>,
    /// The Secrets with values that differ between two renderings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unstable_secrets: Vec<UnstableSecret>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnstableSecret {
    pub namespace: String,
    pub name: String,
    pub keys: Vec<String>,
}

/// The values of a chart. They may hold secrets, so they cannot be printed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Values {
    /// Those that the user gave, as `helm get values` prints them.
    pub given: Value,
    /// The chart's own, which `--reuse-values` carries over too.
    pub defaults: Value,
}

impl Origin {
    pub fn chart(&self) -> Option<&Chart> {
        match self {
            Self::Chart { chart } | Self::Adoption { chart: Some(chart) } => Some(chart),
            _ => None,
        }
    }

    /// In words, if there is more to say than that they are manifests.
    /// `source` is where the operator has read them.
    pub fn describe(&self, source: Option<&str>) -> Option<String> {
        let chart = self.chart().map(|it| format!("the chart {} {}", it.name, it.version));
        match self {
            _ if let Some(source) = source => {
                Some(chart.map_or(source.into(), |it| format!("{source} ({it})")))
            }
            Self::Manifests => None,
            Self::HelmTemplate => Some("helm template".into()),
            Self::Adoption { .. } => {
                Some(chart.map_or("an adoption".into(), |it| format!("an adoption of {it}")))
            }
            Self::Chart { .. } => chart,
        }
    }

    /// What `manifest` is for. A chart runs as under Helm, even if it has hooks for Argo CD too.
    pub fn usage(&self, manifest: &Value) -> Usage {
        if self.chart().is_some() {
            Usage::by(Dialect::Helm, manifest)
        } else {
            Usage::of(manifest)
        }
    }

    /// This origin, or `HelmTemplate` if `manifests` bear the labels of a chart. A tool between Helm and Chary, such
    /// as kustomize, drops the comments by which Helm's output is known otherwise.
    #[must_use]
    pub(super) fn refined_by(self, manifests: &[Value]) -> Self {
        let is_of_chart = |manifest: &Value| {
            let (labels, annotations) =
                (&manifest["metadata"]["labels"], &manifest["metadata"]["annotations"]);
            ["app.kubernetes.io/managed-by", "heritage"].iter().any(|key| labels[key] == "Helm")
                || labels["helm.sh/chart"].is_string()
                || annotations[hook::HELM_HOOK].is_string()
        };
        if self == Self::Manifests && manifests.iter().any(is_of_chart) {
            Self::HelmTemplate
        } else {
            self
        }
    }

    /// Why a new value in `manifest`, which is named `at`, may not be meant.
    pub(super) fn doubt(&self, at: &Ref, manifest: &Value) -> Option<Doubt> {
        match self {
            _ if !kubernetes::is_secret(manifest) => None,
            Self::Manifests | Self::Adoption { .. } => None,
            Self::HelmTemplate => Some(Doubt::HelmTemplate),
            Self::Chart { chart } => {
                let is_it = |it: &&UnstableSecret| {
                    it.name == at.name && Some(&it.namespace) == at.namespace.as_ref()
                };
                Some(Doubt::Unstable(chart.unstable_secrets.iter().find(is_it)?.keys.clone()))
            }
        }
    }
}
