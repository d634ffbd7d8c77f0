//! `chary bundle delete`: the plan of a deletion, and then the Bundle with all that it has stored.

use std::time::Duration;

use chary_api::bundle::NO_DELETE_HOOKS_ANNOTATION;
use chary_api::record::PLAN_LABEL;
use chary_plan::{Action, Difference, Failure, Goal, Path, Plan, Reason, ResourcePlan};
use serde_json::{Value, json};

use super::BundleClient;
use crate::follow::Follower;
use crate::json::{items, text};

/// What deleting a Bundle would do.
pub struct Deletion {
    /// `None` if only its revisions are left.
    bundle: Option<Value>,
    /// Of its targets.
    pub plan: Plan,
    /// Where the targets are.
    pub cluster: chary_plan::ClusterName,
    pub revisions: usize,
    hooks: DeleteHooks,
}

/// Whether a deletion runs the Bundle's hooks for that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeleteHooks {
    Run,
    Skip,
}

impl BundleClient<'_> {
    pub async fn plan_deletion(&self, hooks: DeleteHooks) -> Result<Deletion, Failure> {
        let (mut bundle, revisions) = (self.stored().await?, self.history().await?.heads.len());
        if let Some(bundle) = bundle.as_mut().filter(|_| hooks == DeleteHooks::Skip) {
            Path::of(["metadata", "annotations", NO_DELETE_HOOKS_ANNOTATION])
                .set(bundle, "true".into())?;
        }
        let (cluster, resources) = match &bundle {
            Some(bundle) => {
                let preview = self.previewer().of(bundle, Goal::Deletion).await?;
                (preview.cluster.name(), preview.into_plans())
            }
            None if revisions > 0
                || !self.records(None).list().await.unwrap_or_default().is_empty() =>
            {
                (self.cluster.name(), Vec::new())
            }
            None => return Err(self.not_found()),
        };
        Ok(Deletion { bundle, plan: Plan { resources, skipped: None }, cluster, revisions, hooks })
    }

    /// Begins the deletion, if it is still the one that was `shown`. Otherwise it tells how that differs.
    pub async fn delete(&self, shown: &Deletion) -> Result<Vec<Difference>, Failure> {
        let now = self.plan_deletion(shown.hooks).await?;
        let deletes = |it: &&ResourcePlan| matches!(it.action, Action::Delete | Action::Run);
        let differences =
            Difference::of_plans(&shown.plan, now.plan.resources.iter().filter(deletes));
        let uid = |it: &Deletion| it.bundle.as_ref().map(|it| it["metadata"]["uid"].clone());
        if uid(&now).is_some() && uid(&now) != uid(shown) {
            return Err(Failure::stale(&self.at));
        }
        if let Some(bundle) = now.bundle.filter(|_| differences.is_empty()) {
            if shown.hooks == DeleteHooks::Skip {
                self.annotate(&bundle, json!({NO_DELETE_HOOKS_ANNOTATION: "true"})).await?;
            }
            self.cluster.delete(&bundle).await?;
        }
        Ok(differences)
    }

    /// Waits until the operator has let the Bundle go, and then removes its revisions and records.
    pub async fn finish_deletion(
        &self,
        deletion: &Deletion,
        limit: Duration,
        progress: &dyn Fn(&str),
    ) -> Result<(), Failure> {
        let (cluster, mut follower) = (self.cluster.into(), Follower::default());
        let mut said = String::from("the operator has not begun to delete it");
        let gone = async {
            loop {
                follower.news().await;
                let Some(bundle) = follower.read(&cluster, &self.at).await? else { return Ok(()) };
                let is_current = |it: &&Value| {
                    it["type"] == "Ready"
                        && it["observedGeneration"] == bundle["metadata"]["generation"]
                };
                let ready = items(&bundle["status"]["conditions"]).iter().find(is_current);
                if let Some(message) = ready.map(|it| text(&it["message"])).filter(|it| *it != said)
                {
                    progress(message);
                    said = message.into();
                }
            }
        };
        let ended: Result<Result<(), Failure>, _> = tokio::time::timeout(limit, gone).await;
        ended.map_err(|_| {
            let message = format!(
                "{} is not gone in time: {said}. The same command goes on from here",
                self.at
            );
            Failure::new(Reason::DependencyNotReady, message)
        })??;
        for secret in self.history().await?.secrets() {
            self.cluster.delete(secret).await?;
        }
        self.remove_records(deletion.bundle.as_ref(), progress).await
    }

    async fn remove_records(
        &self,
        bundle: Option<&Value>,
        progress: &dyn Fn(&str),
    ) -> Result<(), Failure> {
        let removed = async {
            for record in self.records(bundle).stored(PLAN_LABEL).await? {
                self.cluster.delete(&record).await?;
            }
            Ok::<_, chary_client::Error>(())
        };
        match removed.await {
            // Whoever may deploy need not be allowed to erase the record of that.
            Err(error) if error.is_missing_right() => {
                progress("Its records stay, since you may not delete planrecords.chary.dev.");
                Ok(())
            }
            Err(error) if error.missing.is_some() => Ok(()),
            result => Ok(result?),
        }
    }
}
