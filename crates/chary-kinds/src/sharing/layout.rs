//! What a grant consists of on the provider: its namespaces, their Roles, and a ClusterRole.

use chary_api::API_VERSION;
use chary_api::sharing::{BoundSchemaSpec, NamespaceTemplate, SOURCE_HASH_ANNOTATION};
use chary_plan::{Desired, Path, Ref, Stage};
use serde_json::{Value, json};

use super::offer::{CONSUMER, GrantNamespace, Offer};
use super::{RBAC, Readable, desired, digest, prefix_for};

const MAX_LABEL: usize = 63;
const HASH_LENGTH: usize = 10;
const GRANT_LABEL: &str = "chary.dev/grant";
const STANDS_FOR_LABEL: &str = "chary.dev/consumer-namespace";

/// A DNS label that shows `parts`, and ends in a hash of them, so that `a-b`, `c` and `a`, `b-c` get different labels.
pub fn unique_label(parts: &[&str]) -> String {
    let readable = parts.join("-").replace('.', "-");
    let readable = &readable[..readable.floor_char_boundary(MAX_LABEL - HASH_LENGTH - 1)];
    format!("{}-{}", readable.trim_end_matches('-'), &digest(&json!(parts))[..HASH_LENGTH])
}

/// A resource's name, shortened to fit a label's value.
pub fn short_name(name: &str) -> String {
    if name.len() <= MAX_LABEL { name.to_owned() } else { unique_label(&[name]) }
}

/// Builds the names and manifests of an APIGrant's namespaces, roles and other objects on the provider.
pub(super) struct Layout {
    grant: String,
    owner: Value,
    /// The grant's own namespace.
    pub home: String,
    /// The name prefix of the consumer's cluster-scoped copies.
    pub prefix: String,
}

impl Layout {
    /// Names follow from the grant's name alone, so a restored grant finds its consumer's data.
    pub fn new(grant: &str, uid: &str) -> Self {
        let owner = json!({"apiVersion": API_VERSION, "kind": "APIGrant", "name": grant, "uid": uid, "controller": true});
        Self {
            grant: grant.to_owned(),
            owner,
            home: unique_label(&["chary", grant]),
            prefix: prefix_for(grant),
        }
    }

