//! What an Exposure needs to know of its Service.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use chary_api::exposure::ServiceRef;
use chary_plan::{Failure, Reason};
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

/// One port of a Service. If the Service or the port is missing, only the methods that need it fail.
pub struct Backend {
    wanted: ServiceRef,
    service: Result<ServiceSpec, Failure>,
}

/// The pods behind a Service, and the port on which they listen.
#[derive(Debug, PartialEq)]
pub struct Pods {
    pub labels: BTreeMap<String, String>,
    pub port: IntOrString,
}

impl Backend {
    pub fn new(wanted: ServiceRef, read: Result<Option<Service>, Failure>) -> Self {
        let service = read.and_then(|found| {
            let message = format!("Service {} does not exist: create it", wanted.name);
            let found = found.ok_or(Failure::new(Reason::DependencyNotReady, message))?;
            Ok(found.spec.unwrap_or_default())
        });
        Self { wanted, service }
    }

    pub fn name(&self) -> &str {
        &self.wanted.name
    }

    /// Whether the Service exists and has the port.
    pub fn exists(&self) -> Result<(), Failure> {
        // An ExternalName Service is an alias in DNS, and need not list its ports.
        if self.is_external_name() { Ok(()) } else { self.service_port().map(drop) }
    }

    pub fn port(&self) -> Result<u16, Failure> {
        let number = match self.wanted.port {
            IntOrString::Int(number) => number,
            IntOrString::String(_) => self.service_port()?.port,
        };
        u16::try_from(number).map_err(|_| Failure::invalid(format!("{number} is not a port")))
    }

    /// `None` for a Service's only port, which needs no name.
    pub fn port_name(&self) -> Result<Option<&str>, Failure> {
        self.exists()?;
        Ok(self.service_port().ok().and_then(|port| port.name.as_deref()))
    }

    pub fn pods(&self) -> Result<Pods, Failure> {
        let labels = self.service()?.selector.clone().unwrap_or_default();
        // An empty selector would shut off every pod of the namespace.
        if labels.is_empty() || self.is_external_name() {
            return Err(Failure::invalid(format!(
                "Service {} selects no pods, so there are none for a NetworkPolicy to protect: \
                 give it a selector, or remove spec.networkPolicy",
                self.name()
            )));
        }
        let port = self.service_port()?;
        Ok(Pods { labels, port: port.target_port.clone().unwrap_or(IntOrString::Int(port.port)) })
    }

    /// The Service's cluster IP and port. A health check may connect to no other address, since only this one is
    /// allocated by the API server.
    pub fn cluster_address(&self) -> Result<SocketAddr, Failure> {
        let refuse = |what| {
            let message = format!(
                "Service {} is {what}, and a health check connects to a cluster address only: \
                 expose a ClusterIP Service, or remove spec.healthCheck",
                self.name()
            );
            Failure::new(Reason::Unsupported, message)
        };
        if self.is_external_name() {
            return Err(refuse("of type ExternalName"));
        }
        let ip = self.service()?.cluster_ip.as_deref().and_then(|ip| ip.parse::<IpAddr>().ok());
        let ip = ip.ok_or_else(|| refuse("headless"))?;
        self.service_port()?;
        Ok(SocketAddr::new(ip, self.port()?))
    }

    fn service(&self) -> Result<&ServiceSpec, Failure> {
        self.service.as_ref().map_err(Clone::clone)
    }

    pub fn is_external_name(&self) -> bool {
        self.service.as_ref().is_ok_and(|spec| spec.type_.as_deref() == Some("ExternalName"))
    }

    fn service_port(&self) -> Result<&ServicePort, Failure> {
        let ports = self.service()?.ports.iter().flatten();
        let tcp = ports.filter(|port| port.protocol.as_deref().is_none_or(|name| name == "TCP"));
        let found = tcp.clone().find(|port| match &self.wanted.port {
            IntOrString::Int(number) => port.port == *number,
            IntOrString::String(name) => port.name.as_ref() == Some(name),
        });
        found.ok_or_else(|| {
            let offered: Vec<_> = tcp.map(describe).collect();
            Failure::invalid(format!(
                "Service {} has no TCP port {}: set spec.service.port to one of [{}]",
                self.name(),
                port_text(&self.wanted.port),
                offered.join(", ")
            ))
        })
    }
}

fn port_text(port: &IntOrString) -> String {
    match port {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(name) => name.clone(),
    }
}

fn describe(port: &ServicePort) -> String {
    match &port.name {
        Some(name) => format!("{} ({name})", port.port),
        None => port.port.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::exposure::fixtures::parsed;

    fn keystone() -> Value {
        json!({
            "clusterIP": "127.96.0.7",
            "selector": {"app": "keystone"},
            "ports": [
                {"name": "quic", "port": 5000, "protocol": "UDP", "targetPort": 1},
                {"name": "api", "port": 5000, "protocol": "TCP", "targetPort": "http"},
                {"name": "admin", "port": 35357},
            ],
        })
    }

    fn ask<T>(port: Value, spec: Value, question: impl Fn(&Backend) -> T) -> T {
        let wanted = parsed(json!({"name": "keystone", "port": port}));
        let service = (!spec.is_null()).then(|| parsed(json!({"spec": spec})));
        question(&Backend::new(wanted, Ok(service)))
    }

    #[test]
    fn a_port_is_found_by_number_or_name_among_the_tcp_ones() {
        for (port, number, target) in [
            (json!(5000), 5000, json!("http")),
            (json!("api"), 5000, json!("http")),
            (json!("admin"), 35357, json!(35357)),
        ] {
            let (address, pods) = ask(port, keystone(), |b| (b.cluster_address(), b.pods()));
            assert_eq!(address.unwrap().to_string(), format!("127.96.0.7:{number}"));
            assert_eq!(pods.unwrap().port, parsed(target));
        }
    }

    #[test]
    fn an_unknown_port_is_told_with_those_that_exist() {
        for port in [json!(80), json!("quic")] {
            let failure = ask(port, keystone(), |b| b.cluster_address()).unwrap_err();
            assert!(failure.message.ends_with("[5000 (api), 35357 (admin)]"), "{failure}");
        }
    }

    #[test]
    fn only_a_named_port_needs_the_service() {
        assert_eq!(ask(json!(5000), Value::Null, |b| b.port()), Ok(5000));
        let failure = ask(json!("api"), Value::Null, |b| b.port()).unwrap_err();
        assert_eq!(failure.reason, Reason::DependencyNotReady);
    }

    #[test]
    fn a_service_without_a_cluster_address_is_not_probed() {
        let ports = json!([{"port": 80}]);
        for (spec, what) in [
            (json!({"type": "ExternalName", "externalName": "localhost"}), "ExternalName"),
            (json!({"clusterIP": "None", "ports": ports}), "headless"),
        ] {
            let failure = ask(json!(80), spec, |b| b.cluster_address()).unwrap_err();
            assert_eq!(failure.reason, Reason::Unsupported);
            assert!(failure.message.contains(what), "{failure}");
        }
    }

    #[test]
    fn a_service_without_a_selector_has_no_pods() {
        for selector in [Value::Null, json!({})] {
            let spec = json!({"selector": selector, "ports": [{"port": 80}]});
            assert_eq!(ask(json!(80), spec, |b| b.pods()).unwrap_err().reason, Reason::Invalid);
        }
    }
}
