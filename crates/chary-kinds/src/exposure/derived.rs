//! All that follows from an Exposure's spec and its references.

use chary_api::exposure::{Endpoints, HealthCheck, NetworkAccess, Scheme, ServiceTls};
use chary_plan::{Failure, Reason, Unhealthy};
use k8s_openapi::api::networking::v1::NetworkPolicySpec;
use serde::Deserialize;
use serde_json::Value;

use super::admission::{PolicyPort, Verdict};
use super::endpoint::Origin;
use super::gateway_api::Listener;
use super::parent::{self, Parent};
use super::policy::{self, Callers};
use super::prober::{Probe, ProbeTls};
use super::references::{FoundGateway, References};
use super::{Subject, endpoint, features, route, tls_policy};
use crate::Settings;

/// Derives an Exposure's routes, policies and URLs. Each part is `None` if the spec does not ask for it, and can fail
/// without the others.
#[derive(Clone, Copy)]
pub struct Derived<'a> {
    pub subject: &'a Subject,
    pub references: &'a References,
    pub settings: &'a Settings,
}

impl<'a> Derived<'a> {
    pub fn route(self) -> Option<Result<Value, Failure>> {
        self.subject.parent().map(|parent| self.route_to(parent))
    }

    pub fn redirect(self) -> Option<Result<Value, Failure>> {
        let parent = self.subject.parent()?;
        parent.redirect_section().map(|section| self.redirect_from(section, parent))
    }

    pub fn tls_policy(self) -> Option<Result<Value, Failure>> {
        self.subject
            .parent()
            .and(self.subject.spec.service.tls.as_ref())
            .map(|tls| self.tls_policy_for(tls))
    }

    pub fn policy(self) -> Option<Result<Value, Failure>> {
        self.subject.spec.network_policy.as_ref().map(|access| self.policy_for(access))
    }

    pub fn probe(self) -> Option<Result<Probe, Failure>> {
        self.subject.spec.health_check.as_ref().map(|check| self.probe_for(check))
    }

    /// The URLs for the status. `None` while a read fails temporarily, so that the published URLs stay as they are.
    /// `served` is the URL through the Gateway.
    pub fn endpoints(self, served: Option<String>) -> Option<Endpoints> {
        let (spec, references) = (&self.subject.spec, self.references);
        let gateway = references.gateway.as_ref().and_then(|found| found.as_ref().err());
        let authority = self.authority();
        if gateway
            .into_iter()
            .chain(authority.as_ref().err())
            .any(|failure| matches!(failure.reason, Reason::Unreachable | Reason::Stale))
        {
            return None;
        }
        let scheme = if spec.service.tls.is_some() { Scheme::Https } else { Scheme::Http };
        let internal = authority.ok().map(|at| endpoint::internal(scheme, &at, &spec.base_path));
        let endpoint = if spec.gateway.is_some() { served } else { internal.clone() };
        Some(Endpoints {
            public_endpoint: spec.public_endpoint.clone().or_else(|| endpoint.clone()),
            internal_endpoint: internal,
            endpoint,
        })
    }

    fn route_to(self, parent: Parent<'a>) -> Result<Value, Failure> {
        self.url(parent)?;
        if let Some(failure) = self.references.missing_api() {
            return Err(failure.clone());
        }
        // No route is made without its BackendTLSPolicy, or the Gateway would send plain text to the Service.
        self.tls_policy().transpose()?;
        // No route is made with a filter that the Gateway lacks, because the Gateway would answer every request with an
        // error.
        if let Ok(class) = self.gateway().and_then(FoundGateway::class) {
            features::check(class, &features::of_filters(parent.spec))?;
        }
        let backend = &self.references.backend;
        route::manifest(
            &self.subject.name,
            parent,
            &self.sections(parent)?,
            backend.name(),
            backend.port()?,
        )
    }

