//! What was found out about the targets.

use std::collections::HashMap;

use crate::kubernetes::{PreviousOwner, health};
use crate::schema::Finding;
use crate::{Failure, Health, Live, Prediction, Ref};

/// What was read and predicted for the targets of one cluster or gateway. It is the planner's input.
#[derive(Clone, Default)]
pub struct Observed {
    pub place: Option<String>,
    pub targets: HashMap<Ref, Observation>,
}

/// What was found out about one target.
#[derive(Clone)]
pub enum Observation {
    /// A desired target, and what a write would leave.
    Predicted {
        live: Option<Live>,
        prediction: Box<Prediction>,
        review: Review,
    },
    /// A desired target that needs no write, and whose record is right.
    Settled(Settled),
    /// A target that is in the inventory and no longer desired, as it is now. `None` if it is absent.
    Found(Option<Live>),
    /// The target was not read, because the owner does not own this earlier target yet.
    Waiting(Ref),
    Unreadable(Failure),
    /// The target was read, but its dry run failed.
    Unpredictable(Option<Live>, Failure),
}

/// A summary of a target that is as desired, which is kept in place of its content.
#[derive(Clone)]
pub struct Settled {
    pub health: Health,
    /// As [`health::progress`] counts it.
    pub progress: i64,
    pub has_old_pods: bool,
    pub previous_owner: Option<PreviousOwner>,
}

impl Settled {
    /// For a Job or a hook of which only the result is known.
    pub(super) fn of_result(health: Health) -> Self {
        Self { health, progress: 0, has_old_pods: false, previous_owner: None }
    }

    pub fn of(live: &Live) -> Self {
        let previous_owner = PreviousOwner::of(live.whole.expose()).into_iter().next();
        Self {
            health: live.health(),
            progress: health::progress(live.whole.expose()),
            has_old_pods: health::has_old_pods(live.whole.expose()),
            previous_owner,
        }
    }
}

/// A kind's own judgement of a predicted change, in addition to the planner's rules.
#[derive(Clone, Default)]
pub struct Review {
    /// Why a person must approve the change: a clause that follows "Approval is required:".
    pub hold: Option<String>,
    pub findings: Vec<Finding>,
    /// The target has the owner's mark from an earlier owner of the same name, so taking it is an adoption.
    pub is_predecessors: bool,
}

impl Observation {
    pub fn predicted(live: Option<Live>, prediction: Prediction) -> Self {
        Self::Predicted { live, prediction: prediction.into(), review: Review::default() }
    }

    pub fn live(&self) -> Option<&Live> {
        match self {
            Self::Predicted { live, .. } | Self::Found(live) | Self::Unpredictable(live, _) => {
                live.as_ref()
            }
            Self::Settled(_) | Self::Waiting(_) | Self::Unreadable(_) => None,
        }
    }

    pub fn prediction(&self) -> Option<&Prediction> {
        if let Self::Predicted { prediction, .. } = self { Some(prediction) } else { None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Unreadable(failure) | Self::Unpredictable(_, failure) => Some(failure),
            Self::Predicted { .. } | Self::Settled(_) | Self::Found(_) | Self::Waiting(_) => None,
        }
    }

    /// The target, if a write would leave it as it is.
    pub fn unchanged(&self) -> Option<&Live> {
        let needs_rewrite = self.prediction().is_some_and(|it| it.rewrite);
        self.live().filter(|_| self.has_desired_content() && !needs_rewrite)
    }

    /// Whether the target exists, and a write would change none of its content.
    pub(super) fn has_desired_content(&self) -> bool {
        self.live().zip(self.prediction()).is_some_and(|(live, prediction)| {
            live.content.expose() == prediction.after.expose() && prediction.refusal.is_none()
        })
    }

    /// Frees the content of a target that needs no write. Most targets of a large plan are such.
    pub fn shrink(&mut self) {
        if self.unchanged().is_some()
            && let Self::Predicted { live: Some(live), prediction, .. } = self
        {
            *live = Live { id: std::mem::take(&mut live.id), mark: live.mark, ..Live::default() };
            (prediction.after, prediction.managers) = Default::default();
        }
    }
}
