//! `Exposure`: an HTTPRoute and a NetworkPolicy for a Service, with its health and its URLs.
//!
//! ```text
//! spec ──► Surroundings ──► Derived ──► route, policy ──► (the engine) ──► conditions
//!          (all reads)      (pure)  └─► endpoints, probe ─────────────────┘
//! ```

mod backend;
mod conditions;
mod derived;
mod endpoint;
#[cfg(test)]
mod fixtures;
mod gateway_api;
mod parent;
mod policy;
mod prober;
mod readiness;
mod route;
mod surroundings;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chary_api::common::DeletionPolicy;
use chary_api::exposure::{Endpoints, Exposure, ExposureSpec};
use chary_cluster::KubeTarget;
use chary_plan::{Failure, Ref, Target, Want, kubernetes};

use self::derived::Derived;
use self::parent::Parent;
use self::surroundings::Surroundings;
use crate::Settings;
use crate::engine::{
    Inputs, Kind, Outline, Output, OutputContent, Policy, Registration, Report, Seen, Wanted,
};

const ROUTE: &str = "HTTPRoute";
const POLICY: &str = "NetworkPolicy";

/// A kind that is not served cannot be watched, so it is asked for this often.
const API_RECHECK: Duration = Duration::from_secs(10);

pub(crate) fn registrations() -> Vec<Registration> {
    vec![Registration::of::<Exposure, _>(|exposure, _: &Settings| ExposureKind {
        subject: Subject::from(exposure),
        around: None,
    })]
}

struct ExposureKind {
    subject: Subject,
    /// What `want` read, so that `report` speaks of the same.
    around: Option<Surroundings>,
}

/// The Exposure itself.
struct Subject {
    name: String,
    namespace: String,
    generation: Option<i64>,
    spec: ExposureSpec,
}

#[async_trait]
impl Kind for ExposureKind {
    fn policy(&self) -> Policy {
        Policy::of(&self.subject.spec.common, DeletionPolicy::Delete, Policy::CLUSTER_INTERVAL)
    }

    fn outline(&self) -> Outline {
        let targets = [self.subject.route_ref(), self.subject.policy_ref()];
        let address = self.subject.parent().map(|parent| route::claim(parent).key);
        let keys = targets.iter().map(KubeTarget::claim_key).chain(address).collect();
        Outline { keys, ..Outline::default() }
    }

    async fn connect(&mut self, inputs: &Inputs) -> Result<Option<Arc<dyn Target>>, Failure> {
        Ok(Some(Arc::new(inputs.target_in(inputs.cluster()))))
    }

    async fn want(&mut self, inputs: &Inputs) -> Result<Wanted, Failure> {
        let subject = &self.subject;
        let around = self.around.insert(Surroundings::read(subject, inputs).await);
        let derived = Derived { subject, around, settings: inputs.settings() };

        let route = derived.route();
        let makes_route = matches!(route, Some(Ok(_)));
        let claim = subject.parent().filter(|_| makes_route).map(route::claim);
        let mut wanted = Wanted {
            claims: claim.into_iter().collect(),
            claims_are_for: Some(subject.route_ref()),
            ..Wanted::default()
        };
        for (at, manifest) in
            [(subject.route_ref(), route), (subject.policy_ref(), derived.policy())]
        {
            match manifest {
                Some(Ok(manifest)) => {
                    wanted.targets.push(Want::new(at, kubernetes::whole(manifest)))
                }
                Some(Err(failure)) => {
                    wanted.kept.push(at);
                    wanted.shortfall.get_or_insert(failure);
                }
                None => {}
            }
        }
        Ok(wanted)
    }

    async fn report(&mut self, seen: &Seen, inputs: &Inputs) -> Report {
        let subject = &self.subject;
        let around = match self.around.take() {
            Some(around) => around,
            None => Surroundings::read(subject, inputs).await,
        };
        let derived = Derived { subject, around: &around, settings: inputs.settings() };

        let findings = [
            conditions::route(derived, seen),
            conditions::policy(derived, seen),
            conditions::health(derived, inputs),
        ];
        let (conditions, failures): (Vec<_>, Vec<_>) =
            findings.into_iter().flatten().map(|found| (found.verdict, found.failure)).unzip();
        let failures =
            around.backend.exists().err().into_iter().chain(failures.into_iter().flatten());
        let gravest = failures.min_by_key(|failure| !failure.reason.needs_a_person());

        let report = Report {
            health: gravest.map_or(Ok(()), Err),
            conditions,
            recheck: around.missing_api().map(|_| API_RECHECK),
            ..Report::default()
        };
        let Some(endpoints) = derived.endpoints() else { return report };
        // A loser's URL leads to the holder.
        let outputs = subject.outputs(&endpoints).filter(|_| !seen.is_loser);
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

    fn policy_ref(&self) -> Ref {
        Ref::new("networking.k8s.io/v1", POLICY, Some(&self.namespace), &self.name)
    }

    /// `None` leaves the ConfigMap as it is, while one of its URLs cannot be derived.
    fn outputs(&self, endpoints: &Endpoints) -> Option<Vec<Output>> {
        let Some(name) = self.spec.config_map_name.clone() else { return Some(Vec::new()) };
        let data = [
            ("PUBLIC_URL".into(), endpoints.public_endpoint.clone()?),
            ("INTERNAL_URL".into(), endpoints.internal_endpoint.clone()?),
        ];
        let content = OutputContent::ConfigMap(data.into());
        Some(vec![Output { namespace: self.namespace.clone(), name, content }])
    }
}