    /// The listeners that the route names. With an HTTPS redirect the route must name them, to stay off the redirect's
    /// listener.
    fn sections(self, parent: Parent<'a>) -> Result<Vec<Option<&'a str>>, Failure> {
        match (parent.section(), parent.redirect_section()) {
            (Some(own), Some(from)) if own == from => Err(Failure::invalid(format!(
                "listener {own} cannot both serve and redirect: name another in spec.gateway.redirectFrom"
            ))),
            (None, Some(from)) => {
                let takers = self.gateway()?.takers(parent);
                if takers.is_empty() {
                    return Err(Failure::invalid(format!(
                        "no listener of {parent} but {from} takes this namespace and hostname, so there is \
                         none to redirect to: add one, or remove spec.gateway.redirectFrom"
                    )));
                }
                Ok(takers.iter().map(|listener| Some(listener.name.as_str())).collect())
            }
            (own, _) => Ok(vec![own]),
        }
    }

    fn redirect_from(self, section: &str, parent: Parent<'a>) -> Result<Value, Failure> {
        self.route_to(parent)?;
        // Browsers remember a redirect, so its port is never guessed.
        let found = self.gateway()?;
        let listener = self.listener(parent).ok_or_else(|| {
            let message =
                format!("{parent} has no listener to redirect to: correct spec.gateway.parentRef");
            Failure::invalid(message).labelled("NoMatchingParent")
        })?;
        let to = Origin::of(parent.spec, Some(listener));
        let is_target =
            |from: &Listener| parent::scheme(from) == Some(to.scheme) && from.port == to.port;
        if found.named(section).is_some_and(is_target) {
            return Err(Failure::invalid(format!(
                "listener {section} would redirect to its own scheme and port: name another in \
                 spec.gateway.redirectFrom"
            )));
        }
        Ok(route::redirect(&self.subject.redirect_ref().name, parent, section, to))
    }

    fn tls_policy_for(self, tls: &ServiceTls) -> Result<Value, Failure> {
        self.references.tls_api.clone()?;
        let (at, backend) = (self.subject.tls_policy_ref(), &self.references.backend);
        Ok(tls_policy::manifest(
            &at,
            backend.name(),
            backend.port_name()?,
            &self.server_name(tls),
            tls,
        ))
    }

    /// No policy is made that is known to shut the Gateway's proxies out.
    fn policy_for(self, access: &NetworkAccess) -> Result<Value, Failure> {
        let manifest = self.unchecked_policy(access)?;
        match self.admission_by(&manifest, access) {
            Some(Err(Unhealthy::Failed(shut_out))) => Err(shut_out),
            _ => Ok(manifest),
        }
    }

    /// Whether the NetworkPolicy admits the Gateway's proxies. `None` without a policy or a Gateway.
    pub fn admission(self) -> Option<Result<Verdict, Unhealthy>> {
        let access = self.subject.spec.network_policy.as_ref()?;
        self.admission_by(&self.unchecked_policy(access).ok()?, access)
    }

    fn admission_by(
        self,
        manifest: &Value,
        access: &NetworkAccess,
    ) -> Option<Result<Verdict, Unhealthy>> {
        let (parent, proxies) =
            (self.subject.parent()?, self.references.proxies.as_ref().ok()?.as_ref()?);
        let policy = &NetworkPolicySpec::deserialize(&manifest["spec"]).ok()?;
        let port = &self.references.backend.pods().ok()?.port;
        Some(proxies.judge(
            &PolicyPort { policy, namespace: &self.subject.namespace, port },
            parent,
            access,
        ))
    }

    fn unchecked_policy(self, access: &NetworkAccess) -> Result<Value, Failure> {
        let Subject { name, namespace, spec, .. } = self.subject;
        let proxies = self.references.proxies.as_ref().map_err(Clone::clone)?;
        let callers = Callers {
            gateway: self.subject.parent().map(Parent::namespace),
            proxies: proxies.as_ref().map_or(&[], |it| &it.at_address),
            prober: spec.health_check.as_ref().map(|_| self.settings.namespace.as_str()),
        };
        policy::manifest(name, namespace, access, callers, &self.references.backend.pods()?)
    }

    fn probe_for(self, check: &HealthCheck) -> Result<Probe, Failure> {
        let path = check.path.clone().unwrap_or_else(|| self.subject.spec.base_path.in_url());
        let ca = self.references.ca.clone()?;
        let tls = self.subject.spec.service.tls.as_ref();
        Ok(Probe {
            tls: tls.map(|tls| ProbeTls { server_name: self.server_name(tls), ca }),
            address: self.references.backend.cluster_address()?,
            authority: self.authority()?,
            path: format!("/{}", path.strip_prefix('/').unwrap_or(&path)),
            interval: check.interval.0,
            timeout: check.timeout.0,
        })
    }

    pub fn url(self, parent: Parent) -> Result<String, Failure> {
        endpoint::public(parent.spec, &self.subject.spec.base_path, self.listener(parent))
    }

    pub fn gateway(self) -> Result<&'a FoundGateway, Failure> {
        self.references
            .found_gateway()
            .unwrap_or_else(|| Err(Failure::invalid("spec.gateway is not set")))
    }

    /// The listener that the public URL leads to.
    fn listener(self, parent: Parent) -> Option<&'a Listener> {
        self.gateway().ok()?.listener(parent, &parent.spec.hostname)
    }

    /// The name that the Service's certificate must have.
    fn server_name(self, tls: &ServiceTls) -> String {
        tls.hostname.clone().unwrap_or_else(|| self.host())
    }

    /// The Service's name inside the cluster.
    fn host(self) -> String {
        let (service, domain) = (self.references.backend.name(), &self.settings.cluster_domain);
        format!("{service}.{}.svc.{domain}", self.subject.namespace)
    }

    fn authority(self) -> Result<String, Failure> {
        Ok(format!("{}:{}", self.host(), self.references.backend.port()?))
    }
}
