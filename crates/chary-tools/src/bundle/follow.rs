//! Following a Bundle's status until there is nothing more to wait for.

use std::time::Duration;

use chary_api::RECONCILE_ANNOTATION;
use chary_api::bundle::Bundle;
use chary_api::common::Mode;
use chary_plan::{Failure, Reason};

use super::BundleClient;
use crate::follow::Follower;

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Ready,
    /// With the plan's id.
    AwaitsApproval(String),
    /// With the plan's id: the mode does not let it through.
    HeldByMode(String),
}

impl BundleClient<'_> {
    /// `progress` is told whenever `revision` has got further.
    pub async fn follow(
        &self,
        revision: Option<i64>,
        limit: Duration,
        progress: &dyn Fn(&str),
    ) -> Result<Ending, Failure> {
        let (cluster, mut follower) = (self.cluster.into(), Follower::default());
        let mut said = String::new();
        let ending = async {
            loop {
                follower.news().await;
                let gone =
                    || Failure::new(Reason::NotFound, format!("{} has been deleted", self.at));
                let bundle =
                    self.parse(follower.read(&cluster, &self.at).await?.ok_or_else(gone)?)?;
                match judge(&bundle, revision) {
                    Ok(ending) => return ending.map_err(|failure| failure.context(&self.at)),
                    Err(state) if state == said => {}
                    Err(state) => {
                        progress(&state);
                        said = state;
                    }
                }
            }
        };
        tokio::time::timeout(limit, ending).await.unwrap_or_else(|_| {
            Err(Failure::new(
                Reason::DependencyNotReady,
                format!("{} is not ready in time: {said}", self.at),
            ))
        })
    }
}

/// How it has ended, or else how far it is.
fn judge(bundle: &Bundle, revision: Option<i64>) -> Result<Result<Ending, Failure>, String> {
    if bundle.spec.revision != revision {
        return Ok(Err(Failure::new(Reason::Conflict, "it has been pointed at another revision")));
    }
    let request =
        bundle.metadata.annotations.as_ref().and_then(|all| all.get(RECONCILE_ANNOTATION));
    let status = bundle
        .status
        .as_ref()
        .filter(|it| it.common.observed_generation == bundle.metadata.generation)
        .filter(|it| request.is_none() || it.common.last_handled_reconcile.as_ref() == request);
    let Some((status, ready)) = status.and_then(|it| Some((it, it.common.condition("Ready")?)))
    else {
        return Err("the operator has not reported on it yet".into());
    };
    let plan = status.common.plan.as_ref().map(|plan| plan.id.clone());
    let is_held =
        status.common.condition("UpToDate").is_some_and(|it| it.reason == "UpdateRestricted");
    Ok(match (plan, ready.reason.as_str()) {
        (Some(id), "ApprovalRequired") => Ok(Ending::AwaitsApproval(id)),
        _ if status.common.condition("Stalled").is_some() => Err(Failure::invalid(&ready.message)),
        (Some(id), _) if is_held && bundle.spec.common.mode != Mode::Manage => {
            Ok(Ending::HeldByMode(id))
        }
        (None, "Ready") => Ok(Ending::Ready),
        _ => {
            let counts =
                status.resources.as_ref().map(|it| format!("{} of {} ready; ", it.ready, it.total));
            return Err(format!("{}{}", counts.unwrap_or_default(), ready.message));
        }
    })
}
