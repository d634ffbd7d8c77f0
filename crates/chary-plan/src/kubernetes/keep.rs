//! The ways in which a resource says "do not delete me": Chary's, Helm's, Argo CD's and Flux's.

use serde_json::Value;

use super::annotations::PRUNE;
use super::hook::is_written_once;
use crate::{Managers, Path};

const HELM_POLICY: &str = "helm.sh/resource-policy";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// The annotations that keep a resource from being pruned, each with its value. Flux reads its keys from labels too.
const KEPT: [(&str, &str); 5] = [
    (PRUNE, "never"),
    (HELM_POLICY, "keep"),
    (ARGO_OPTIONS, "Prune=false"),
    (ARGO_OPTIONS, "Delete=false"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];
/// The annotations with which another tool is told neither to write nor to prune a resource.
const SKIPPED: [(&str, &str); 3] = [
    ("argocd.argoproj.io/hook", "Skip"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
];
const CONFIRMED: [(&str, &str); 2] =
    [(ARGO_OPTIONS, "Prune=confirm"), (ARGO_OPTIONS, "Delete=confirm")];

/// The pairs of annotations that `chary adopt` advises to set by hand, so that Flux or Argo CD lets go of a resource.
const RETIREMENTS: [[(&str, &str); 2]; 2] = [
    [
        ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
        ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ],
    [
        (ARGO_OPTIONS, "Prune=false,Delete=false"),
        ("argocd.argoproj.io/compare-options", "IgnoreExtraneous"),
    ],
];

/// Why a target that is no longer wanted is not simply deleted. The text is a clause, such as "it is marked …".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keep {
    Always(String),
    /// A person must approve the delete. When the owner itself is deleted nobody can be asked, and the target stays.
    UnlessApproved(String),
}

impl Keep {
    /// Why `object` is to be kept, if it is.
    pub fn of(object: &Value) -> Option<Self> {
        let why = "it is a hook for the install, which Helm never deletes";
        is_written_once(object).then(|| Self::Always(why.into())).or_else(|| Self::by_marks(object))
    }

    /// Whether the annotations and labels of `object` ask for it to be kept.
    pub fn by_marks(object: &Value) -> Option<Self> {
        // Marks that were set to retire Flux or Argo CD only ask for approval. If they bound Chary fully, nothing that
        // it adopted from those tools could ever be pruned.
        let retired =
            RETIREMENTS.iter().find(|marks| marks.iter().all(|mark| is_set_by_hand(object, mark)));
        let is_meant = |(key, _): &&(&str, &str)| {
            retired.is_none_or(|marks| marks.iter().all(|it| it.0 != *key))
        };
        if let Some(why) = first_mark(object, KEPT.iter().chain(&SKIPPED).filter(is_meant)) {
            return Some(Self::Always(why));
        }
        let of_retirement =
            retired.map(|_| "it was marked to stay when its old tool was retired".into());
        first_mark(object, &CONFIRMED).or(of_retirement).map(Self::UnlessApproved)
    }

    /// As [`of`](Self::of), for `helm upgrade`. Unlike an uninstall, that reads its annotation in lower case only.
    pub fn by_helm(object: &Value) -> Option<Self> {
        let is_kept = object["metadata"]["annotations"][HELM_POLICY] == "keep";
        is_kept.then(|| Self::Always(format!("it is marked {HELM_POLICY}: keep")))
    }
}

fn is_set_by_hand(object: &Value, (key, value): &(&str, &str)) -> bool {
    object["metadata"]["annotations"][key] == *value
        && Managers::of(object).owners(&Path::of(["metadata", "annotations", key]))
            == ["kubectl-annotate"]
}

fn first_mark<'a>(
    object: &Value,
    marks: impl IntoIterator<Item = &'a (&'a str, &'a str)>,
) -> Option<String> {
    let is_set = |(key, word): &&(&str, &str)| {
        let values = ["annotations", "labels"].map(|map| object["metadata"][map][key].as_str());
        let mut words = values.into_iter().flatten().flat_map(|list| list.split(','));
        words.any(|it| it.trim().eq_ignore_ascii_case(word))
    };
    marks.into_iter().find(is_set).map(|(key, word)| format!("it is marked {key}: {word}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mark_counts_in_any_letter_case_and_among_other_options() {
        let of =
            |map: &str, key: &str, value: &str| Keep::of(&json!({"metadata": {map: {key: value}}}));
        let is_kept = |map, key, value| matches!(of(map, key, value), Some(Keep::Always(_)));
        assert!(is_kept("annotations", HELM_POLICY, " Keep "));
        assert!(is_kept("annotations", ARGO_OPTIONS, "Validate=false, Delete=false"));
        assert!(is_kept("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled"));
        assert!(is_kept("annotations", "argocd.argoproj.io/hook", "Skip"));
        let confirmed = of("annotations", ARGO_OPTIONS, "Prune=confirm");
        assert!(matches!(confirmed, Some(Keep::UnlessApproved(_))));
        for (key, value) in [
            (ARGO_OPTIONS, "PruneLast=true,Validate=false"),
            ("kustomize.toolkit.fluxcd.io/prune", "enabled"),
            (HELM_POLICY, "delete"),
        ] {
            assert_eq!(of("annotations", key, value), None);
        }
    }
}
