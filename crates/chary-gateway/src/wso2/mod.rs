//! WSO2's subscriptions and plans.
//!
//! Two generations of gateway speak this API. Up to v1.2 it picks every id itself, and answers 200 to
//! changes that it ignores. Nothing names the generation, so it is inferred from what comes back.

mod api;
mod client;
mod plan;
mod subscription;

use std::time::Duration;

use chary_plan::{Failure, Reason};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::client::{Answer, Client};
pub use self::{
    api::{Enforcement, VALIDATION_POLICY},
    plan::{PlanTerms, Plans},
    subscription::{Id, Subscriber, Subscriptions, Terms, Token, TokenState, was_last_sent},
};
use crate::{Profile, http::Http, listing::Listing};

/// Names the system in a target's [`Ref`](chary_plan::Ref).
const SYSTEM: &str = "wso2";

/// For a look that is no reason to list again.
const ANY_AGE: Duration = Duration::MAX;

/// How long a sign of the generation is believed. An empty gateway gives no sign of an upgrade.
const GENERATION_MEMORY: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Generation {
    /// v1.2, or an earlier release.
    V1_2,
    Newer,
}

/// One gateway, shared by all the resources of a connection.
pub struct Gateway {
    client: Client,
    apis: Listing<api::Row>,
    plans: Listing<plan::Row>,
    subscriptions: Listing<subscription::Row>,
    handles: subscription::Handles,
    creations: subscription::Creations,
    generation: Mutex<Option<(Generation, Instant)>>,
}

impl Gateway {
    pub fn new(http: Http) -> Self {
        Self {
            client: Client::new(http),
            apis: Listing::default(),
            plans: Listing::default(),
            subscriptions: Listing::default(),
            handles: subscription::Handles::default(),
            creations: subscription::Creations::default(),
            generation: Mutex::default(),
        }
    }

    /// Asks whether the gateway is there, and says what is known of it.
    pub async fn probe(&self) -> Result<Profile, Failure> {
        let base_path = format!("/{}", self.client.probe().await?.join("/"));
        // Only a subscription shows the generation, and any list of them will do.
        self.read_subscriptions(ANY_AGE, |_| ()).await?;
        let (version, limitations): (_, &[&str]) = match *self.generation.lock() {
            Some((Generation::V1_2, _)) => (
                Some("v1.2 or earlier"),
                &[
                    "It picks each subscription's id itself, so externalRefId can only name one that exists.",
                    "It cannot change a subscription's plan or token.",
                    "It cannot remove a plan's throttle limit or expiry time.",
                ],
            ),
            Some((Generation::Newer, _)) => (Some("later than v1.2"), &[]),
            None => (None, &[]),
        };
        Ok(Profile {
            version: version.map(Into::into),
            base_path: Some(base_path),
            limitations: limitations.iter().map(ToString::to_string).collect(),
        })
    }

    /// The time until the shared list of subscriptions reaches `max_age`, if it is still good.
    pub fn subscriptions_expire_in(&self, max_age: Duration) -> Option<Duration> {
        Some(self.subscriptions.expires_in(max_age)).filter(|left| !left.is_zero())
    }

    pub fn plans_expire_in(&self, max_age: Duration) -> Option<Duration> {
        Some(self.plans.expires_in(max_age)).filter(|left| !left.is_zero())
    }

    fn note(&self, generation: Generation) {
        *self.generation.lock() = Some((generation, Instant::now()));
    }
}

pub type View = crate::View<Gateway>;

impl View {
    /// Whether the gateway has lately shown itself to be v1.2, so that trying again is pointless.
    fn remembers_v1_2(&self) -> bool {
        let sign = self.gateway.generation.lock().filter(|_| !self.max_age.is_zero());
        sign.is_some_and(|(generation, at)| {
            generation == Generation::V1_2 && at.elapsed() < GENERATION_MEMORY
        })
    }
}

/// Passes on the outcome of a write. If that is unknown, the shared list is no longer trusted.
fn after_write<Row: Clone, T>(
    listing: &Listing<Row>,
    outcome: Result<Answer<T>, Failure>,
) -> Result<Answer<T>, Failure> {
    let outcome = match outcome {
        Ok(Err(refusal)) if refusal.status.is_server_error() => Err(refusal.into_failure()),
        outcome => outcome,
    };
    if outcome.as_ref().is_err_and(|failure| failure.reason == Reason::Unreachable) {
        listing.invalidate();
    }
    outcome
}

/// Makes the executor plan again at once.
fn appeared_meanwhile() -> Failure {
    Failure::new(Reason::Stale, "it has appeared on the gateway meanwhile")
}

/// Unset, empty and blank all mean none.
fn non_blank(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}
