//! For each feature, an application that grows in the dimension which that feature works on.

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Api, Scratch, address};

use crate::bench::work;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    Chart,
    Hooks,
    Loss,
    AffectedObjects,
    Policy,
    Source,
}

/// Each feature with its usual size, and what that counts.
pub const FEATURES: [(Feature, usize, &str); 6] = [
    (Feature::Chart, 40, "templates of a chart"),
    (Feature::Hooks, 20, "hooks"),
    (Feature::Loss, 300, "objects in a pruned Namespace"),
    (Feature::AffectedObjects, 300, "objects under a narrowed CRD"),
    (Feature::Policy, 60, "changes under a policy, with a rule for each ten"),
    (Feature::Source, 60, "files of a source"),
];

const HELPERS: &str =
    r#"{{ define "labels" }}{app: {{ .Release.Name }}, chart: {{ .Chart.Name }}}{{ end }}"#;
const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME, labels: {{ include "labels" . }}}
data:
  revision: {{ .Values.revision | quote }}
  settings: {{ toYaml .Values.settings | quote }}
"#;

/// One feature at one size, in a namespace of its own.
pub struct Case {
    pub feature: Feature,
    pub size: usize,
    pub namespace: String,
}

impl Case {
    /// The condition of the Bundle once the operator is through with revision 1.
    pub fn outcome(&self) -> &'static str {
        match self.feature {
            Feature::Loss | Feature::AffectedObjects => "Stalled=True/ApprovalRequired",
            _ => "Ready",
        }
    }

    /// The files of `revision`, each with its path.
    pub fn files(&self, revision: u32) -> Result<Vec<(String, String)>> {
        let each = 0..self.size;
        let config_map =
            |index: usize| work::moved_to(&self.namespace, work::target(4 * index, revision));
        let hook = |index: usize| {
            let mut hook = config_map(index + 1);
            hook["metadata"]["annotations"] =
                json!({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": index.to_string()});
            hook
        };
        let manifests: Vec<_> = match self.feature {
            Feature::Chart => {
                let settings: Value = (0..20).map(|it| (format!("option{it}"), it)).collect();
                let values = json!({"revision": 0, "settings": settings}).to_string();
                let fixed = [
                    ("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
                    ("values.yaml", &values),
                    ("templates/_helpers.tpl", HELPERS),
                ];
                let template = |index| {
                    (
                        format!("templates/{index}.yaml"),
                        TEMPLATE.replace("NAME", &format!("item-{index}")),
                    )
                };
                return Ok(fixed
                    .map(|(path, text)| (path.into(), text.into()))
                    .into_iter()
                    .chain(each.map(template))
                    .collect());
            }
            Feature::Hooks => each.map(hook).chain([config_map(0)]).collect(),
            Feature::Loss => (revision == 0)
                .then(|| work::namespace(&self.data()))
                .into_iter()
                .chain([config_map(0)])
                .collect(),
            Feature::AffectedObjects => vec![self.crd(revision)],
            Feature::Policy | Feature::Source => each.map(config_map).collect(),
        };
        let file = |(index, manifest)| Ok((format!("{index}.yaml"), work::file([manifest])?));
        manifests.into_iter().enumerate().map(file).collect()
    }

    /// Writes the files of `revision`, and returns the flags that name them as a command's input.
    pub fn input(&self, folder: &Scratch, revision: u32) -> Result<String> {
        let root = folder.path().join(format!("{}-{revision}", self.namespace));
        std::fs::create_dir_all(root.join("templates"))?;
        for (path, text) in self.files(revision)? {
            std::fs::write(root.join(path), text)?;
        }
        Ok(match self.feature {
            Feature::Chart => format!("--chart {} --set revision={revision}", root.display()),
            _ => format!("-f {}", root.display()),
        })
    }

    /// Stores what revision 1 will meet in the cluster.
    pub async fn populate(&self, api: &Api) -> Result<()> {
        let each = 0..self.size;
        match self.feature {
            Feature::Loss => {
                work::store(
                    api,
                    each.map(|index| work::moved_to(&self.data(), work::target(4 * index, 0))),
                )
                .await
            }
            Feature::AffectedObjects => {
                api.wait(address(&self.crd(0)), "Established").await?;
                let queue = |index| {
                    json!({
                        "apiVersion": format!("{}.example.com/v1", self.namespace), "kind": "Queue",
                        "metadata": {"name": format!("queue-{index}")}, "spec": {"size": index, "engine": "classic"},
                    })
                };
                work::store(api, each.map(queue)).await
            }
            Feature::Policy => {
                let rule =
                    |index| json!({"kinds": ["ConfigMap"], "paths": [format!("data.key{index}")]});
                let rules: Value =
                    each.step_by(10).map(rule).chain([json!({"paths": ["**.revision"]})]).collect();
                let selector =
                    json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
                let spec = json!({"namespaceSelector": selector, "allow": rules});
                work::store(api, [work::chary_resource("ApprovalPolicy", &self.namespace, spec)])
                    .await
            }
            Feature::Chart | Feature::Hooks | Feature::Source => Ok(()),
        }
    }

    fn data(&self) -> String {
        format!("{}-data", self.namespace)
    }

    /// Revision 1 drops a field, and adds a rule.
    fn crd(&self, revision: u32) -> Value {
        let fields = match revision {
            0 => json!({"size": {"type": "integer"}, "engine": {"type": "string"}}),
            _ => {
                json!({"size": {"type": "integer", "x-kubernetes-validations": [{"rule": "self % 2 == 0"}]}})
            }
        };
        let root = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        let group = format!("{}.example.com", self.namespace);
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("queues.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": "Queue", "plural": "queues"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": root}}],
            },
        })
    }
}
