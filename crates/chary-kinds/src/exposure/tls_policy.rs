//! The BackendTLSPolicy that an Exposure wants, and the others on its Service.

use chary_api::exposure::ServiceTls;
use chary_client::{Collection, Detail, Indexed};
use chary_plan::Ref;
use serde_json::{Value, json};

use super::gateway_api::{API_VERSION, items, text};

pub const KIND: &str = "BackendTLSPolicy";

pub fn manifest(
    at: &Ref,
    service: &str,
    port_name: Option<&str>,
    hostname: &str,
    tls: &ServiceTls,
) -> Value {
    let mut target = json!({"group": "", "kind": "Service", "name": service});
    if let Some(name) = port_name {
        target["sectionName"] = name.into();
    }
    let validation = match &tls.ca_config_map_name {
        Some(name) => {
            json!({"hostname": hostname, "caCertificateRefs": [{"group": "", "kind": "ConfigMap", "name": name}]})
        }
        None => json!({"hostname": hostname, "wellKnownCACertificates": "System"}),
    };
    json!({
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": at.name, "namespace": at.namespace},
        "spec": {"targetRefs": [target], "validation": validation},
    })
}

#[derive(PartialEq)]
pub struct TlsPolicy {
    name: String,
    /// Each target as `namespace/service`, with a port's name unless the policy is for all ports.
    targets: Vec<(String, Option<String>)>,
    validation: Value,
}

impl TlsPolicy {
    pub fn of(object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let target = |it: &Value| {
            let service = format!("{}/{}", text(&metadata["namespace"]), text(&it["name"]));
            (service, it["sectionName"].as_str().map(Into::into))
        };
        Self {
            name: text(&metadata["name"]),
            targets: items(&spec["targetRefs"]).iter().map(target).collect(),
            validation: spec["validation"].clone(),
        }
    }

    /// Whether the port has other BackendTLSPolicies, and all of them have this one's `validation`, as those of two
    /// Exposures of one Service do. A Gateway uses one policy for a port, and which one does not matter then.
    pub fn has_only_twins<'a>(&self, all: impl Iterator<Item = &'a Self>) -> bool {
        let overlaps = |other: &Self| {
            other.targets.iter().any(|(service, port)| {
                let mut own = self.targets.iter().filter(|(own, _)| own == service);
                own.any(|(_, own)| own.is_none() || port.is_none() || own == port)
            })
        };
        let mut others = all.filter(|it| it.name != self.name && overlaps(it)).peekable();
        others.peek().is_some() && others.all(|it| it.validation == self.validation)
    }
}

impl Indexed for TlsPolicy {
    const COLLECTION: Collection =
        Collection { api_version: API_VERSION, kind: KIND, labels: "", detail: Detail::Whole };

    fn read(object: &Value) -> Option<Self> {
        Some(Self::of(object))
    }

    fn keys(&self) -> Vec<String> {
        self.targets.iter().map(|(service, _)| service.clone()).collect()
    }

    fn size(&self) -> usize {
        size_of::<Self>() + chary_plan::json::size(&json!([self.targets, self.validation]))
    }
}
