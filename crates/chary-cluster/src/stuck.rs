//! Why a rollout is stuck, as far as an identity may see.

use chary_client::list::typed;
use chary_client::{Cluster, Error};
use chary_plan::kubernetes::{self, pods};
use chary_plan::{Ref, Unhealthy};
use futures::TryStreamExt;
use serde_json::Value;

use crate::ReadOnlyCluster;

/// A page is held whole.
const PAGE_SIZE: usize = 100;

impl ReadOnlyCluster {
    /// Adds to the message of `unhealthy` what keeps the Pods of `object` from running, such as
    /// `CrashLoopBackOff`. It stays as it is for other kinds, and where Pods cannot be listed.
    pub async fn with_stuck_cause(&self, object: &Value, unhealthy: Unhealthy) -> Unhealthy {
        let at = kubernetes::identity(object);
        // A Deployment that its controller has never seen has no Pods.
        if at.kind == "Deployment" && object["status"]["observedGeneration"].is_null() {
            return unhealthy;
        }
        let cause = match pods::selector(object) {
            Some(selector) => newest_obstacle(&self.0, object, &selector).await.ok().flatten(),
            None if (at.group(), at.kind.as_str()) == ("", "Pod") => pods::obstacle(object),
            None => return unhealthy,
        };
        match cause.or_else(|| pods::refusal(object)) {
            Some(cause) => unhealthy.map_message(|message| format!("{message}; {cause}")),
            None => unhealthy,
        }
    }

    /// As [`with_stuck_cause`](Self::with_stuck_cause), and for a failed Job also if its Pods are gone. Its controller
    /// deletes those that restart in place, and a time to live deletes all.
    pub async fn with_exit_code(&self, object: &Value, unhealthy: Unhealthy) -> Unhealthy {
        let explained = self.with_stuck_cause(object, unhealthy.clone()).await;
        let is_unexplained = explained == unhealthy && unhealthy.needs_a_person();
        let Some(selector) = pods::selector(object).filter(|_| is_unexplained) else {
            return explained;
        };
        let like = Ref::new("v1", "Pod", object["metadata"]["namespace"].as_str(), "");
        let cause = match self.0.recent_versions(&like, &selector).await {
            Ok(versions) => versions.iter().rev().find_map(pods::exit_code),
            Err(error) if error.is_missing_right() => {
                Some("its exit code is not known, as this account may not read Pods, which `chary rbac --pods` grants".into())
            }
            Err(_) => None,
        };
        cause
            .into_iter()
            .fold(explained, |it, cause| it.map_message(|message| format!("{message}; {cause}")))
    }

    /// As [`with_stuck_cause`](Self::with_stuck_cause), for a target that is not at hand.
    pub async fn with_stuck_cause_at(&self, at: &Ref, unhealthy: Unhealthy) -> Unhealthy {
        if !pods::is_workload(at) && (at.group(), at.kind.as_str()) != ("", "Pod") {
            return unhealthy;
        }
        let Ok(Some(object)) = self.0.get(at).await else { return unhealthy };
        let object = kubernetes::whole(object);
        self.with_stuck_cause(object.expose(), unhealthy).await.scrubbed(&object.scrubber())
    }
}

/// The newest Pod is of the revision that is rolling out.
async fn newest_obstacle(
    cluster: &Cluster,
    workload: &Value,
    selector: &str,
) -> Result<Option<String>, Error> {
    let path = cluster
        .resolve("v1", "Pod")
        .await?
        .collection_path(workload["metadata"]["namespace"].as_str())?;
    let pages = cluster.pages(path, Some(selector), PAGE_SIZE);
    let newest = pages.try_fold(None, async |newest, page| {
        let stuck = page.items.iter().flatten().filter_map(|item| {
            let pod = typed(item, "v1", "Pod")?;
            let field = |name| pod["metadata"][name].as_str().unwrap_or_default().to_owned();
            Some((
                field("creationTimestamp"),
                field("name"),
                pods::left_behind(workload, &pod).or_else(|| pods::obstacle(&pod))?,
            ))
        });
        Ok(newest.max(stuck.max()))
    });
    Ok(newest.await?.map(|(_, name, obstacle)| format!("Pod {name}: {obstacle}")))
}
