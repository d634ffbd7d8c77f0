//! Helm's and Argo CD's hook annotations: on which occasions a manifest runs, in which order, and when it is deleted.

use serde_json::Value;

use super::annotations::{ARGO_WAVE, WAVE, annotation, wave_of};
use super::identity;
use crate::{Occasion, RolloutStep, Stage};

pub const HELM_HOOK: &str = "helm.sh/hook";
const HELM_WEIGHT: &str = "helm.sh/hook-weight";
const HELM_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const ARGO_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";

/// To Argo CD, all of these are a sync.
const SYNC: &[Occasion] = &[Occasion::Install, Occasion::Upgrade, Occasion::Rollback];

/// A name in a hook annotation, and when a hook of that name runs.
#[derive(Debug, PartialEq, Eq)]
pub struct Event {
    pub name: &'static str,
    occasions: &'static [Occasion],
    step: RolloutStep,
}

const fn event(name: &'static str, occasions: &'static [Occasion], step: RolloutStep) -> Event {
    Event { name, occasions, step }
}

const HELM_EVENTS: &[Event] = &[
    event("pre-install", &[Occasion::Install], RolloutStep::PreHooks),
    event("post-install", &[Occasion::Install], RolloutStep::PostHooks),
    event("pre-upgrade", &[Occasion::Upgrade], RolloutStep::PreHooks),
    event("post-upgrade", &[Occasion::Upgrade], RolloutStep::PostHooks),
    event("pre-rollback", &[Occasion::Rollback], RolloutStep::PreHooks),
    event("post-rollback", &[Occasion::Rollback], RolloutStep::PostHooks),
    event("pre-delete", &[Occasion::Deletion], RolloutStep::PreHooks),
    event("post-delete", &[Occasion::Deletion], RolloutStep::PostHooks),
];

const ARGO_EVENTS: &[Event] = &[
    event("PreSync", SYNC, RolloutStep::PreHooks),
    event("Sync", SYNC, RolloutStep::Waves),
    event("PostSync", SYNC, RolloutStep::PostSync),
    event("SyncFail", SYNC, RolloutStep::SyncFail),
    event("PreDelete", &[Occasion::Deletion], RolloutStep::PreHooks),
    event("PostDelete", &[Occasion::Deletion], RolloutStep::PostHooks),
];

/// What a manifest's hook annotations make of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Usage {
    /// It is kept in sync.
    Resource,
    /// It is neither written nor pruned, by Argo CD's `Skip`.
    Skipped,
    Hook(HookRules),
    /// It is a hook that no rollout runs, such as a test.
    Unused,
}

/// The tool whose annotation makes a manifest a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Helm,
    ArgoCd,
}

/// When a hook's object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteWhen {
    BeforeCreation,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookRules {
    pub dialect: Dialect,
    events: Vec<&'static Event>,
    deletes: Vec<DeleteWhen>,
}

impl Usage {
    pub fn of(manifest: &Value) -> Self {
        // Argo CD ignores Helm's annotation where its own is set, and a chart that has both counts on that.
        let has_argos = annotation(manifest, ARGO_HOOK).is_some();
        Self::by(if has_argos { Dialect::ArgoCd } else { Dialect::Helm }, manifest)
    }

    /// By one tool's annotation alone.
    pub fn by(dialect: Dialect, manifest: &Value) -> Self {
        let (key, known) = match dialect {
            Dialect::ArgoCd => (ARGO_HOOK, ARGO_EVENTS),
            Dialect::Helm => (HELM_HOOK, HELM_EVENTS),
        };
        let has = |name| lists(manifest, key, name);
        let events: Vec<_> = known.iter().filter(|event| has(event.name)).collect();
        if has("Skip") && dialect == Dialect::ArgoCd {
            Self::Skipped
        } else if !events.is_empty() {
            Self::Hook(HookRules { dialect, events, deletes: delete_policies(manifest) })
        } else if annotation(manifest, key).is_none() || has("crd-install") {
            Self::Resource
        } else {
            Self::Unused
        }
    }

    /// The names of a hook's events. Manifests of one resource are not given twice if they differ in these.
    pub fn events(&self) -> Vec<&'static str> {
        let Self::Hook(rules) = self else { return Vec::new() };
        rules.events.iter().map(|event| event.name).collect()
    }

    /// Whether it is a hook for neither an install nor an upgrade, such as one for a test or a deletion.
    pub fn is_for_another_occasion(&self) -> bool {
        let Self::Hook(rules) = self else { return *self == Self::Unused };
        let is_usual = |event: &&Event| {
            event.step != RolloutStep::SyncFail
                && event
                    .occasions
                    .iter()
                    .any(|it| matches!(it, Occasion::Install | Occasion::Upgrade))
        };
        !rules.events.iter().any(is_usual)
    }
}

/// Whether the annotation `key` lists `word`. Helm reads such lists in any letter case.
fn lists(manifest: &Value, key: &str, word: &str) -> bool {
    let list = annotation(manifest, key).unwrap_or_default();
    list.split(',').any(|it| it.trim().eq_ignore_ascii_case(word))
}

