//! `HTTPRouteReady`, `NetworkPolicyReady` and `Healthy`.

use chary_plan::{Failure, Live, Reason};
use parking_lot::Mutex;
use serde_json::Value;

use super::derived::Derived;
use super::prober::{self, Health, Probe, Prober};
use super::readiness::Attachment;
use super::surroundings::parse;
use super::{POLICY, ROUTE};
use crate::engine::{Inputs, Seen, Sighting, TargetState, Truth, Verdict};

const HEALTHY: &str = "Healthy";

/// One condition, and what it holds against `Ready`.
pub struct Finding {
    pub verdict: Verdict,
    pub failure: Option<Failure>,
}

impl Finding {
    fn new(type_: &str, reason: &str, result: Result<String, Failure>) -> Self {
        let verdict = match &result {
            Ok(message) => Verdict::new(type_, Truth::True, reason, message),
            Err(failure) => {
                let truth = match failure.reason {
                    Reason::Progressing | Reason::Unreachable | Reason::Forbidden => Truth::Unknown,
                    _ => Truth::False,
                };
                Verdict::new(type_, truth, failure.label(), &failure.message)
            }
        };
        Self { verdict, failure: result.err() }
    }
}

pub fn route(derived: Derived, seen: &Seen) -> Option<Finding> {
    let (parent, gateway) = (derived.subject.parent()?, derived.around.gateway.as_ref()?);
    let served = derived.route()?.and_then(|_| {
        let (sighting, live) = sighted(seen, ROUTE)?;
        let found = gateway.as_ref().map_err(Clone::clone)?;
        let attachment = Attachment {
            parent,
            gateway: &found.gateway,
            listener: found.listener(parent),
            controller: found.controller.as_deref().map_err(Clone::clone)?,
        };
        attachment.serves(&parse(&sighting.at, live.whole.expose())?)?;
        Ok(match sighting.state {
            TargetState::Matches => format!("{parent} accepts the route"),
            _ => format!("{parent} accepts the route as it stands, which differs from the spec"),
        })
    });
    Some(Finding::new("HTTPRouteReady", "Accepted", served))
}

pub fn policy(derived: Derived, seen: &Seen) -> Option<Finding> {
    const TYPE: &str = "NetworkPolicyReady";
    let found = derived.policy()?.and_then(|wanted| Ok((wanted, sighted(seen, POLICY)?.0)));
    Some(match found {
        // As with any target, a difference that is held back is for `UpToDate` to tell.
        Ok((_, sighting)) if sighting.state == TargetState::Differs => {
            let message = "the NetworkPolicy differs from the spec: see UpToDate";
            let verdict = Verdict::new(TYPE, Truth::False, "UpdateRestricted", message);
            Finding { verdict, failure: None }
        }
        found => Finding::new(TYPE, "InPlace", found.map(|(wanted, _)| describe(&wanted).into())),
    })
}

fn describe(policy: &Value) -> &'static str {
    if policy["spec"]["ingress"][0].is_null() {
        "the NetworkPolicy is in place, and admits nobody: name peers in spec.networkPolicy.from"
    } else {
        "the NetworkPolicy is in place"
    }
}

/// The target of that kind, if it exists and nothing failed.
fn sighted<'a>(seen: &'a Seen, kind: &str) -> Result<(&'a Sighting, &'a Live), Failure> {
    let Some(sighting) = seen.of_kind(kind) else {
        let unseen = || Failure::new(Reason::Progressing, format!("the {kind} was not looked at"));
        return Err(seen.failure.clone().unwrap_or_else(unseen));
    };
    match (&sighting.state, &sighting.live) {
        (TargetState::Failed(failure), _) => Err(failure.clone()),
        (_, Some(live)) => Ok((sighting, live)),
        (_, None) => {
            let message = format!("{} does not exist: see UpToDate", sighting.at);
            Err(Failure::new(Reason::NotFound, message))
        }
    }
}

pub fn health(derived: Derived, inputs: &Inputs) -> Option<Finding> {
    let health = derived.probe()?.and_then(|probe| {
        latest(probe, derived.subject.generation, inputs).unwrap_or_else(|| {
            let waiting = Failure::new(Reason::Progressing, "the first health check has not ended");
            Err(waiting.labelled("Pending"))
        })
    });
    Some(Finding::new(HEALTHY, "Answered", health))
}

/// Keeps a prober running for `probe`, and returns its last result.
fn latest(probe: Probe, generation: Option<i64>, inputs: &Inputs) -> Option<Health> {
    let slot = inputs.keep(Mutex::<Option<Prober>>::default);
    let mut slot = slot.lock();
    let known = match &*slot {
        Some(prober) if prober.probe == probe => return prober.latest(),
        Some(_) => None,
        // The operator has restarted, which must not make every Exposure unready for a moment.
        None => (inputs.status().condition(HEALTHY))
            .filter(|healthy| healthy.observed_generation == generation)
            .and_then(prober::recorded),
    };
    let wake = inputs.waker();
    slot.insert(Prober::start(probe, known, move || wake())).latest()
}
