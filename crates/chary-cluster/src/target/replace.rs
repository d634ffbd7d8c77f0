//! Deleting an object and creating it again, where an immutable field changes.

use std::time::Duration;

use chary_client::{Backoff, Effect, Error};
use chary_plan::{
    Doc, Failure, Live, Method, Prediction, Reason, Ref, Step, Target, Written, kubernetes,
};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::write::{partly_done, same_content};
use super::{ApplyRules, KubeTarget, advice, estimate};

/// Under this name a dry run shows the new object whole, as the old one is not in its way.
const OTHER_NAME: &str = "chary-replacement";
/// For the old object's finalizers.
const PATIENCE: Duration = Duration::from_secs(120);

impl<W> KubeTarget<W>
where
    Self: ApplyRules,
{
    /// What creating `body` would leave once `old` is gone.
    pub(super) async fn predict_replacement(
        &self,
        body: &Doc,
        old: &Live,
    ) -> Result<Prediction, Failure> {
        let manifest = body.expose();
        let create = async |new: &Doc| {
            self.cluster.post(new, Some(&old.whole), &self.manager, Effect::DryRun).await
        };
        // A create is validated and admitted before the server finds the name taken.
        if let Err(error) = create(body).await
            && !is_only_in_the_way(&error)
        {
            let failure = advice::explain(error, manifest, None);
            return Err(failure.context("the object that would replace it cannot be created"));
        }
        if self.can_write() {
            self.predict_delete(old).await?;
        }

        let mut renamed = body.clone();
        let name =
            std::mem::replace(&mut renamed.expose_mut()["metadata"]["name"], OTHER_NAME.into());
        let (after, warnings) = match create(&renamed).await {
            Ok(mut reply) => {
                restore_name(&mut reply.body, &name);
                kubernetes::mark_assigned(&mut reply.body, manifest, None);
                (reply.body, reply.warnings)
            }
            Err(_) => (estimate::apply(manifest, Some(old), &self.manager), Vec::new()),
        };
        Ok(Prediction { method: Method::Replace, warnings, ..self.predicted(&after, body) })
    }

    pub(super) async fn replace(&self, step: &Step, old: &Live) -> Result<Written, Failure> {
        let at = &step.desired.at;
        if self.delete_while(old, &same_content).await?.is_none() {
            return Ok(Written::Moved);
        }
        if !self.waits_for_finalizers() && self.refreshed(at, old, &|_, _| true).await?.is_some() {
            return Ok(Written::Terminating);
        }
        let create = async {
            timeout(PATIENCE, self.gone(at, old)).await.map_err(|_| {
                let message = format!("its finalizers have held it for {} s", PATIENCE.as_secs());
                Failure::new(Reason::DependencyNotReady, message)
            })??;
            match self.write_in_place(&Step { live: None, ..step.clone() }).await? {
                Written::Moved => Err(Failure::new(Reason::Conflict, "another has its name now")),
                done => Ok(done),
            }
        };
        create.await.map_err(partly_done("it was deleted, and not created again"))
    }

    async fn gone(&self, at: &Ref, old: &Live) -> Result<(), Error> {
        let mut looks = 0;
        while self.refreshed(at, old, &|_, _| true).await?.is_some() {
            sleep(Backoff::new(Duration::from_millis(50), Duration::from_secs(2)).exact(looks))
                .await;
            looks += 1;
        }
        Ok(())
    }
}

/// Whether the old object is all that is wrong: it has the name, or a Service's address or port.
fn is_only_in_the_way(error: &Error) -> bool {
    error.code == Some(409)
        || (error.causes.len() == 1 && error.failure.message.contains("already allocated"))
}

/// The server copies the name into other fields, such as a Job's labels.
fn restore_name(value: &mut Value, name: &Value) {
    match value {
        Value::String(text) if text == OTHER_NAME => value.clone_from(name),
        Value::Array(items) => items.iter_mut().for_each(|it| restore_name(it, name)),
        Value::Object(fields) => fields.values_mut().for_each(|it| restore_name(it, name)),
        _ => {}
    }
}
