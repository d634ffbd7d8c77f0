//! Rights to single resources, and the roles that grant exactly those.

use std::collections::{BTreeMap, BTreeSet};

use chary_client::Cluster;
use chary_plan::Failure;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Reach;
use super::survey::Surveys;
use crate::Notes;
use crate::json::compact;

pub(super) const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Account {
    pub namespace: String,
    pub name: String,
}

impl Account {
    pub fn user_name(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

/// One resource, as RBAC names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Protected {
    /// Where the right is needed. `None` takes a ClusterRole.
    pub namespace: Option<String>,
    pub group: String,
    pub plural: String,
    /// Empty for all of them.
    pub name: String,
}

impl Protected {
    pub fn secret(namespace: &str, name: &str) -> Self {
        let (namespace, group) = (Some(namespace.into()), String::new());
        Self { namespace, group, plural: "secrets".into(), name: name.into() }
    }
}

/// What one account needs.
#[derive(Default)]
pub(super) struct Rights {
    verbs: BTreeMap<Protected, BTreeSet<&'static str>>,
    pub surveys: Surveys,
}

impl Rights {
    pub fn grant(&mut self, resource: Protected, verbs: &[&'static str]) {
        self.verbs.entry(resource).or_default().extend(verbs);
    }

    /// With [`Reach::ByKind`], the same rights on all objects of each kind, and a note of what that gives away.
    pub fn widened(mut self, reach: Reach, notes: &mut Notes) -> Self {
        if reach == Reach::Named {
            return self;
        }
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        for (resource, verbs) in std::mem::take(&mut self.verbs) {
            // On every role, these two would let the account become anybody.
            let (named, others): (Vec<_>, Vec<_>) =
                verbs.into_iter().partition(|it| ["bind", "escalate"].contains(it));
            if !others.is_empty() {
                places
                    .entry(resource.namespace.clone())
                    .or_default()
                    .insert(resource.plural.clone());
                self.grant(Protected { name: String::new(), ..resource.clone() }, &others);
            }
            if !named.is_empty() {
                self.grant(resource, &named);
            }
        }
        for (namespace, plurals) in places {
            let place = namespace.map_or("the cluster".into(), |it| format!("namespace {it}"));
            let plurals = Vec::from_iter(plurals).join(", ");
            notes.add(
                "--by-kind",
                format!(
                    "the account's roles cover all {plurals} in {place}, other applications' too"
                ),
            );
        }
        self
    }

    /// The ServiceAccount, and a role with its binding for each namespace and for the cluster.
    pub async fn manifests(
        mut self,
        cluster: &Cluster,
        account: &Account,
        label: Option<&str>,
    ) -> Result<Vec<Value>, Failure> {
        // The names of the roles follow from the input alone, and not from the volumes that exist.
        let label = label.map_or_else(|| self.digest(), str::to_owned);
        std::mem::take(&mut self.surveys).grant(cluster, &mut self).await?;
        let name = format!("{}:{}:{label}", account.name, account.namespace);
        let subject =
            json!({"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace});
        let mut manifests = vec![json!({
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": account.name, "namespace": account.namespace},
            // Chary impersonates it. No pod runs as it.
            "automountServiceAccountToken": false,
        })];
        for namespace in self.verbs.keys().map(|it| &it.namespace).collect::<BTreeSet<_>>() {
            let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
            let (api_version, metadata) = (
                format!("{RBAC_GROUP}/v1"),
                compact(json!({"name": name, "namespace": namespace})),
            );
            let rules = self.rules(namespace.as_deref());
            manifests.extend([
                json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules}),
                json!({
                    "apiVersion": api_version,
                    "kind": format!("{kind}Binding"),
                    "metadata": metadata,
                    "roleRef": {"apiGroup": RBAC_GROUP, "kind": kind, "name": name},
                    "subjects": [subject],
                }),
            ]);
        }
        Ok(manifests)
    }

    fn rules(&self, namespace: Option<&str>) -> Vec<Value> {
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for (resource, verbs) in
            self.verbs.iter().filter(|(it, _)| it.namespace.as_deref() == namespace)
        {
            names
                .entry((&resource.group, &resource.plural, verbs, resource.name.is_empty()))
                .or_default()
                .push(&resource.name);
        }
        let rule = |((group, plural, verbs, is_for_all), names): ((_, _, _, bool), _)| {
            let names = (!is_for_all).then_some(names);
            compact(
                json!({"apiGroups": [group], "resources": [plural], "resourceNames": names, "verbs": verbs}),
            )
        };
        names.into_iter().map(rule).collect()
    }

    /// Keeps the roles of two applications in one namespace from replacing each other.
    fn digest(&self) -> String {
        let resources: Vec<_> = self
            .verbs
            .keys()
            .map(|it| json!([it.namespace, it.group, it.plural, it.name]))
            .collect();
        hex::encode(&Sha256::digest(json!(resources).to_string())[..4])
    }
}
