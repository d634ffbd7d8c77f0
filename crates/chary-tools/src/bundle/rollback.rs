//! `chary bundle rollback`: which revision to go back to, and why.

use std::fmt;

use chary_api::RECONCILE_ANNOTATION;
use chary_api::bundle::{BundleStatus, ROLLBACK_ANNOTATION};
use chary_plan::{Failure, Reason, RolloutPhase, RolloutStatus};
use serde_json::json;

use super::{BundleClient, Settings};

/// Why a rollback has chosen its revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Named,
    /// This later revision had not begun.
    CallsOff(i64),
    /// It is the last that was healthy before this one.
    HealthyBefore(i64),
    /// The revision is the last that may have been healthy, but its health was not recorded.
    HealthUnknown,
    /// No revision has been healthy, and it is the last that was applied.
    LastApplied,
    /// No revision has been applied, as under an observer.
    Previous,
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named => write!(f, "--to names it"),
            Self::CallsOff(waiting) => write!(
                f,
                "it is still running; revision {waiting} was never applied, and is cancelled"
            ),
            Self::HealthyBefore(wanted) => {
                write!(f, "it is the last one that was healthy before revision {wanted}")
            }
            Self::HealthUnknown => write!(
                f,
                "it is the last one that may have been healthy: Chary 0.1.0 applied it, and did not record its health"
            ),
            Self::LastApplied => {
                write!(f, "no revision has been healthy, and it is the last one that was applied")
            }
            Self::Previous => write!(f, "no revision has been applied, and it is the one before"),
        }
    }
}

impl BundleClient<'_> {
    /// Points the Bundle at `to`, or else at the last good revision before the wanted one.
    pub async fn rollback(&self, to: Option<i64>) -> Result<(i64, Choice), Failure> {
        let bundle = self.existing().await?;
        let Some(wanted) = bundle.wanted_revision() else {
            let why = bundle
                .spec
                .source
                .as_ref()
                .map_or("has its manifests inline; revert those", |_| "has no revision yet");
            return Err(Failure::invalid(format!("{} {why}", self.at)));
        };
        let stored: Vec<_> = self.history().await?.heads.into_keys().collect();
        let chosen = match to {
            Some(number) => stored.contains(&number).then_some((number, Choice::Named)),
            None => choose(wanted, &bundle.status.clone().unwrap_or_default(), &stored),
        };
        let Some((revision, choice)) = chosen else {
            let numbers: Vec<_> = stored.iter().map(i64::to_string).collect();
            let which = to.map_or("earlier revision that was healthy, so give --to".into(), |it| {
                format!("revision {it}")
            });
            let message =
                format!("{} has no {which}; the stored ones are: {}", self.at, numbers.join(", "));
            return Err(Failure::new(Reason::NotFound, message));
        };
        self.read_revision(revision).await?;
        if let Some(source) = bundle.source_status() {
            // The second annotation lets `--wait` tell a status that answers this request from an older one.
            let (hold, token) = (
                format!("{} {revision}", source.stored_as),
                uuid::Uuid::new_v4().simple().to_string(),
            );
            self.annotate(
                &json!(bundle),
                json!({ROLLBACK_ANNOTATION: hold, RECONCILE_ANNOTATION: token}),
            )
            .await?;
        } else {
            self.point_at(revision, &Settings::default(), &json!({}), Some(wanted.max(revision)))
                .await?;
        }
        Ok((revision, choice))
    }
}

fn choose(wanted: i64, status: &BundleStatus, stored: &[i64]) -> Option<(i64, Choice)> {
    let is_choice = |number: &i64| *number != wanted && stored.contains(number);
    // Another revision that has not got past its pre-hooks has changed nothing that runs.
    let counts = |it: &&RolloutStatus| {
        it.phase >= RolloutPhase::Applying
            || (it.has_begun() && it.asked_revision() == Some(wanted))
    };
    let rollout = status.common.rollout.as_ref().filter(counts);
    let running = rollout.map_or(status.applied_revision, |it| it.goal.revision);
    if let Some(running) = running.filter(is_choice) {
        let has_failed = rollout.is_some_and(|it| it.failure_of(wanted).is_some());
        return Some((
            running,
            if has_failed { Choice::HealthyBefore(wanted) } else { Choice::CallsOff(wanted) },
        ));
    }
    let mut applied = status.applied_revisions().rev().filter(is_choice);
    let healthy = applied.clone().find(|number| !status.never_healthy.contains(number));
    match (healthy, status.last_healthy_revision, status.applied_revision) {
        (Some(number), ..) if status.revisions_of_unknown_health().contains(&number) => {
            Some((number, Choice::HealthUnknown))
        }
        (Some(number), ..) => Some((number, Choice::HealthyBefore(wanted))),
        (None, Some(_), _) => None,
        (None, None, Some(_)) => Some((applied.next()?, Choice::LastApplied)),
        (None, None, None) => {
            Some((*stored.iter().rfind(|number| **number < wanted)?, Choice::Previous))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    #[test]
    fn it_goes_by_time_and_health_and_not_by_number() {
        for (earlier, applied, never_healthy, last_healthy, expected) in [
            (vec![1, 2, 1], Some(3), vec![2, 3], Some(1), Some((1, Choice::HealthyBefore(3)))),
            (vec![1, 4], Some(3), vec![], Some(3), Some((4, Choice::HealthyBefore(3)))),
            (vec![1], Some(2), vec![2], Some(1), Some((2, Choice::CallsOff(3)))),
            (vec![1, 2], Some(3), vec![1, 2], Some(3), None),
            (vec![2, 1], Some(3), vec![1, 2, 3], None, Some((1, Choice::LastApplied))),
            (vec![], None, vec![], None, Some((2, Choice::Previous))),
        ] {
            let status = json!({
                "earlierRevisions": earlier, "appliedRevision": applied, "neverHealthy": never_healthy,
                "lastHealthyRevision": last_healthy,
            });
            assert_eq!(
                choose(3, &from_value(status.clone()).unwrap(), &[1, 2, 3, 4]),
                expected,
                "{status}"
            );
        }
    }

    #[test]
    fn a_revision_of_unknown_health_is_not_called_healthy() {
        for status in [
            json!({"earlierRevisions": [1, 2], "appliedRevision": 3}),
            json!({"earlierRevisions": [1, 2], "appliedRevision": 3, "lastHealthyRevision": 3, "healthUnknown": [1, 2]}),
        ] {
            let chosen = choose(3, &from_value(status).unwrap(), &[1, 2, 3]);
            assert_eq!(chosen, Some((2, Choice::HealthUnknown)));
        }
    }
}
