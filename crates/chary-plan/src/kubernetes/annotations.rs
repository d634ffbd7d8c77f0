//! What a manifest's annotations ask of order, replacement and pruning: Chary's, Helm's and Argo CD's.

use serde_json::Value;

use super::identity;
use crate::{Failure, Method, Phase, RolloutStep, Stage};

const WAVE: &str = "chary.dev/wave";
pub const REPLACE: &str = "chary.dev/replace";
pub(super) const PRUNE: &str = "chary.dev/prune";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";
const HELM_WEIGHT: &str = "helm.sh/hook-weight";

/// When a Helm or Argo CD hook runs, relative to the other resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Hook {
    Before,
    During,
    After,
    /// A hook that a Bundle does not run, such as a test, or a hook for a deletion or a rollback.
    Meaningless,
}

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str().map(str::trim)
}

/// Whether a Bundle is installed or upgraded. A hook may have a different place in the order for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Install,
    Upgrade,
}

/// The Helm and Argo CD hooks that `manifest` declares, each with its occasion if it is meant for only one.
fn hooks(manifest: &Value) -> impl Iterator<Item = (Hook, Option<Occasion>)> {
    let lists = ["helm.sh/hook", ARGO_HOOK].map(|key| annotation(manifest, key));
    let names = lists.into_iter().flatten().flat_map(|list| list.split(','));
    // Helm reads these names in any letter case.
    names.map(|name| match name.trim().to_ascii_lowercase().as_str() {
        "pre-install" => (Hook::Before, Some(Occasion::Install)),
        "pre-upgrade" => (Hook::Before, Some(Occasion::Upgrade)),
        "presync" => (Hook::Before, None),
        "crd-install" | "sync" => (Hook::During, None),
        "post-install" => (Hook::After, Some(Occasion::Install)),
        "post-upgrade" => (Hook::After, Some(Occasion::Upgrade)),
        "postsync" => (Hook::After, None),
        _ => (Hook::Meaningless, None),
    })
}

/// The earliest of the manifest's hooks for `occasion`. If it has none for that occasion, the earliest of all.
fn hook(manifest: &Value, occasion: Occasion) -> Option<Hook> {
    let rank = |(hook, meant): &(Hook, Option<Occasion>)| {
        (*hook == Hook::Meaningless, meant.is_some_and(|it| it != occasion), *hook)
    };
    hooks(manifest).min_by_key(rank).map(|(hook, _)| hook)
}

/// Whether a Bundle leaves `manifest` out: it is marked to be skipped, or is a hook for neither an install nor an
/// upgrade.
pub fn is_left_out(manifest: &Value) -> bool {
    is_skipped(manifest) || is_for_another_occasion(manifest)
}

/// Whether `manifest` is a hook for neither an install nor an upgrade, such as one for a test or a deletion.
pub fn is_for_another_occasion(manifest: &Value) -> bool {
    !is_skipped(manifest) && hook(manifest, Occasion::Upgrade) == Some(Hook::Meaningless)
}

/// Whether `manifest` is marked not to be touched. Its resource is then neither written nor pruned.
pub fn is_skipped(manifest: &Value) -> bool {
    annotation(manifest, ARGO_HOOK)
        .is_some_and(|list| list.split(',').any(|it| it.trim() == "Skip"))
}

/// Whether `manifest` is a Job or Pod that Helm runs at an install, and never again.
pub fn runs_at_install_only(manifest: &Value) -> bool {
    is_run(manifest) && is_for_install_only(manifest)
}

/// Whether `object` is a Secret that Helm writes at an install, never again, and leaves even at an uninstall. Charts
/// make keys that way, and render another value each time.
pub fn is_written_once(object: &Value) -> bool {
    let policies = annotation(object, "helm.sh/hook-delete-policy").unwrap_or_default();
    let is_temporary =
        policies.split(',').any(|it| it.trim().eq_ignore_ascii_case("hook-succeeded"));
    super::is_secret(object) && is_for_install_only(object) && !is_temporary
}

fn is_for_install_only(manifest: &Value) -> bool {
    let mut meant = hooks(manifest).filter(|(hook, _)| *hook != Hook::Meaningless).peekable();
    !is_skipped(manifest)
        && meant.peek().is_some()
        && meant.all(|(_, occasion)| occasion == Some(Occasion::Install))
}

/// Whether `manifest` is a hook that runs to an end: a Job or a Pod.
pub(super) fn is_run(manifest: &Value) -> bool {
    hooks(manifest).next().is_some()
        && !is_skipped(manifest)
        && matches!(manifest["kind"].as_str(), Some("Job" | "Pod"))
}

