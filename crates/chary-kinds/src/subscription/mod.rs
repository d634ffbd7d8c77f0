//! `Subscription` and `SubscriptionPlan`: access to an API on a WSO2 gateway.

mod access;
mod plan;
mod rename;

use chary_api::subscription::{Subscription, SubscriptionPlan};
use chary_plan::{Live, Reason};

use self::access::SubscriptionKind;
use self::plan::PlanKind;
use crate::{PlanResult, Registration, TargetState};

pub(crate) fn registrations() -> Vec<Registration> {
    vec![
        Registration::of::<Subscription, _>(|subscription, _| SubscriptionKind::new(subscription)),
        Registration::of::<SubscriptionPlan, _>(|plan, _| PlanKind::new(plan)),
    ]
}

/// What a reconcile learnt of the resource's subscription or plan, as the gateway stores it.
enum Row<'a> {
    Present(&'a Live),
    Absent,
    /// The gateway was not asked, or did not say.
    Unknown,
}

impl<'a> Row<'a> {
    fn of(result: &'a PlanResult) -> Self {
        let Some(target) = result.targets.first() else { return Self::Unknown };
        match (&target.live, &target.state) {
            (Some(live), _) => Self::Present(live),
            (None, TargetState::Unhealthy(failure))
                if matches!(failure.reason(), Some(Reason::Unreachable | Reason::Forbidden)) =>
            {
                Self::Unknown
            }
            (None, _) => Self::Absent,
        }
    }
}
