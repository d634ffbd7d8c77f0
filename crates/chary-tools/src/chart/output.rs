//! What `helm template --output-dir` has written.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use chary_kinds::bundle::origin::UnstableSecret;
use chary_plan::{Failure, Ref, kubernetes};
use serde_json::Value;
use walkdir::WalkDir;

use crate::manifest::{self, Manifest};

/// One rendering of a chart.
#[derive(Default)]
pub(super) struct Output {
    /// What is in the `crds/` folders of the chart and its subcharts.
    pub crds: Vec<Manifest>,
    pub templates: Vec<Manifest>,
}

impl Output {
    pub fn read(folder: &Path) -> Result<Self, Failure> {
        let mut output = Self::default();
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let path = entry.map_err(|error| Failure::invalid(error.to_string()))?.into_path();
            let Some(name) = path.strip_prefix(folder).ok().filter(|_| path.is_file()) else {
                continue;
            };
            let manifests = manifest::read_as(&name.display().to_string(), &path);
            let manifests = manifests.map_err(|error| Failure::invalid(error.to_string()))?;
            if is_in_crds(name) { &mut output.crds } else { &mut output.templates }
                .extend(manifests);
        }
        // Helm skips a CRD that exists, so two subcharts may both have it, and so may a template.
        let mut seen: HashSet<_> = output.templates.iter().map(identity).collect();
        output.crds.retain(|crd| seen.insert(identity(crd)));
        Ok(output)
    }

    /// The Secrets whose values `other`, a second rendering of the same chart, does not repeat.
    pub fn unstable_secrets(&self, other: &Self, namespace: &str) -> Vec<UnstableSecret> {
        let key = |it: &Manifest| {
            (identity(it), it.value["metadata"]["annotations"]["helm.sh/hook"].to_string())
        };
        let again: HashMap<_, _> = other.secrets().map(|it| (key(it), secret_data(it))).collect();
        let unstable = |secret: &Manifest| {
            let (data, again) =
                (secret_data(secret), again.get(&key(secret)).unwrap_or(&Value::Null));
            let values = data.as_object()?.iter().filter(|(key, value)| again[key] != **value);
            let keys: Vec<_> = values.map(|(key, _)| key.clone()).collect();
            let namespace = secret.namespace().unwrap_or(namespace).into();
            Some(UnstableSecret { namespace, name: secret.name()?.into(), keys })
                .filter(|it| !it.keys.is_empty())
        };
        self.secrets().filter_map(unstable).collect()
    }

    fn secrets(&self) -> impl Iterator<Item = &Manifest> {
        self.templates.iter().filter(|it| kubernetes::is_secret(&it.value))
    }
}

fn identity(manifest: &Manifest) -> Ref {
    kubernetes::identity(&manifest.value).unversioned()
}

fn secret_data(secret: &Manifest) -> Value {
    let mut secret = secret.value.clone();
    // A Secret whose `stringData` is malformed is refused later, by name.
    kubernetes::fold_string_data(&mut secret).map_or(Value::Null, |()| secret["data"].take())
}

/// Whether `file` is `CHART/crds/…` or `CHART/charts/SUBCHART/crds/…`. A subchart, or a folder of templates, may be
/// named `crds` too.
fn is_in_crds(file: &Path) -> bool {
    file.iter().skip(1).step_by(2).find(|folder| *folder != "charts").is_some_and(|it| it == "crds")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_charts_own_folder_of_crds_counts() {
        for (file, expected) in [
            ("shop/crds/a.yaml", true),
            ("shop/charts/db/crds/more/a.yaml", true),
            ("shop/charts/crds/templates/job.yaml", false),
            ("shop/templates/crds/a.yaml", false),
        ] {
            assert_eq!(is_in_crds(Path::new(file)), expected, "{file}");
        }
    }
}