/// Where a Bundle's manifest comes in the order.
pub fn stage(manifest: &Value, occasion: Occasion) -> Result<Stage, Failure> {
    let of_kind = Stage::of(&identity(manifest));
    let is_workload = of_kind.phase == Phase::Workloads;
    // Chary's own wave makes a hook an ordinary resource of that wave.
    let hook = hook(manifest, occasion).filter(|_| annotation(manifest, WAVE).is_none());
    let given =
        [WAVE, ARGO_WAVE].into_iter().find_map(|key| Some((key, annotation(manifest, key)?)));
    let wave = match given {
        Some((key, text)) => text.parse().map_err(|_| {
            Failure::invalid(format!("the annotation {key} must be an integer, such as \"-1\""))
        })?,
        // Helm takes a weight that is no number for 0.
        None => annotation(manifest, HELM_WEIGHT)
            .filter(|_| hook.is_some() && is_workload)
            .and_then(|weight| weight.parse().ok())
            .unwrap_or_default(),
    };
    Ok(match hook {
        Some(Hook::Before) if is_workload => Stage { step: RolloutStep::PreHooks, wave, ..of_kind },
        Some(Hook::After) if is_workload => Stage { step: RolloutStep::PostHooks, wave, ..of_kind },
        // What a pre-hook needs, such as its ServiceAccount, is usually a pre-hook too.
        Some(Hook::Before) if of_kind.phase < Phase::Workloads => of_kind.in_preparation(),
        _ => Stage { wave, ..of_kind },
    })
}

/// Whether an owner may replace the target when an immutable field changes, by the manifest's annotation.
pub fn allowed(manifest: &Value) -> Result<Method, Failure> {
    match annotation(manifest, REPLACE) {
        None => Ok(Method::InPlace),
        Some("allow") if super::can_be_replaced(&identity(manifest)) => Ok(Method::Replace),
        Some("allow") => Err(Failure::invalid(format!(
            "all that it holds would go with it, so it cannot be replaced; remove the annotation {REPLACE}"
        ))),
        Some(_) => Err(Failure::invalid(format!("the annotation {REPLACE} can only be `allow`"))),
    }
}

/// As [`allowed`], in a Bundle. There a hook may always be replaced, as Helm and Argo CD would.
pub fn allowed_in_bundle(manifest: &Value) -> Result<Method, Failure> {
    // A misspelt `chary.dev/prune` is refused, since ignoring it would let a resource be deleted that was meant to
    // stay.
    if annotation(manifest, PRUNE).is_some_and(|value| value != "never") {
        return Err(Failure::invalid(format!("the annotation {PRUNE} can only be `never`")));
    }
    allowed(manifest).map(|method| if is_run(manifest) { Method::Replace } else { method })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn annotated(kind: &str, annotations: Value) -> Value {
        let api_version = if kind == "Job" { "batch/v1" } else { "v1" };
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"annotations": annotations}})
    }

    #[test]
    fn hooks_and_waves_of_every_tool_make_one_order() {
        let in_order = [
            annotated("ConfigMap", json!({"helm.sh/hook": "Pre-Upgrade", HELM_WEIGHT: "9"})),
            annotated(
                "Job",
                json!({"helm.sh/hook": "post-install, pre-upgrade", HELM_WEIGHT: "-5"}),
            ),
            annotated("Job", json!({"helm.sh/hook": "pre-upgrade", HELM_WEIGHT: "heavy"})),
            annotated("Job", json!({"argocd.argoproj.io/hook": "PreSync", ARGO_WAVE: "1"})),
            annotated("Job", json!({ARGO_WAVE: "-1"})),
            annotated("ServiceAccount", json!({"helm.sh/hook": "post-install", HELM_WEIGHT: "9"})),
            annotated("Job", json!({})),
            annotated("ConfigMap", json!({ARGO_WAVE: "1"})),
            annotated("Job", json!({WAVE: "2", ARGO_WAVE: "-7", "helm.sh/hook": "pre-install"})),
            annotated("Job", json!({"helm.sh/hook": "post-upgrade", HELM_WEIGHT: "-1"})),
            annotated("Job", json!({"argocd.argoproj.io/hook": "PostSync"})),
        ];
        let stages = in_order.each_ref().map(|it| stage(it, Occasion::Upgrade).unwrap());
        assert!(stages.is_sorted_by(|a, b| a < b), "{stages:?}");
        assert!(
            !in_order
                .iter()
                .any(|it| is_left_out(it) || runs_at_install_only(it) != (*it == in_order[8]))
        );
        assert_eq!(stage(&in_order[1], Occasion::Install).unwrap().step, RolloutStep::PostHooks);
        for hook in ["test", "pre-delete,post-rollback"] {
            assert!(is_left_out(&annotated("Job", json!({"helm.sh/hook": hook}))));
        }
    }

    #[test]
    fn a_value_that_means_nothing_is_refused() {
        assert!(stage(&annotated("Job", json!({WAVE: "first"})), Occasion::Upgrade).is_err());
        for (kind, key, value) in
            [("Job", REPLACE, "true"), ("Namespace", REPLACE, "allow"), ("Job", PRUNE, "no")]
        {
            assert!(allowed_in_bundle(&annotated(kind, json!({key: value}))).is_err());
        }
    }
}