fn delete_policies(manifest: &Value) -> Vec<DeleteWhen> {
    let all = [
        (DeleteWhen::BeforeCreation, "before-hook-creation", "BeforeHookCreation"),
        (DeleteWhen::Succeeded, "hook-succeeded", "HookSucceeded"),
        (DeleteWhen::Failed, "hook-failed", "HookFailed"),
    ];
    let given = all.into_iter().filter(|(_, of_helm, of_argo)| {
        lists(manifest, HELM_DELETE_POLICY, of_helm) || lists(manifest, ARGO_DELETE_POLICY, of_argo)
    });
    let given: Vec<_> = given.map(|(when, ..)| when).collect();
    if given.is_empty() { vec![DeleteWhen::BeforeCreation] } else { given }
}

impl HookRules {
    pub fn deletes(&self, when: DeleteWhen) -> bool {
        self.deletes.contains(&when)
    }

    pub fn runs_on(&self, occasion: Occasion) -> bool {
        self.events.iter().any(|event| event.occasions.contains(&occasion))
    }

    /// Whether it runs ahead of the waves on some occasion.
    pub fn is_pre_hook(&self) -> bool {
        self.events.iter().any(|event| event.step == RolloutStep::PreHooks)
    }

    /// Each time that the hook `manifest` runs on `occasion`: the event's name, and its place in the order.
    pub fn stages(&self, manifest: &Value, occasion: Occasion) -> Vec<(&'static str, Stage)> {
        let (of_kind, wave) =
            (Stage::of(&identity(manifest)), |key| wave_of(manifest, key).ok()?);
        let events = self.events.iter().filter(|event| event.occasions.contains(&occasion));
        // Chary's own wave moves a hook among the ordinary resources, for a migration that needs its database.
        if let Some(wave) = wave(WAVE).filter(|_| occasion != Occasion::Deletion) {
            return events.take(1).map(|it| (it.name, Stage { wave, ..of_kind })).collect();
        }
        // Helm takes a weight that is no number for 0.
        let weight = annotation(manifest, HELM_WEIGHT).map(|it| it.parse().unwrap_or_default());
        let wave = match (self.dialect, weight) {
            (Dialect::Helm, Some(weight)) => weight,
            _ => wave(ARGO_WAVE).or(weight).unwrap_or_default(),
        };
        let stage = |event: &Event| match event.step {
            RolloutStep::Waves => Stage { wave, ..of_kind },
            step => Stage::of_hook(step, wave),
        };
        events.map(|event| (event.name, stage(event))).collect()
    }
}

/// Whether `object` is a Secret that Helm writes at an install, never again, and leaves even at an uninstall. Charts
/// make keys that way, and render another value each time.
pub(super) fn is_written_once(object: &Value) -> bool {
    let Usage::Hook(rules) = Usage::by(Dialect::Helm, object) else { return false };
    super::is_secret(object)
        && rules.runs_on(Occasion::Install)
        && !rules.runs_on(Occasion::Upgrade)
        && !rules.deletes(DeleteWhen::Succeeded)
}

/// Whether `object` has the annotation of a hook of any kind.
pub fn is_hook(object: &Value) -> bool {
    [Dialect::Helm, Dialect::ArgoCd]
        .iter()
        .any(|dialect| matches!(Usage::by(*dialect, object), Usage::Hook(_) | Usage::Unused))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn job(annotations: Value) -> Value {
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"annotations": annotations}})
    }

    fn stages(annotations: Value, occasion: Occasion) -> Vec<String> {
        let manifest = job(annotations);
        let Usage::Hook(rules) = Usage::of(&manifest) else { panic!("no hook") };
        let stages = rules.stages(&manifest, occasion);
        stages.iter().map(|(name, stage)| format!("{name}: {stage}")).collect()
    }

    #[test]
    fn each_occasion_has_its_own_hooks() {
        let hook = json!({HELM_HOOK: "Pre-Install, post-install,pre-delete", HELM_WEIGHT: "x"});
        assert_eq!(
            stages(hook.clone(), Occasion::Install),
            ["pre-install: PreHooks", "post-install: PostHooks"]
        );
        assert_eq!(stages(hook.clone(), Occasion::Upgrade), [] as [&str; 0]);
        assert_eq!(stages(hook, Occasion::Deletion), ["pre-delete: PreHooks"]);
    }

    #[test]
    fn argo_cds_annotation_overrides_helms() {
        let both =
            json!({HELM_HOOK: "pre-install", ARGO_HOOK: "Sync", ARGO_WAVE: "2", HELM_WEIGHT: "5"});
        assert_eq!(stages(both, Occasion::Rollback), ["Sync: Workloads, wave 2"]);
        assert_eq!(
            Usage::of(&job(json!({HELM_HOOK: "pre-install", ARGO_HOOK: "Skip"}))),
            Usage::Skipped
        );
    }

    #[test]
    fn a_test_never_runs() {
        assert_eq!(Usage::of(&job(json!({HELM_HOOK: "test"}))), Usage::Unused);
        assert_eq!(Usage::of(&job(json!({}))), Usage::Resource);
    }
}
