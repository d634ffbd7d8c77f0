//! The rights to look at what a delete, or a narrowed schema, would take with it.

use std::collections::{BTreeSet, HashSet};

use chary_client::Cluster;
use chary_cluster::Kubectl;
use chary_plan::{Failure, Ref, STORAGE_KINDS, Scope, Target, kubernetes};
use serde_json::Value;

use super::rights::{Protected, Rights};

/// Where one account must be able to look.
#[derive(Default)]
pub(super) struct Surveys {
    listed: BTreeSet<Scope>,
    /// Where the operator lists the volumes, and the account only reads their owners.
    followed: BTreeSet<Scope>,
}

impl Surveys {
    /// `manifest` is that of `at`, which the account may delete or replace.
    pub fn add_delete(&mut self, at: &Ref, manifest: &Value) {
        self.listed.extend(Scope::of_deleting(at, manifest));
    }

    /// The same for a target in the operator's own cluster that rarely owns anything.
    pub fn add_plain_delete(&mut self, at: &Ref) {
        self.followed.insert(Scope::Storage(at.namespace.clone()));
    }

    /// The same for a target that it updates. Only a CRD's update can lose what is stored elsewhere.
    pub fn add_update(&mut self, at: &Ref, manifest: &Value) {
        if kubernetes::is_crd(at) {
            let scopes = Scope::of_deleting(at, manifest).into_iter();
            self.listed.extend(scopes.filter(|it| matches!(it, Scope::StoredObjects { .. })));
        }
    }

    /// Adds the rights. What stands between a volume and the resource that owns it in the end is granted by name, as
    /// far as it exists now, and by kind for StatefulSets.
    pub async fn grant(self, cluster: &Cluster, rights: &mut Rights) -> Result<(), Failure> {
        let target = Kubectl::default().target(&cluster.into(), String::new());
        for scope in &self.listed {
            let all = |namespace: Option<&String>, group: &str, plural: &str| Protected {
                namespace: namespace.cloned(),
                group: group.into(),
                plural: plural.into(),
                name: String::new(),
            };
            match scope {
                Scope::Namespace(name) => rights.grant(all(Some(name), "*", "*"), &["list"]),
                Scope::StoredObjects { api_version: None, .. } => {}
                Scope::StoredObjects { api_version: Some(api_version), plural, .. } => {
                    rights.grant(all(None, group_of(api_version), plural), &["list"]);
                }
                Scope::Storage(namespace) => {
                    let in_reach = STORAGE_KINDS
                        .iter()
                        .filter(|(.., namespaced)| *namespaced || namespace.is_none());
                    for (api_version, _, plural, _) in in_reach {
                        rights.grant(
                            all(namespace.as_ref(), group_of(api_version), plural),
                            &["list"],
                        );
                    }
                    rights.grant(all(namespace.as_ref(), "apps", "statefulsets"), &["get"]);
                }
            }
        }
        for scope in self.listed.union(&self.followed).filter(|it| matches!(it, Scope::Storage(_)))
        {
            for owner in target.survey(scope, &HashSet::new()).await?.owners {
                let Ref { api_version, kind, namespace, name } = owner.at;
                let plural = cluster.resolve(&api_version, &kind).await?.plural;
                let group = group_of(&api_version).into();
                rights.grant(Protected { namespace, group, plural, name }, &["get"]);
            }
        }
        Ok(())
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