    pub fn inside(&self) -> GrantNamespace<'_> {
        GrantNamespace(&self.home)
    }

    pub fn namespace_for(&self, consumers: &str) -> String {
        unique_label(&["chary", &self.grant, consumers])
    }

    /// The label selector for the grant's namespaces. It also matches any namespace that somebody else gave the label.
    pub fn selector(&self) -> String {
        format!("{GRANT_LABEL}={}", short_name(&self.grant))
    }

    /// The name of the consumer's namespace that `namespace`, on the provider, mirrors.
    pub fn stands_for(&self, namespace: &Value) -> Option<String> {
        let consumers = namespace["metadata"]["labels"][STANDS_FOR_LABEL].as_str()?;
        (namespace["metadata"]["name"] == self.namespace_for(consumers)).then(|| consumers.into())
    }

    /// The grant's own namespace, with the consumer's ServiceAccount and its rights there.
    pub fn home(&self, rules: Value) -> Vec<Desired> {
        // Owner references are ignored. Changing one, as after a restore, can take the right to delete, which the
        // operator lacks.
        let ignore = vec![Path::of(["metadata", "ownerReferences"]).into()];
        let mut targets = vec![
            Desired { ignore, ..self.owned(namespace(&self.home), json!({})) },
            self.owned(self.inside().account(), json!({"automountServiceAccountToken": false})),
            // The Lease gets no `spec` here, since the consumer writes that.
            self.owned(self.inside().lease(), json!({})),
        ];
        targets.extend(self.rights(&self.home, rules));
        targets
    }

    /// The provider's namespace that mirrors one of the consumer's, with the consumer's rights in it.
    pub fn data_namespace(
        &self,
        consumers: &str,
        template: &NamespaceTemplate,
        rules: Value,
    ) -> [Desired; 3] {
        let name = self.namespace_for(consumers);
        // The namespace has no owner reference: it holds the consumer's data, which outlives the grant.
        let mut metadata = json!(template);
        metadata["name"] = name.as_str().into();
        metadata["labels"][GRANT_LABEL] = short_name(&self.grant).into();
        metadata["labels"][STANDS_FOR_LABEL] = consumers.into();
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        let [role, binding] = self.rights(&name, rules);
        // The rights go to an account in the grant's own namespace, so the grant must own that namespace first.
        [Desired { after: Some(namespace(&self.home)), ..desired(manifest) }, role, binding]
    }

    pub fn offer(&self, offer: &Offer) -> Desired {
        // The offer is written last, so that everything it announces exists by then.
        let stage = Stage { wave: 1, ..Stage::of(&self.inside().offer()) };
        Desired { stage, ..self.owned(self.inside().offer(), json!({"data": offer.to_data()})) }
    }

    /// It is written after the Role that lets the consumer read what it lists.
    pub fn readable(&self, namespace: &str, readable: &Readable) -> Desired {
        let at = Readable::at(namespace);
        Desired {
            stage: Stage { wave: 1, ..Stage::of(&at) },
            ..self.owned(at, json!({"data": readable.to_data()}))
        }
    }

    pub fn schema(&self, crd: &str, spec: BoundSchemaSpec, hash: &str) -> Desired {
        let metadata = json!({"annotations": {SOURCE_HASH_ANNOTATION: hash}});
        self.owned(self.inside().schema(crd), json!({"metadata": metadata, "spec": spec}))
    }

    /// The ClusterRole and ClusterRoleBinding for the consumer's cluster-scoped copies.
    pub fn cluster_rights(&self, rules: Value) -> [Desired; 2] {
        let at = |kind| Ref::new(&format!("{RBAC}/v1"), kind, None, &self.home);
        let [role, binding] = self.bound_role(at("ClusterRole"), at("ClusterRoleBinding"), rules);
        [Desired { after: Some(namespace(&self.home)), ..role }, binding]
    }

    fn rights(&self, namespace: &str, rules: Value) -> [Desired; 2] {
        self.bound_role(rbac("Role", namespace), role_binding(namespace), rules)
    }

    fn bound_role(&self, role: Ref, binding: Ref, rules: Value) -> [Desired; 2] {
        let fields = json!({
            "roleRef": {"apiGroup": RBAC, "kind": role.kind, "name": role.name},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.home, "name": CONSUMER}],
        });
        // The API server refuses a binding whose role is not there yet.
        let binding = Desired { after: Some(role.clone()), ..self.owned(binding, fields) };
        [self.owned(role, json!({"rules": rules})), binding]
    }

    /// A target at `at` with `fields`. The grant owns it, and it is written only into one of the grant's namespaces.
    fn owned(&self, at: Ref, mut fields: Value) -> Desired {
        fields["apiVersion"] = at.api_version.into();
        fields["kind"] = at.kind.into();
        let metadata = &mut fields["metadata"];
        metadata["name"] = at.name.into();
        metadata["labels"] = json!({GRANT_LABEL: short_name(&self.grant)});
        metadata["ownerReferences"] = json!([self.owner]);
        if let Some(namespace) = &at.namespace {
            metadata["namespace"] = namespace.as_str().into();
        }
        Desired { after: at.namespace.as_deref().map(namespace), ..desired(fields) }
    }
}

pub(super) fn role_binding(namespace: &str) -> Ref {
    rbac("RoleBinding", namespace)
}

fn namespace(name: &str) -> Ref {
    Ref::new("v1", "Namespace", None, name)
}

fn rbac(kind: &str, namespace: &str) -> Ref {
    Ref::new(&format!("{RBAC}/v1"), kind, Some(namespace), CONSUMER)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn namespaces_are_valid_and_distinct_however_their_parts_join() {
        let long = "x".repeat(45) + "-" + &"y".repeat(100);
        let pairs = [("a-b", "c"), ("a", "b-c"), ("a.b", "c"), (&long, "a"), (&long, "b")];
        let mut names: Vec<_> =
            pairs.iter().map(|(grant, ours)| Layout::new(grant, "").namespace_for(ours)).collect();
        names.extend(["a-b-c", &long].map(|grant| Layout::new(grant, "").home));
        assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len(), "{names:?}");
        for name in &names {
            assert!(name.len() <= 63 && !name.contains('.') && !name.contains("--"), "{name}");
        }
        assert!(names[0].starts_with("chary-a-b-c-"), "{names:?}");
    }
}
