//! The resources that come, go and change, and the targets that each should have.

use crate::support::*;

const REVISION: &str = "example.com/revision";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Config,
    Secret,
    ClusterConfig,
    /// A Bundle of two ConfigMaps, of which the second has a name that changes.
    Bundle,
    Exposure,
    Vault,
    /// On the WSO2 gateway of that name, like the next.
    Plan(&'static str),
    Subscription(&'static str),
    /// An object of a bound CRD.
    Parcel,
}

const FAMILIES: [(Family, &str, &str); 11] = [
    (Family::Config, "config", "Object"),
    (Family::Secret, "secret", "Object"),
    (Family::ClusterConfig, "cluster", "ClusterObject"),
    (Family::Bundle, "bundle", "Bundle"),
    (Family::Exposure, "exposure", "Exposure"),
    (Family::Vault, "store", "Vault"),
    (Family::Plan("older"), "older-plan", "SubscriptionPlan"),
    (Family::Plan("newer"), "newer-plan", "SubscriptionPlan"),
    (Family::Subscription("older"), "older-sub", "Subscription"),
    (Family::Subscription("newer"), "newer-sub", "Subscription"),
    (Family::Parcel, "parcel", "Parcel"),
];

#[derive(Debug, Clone)]
pub struct Member {
    pub family: Family,
    kind: &'static str,
    pub name: String,
    /// What it claims. Rivals share it.
    pub key: String,
}

/// Three of each family, of which the last two are rivals where a family can have any.
pub fn all() -> Vec<Member> {
    let members = FAMILIES.into_iter().flat_map(|(family, stem, kind)| {
        let rivals = !matches!(
            family,
            Family::Secret | Family::Bundle | Family::Subscription(_) | Family::Parcel
        );
        [("a", "a"), ("b", "b"), ("c", if rivals { "b" } else { "c" })].map(|(name, key)| Member {
            family,
            kind,
            name: format!("m-{stem}-{name}"),
            key: format!("m-{stem}-{key}"),
        })
    });
    members.collect()
}

pub fn revision(resource: &Value) -> u32 {
    text(&resource["metadata"]["annotations"][REVISION]).parse().unwrap()
}

impl Member {
    pub fn address(&self) -> String {
        format!("{}.{}/{}", self.kind, self.group(), self.name)
    }

    pub fn is(&self, resource: &Value) -> bool {
        resource["kind"] == self.kind && resource["metadata"]["name"] == self.name
    }

    fn group(&self) -> &'static str {
        if self.family == Family::Parcel { "example.com" } else { "chary.dev" }
    }

    pub fn manifest(&self, revision: u32) -> Value {
        let (Self { name, key, .. }, mark) = (self, format!("r{revision}"));
        // Drift takes `mark`. With no other field it would erase the proof of a create that a kill cut short.
        let data = json!({"mark": mark, "steady": "true"});
        let mut config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": key}, "data": data});
        // A map that comes and goes, and must leave another writer's entries behind.
        if revision % 2 == 1 {
            config["metadata"]["labels"] = json!({"odd": "true"});
        }
        let mut spec = match self.family {
            Family::Config => json!({"manifest": config}),
            Family::ClusterConfig => json!({"homeNamespace": "estate", "manifest": config}),
            Family::Bundle => {
                let metadata = json!({"name": format!("{key}-{}", revision % 3), "annotations": {"chary.dev/wave": "1"}});
                json!({"manifests": [config, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}]})
            }
            Family::Secret => json!({
                "manifest": {"apiVersion": "v1", "kind": "Secret", "stringData": {"mark": mark}},
                "valuesFrom": [{
                    "source": {"apiVersion": "v1", "kind": "Secret", "name": "tokens", "path": format!("data.{name}")},
                    "to": "stringData.password",
                }],
                "outputs": {"secretName": format!("{name}-out"), "values": {"mark": "data.mark"}},
            }),
            Family::Exposure => json!({
                "service": {"name": "api", "port": 5000},
                "gateway": {"parentRef": {"name": "edge"}, "hostname": format!("{key}.example.com"), "labels": {"mark": mark}},
                "networkPolicy": {"from": [{"podSelector": {"matchLabels": {"mark": mark}}}]},
                "publicEndpoint": format!("https://example.com/{mark}"),
                "configMapName": name,
            }),
            Family::Vault => json!({
                "connectionRef": {"name": "kong"}, "prefix": key, "backend": "env", "description": mark,
            }),
            Family::Plan(gateway) => json!({
                "connectionRef": {"name": gateway}, "planName": key, "billingPlan": mark,
            }),
            Family::Subscription(gateway) => json!({
                "connectionRef": {"name": gateway}, "apiId": "orders", "applicationId": name,
                "planRef": {"name": format!("gold-{gateway}")},
                "subscriptionToken": {"valueFrom": {"name": "tokens", "key": name}},
                "status": subscription_status(revision),
            }),
            Family::Parcel => json!({"mark": mark}),
        };
        if self.family != Family::Parcel {
            // Longer than any run, so that the safety net cannot hide a lost wake-up.
            spec["interval"] = "24h".into();
        }
        json!({
            "apiVersion": format!("{}/v1alpha1", self.group()), "kind": self.kind,
            "metadata": {"name": name, "annotations": {REVISION: revision.to_string()}},
            "spec": spec,
        })
    }

    /// What exists while it holds its key, in the words of [`super::audit`].
    pub fn targets(&self, revision: u32) -> Vec<String> {
        let (Self { name, key, .. }, mark) = (self, format!("r{revision}"));
        match self.family {
            Family::Config | Family::ClusterConfig => vec![format!("ConfigMap {key} {mark}")],
            Family::Bundle => {
                vec![
                    format!("ConfigMap {key} {mark}"),
                    format!("ConfigMap {key}-{} {mark}", revision % 3),
                ]
            }
            Family::Secret => {
                vec![format!("Secret {name} {mark}"), format!("Secret {name}-out {mark}")]
            }
            Family::Exposure => vec![
                format!("HTTPRoute {name} {mark}"),
                format!("NetworkPolicy {name} {mark}"),
                format!("ConfigMap {name} https://example.com/{mark}"),
            ],
            Family::Vault => vec![format!("vault {key} {mark}")],
            Family::Plan(_) => vec![format!("plan {key} {mark}")],
            Family::Subscription(_) => {
                vec![format!("subscription {name} {}", subscription_status(revision))]
            }
            Family::Parcel => vec![format!("Parcel {name} {mark}")],
        }
    }
}

/// The one field of a subscription that every gateway can change and show.
fn subscription_status(revision: u32) -> &'static str {
    ["ACTIVE", "INACTIVE", "REVOKED"][revision as usize % 3]
}
