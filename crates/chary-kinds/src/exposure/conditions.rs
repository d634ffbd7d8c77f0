//! An Exposure's own conditions: one for each thing that its spec asks for.

use chary_plan::{Failure, Live, Reason, Ref, Unhealthy};
use parking_lot::Mutex;
use serde_json::Value;

use super::admission::Verdict;
use super::derived::Derived;
use super::endpoint;
use super::features::{self, Feature};
use super::gateway_api::Listener;
use super::neighbours::Neighbours;
use super::parent::{self, Parent};
use super::precedence::{Ranking, Request, Route};
use super::prober::{self, Probe, ProbeResult, Prober};
use super::proxies::TRAEFIK;
use super::readiness::Attachment;
use super::references::{FoundGateway, parse};
use super::slices::Availability;
use super::tls_policy::TlsPolicy;
use crate::{Condition, ConditionStatus, Context, PlanResult, TargetResult, TargetState};

const HEALTHY: &str = "Healthy";

/// One of an Exposure's conditions, and the problem, if any, that makes `Ready` false because of it.
pub struct Finding {
    pub condition: Condition,
    pub failure: Option<Unhealthy>,
}

impl Finding {
    fn new(type_: &str, reason: &str, result: Result<String, Unhealthy>) -> Self {
        let condition = match &result {
            Ok(message) => Condition::new(type_, ConditionStatus::True, reason, message),
            Err(failure) => {
                let status = match failure.reason() {
                    None
                    | Some(
                        Reason::Stale | Reason::Internal | Reason::Unreachable | Reason::Forbidden,
                    ) => ConditionStatus::Unknown,
                    _ => ConditionStatus::False,
                };
                Condition::new(type_, status, failure.label(), failure.message())
            }
        };
        Self { condition, failure: result.err() }
    }
}

pub fn route(derived: Derived, result: &PlanResult, neighbours: &Neighbours) -> Option<Finding> {
    let parent = derived.subject.parent()?;
    let served = derived.route()?.map_err(Unhealthy::from).and_then(|_| {
        let needs =
            [features::of_filters(parent.spec), features::of_timeouts(parent.spec)].concat();
        let role = Role::Serves { parent, needs: &needs };
        judge_route(role, derived, existing(result, &derived.subject.route_ref())?, neighbours)
    });
    Some(Finding::new("HTTPRouteReady", "Accepted", served))
}

pub fn redirect(derived: Derived, result: &PlanResult, neighbours: &Neighbours) -> Option<Finding> {
    let parent = derived.subject.parent()?;
    let role = Role::Redirects { parent, section: parent.redirect_section()? };
    let served = derived.redirect()?.map_err(Unhealthy::from).and_then(|_| {
        judge_route(role, derived, existing(result, &derived.subject.redirect_ref())?, neighbours)
    });
    Some(Finding::new("RedirectReady", "Accepted", served))
}

/// What an Exposure's HTTPRoute is for: serving the Service, or redirecting clients to HTTPS.
#[derive(Clone, Copy)]
enum Role<'a> {
    Serves { parent: Parent<'a>, needs: &'a [Feature] },
    Redirects { parent: Parent<'a>, section: &'a str },
}

impl<'a> Role<'a> {
    /// The listener through which the clients of `hostname` reach the route, and how the route names it.
    fn way_in(
        self,
        hostname: &str,
        found: &'a FoundGateway,
    ) -> (Option<&'a Listener>, Option<&'a str>) {
        match self {
            Self::Redirects { section, .. } => (found.named(section), Some(section)),
            Self::Serves { parent, .. } => {
                let listener = found.listener(parent, hostname);
                let named = parent.redirect_section().and(listener).map(|it| it.name.as_str());
                (listener, parent.section().or(named))
            }
        }
    }
}

