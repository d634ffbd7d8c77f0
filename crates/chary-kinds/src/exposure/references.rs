//! What an Exposure reads from the cluster.

use chary_plan::{Failure, Reason, Ref};
use k8s_openapi::api::core::v1::Namespace;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Subject;
use super::backend::Backend;
use super::gateway_api::{API_VERSION, FromNamespaces, Gateway, GatewayClass, Listener};
use super::parent::{self, Labels, Parent};
use super::proxies::Proxies;
use crate::Context;

const NOT_INSTALLED: &str = "GatewayAPINotInstalled";

/// A read that failed is kept as such, so that it holds back only what depends on it.
pub struct References {
    pub backend: Backend,
    /// The Gateway, if the spec has `gateway`.
    pub gateway: Option<Result<FoundGateway, Failure>>,
    /// The Gateway's proxies, if the spec has `networkPolicy` and the Gateway exists.
    pub proxies: Result<Option<Proxies>, Failure>,
    /// Whether the cluster can take the BackendTLSPolicy, if the spec asks for one.
    pub tls_api: Result<(), Failure>,
    /// What the health check trusts, if that is not the system's authorities.
    pub ca: Result<Option<String>, Failure>,
}

pub struct FoundGateway {
    pub gateway: Gateway,
    pub class: Result<GatewayClass, Failure>,
    /// The labels of the Exposure's namespace. They are read only if a listener selects namespaces by label.
    namespace_labels: Labels,
}

impl References {
    pub async fn read(subject: &Subject, context: &dyn Context) -> Self {
        let service = subject.spec.service.clone();
        let at = Ref::new("v1", "Service", Some(&subject.namespace), &service.name);
        let backend = Backend::new(service, read(&at, context).await);
        let gateway = match subject.parent() {
            Some(parent) => Some(FoundGateway::read(parent, context).await),
            None => None,
        };
        let proxies = match subject
            .parent()
            .zip(gateway.as_ref())
            .filter(|_| subject.spec.network_policy.is_some())
        {
            Some((parent, Ok(found))) => Proxies::find(parent, found, context).await.map(Some),
            // A Gateway that could not be read must not take its proxies out of the policy.
            Some((_, Err(failure))) if failure.reason == Reason::Unreachable => {
                Err(failure.clone())
            }
            _ => Ok(None),
        };
        let tls = subject.spec.service.tls.as_ref();
        let tls_api = match tls.and(gateway.as_ref()) {
            Some(_) => {
                context.exists(&subject.tls_policy_ref()).await.map(drop).map_err(blame_the_tls_api)
            }
            None => Ok(()),
        };
        let ca = match subject
            .spec
            .health_check
            .as_ref()
            .and(tls)
            .and_then(|it| it.ca_config_map_name.as_ref())
        {
            Some(name) => ca(&subject.namespace, name, context).await.map(Some),
            None => Ok(None),
        };
        Self { backend, gateway, proxies, tls_api, ca }
    }

    pub fn found_gateway(&self) -> Option<Result<&FoundGateway, Failure>> {
        Some(self.gateway.as_ref()?.as_ref().map_err(Clone::clone))
    }

    /// Why no route can be made, if the cluster lacks a kind of the Gateway API.
    pub fn missing_api(&self) -> Option<&Failure> {
        let failures = [self.gateway.as_ref()?.as_ref().err(), self.tls_api.as_ref().err()];
        failures.into_iter().flatten().find(|failure| failure.label() == NOT_INSTALLED)
    }
}

impl FoundGateway {
    async fn read(parent: Parent<'_>, context: &dyn Context) -> Result<Self, Failure> {
        let at = Ref::new(API_VERSION, "Gateway", Some(parent.namespace()), parent.name());
        let gateway: Gateway =
            read(&at, context).await.map_err(blame_the_api)?.ok_or_else(|| {
                let message = format!(
                    "{parent} does not exist: create it, or correct spec.gateway.parentRef"
                );
                Failure::new(Reason::DependencyNotReady, message).labelled("GatewayNotFound")
            })?;

        let class = class(parent, &gateway.spec.gateway_class_name, context).await;
        let mut found = Self { gateway, class, namespace_labels: Labels::new() };
        if found.selects_namespaces() {
            found.namespace_labels = namespace_labels(parent.route_namespace, context).await?;
        }
        Ok(found)
    }

