//! The binding's finalizer: on one object, and off all of them.

use chary_client::{Error, Missing, Patch, Resource};
use chary_plan::{Failure, Reason, kubernetes};
use serde_json::{Value, json};

use super::link::{Consumer, MANAGER};

/// The object's finalizers with or without the binding's, or `None` if it is so already.
pub(super) fn finalizers_with(
    consumer: &Consumer,
    object: &Value,
    present: bool,
) -> Option<Vec<Value>> {
    let ours = Value::from(format!("binding.chary.dev/{}", consumer.binding));
    let all = object["metadata"]["finalizers"].as_array().map_or(&[][..], Vec::as_slice);
    let others = all.iter().filter(|finalizer| **finalizer != ours).cloned();
    (all.contains(&ours) != present).then(|| others.chain(present.then(|| ours.clone())).collect())
}

pub(super) async fn patch_metadata(
    consumer: &Consumer,
    object: &Value,
    mut metadata: Value,
) -> Result<Value, Error> {
    metadata["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
    let (at, live) = (kubernetes::identity(object), kubernetes::whole(object.clone()));
    let patch = json!({"metadata": metadata});
    Ok(consumer.cluster.merge_patch(Patch::of(&at, &live, &patch), MANAGER).await?.body)
}

const RELEASED_AT_ONCE: usize = 16;

impl Consumer {
    /// Takes the binding's finalizer off every object of a kind. The sync must have stopped.
    pub async fn release_all(&self, resource: &Resource) -> Result<(), Failure> {
        let release = async |object: &Value| {
            let finalizers = finalizers_with(self, object, false);
            match patch_metadata(self, object, json!({"finalizers": finalizers})).await {
                Err(error) if error.missing != Some(Missing::Object) => {
                    let at = kubernetes::identity(object);
                    Some(error.failure.context(format_args!("cannot release {at}")))
                }
                _ => None,
            }
        };
        let mut objects = self.cluster.list(resource, None, None).await?;
        objects.retain(|object| finalizers_with(self, object, false).is_some());
        let mut outcome = Ok(());
        for batch in objects.chunks(RELEASED_AT_ONCE) {
            let failures = futures::future::join_all(batch.iter().map(&release)).await;
            let is_outage = failures
                .iter()
                .all(|failure| failure.as_ref().is_some_and(|it| it.reason == Reason::Unreachable));
            outcome = failures.into_iter().flatten().next().map_or(outcome, Err);
            // Behind a webhook that hangs, each further batch would only add its timeout.
            if is_outage {
                break;
            }
        }
        outcome
    }
}
