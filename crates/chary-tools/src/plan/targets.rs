//! What the Chary resources of an input would do to their targets, listed right after each of them.

use std::collections::HashMap;

use chary_apply::CONCURRENCY;
use chary_client::Cluster;
use chary_plan::kubernetes::ASSIGNED;
use chary_plan::{
    Action, Change, Failure, Goal, Observation, Path, Reason, Ref, ResourcePlan, State,
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::Options;
use super::input::Entry;
use super::objects::Objects;
use crate::object::ObjectFile;
use crate::preview::{Preview, Previewer};

/// The kinds whose revision in the input counts. A GatewayConnection's never does: whoever can propose a change
/// could otherwise send the stored credentials to a URL of their own.
const KINDS: [&str; 10] = [
    "APIBinding",
    "APIExport",
    "APIGrant",
    "Bundle",
    "ClusterObject",
    "Exposure",
    "Object",
    "Subscription",
    "SubscriptionPlan",
    "Vault",
];

/// The Chary resources of the input and of its base, as the operator would find them once the input is applied.
#[derive(Default)]
pub(super) struct Owners(HashMap<Ref, Value>);

impl Owners {
    /// `entry` is missing for a resource that only the base has.
    pub fn note(&mut self, at: &Ref, entry: Option<&Entry>, observation: &Observation) {
        if at.group() != chary_api::GROUP || !KINDS.contains(&at.kind.as_str()) {
            return;
        }
        let live = observation.live().map(|it| it.whole.expose());
        let is_unreadable =
            matches!(observation, Observation::Unreadable(it) if it.reason != Reason::NotFound);
        let next = match (entry, observation.prediction()) {
            (None, _) => live,
            (Some(_), Some(prediction)) if prediction.refusal.is_none() => {
                Some(prediction.after.expose())
            }
            // Without its status, nobody can tell which targets a resource owns.
            (Some(_), _) if is_unreadable => None,
            // An Object needs no operator to be previewed, so it is planned even where Chary is not installed.
            (Some(entry), _) => Some(entry.body.expose()).filter(|it| ObjectFile::is_one(it)),
        };
        let Some(next) = next else { return };
        let mut resource = live.unwrap_or(next).clone();
        resource["spec"] = next["spec"].clone();
        match (live, entry) {
            (None, _) => {
                resource["metadata"]["uid"] = json!(ASSIGNED);
                // The API server drops the status of a resource that is created.
                resource.as_object_mut().map(|it| it.remove("status"));
            }
            (_, None) => {
                resource["metadata"]["deletionTimestamp"] = json!(jiff::Timestamp::UNIX_EPOCH)
            }
            _ => {}
        }
        self.0.insert(at.clone(), resource);
    }

    /// `resources`, with the targets of each Chary resource right after it.
    pub async fn with_targets(
        self,
        cluster: &Cluster,
        options: &Options,
        objects: Objects,
        resources: Vec<ResourcePlan>,
    ) -> Vec<ResourcePlan> {
        if self.0.is_empty() {
            return resources;
        }
        let (previewer, objects) = (
            Previewer::new(cluster, &options.operator_namespace, self.0),
            objects.among(&resources),
        );
        let with_targets = stream::iter(resources).map(async |mut own| {
            let targets = targets_of(&previewer, &objects, &mut own).await;
            let via = Some(own.at.to_string());
            let targets = targets
                .into_iter()
                .map(move |it| ResourcePlan { via: via.clone(), ..it.without(&options.ignore) });
            stream::iter([own].into_iter().chain(targets))
        });
        with_targets.buffered(CONCURRENCY).flatten().collect().await
    }
}

async fn targets_of(
    previewer: &Previewer,
    objects: &Objects,
    own: &mut ResourcePlan,
) -> Vec<ResourcePlan> {
    let Some(resource) = previewer.given(&own.at) else { return Vec::new() };
    let has_manifests = matches!(own.at.kind.as_str(), "Object" | "ClusterObject" | "Bundle");
    match own.action {
        Action::Release => Vec::new(),
        Action::Delete if own.blocked.is_some() => Vec::new(),
        // Such a resource's delete is blocked if what it would take along cannot be told.
        Action::Delete if has_manifests => match previewer.of(resource, Goal::Deletion).await {
            Ok(preview) => preview.into_plans(),
            Err(failure) => {
                own.blocked = Some((&failure.context("cannot tell what would go with it")).into());
                Vec::new()
            }
        },
        _ if own.at.kind == "Bundle" => match previewer.of_bundle(resource).await.transpose() {
            Some(preview) => of_operator(preview, own),
            None => Vec::new(),
        },
        _ if has_manifests => match objects.get(&own.at) {
            Some(object) => {
                of_object(previewer.of(resource, Goal::Converge).await, object, objects, own)
                    .into_iter()
                    .collect()
            }
            None => Vec::new(),
        },
        Action::Delete => of_operator(previewer.of(resource, Goal::Deletion).await, own),
        _ => of_operator(previewer.of(resource, Goal::Converge).await, own),
    }
}

/// An Object's target is written with rights like the user's, so what blocks the preview blocks the plan.
fn of_object(
    preview: Result<Preview, Failure>,
    object: &ObjectFile,
    objects: &Objects,
    own: &mut ResourcePlan,
) -> Option<ResourcePlan> {
    let planned = preview.and_then(|mut preview| {
        let change = std::mem::take(&mut preview.changes).into_iter().next();
        match change.as_ref().map(Change::state) {
            Some(State::Unknown(failure)) => Err(failure.clone()),
            _ => Ok(change.zip(Some(preview))),
        }
    });
    let (change, preview) = match planned {
        Ok(planned) => planned?,
        Err(failure) if failure.reason == Reason::NotFound && objects.is_waiting(object) => {
            own.warnings.push(format!(
                "its target cannot be planned before more of this input is applied: {failure}"
            ));
            return None;
        }
        Err(failure) => {
            return Some(ResourcePlan::blocked(object.target(), Action::Update, &failure));
        }
    };
    let (delays, digest) = (preview.delays("Object", &change), change.manifest_digest());
    let mut plan = preview.shown(change);
    if plan.blocked.as_ref().is_some_and(|it| it.reason == Reason::NotFound.as_str())
        && objects.is_waiting(object)
    {
        (plan.blocked, plan.validated, plan.preconditions.manifest) = (None, false, digest);
    }
    if plan.blocked.is_none() {
        plan.warnings.extend(delays);
    }
    Some(plan)
}

/// The operator writes the other kinds' targets with rights of its own, so what the user cannot see is only unknown.
fn of_operator(preview: Result<Preview, Failure>, own: &mut ResourcePlan) -> Vec<ResourcePlan> {
    let mut preview = match preview {
        Ok(preview) => preview,
        Err(failure) => {
            own.warnings.push(format!("what it would do to its targets is unknown: {failure}"));
            return Vec::new();
        }
    };
    own.warnings.extend(
        preview.incomplete.iter().map(|it| format!("only a part of its targets is known: {it}")),
    );
    let mut targets = Vec::new();
    for change in std::mem::take(&mut preview.changes) {
        let unknown = match change.state() {
            State::Unknown(failure) => Some(failure),
            // The operator may have the right, and the input may bring what is missing.
            State::Refused { failure, .. } => {
                Some(failure).filter(|it| matches!(it.reason, Reason::Forbidden | Reason::NotFound))
            }
            _ => None,
        };
        if let Some(failure) = unknown {
            own.warnings.push(format!("what it would do to {} is unknown: {failure}", change.at()));
            continue;
        }
        let delays = preview.delays(&own.at.kind, &change);
        let mut target = without_doubted_token(preview.shown(change), own);
        if target.blocked.is_none() && (target.action != Action::Unchanged || target.adopt) {
            target.warnings.extend(delays);
        }
        targets.push(target);
    }
    targets
}

/// A gateway never shows a token, and only the operator's key tells which was sent. So the spec decides.
fn without_doubted_token(target: ResourcePlan, own: &ResourcePlan) -> ResourcePlan {
    let token = Path::of(["spec", "subscriptionToken"]);
    if own.at.kind != "Subscription"
        || target.adopt
        || own.changes.iter().any(|it| it.path.starts_with(&token))
    {
        return target;
    }
    let secret = target.changes.iter().filter(|it| it.sensitive);
    let doubted: Vec<_> = secret.map(|it| it.path.clone().into()).collect();
    target.without(&doubted)
}
