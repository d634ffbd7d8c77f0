//! The old owner of an adopted resource can still delete it. These are the steps that end that.

use std::{collections::BTreeMap, fmt};

use chary_plan::Path;
use chary_plan::kubernetes::{CHART_RELEASE, PreviousOwner};
use serde_json::Value;

use super::json::{group, text};

const HELM_ANNOTATIONS: &str = "meta.helm.sh/release-name- meta.helm.sh/release-namespace-";

/// A resource as kubectl's command line names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Subject {
    namespace: Option<String>,
    name: String,
}

impl Subject {
    pub(super) fn of(resource: &Value) -> Self {
        let kind = format!("{}.{}", text(&resource["kind"]).to_lowercase(), group(resource));
        let metadata = &resource["metadata"];
        Self {
            namespace: metadata["namespace"].as_str().map(str::to_owned),
            name: format!("{}/{}", kind.trim_end_matches('.'), text(&metadata["name"])),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OldOwner {
    /// Known by its marks on a live resource.
    Marked(PreviousOwner),
    /// Helm, whose records of the release are in the namespace `stored_in`.
    Helm {
        stored_in: String,
        release: String,
        marks: HelmMarks,
    },
    /// The subjects are the Crossplane Objects, as they are for the next two, not their targets.
    Crossplane,
    KongController,
    Wso2Operator,
}

/// What becomes of the label and the annotations that Helm has set on a release's resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HelmMarks {
    Go,
    /// The adopted manifests are still the chart's, which have the label `managed-by`.
    LabelStays,
    /// The chart's templates read them.
    Stay,
}

impl OldOwner {
    pub(super) fn of(live: &Value) -> impl Iterator<Item = Self> {
        let owners = PreviousOwner::of(live);
        // Unless it is told otherwise, Flux keeps Helm's records beside its HelmRelease.
        let beside_flux = owners.iter().find_map(|owner| match owner {
            PreviousOwner::FluxHelmRelease { namespace, .. } => Some(namespace.clone()),
            _ => None,
        });
        owners.into_iter().map(move |owner| match owner {
            PreviousOwner::Helm { namespace, release } => Self::Helm {
                stored_in: beside_flux.clone().unwrap_or(namespace),
                release,
                marks: HelmMarks::Go,
            },
            other => Self::Marked(other),
        })
    }

    /// For a resource whose manifest stays as Helm rendered it, from a record in the namespace `stored_in`.
    pub(super) fn of_rendered(owner: PreviousOwner, stored_in: &str, marks: HelmMarks) -> Self {
        match owner {
            PreviousOwner::Helm { release, .. } => {
                Self::Helm { stored_in: stored_in.into(), release, marks }
            }
            other => Self::Marked(other),
        }
    }

    /// The labels and annotations that its steps set or remove. An Object that had one would undo that step.
    pub(super) fn edited_marks(&self) -> impl Iterator<Item = Path> + use<> {
        self.steps(&[]).1.into_iter().flat_map(|step| step.edited_marks)
    }

    fn steps(&self, subjects: &[Subject]) -> (String, Vec<Step>) {
        let each = |verb, rest| kubectl(subjects, verb, rest);
        let edit =
            |purpose, annotations, labels| Step::edit_marks(purpose, subjects, annotations, labels);
        let unmark = |annotations, labels| {
            edit("Remove its ownership metadata from the resources.", annotations, labels)
        };
        let observe_only = r#"--type merge -p '{"spec":{"managementPolicies":["Observe"]}}'"#;
        match self {
            Self::Marked(PreviousOwner::Helm { namespace, release })
            | Self::Helm { stored_in: namespace, release, .. } => (
                format!("`helm uninstall {release}` would still delete these resources"),
                vec![
                    Step::run(
                        "Make Helm forget the release. It deletes nothing else, and fails if it finds no record.",
                        [format!(
                            "kubectl delete secret,configmap -n {} -l {} -o name | grep / || {{ echo {} >&2; false; }}",
                            quoted(namespace),
                            quoted(&format!("owner=helm,name={release}")),
                            quoted(&format!("Helm has no record of {release} in {namespace}; helm list -A shows where it is")),
                        )],
                    ),
                    match self {
                        Self::Helm { marks: HelmMarks::Stay, .. } => Step::edit_marks(
                            "Note that its label and annotations are now Chary's. They stay, since the chart's templates read them.",
                            subjects,
                            &format!("--overwrite {CHART_RELEASE}={}", quoted(release)),
                            "",
                        ),
                        Self::Helm { marks: HelmMarks::LabelStays, .. } => unmark(HELM_ANNOTATIONS, ""),
                        _ => unmark(HELM_ANNOTATIONS, "app.kubernetes.io/managed-by-"),
                    },
                ],
            ),
            Self::Marked(PreviousOwner::FluxHelmRelease { namespace, name }) => {
                let release = format!(
                    "helmreleases.helm.toolkit.fluxcd.io/{} -n {}",
                    quoted(name),
                    quoted(namespace)
                );
                (
                    format!(
                        "Flux's HelmRelease {namespace}/{name} would still uninstall these resources"
                    ),
                    vec![
                        Step::run(
                            "Suspend it, in Git too: a suspended HelmRelease goes without uninstalling.",
                            [format!(
                                r#"kubectl patch {release} --type merge -p '{{"spec":{{"suspend":true}}}}'"#
                            )],
                        ),
                        Step::by_hand(
                            "Remove the HelmRelease from Git, and wait until it is gone.",
                        ),
                        unmark(
                            "",
                            "helm.toolkit.fluxcd.io/name- helm.toolkit.fluxcd.io/namespace-",
                        ),
                    ],
                )
            }
            Self::Marked(PreviousOwner::FluxKustomization { namespace, name }) => (
                format!(
                    "Flux's Kustomization {namespace}/{name} would still prune these resources"
                ),
                vec![
                    edit(
                        "Make Flux neither apply nor prune them.",
                        "--overwrite kustomize.toolkit.fluxcd.io/reconcile=disabled kustomize.toolkit.fluxcd.io/prune=disabled",
                        "",
                    ),
                    Step::by_hand("Remove them from Git, and wait until Flux has reconciled that."),
                    unmark(
                        "",
                        "kustomize.toolkit.fluxcd.io/name- kustomize.toolkit.fluxcd.io/namespace-",
                    ),
                ],
            ),
            Self::Marked(PreviousOwner::ArgoCd { application }) => (
                format!("Argo CD's application {application} would still prune these resources"),
                vec![
                    edit(
                        "Make Argo CD neither prune nor delete them. Where Git sets this annotation, change it there too.",
                        "--overwrite argocd.argoproj.io/sync-options=Prune=false,Delete=false",
                        "",
                    ),
                    Step::by_hand(
                        "Remove them from Git, or run `argocd app delete --cascade=false`.",
                    ),
                    unmark(
                        "--overwrite argocd.argoproj.io/compare-options=IgnoreExtraneous argocd.argoproj.io/tracking-id-",
                        "argocd.argoproj.io/instance-",
                    ),
                ],
            ),
            Self::Crossplane => (
                "Deleting the Crossplane Objects would still delete their targets".to_owned(),
                vec![
                    Step::run("Reduce them to observers, in Git too.", each("patch", observe_only)),
                    Step::run("Delete them. The targets stay.", each("delete", "")),
                ],
            ),
            Self::Marked(PreviousOwner::Crossplane { object }) => {
                let resource = format!("objects.kubernetes.crossplane.io/{}", quoted(object));
                (
                    format!(
                        "Deleting Crossplane's Object {object} would still delete this resource"
                    ),
                    vec![
                        Step::run(
                            "Reduce it to an observer (a namespaced one is in kubernetes.m.crossplane.io).",
                            [format!("kubectl patch {resource} {observe_only}")],
                        ),
                        Step::run(
                            "Delete it. The target stays.",
                            [format!("kubectl delete {resource}")],
                        ),
                    ],
                )
            }
            Self::KongController => (
                "Kong loses a vault when its KongVault goes, so the KongVaults stay, and the Kong Ingress \
                 Controller keeps running"
                    .to_owned(),
                vec![
                    Step::by_hand(
                        "Give each Vault a GatewayConnection of type KongIngressController, with its \
                         KongVault's class as ingressClass.",
                    ),
                    Step::by_hand("Set each Vault to Manage and approve it. It adopts its KongVault."),
                    Step::run(
                        "If Helm, Flux or Argo CD installed the KongVaults, make it let go without deleting \
                         them. This prints those steps; its Objects are not needed.",
                        [format!(
                            "chary adopt {} > /dev/null",
                            subjects.iter().map(|it| quoted(&it.name)).collect::<Vec<_>>().join(" ")
                        )],
                    ),
                ],
            ),
            Self::Wso2Operator => (
                "WSO2's finalizers delete a row from the gateway when its resource goes".to_owned(),
                vec![
                    Step::by_hand(
                        "Scale WSO2's gateway operator to zero. The gateway keeps serving.",
                    ),
                    Step::run(
                        "Remove the finalizers.",
                        each("patch", r#"--type merge -p '{"metadata":{"finalizers":null}}'"#),
                    ),
                    Step::run(
                        "Delete the old resources, then start the operator again.",
                        each("delete", ""),
                    ),
                ],
            ),
        }
    }
}

struct Step {
    purpose: &'static str,
    commands: Vec<String>,
    edited_marks: Vec<Path>,
}

impl Step {
    fn run(purpose: &'static str, commands: impl IntoIterator<Item = String>) -> Self {
        Self { purpose, commands: commands.into_iter().collect(), edited_marks: Vec::new() }
    }

    /// `annotations` and `labels` are kubectl's arguments: `key=value` sets one, and `key-` removes it.
    fn edit_marks(
        purpose: &'static str,
        subjects: &[Subject],
        annotations: &str,
        labels: &str,
    ) -> Self {
        let mut step = Self::by_hand(purpose);
        for (verb, map, arguments) in
            [("annotate", "annotations", annotations), ("label", "labels", labels)]
        {
            if !arguments.is_empty() {
                step.commands.extend(kubectl(subjects, verb, arguments));
            }
            let keys = arguments.split(' ').filter_map(|word| {
                word.split_once('=').map(|(key, _)| key).or(word.strip_suffix('-'))
            });
            step.edited_marks.extend(keys.map(|key| Path::of(["metadata", map, key])));
        }
        step
    }

    fn by_hand(purpose: &'static str) -> Self {
        Self::run(purpose, [])
    }
}

/// One command for each namespace that has subjects.
fn kubectl(subjects: &[Subject], verb: &str, rest: &str) -> Vec<String> {
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    for Subject { namespace, name } in subjects {
        by_namespace.entry(namespace).or_default().push(quoted(name));
    }
    let command = |(namespace, names): (&Option<String>, Vec<String>)| {
        let namespace = namespace.as_ref().map(|name| format!(" -n {}", quoted(name)));
        let (namespace, names) = (namespace.unwrap_or_default(), names.join(" "));
        format!("kubectl {verb}{namespace} {names} {rest}").trim_end().to_owned()
    };
    by_namespace.into_iter().map(command).collect()
}

/// People paste these commands into a shell, and a Role's name or an annotation can hold anything.
fn quoted(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,".contains(c)) && !word.is_empty()
    {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''").replace('\n', " "))
    }
}

/// Every old owner that was met, with what it owns.
#[derive(Debug, Default)]
pub struct Retirements(BTreeMap<OldOwner, Vec<Subject>>);

impl Retirements {
    pub(super) fn add(&mut self, owner: OldOwner, subject: Subject) {
        self.0.entry(owner).or_default().push(subject);
    }
}

impl fmt::Display for Retirements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (owner, subjects) in &self.0 {
            let (danger, steps) = owner.steps(subjects);
            writeln!(f, "\n{}. To retire the old owner:", danger.replace('\n', " "))?;
            for (number, Step { purpose, commands, .. }) in (1..).zip(steps) {
                writeln!(f, "  # {number}. {purpose}")?;
                commands.iter().try_for_each(|command| writeln!(f, "  {command}"))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn steps_for(metadata: Value) -> String {
        let live = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata});
        let mut retirements = Retirements::default();
        for owner in OldOwner::of(&live) {
            retirements.add(owner, Subject::of(&live));
        }
        retirements.to_string()
    }

    #[test]
    fn each_owner_is_known_by_its_marks() {
        for (marks, expected) in [
            (
                json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}),
                "kubectl annotate -n shop deployment.apps/web --overwrite kustomize.toolkit",
            ),
            (
                json!({"labels": {
                    "helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": "flux",
                }}),
                "kubectl patch helmreleases.helm.toolkit.fluxcd.io/web -n flux",
            ),
            (
                json!({"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/web"}}),
                "Argo CD's application shop would",
            ),
            (
                json!({"managedFields": [{"manager": "provider-kubernetes/old"}]}),
                "kubectl delete objects.kubernetes.crossplane.io/old",
            ),
        ] {
            let mut metadata = marks;
            metadata["name"] = "web".into();
            metadata["namespace"] = "shop".into();
            let steps = steps_for(metadata);
            assert!(steps.contains(expected), "{steps}");
        }
        assert_eq!(steps_for(json!({"labels": {"app.kubernetes.io/instance": "web"}})), "");
    }

    #[test]
    fn names_are_safe_to_paste() {
        let annotations = json!({"meta.helm.sh/release-name": "it's; true"});
        let steps = steps_for(json!({"name": "$(true)", "annotations": annotations}));
        assert!(steps.contains(r"-l 'owner=helm,name=it'\''s; true'"), "{steps}");
        assert!(steps.contains("kubectl label 'deployment.apps/$(true)' "), "{steps}");
    }
}
