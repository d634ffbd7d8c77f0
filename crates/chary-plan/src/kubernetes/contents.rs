//! What goes when a Namespace or a CRD is deleted.

use std::collections::HashMap;

use serde_json::Value;

use super::{identity, is_crd, is_namespace};
use crate::Ref;

/// An index of resources that tells whether a Namespace or a CRD holds one of them. It keeps the first resource in each
/// namespace, and the first of each kind.
#[derive(Default)]
pub struct Contents<'a> {
    by_namespace: HashMap<&'a str, &'a Ref>,
    by_kind: HashMap<(&'a str, &'a str), &'a Ref>,
}

impl<'a> Contents<'a> {
    /// A resource that would be deleted with `container`, which is a Namespace or a CRD.
    pub fn first_in(&self, container: &Value) -> Option<&'a Ref> {
        let (own, spec) = (identity(container), &container["spec"]);
        if is_namespace(&own) {
            self.by_namespace.get(own.name.as_str()).copied()
        } else if is_crd(&own) {
            self.by_kind.get(&(spec["group"].as_str()?, spec["names"]["kind"].as_str()?)).copied()
        } else {
            None
        }
    }
}

impl<'a> FromIterator<&'a Ref> for Contents<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Ref>>(resources: I) -> Self {
        let mut contents = Self::default();
        for at in resources {
            contents.by_kind.entry((at.group(), &at.kind)).or_insert(at);
            if let Some(namespace) = &at.namespace {
                contents.by_namespace.entry(namespace).or_insert(at);
            }
        }
        contents
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_namespace_holds_what_is_in_it_and_a_crd_its_kind_in_any_version() {
        let resources = [
            Ref::new("example.org/v1", "Widget", None, "other-group"),
            Ref::new("v1", "ConfigMap", Some("shop"), "first"),
            Ref::new("example.com/v2", "Widget", Some("shop"), "second"),
        ];
        let contents: Contents = resources.iter().collect();
        let named =
            |kind, name| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
        let crd = |kind| {
            json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "spec": {"group": "example.com", "names": {"kind": kind}},
            })
        };
        assert_eq!(contents.first_in(&named("Namespace", "shop")), Some(&resources[1]));
        assert_eq!(contents.first_in(&named("Namespace", "bank")), None);
        assert_eq!(contents.first_in(&named("Secret", "shop")), None);
        assert_eq!(contents.first_in(&crd("Widget")), Some(&resources[2]));
        assert_eq!(contents.first_in(&crd("Gadget")), None);
    }
}