/// Checks that each hostname reaches this route through its listener, and that the Gateway supports all that the route
/// asks for.
fn judge_route(
    role: Role,
    derived: Derived,
    (target, live): (&TargetResult, &Live),
    neighbours: &Neighbours,
) -> Result<String, Unhealthy> {
    let (parent, needs) = match role {
        Role::Serves { parent, needs } => (parent, needs),
        Role::Redirects { parent, .. } => (parent, &[features::SCHEME_REDIRECT][..]),
    };
    let (found, live) = (derived.gateway()?, live.whole.expose());
    let (class, reported, own) = (found.class()?, parse(&target.at, live)?, Route::of(live));
    let path = &endpoint::request_path(parent.spec, &derived.subject.spec.base_path);
    let mut said = vec![match target.state {
        TargetState::Matches => format!("{parent} accepts the route"),
        _ => format!("{parent} accepts the route as it stands, which differs from the spec"),
    }];
    for hostname in parent.hostnames() {
        let (listener, section) = role.way_in(hostname, found);
        let is_taken =
            listener.is_some_and(|it| found.admits(parent, it) && parent::serves(it, hostname));
        let is_alias = hostname != parent.spec.hostname;
        if is_taken || !is_alias {
            let controller = &class.spec.controller_name;
            Attachment { parent, gateway: &found.gateway, listener, section, controller }
                .serves(&reported)?;
        }
        // A Gateway accepts a route for any one of its hostnames, and drops the rest without a word.
        if !is_taken && !parent.spec.aliases.is_empty() {
            let message = format!(
                "no listener of {parent} that the route is on serves {hostname}: add one, or take that \
                 hostname out of spec.gateway"
            );
            return Err(Failure::invalid(message).labelled("NoMatchingListenerHostname").into());
        }
        if let Some(listener) = listener {
            let isolates =
                features::isolates_listeners(class) && matches!(role, Role::Serves { .. });
            if let Some(closer) =
                found.more_specific(parent, listener, hostname).filter(|_| isolates)
            {
                let message = format!(
                    "listener {0} of {parent} is more specific than {1}, and takes every request for {hostname}: put the route on {0}, or use another hostname",
                    closer.name, listener.name
                );
                return Err(Failure::new(Reason::Conflict, message).labelled("Outranked").into());
            }
            let others = neighbours.routes.as_ref().map_err(Clone::clone)?;
            let others = others.iter().map(|(route, labels)| (&**route, labels));
            let ranking = if class.spec.controller_name == TRAEFIK {
                Ranking::PathFirst
            } else {
                Ranking::HostnameFirst
            };
            said.extend(own.wins(Request { parent, listener, hostname, path, ranking }, others)?);
        }
    }
    said.extend(features::check(class, needs)?);
    if matches!(role, Role::Serves { .. }) {
        neighbours.extensions.clone()?;
    }
    Ok(said.join("; "))
}

pub fn tls_policy(
    derived: Derived,
    result: &PlanResult,
    neighbours: &Neighbours,
) -> Option<Finding> {
    let parent = derived.subject.parent()?;
    let followed = derived.tls_policy()?.map_err(Unhealthy::from).and_then(|_| {
        let (target, live) = existing(result, &derived.subject.tls_policy_ref())?;
        let (found, live) = (derived.gateway()?, live.whole.expose());
        let class = found.class()?;
        // A Gateway's report on the BackendTLSPolicy is proof enough of support, even if its class lists no features.
        features::check(class, &[features::BACKEND_TLS])?;
        let controller = &class.spec.controller_name;
        let attachment = Attachment {
            parent,
            gateway: &found.gateway,
            listener: None,
            section: None,
            controller,
        };
        let others = neighbours.tls_policies.as_ref().map_err(Clone::clone)?;
        let has_only_twins =
            || TlsPolicy::of(live).has_only_twins(others.iter().map(AsRef::as_ref));
        match attachment.follows(&parse(&target.at, live)?) {
            Err(refusal) if refusal.label() == "Conflicted" && has_only_twins() => {
                Ok(format!("{parent} follows an older BackendTLSPolicy that says the same"))
            }
            other => other.map(|()| format!("{parent} accepts the BackendTLSPolicy")),
        }
    });
    Some(Finding::new("BackendTLSReady", "Accepted", followed))
}

