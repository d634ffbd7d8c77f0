//! `Exposure`: HTTPRoutes and policies for a Service, with its health and its URLs.
//!
//! ```text
//! spec ──► References ──► Derived ──► routes, policies ──► (the reconciler) ──► conditions
//!          (reads)        (pure)  └─► endpoints, probe ────────────────────┤
//!          Neighbours (reads) ─────────────────────────────────────────────┘
//! ```

mod admission;
mod backend;
mod conditions;
mod derived;
mod endpoint;
mod features;
#[cfg(test)]
mod fixtures;
mod gateway_api;
mod neighbours;
mod parent;
mod policy;
mod precedence;
mod prober;
mod proxies;
mod readiness;
mod references;
mod route;
mod served;
mod slices;
mod tls_policy;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::exposure::{Endpoints, Exposure, ExposureSpec};
use chary_cluster::claim_key;
use chary_plan::{Desired, Failure, Ref, Unhealthy, kubernetes};

use self::derived::Derived;
use self::neighbours::Neighbours;
use self::parent::Parent;
use self::references::References;
use crate::{
    Connected, Context, DesiredState, IndexKeys, Kind, Output, OutputContent, PlanResult,
    Registration, Report, ResourcePolicy, Settings,
};

const ROUTE: &str = "HTTPRoute";
const POLICY: &str = "NetworkPolicy";

/// How often to check for a CRD that is missing. A kind that is not served cannot be watched.
const API_RECHECK: Duration = Duration::from_secs(10);

pub(crate) fn registrations() -> Vec<Registration> {
    vec![Registration::of::<Exposure, _>(|exposure, _: &Settings| ExposureKind {
        subject: Subject::from(exposure),
    })]
}

struct ExposureKind {
    subject: Subject,
}

/// The Exposure that is being reconciled.
struct Subject {
    name: String,
    namespace: String,
    generation: Option<i64>,
    spec: ExposureSpec,
}

#[async_trait]
impl Kind for ExposureKind {
    type Connection = ();
    type Reading = Option<References>;

    fn policy(&self) -> ResourcePolicy {
        ResourcePolicy::of(
            &self.subject.spec.common,
            DeletionPolicy::Delete,
            ResourcePolicy::CLUSTER_INTERVAL,
        )
    }

    fn index_keys(&self) -> IndexKeys {
        let (subject, parent) = (&self.subject, self.subject.parent());
        let mut targets = vec![subject.route_ref(), subject.policy_ref()];
        targets.extend(parent.and_then(Parent::redirect_section).map(|_| subject.redirect_ref()));
        targets.extend(subject.spec.service.tls.as_ref().map(|_| subject.tls_policy_ref()));
        let addresses = parent.into_iter().flat_map(route::claims).map(|claim| claim.key);
        let mut keys: Vec<_> = targets.iter().map(claim_key).chain(addresses).collect();
        keys.dedup();
        IndexKeys { keys, ..IndexKeys::default() }
    }

    fn retains_dropped_targets(&self) -> bool {
        false
    }

    async fn connect(&self, context: &dyn Context) -> Result<Connected<()>, Failure> {
        Ok(Some((Arc::new(context.derived_target()), ())))
    }

    async fn desired(
        &self,
        _: &(),
        context: &dyn Context,
    ) -> Result<(DesiredState, Option<References>), Failure> {
        let subject = &self.subject;
        let references = References::read(subject, context).await;
        let derived = Derived { subject, references: &references, settings: context.settings() };

        let route = derived.route();
        let makes_route = matches!(route, Some(Ok(_)));
        let mut wanted = DesiredState {
            claims: subject.parent().filter(|_| makes_route).map(route::claims).unwrap_or_default(),
            claims_are_for: vec![subject.route_ref(), subject.redirect_ref()],
            ..DesiredState::default()
        };
        for (at, manifest) in [
            (subject.route_ref(), route),
            (subject.redirect_ref(), derived.redirect()),
            (subject.tls_policy_ref(), derived.tls_policy()),
            (subject.policy_ref(), derived.policy()),
        ] {
            match manifest {
                Some(Ok(manifest)) => {
                    wanted.targets.push(Desired::new(at, kubernetes::whole(manifest)))
                }
                Some(Err(failure)) => {
                    wanted.kept.push(at);
                    wanted.incomplete.get_or_insert(failure.into());
                }
                None => {}
            }
        }
        Ok((wanted, Some(references)))
    }

