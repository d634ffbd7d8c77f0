//! Which KongVaults an ingress class has, by the rules of Kong's ingress controller.

use std::sync::Arc;
use std::time::Duration;

use chary_client::{Collection, Detail, IndexReader, Indexed};
use chary_plan::{Failure, Reason, Ref};
use serde_json::Value;

use crate::Context;

pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";
const DEFAULT_ANNOTATION: &str = "ingressclass.kubernetes.io/is-default-class";
const NOT_INSTALLED: &str = "KongVaultNotInstalled";
/// How often to check for the KongVault CRD while it is missing. A kind that is not served cannot be watched.
const CRD_RECHECK: Duration = Duration::from_secs(10);

/// A KongVault in the cluster. The ordering is that by which Kong's controller picks among KongVaults with one prefix:
/// the oldest, then the first by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct KongVault {
    /// The creation time as RFC 3339 in UTC, which sorts as text.
    pub created: String,
    pub name: String,
    pub uid: String,
    pub prefix: String,
    pub class: Class,
}

/// The ingress class that a KongVault belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Named(String),
    /// The KongVault names no class, so it belongs to the default IngressClass.
    #[default]
    Default,
    /// The KongVault is for Konnect, and the ingress controller skips it whatever class it names.
    Konnect,
    /// The KongVault is being deleted.
    None,
}

impl KongVault {
    pub fn at(name: &str) -> Ref {
        Ref::new(Self::COLLECTION.api_version, Self::COLLECTION.kind, None, name)
    }

    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let is_konnects = spec["controlPlaneRef"]["type"].as_str().is_some_and(|it| it != "kic");
        let class = match text(&metadata["annotations"][CLASS_ANNOTATION]) {
            _ if !metadata["deletionTimestamp"].is_null() => Class::None,
            _ if is_konnects => Class::Konnect,
            name if !name.is_empty() => Class::Named(name),
            _ => Class::Default,
        };
        Self {
            created: text(&metadata["creationTimestamp"]),
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            prefix: text(&spec["prefix"]),
            class,
        }
    }

    /// The ingress classes that this KongVault belongs to. `defaults` are the classes that are marked as the default.
    pub fn classes<'a>(&'a self, defaults: &'a [String]) -> &'a [String] {
        match &self.class {
            Class::Named(name) => std::slice::from_ref(name),
            Class::Default => defaults,
            Class::Konnect | Class::None => &[],
        }
    }

    pub fn is_in(&self, class: &str, defaults: &[String]) -> bool {
        self.classes(defaults).iter().any(|it| it == class)
    }
}

impl Indexed for KongVault {
    const COLLECTION: Collection = Collection {
        api_version: "configuration.konghq.com/v1alpha1",
        kind: "KongVault",
        labels: "",
        detail: Detail::Whole,
    };

    fn read(object: &Value) -> Option<Self> {
        Some(Self::of(object))
    }

    fn keys(&self) -> Vec<String> {
        vec![self.prefix.clone()]
    }
}

/// The name of an IngressClass that is marked as the default.
#[derive(PartialEq)]
pub struct DefaultClass(String);

impl Indexed for DefaultClass {
    const COLLECTION: Collection = Collection {
        api_version: "networking.k8s.io/v1",
        kind: "IngressClass",
        labels: "",
        detail: Detail::Metadata,
    };

    fn read(object: &Value) -> Option<Self> {
        let metadata = &object["metadata"];
        let name = metadata["name"].as_str()?;
        (metadata["annotations"][DEFAULT_ANNOTATION] == "true").then(|| Self(name.into()))
    }

    fn keys(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The cluster's KongVaults, whoever made them.
pub struct KongVaults {
    pub vaults: Arc<IndexReader<KongVault>>,
    pub defaults: Arc<IndexReader<DefaultClass>>,
}

impl KongVaults {
    pub fn watched_by(context: &dyn Context) -> Self {
        Self { vaults: context.index(), defaults: context.index() }
    }

    /// The KongVaults with `prefix`, in every ingress class.
    pub async fn with_prefix(&self, prefix: &str) -> Result<Vec<Arc<KongVault>>, Failure> {
        self.vaults.find(&[prefix.into()]).await.map_err(blame_the_crd)
    }

    pub async fn default_classes(&self) -> Result<Vec<String>, Failure> {
        Ok(names(&self.defaults.all().await?))
    }

    /// The KongVaults with `prefix` and the default classes, from new list requests, for a decision that a lagging
    /// watch must not make.
    pub async fn afresh(
        &self,
        prefix: &str,
    ) -> Result<(Vec<Arc<KongVault>>, Vec<String>), Failure> {
        let mut vaults = self.vaults.list().await.map_err(blame_the_crd)?;
        vaults.retain(|it| it.prefix == prefix);
        Ok((vaults, names(&self.defaults.list().await?)))
    }
}

fn names(classes: &[Arc<DefaultClass>]) -> Vec<String> {
    classes.iter().map(|class| class.0.clone()).collect()
}

/// Of `vaults`, which have one prefix, the one that the controller of `class` puts into Kong.
pub fn winner<'a>(
    vaults: &'a [Arc<KongVault>],
    class: &str,
    defaults: &[String],
) -> Option<&'a KongVault> {
    vaults.iter().map(Arc::as_ref).filter(|it| it.is_in(class, defaults)).min()
}

pub fn held_by(holder: &KongVault, class: &str) -> String {
    format!(
        "vault prefix {} is held by KongVault {} in ingress class {class}",
        holder.prefix, holder.name
    )
}

/// When to reconcile again, if `label`, a condition's reason, says that the KongVault CRD is missing.
pub fn recheck_after(label: &str) -> Option<Duration> {
    (label == NOT_INSTALLED).then_some(CRD_RECHECK)
}

/// Rewords a `NotFound` to say that the KongVault CRD is missing, which is the only way for these reads to fail so.
pub fn blame_the_crd(failure: Failure) -> Failure {
    if failure.reason != Reason::NotFound {
        return failure;
    }
    let message = format!(
        "the cluster does not serve KongVault ({}): install the CRDs of Kong's ingress controller",
        KongVault::COLLECTION.api_version
    );
    Failure::new(Reason::Unsupported, message).labelled(NOT_INSTALLED)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_oldest_of_a_class_wins_and_then_the_first_by_name() {
        let vault = |name: &str, second: u8, class: &str, more: Value| {
            let metadata = json!({
                "name": name,
                "creationTimestamp": format!("2030-01-01T00:00:{second:02}Z"),
                "annotations": {CLASS_ANNOTATION: class},
                "deletionTimestamp": more["deleted"],
            });
            Arc::new(KongVault::of(&json!({"metadata": metadata, "spec": more})))
        };
        let vaults = [
            vault("a", 10, "kong", json!({})),
            vault("c", 9, "kong", json!({})),
            vault("b", 9, "kong", json!({})),
            vault("classless", 3, "", json!({"controlPlaneRef": {"type": "kic"}})),
            vault("konnects", 2, "", json!({"controlPlaneRef": {"type": "konnectNamespacedRef"}})),
            vault("leaving", 1, "kong", json!({"deleted": "2030-01-02T00:00:00Z"})),
        ];
        for (class, default, expected) in [
            ("kong", "other", Some("b")),
            ("kong", "kong", Some("classless")),
            ("inner", "kong", None),
        ] {
            let found = winner(&vaults, class, &[default.into()]);
            assert_eq!(found.map(|it| it.name.as_str()), expected, "{class} {default}");
        }
    }
}