    pub fn selects_namespaces(&self) -> bool {
        let mut listeners = self.gateway.spec.listeners.iter();
        listeners.any(|it| it.allowed_routes.namespaces.from == FromNamespaces::Selector)
    }

    pub fn class(&self) -> Result<&GatewayClass, Failure> {
        self.class.as_ref().map_err(Clone::clone)
    }

    pub fn listener(&self, parent: Parent, hostname: &str) -> Option<&Listener> {
        parent.listener(hostname, &self.gateway, &self.namespace_labels)
    }

    pub fn takers(&self, parent: Parent) -> Vec<&Listener> {
        parent.takers(&self.gateway, &self.namespace_labels)
    }

    pub fn admits(&self, parent: Parent, listener: &Listener) -> bool {
        parent.admits(listener, parent.route_namespace, &self.namespace_labels)
    }

    /// The listener that gets the requests for `hostname` in the place of `own`, and that the route is not on.
    pub fn more_specific(
        &self,
        parent: Parent,
        own: &Listener,
        hostname: &str,
    ) -> Option<&Listener> {
        let specificity =
            |it: &Listener| parent::specificity(it.hostname.as_deref().unwrap_or("*"));
        let rivals = self.gateway.spec.listeners.iter().filter(|it| {
            it.port == own.port
                && it.hostname.as_deref().is_none_or(|it| parent::covers(it, hostname))
        });
        let closest = rivals
            .max_by_key(|it| specificity(it))
            .filter(|it| specificity(it) > specificity(own))?;
        (!self.takers(parent).iter().any(|it| it.name == closest.name)).then_some(closest)
    }

    pub fn named(&self, section: &str) -> Option<&Listener> {
        self.gateway.spec.listeners.iter().find(|listener| listener.name == section)
    }
}

pub async fn namespace_labels(name: &str, context: &dyn Context) -> Result<Labels, Failure> {
    let namespace = read::<Namespace>(&Ref::new("v1", "Namespace", None, name), context).await?;
    Ok(namespace.and_then(|it| it.metadata.labels).unwrap_or_default())
}

async fn ca(namespace: &str, name: &str, context: &dyn Context) -> Result<String, Failure> {
    let found = context.get(&Ref::new("v1", "ConfigMap", Some(namespace), name)).await?;
    found.and_then(|it| it["data"]["ca.crt"].as_str().map(Into::into)).ok_or_else(|| {
        let message = format!(
            "there is no ConfigMap {name} with the key ca.crt: create it, with the Service's CA"
        );
        Failure::new(Reason::DependencyNotReady, message)
    })
}

async fn class(
    parent: Parent<'_>,
    class: &str,
    context: &dyn Context,
) -> Result<GatewayClass, Failure> {
    let at = Ref::new(API_VERSION, "GatewayClass", None, class);
    read(&at, context).await?.ok_or_else(|| {
        let message = format!(
            "no controller serves {parent}, as its GatewayClass {class} does not exist: create it"
        );
        Failure::new(Reason::DependencyNotReady, message).labelled("GatewayClassNotFound")
    })
}

fn blame_the_api(failure: Failure) -> Failure {
    not_served(failure, "the Gateway API", "install its CRDs, or remove spec.gateway")
}

fn blame_the_tls_api(failure: Failure) -> Failure {
    let way_out = "install the Gateway API's CRDs of v1.4 or later, or remove spec.service.tls";
    not_served(failure, "BackendTLSPolicy", way_out)
}

/// Rewords a `NotFound` to say that the kind's CRD is missing, which is the only way for these reads to fail so.
fn not_served(failure: Failure, what: &str, way_out: &str) -> Failure {
    if failure.reason != Reason::NotFound {
        return failure;
    }
    let message = format!("the cluster does not serve {what} ({API_VERSION}): {way_out}");
    Failure::new(Reason::Unsupported, message).labelled(NOT_INSTALLED)
}

async fn read<T: DeserializeOwned>(at: &Ref, context: &dyn Context) -> Result<Option<T>, Failure> {
    context.get(at).await?.map(|object| parse(at, &object)).transpose()
}

pub fn parse<T: DeserializeOwned>(at: &Ref, object: &Value) -> Result<T, Failure> {
    T::deserialize(object).map_err(|error| Failure::invalid(format!("{at} is malformed: {error}")))
}