pub fn endpoints(derived: Derived, neighbours: &Neighbours) -> Option<Finding> {
    const TYPE: &str = "EndpointsReady";
    let service = derived.references.backend.name();
    Some(match neighbours.endpoints.clone()? {
        Ok(Availability::Ready) => {
            Finding::new(TYPE, "Available", Ok(format!("Service {service} has a ready endpoint")))
        }
        Ok(Availability::NoneReady) => {
            let message = format!(
                "Service {service} has no ready endpoint for the exposed port: check that it selects ready Pods \
                 that have its targetPort"
            );
            let failure =
                Failure::new(Reason::DependencyNotReady, message).labelled("NoReadyEndpoints");
            Finding::new(TYPE, "", Err(failure.into()))
        }
        Ok(Availability::Unpublished) => {
            let message = "this cluster runs no EndpointSlice controller";
            let condition = Condition::new(TYPE, ConditionStatus::Unknown, "Unpublished", message);
            Finding { condition, failure: None }
        }
        Err(failure) => Finding::new(TYPE, "", Err(failure.into())),
    })
}

pub fn proxies(derived: Derived) -> Option<Finding> {
    const TYPE: &str = "ProxyAdmitted";
    Some(match derived.admission()? {
        Ok(Verdict::Admitted(message)) => Finding::new(TYPE, "Admitted", Ok(message)),
        Ok(Verdict::Declared(message)) => Finding {
            condition: Condition::new(TYPE, ConditionStatus::Unknown, "Declared", message),
            failure: None,
        },
        Err(cause) => Finding::new(TYPE, "", Err(cause)),
    })
}

pub fn policy(derived: Derived, result: &PlanResult) -> Option<Finding> {
    const TYPE: &str = "NetworkPolicyReady";
    let found = derived
        .policy()?
        .map_err(Unhealthy::from)
        .and_then(|wanted| Ok((wanted, existing(result, &derived.subject.policy_ref())?.0)));
    Some(match found {
        // A difference that the mode or a missing approval holds back is reported by `UpToDate`, as for any target, and
        // is no failure here.
        Ok((_, target)) if target.state == TargetState::Differs => {
            let message = "the NetworkPolicy differs from the spec: see UpToDate";
            let condition =
                Condition::new(TYPE, ConditionStatus::False, "UpdateRestricted", message);
            Finding { condition, failure: None }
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

/// The result for one of the Exposure's targets, if the target exists and nothing failed.
fn existing<'a>(
    result: &'a PlanResult,
    at: &Ref,
) -> Result<(&'a TargetResult, &'a Live), Unhealthy> {
    let Some(target) = result.targets.iter().find(|target| target.at.same_target(at)) else {
        let unseen = || Unhealthy::progressing(format!("the {} was not looked at", at.kind));
        return Err(result.early_end.clone().unwrap_or_else(unseen));
    };
    match (&target.state, &target.live) {
        (TargetState::Unhealthy(failure), _) => Err(failure.clone()),
        (_, Some(live)) => Ok((target, live)),
        (_, None) => {
            let message = format!("{} does not exist: see UpToDate", target.at);
            Err(Failure::new(Reason::NotFound, message).into())
        }
    }
}

pub fn health(derived: Derived, context: &dyn Context) -> Option<Finding> {
    let health = derived.probe()?.map_err(Unhealthy::from).and_then(|probe| {
        let waiting =
            || Unhealthy::progressing("the first health check has not ended").labelled("Pending");
        Ok(latest(probe, derived.subject.generation, context).ok_or_else(waiting)??)
    });
    Some(Finding::new(HEALTHY, "Answered", health))
}

/// Keeps a prober running for `probe`, and returns its last result.
fn latest(probe: Probe, generation: Option<i64>, context: &dyn Context) -> Option<ProbeResult> {
    let slot = context.keep(Mutex::<Option<Prober>>::default);
    let mut slot = slot.lock();
    let known = match &*slot {
        Some(prober) if prober.probe == probe => return prober.latest(),
        Some(_) => None,
        // After a restart of the operator, the stored condition stands in for the first probe. Otherwise every Exposure
        // would be unready for a moment.
        None => (context.base().status.condition(HEALTHY))
            .filter(|healthy| healthy.observed_generation == generation)
            .and_then(prober::recorded),
    };
    let wake = context.base().waker.clone();
    slot.insert(Prober::start(probe, known, move || wake())).latest()
}