    async fn report(
        &self,
        _: Option<&()>,
        references: Option<References>,
        result: &PlanResult,
        context: &dyn Context,
    ) -> Report {
        let subject = &self.subject;
        let references = match references {
            Some(references) => references,
            None => References::read(subject, context).await,
        };
        let derived = Derived { subject, references: &references, settings: context.settings() };

        let neighbours = Neighbours::read(derived, context).await;
        let findings = [
            // This condition comes first, since a Gateway that refuses the BackendTLSPolicy reports that as a fault of
            // the route.
            conditions::tls_policy(derived, result, &neighbours),
            conditions::route(derived, result, &neighbours),
            conditions::redirect(derived, result, &neighbours),
            conditions::policy(derived, result),
            conditions::proxies(derived),
            conditions::health(derived, context),
            conditions::endpoints(derived, &neighbours),
        ];
        let (conditions, failures): (Vec<_>, Vec<_>) =
            findings.into_iter().flatten().map(|found| (found.condition, found.failure)).unzip();
        let failures = references
            .backend
            .exists()
            .err()
            .map(Into::into)
            .into_iter()
            .chain(failures.into_iter().flatten());
        let gravest = failures.min_by_key(|failure: &Unhealthy| !failure.needs_a_person());

        let report = Report {
            health: gravest.map_or(Ok(()), Err),
            conditions,
            recheck: references.missing_api().or(neighbours.missing_api()).map(|_| API_RECHECK),
            ..Report::default()
        };
        let served = served::url(derived, result, context);
        let Some(endpoints) = derived.endpoints(served) else { return report };
        // An Exposure that has lost a claim does not write its ConfigMap, since its URL would lead to the Service of
        // the claim's holder.
        let is_written = !context.base().status.outputs.is_empty();
        let outputs = subject.outputs(&endpoints, is_written).filter(|_| !result.has_lost_claim);
        Report { outputs, ..report }.with_status(&endpoints)
    }
}

impl From<Exposure> for Subject {
    fn from(Exposure { metadata, spec, .. }: Exposure) -> Self {
        Self {
            name: metadata.name.unwrap_or_default(),
            namespace: metadata.namespace.unwrap_or_default(),
            generation: metadata.generation,
            spec,
        }
    }
}

impl Subject {
    fn parent(&self) -> Option<Parent<'_>> {
        self.spec.gateway.as_ref().map(|spec| Parent { spec, route_namespace: &self.namespace })
    }

    fn route_ref(&self) -> Ref {
        Ref::new(gateway_api::API_VERSION, ROUTE, Some(&self.namespace), &self.name)
    }

    fn redirect_ref(&self) -> Ref {
        Ref { name: format!("{}-redirect", self.name), ..self.route_ref() }
    }

    fn tls_policy_ref(&self) -> Ref {
        Ref::new(gateway_api::API_VERSION, tls_policy::KIND, Some(&self.namespace), &self.name)
    }

    fn policy_ref(&self) -> Ref {
        Ref::new("networking.k8s.io/v1", POLICY, Some(&self.namespace), &self.name)
    }

    /// The ConfigMap with the Exposure's URLs. `None` leaves it as it is. It is not made until it has both, so that a
    /// Pod which needs it waits. Once it `is_written`, it loses a public URL that is no longer served.
    fn outputs(&self, endpoints: &Endpoints, is_written: bool) -> Option<Vec<Output>> {
        let Some(name) = self.spec.config_map_name.clone() else { return Some(Vec::new()) };
        let public = endpoints.public_endpoint.clone().map(|url| ("PUBLIC_URL".into(), url));
        if public.is_none() && !is_written {
            return None;
        }
        let internal = ("INTERNAL_URL".into(), endpoints.internal_endpoint.clone()?);
        let content = OutputContent::ConfigMap(public.into_iter().chain([internal]).collect());
        Some(vec![Output { namespace: self.namespace.clone(), name, content }])
    }
}
