//! The rights that one Object takes.

use chary_api::common::{DeletionPolicy, Mode};
use chary_client::Cluster;
use chary_cluster::Scopes;
use chary_plan::kubernetes::{self, annotations, job, pods};
use chary_plan::{Failure, Method, Ref};
use serde_json::{Value, json};

use super::rights::{Protected, RBAC_GROUP, Rights};
use super::{Options, Purpose, policy};
use crate::Notes;
use crate::json::text;
use crate::object::ObjectFile;

/// A watch starts with a list. Both select the one name, so both can be granted by name.
pub(super) const READ: [&str; 3] = ["get", "list", "watch"];

/// The kinds of the targets and sources of `objects`.
pub(super) async fn scopes_of<'a>(
    cluster: &Cluster,
    objects: impl Iterator<Item = &'a ObjectFile> + Clone,
) -> Scopes {
    let sources: Vec<_> =
        objects.clone().flat_map(ObjectFile::sources).map(|at| json!(at)).collect();
    let mut manifests: Vec<_> = objects.map(|object| &object.spec.manifest.0).collect();
    manifests.extend(&sources);
    Scopes::discover(cluster, manifests.into_iter()).await
}

/// Adds one Object's needs to its account's rights.
pub(super) struct Needs<'a> {
    pub object: &'a ObjectFile,
    pub scopes: &'a Scopes,
    pub options: &'a Options<'a>,
    pub rights: &'a mut Rights,
    pub notes: &'a mut Notes,
}

impl Needs<'_> {
    pub fn collect(&mut self) -> Result<(), Failure> {
        for source in self.object.sources() {
            self.rights.grant(self.protected(source)?, &READ);
        }
        let spec = &self.object.spec;
        if spec.kubeconfig_secret_ref.is_some() {
            return Ok(());
        }
        let at = self.object.target();
        let needs_pods = self.options.pods && pods::is_workload(&at);
        let (subject, target) = (format!("{}/{}", at.kind, at.name), self.protected(at)?);
        self.rights.grant(target.clone(), &READ);
        // Whether a claim that is not bound is healthy depends on its class, which may be the cluster's default.
        let class = &spec.manifest.0["spec"]["storageClassName"];
        if self.options.reads_classes && target.plural == "persistentvolumeclaims" && class != "" {
            let (group, plural) = ("storage.k8s.io".into(), "storageclasses".into());
            self.rights.grant(
                Protected { namespace: None, group, plural, name: text(class).into() },
                &["get"],
            );
        }
        if needs_pods {
            self.rights.grant(pods_beside(target.clone()), &["list"]);
        }
        if self.options.purpose != Purpose::Manage && !policy::covers(&target) {
            self.notes.add(subject, "cannot be observed without permission to write it, which no policy can limit to dry runs, so that was left out");
            return Ok(());
        }
        self.rights.grant(target.clone(), &self.write_verbs());
        self.rights.surveys.add_update(&self.located_target(), &spec.manifest.0);
        if annotations::allowed(&spec.manifest.0) == Ok(Method::Replace) {
            self.replace(target.clone());
        }
        if target.group == RBAC_GROUP {
            self.delegate(target, &spec.manifest.0, subject);
        }
        Ok(())
    }

    pub fn may_delete(&self) -> bool {
        self.object.spec.kubeconfig_secret_ref.is_none() && self.write_verbs().contains(&"delete")
    }

    pub fn located_target(&self) -> Ref {
        self.scopes.locate(self.object.target(), &self.object.home)
    }

    /// Lets the account see what deleting the target would take with it.
    pub fn survey_delete(&mut self) {
        self.rights.surveys.add_delete(&self.located_target(), &self.object.spec.manifest.0);
    }

    pub fn replace(&mut self, target: Protected) {
        self.survey_delete();
        // The new object is validated by a POST, which has no name for RBAC to go by.
        self.rights.grant(Protected { name: String::new(), ..target.clone() }, &["create"]);
        if self.options.purpose == Purpose::Manage {
            self.rights.grant(target, &["delete"]);
        }
    }

    /// Lets the account run the target as a hook, which deletes the object of its last run.
    pub fn run_hook(&mut self, target: Protected) {
        let at = self.located_target();
        if job::runs_to_an_end(&at) {
            self.replace(target.clone());
        } else if self.options.purpose == Purpose::Manage && kubernetes::can_be_replaced(&at) {
            self.survey_delete();
            self.rights.grant(target.clone(), &["delete"]);
        }
        // The exit code of a Pod that is gone is read from its last events.
        if self.options.pods && job::is_job(&at) {
            self.rights.grant(pods_beside(target), &["watch"]);
        }
    }

    /// A dry run takes `patch`, and `create` too if the target is absent.
    fn write_verbs(&self) -> Vec<&'static str> {
        let common = &self.object.spec.common;
        let deletes = match (self.options.purpose, common.deletion_policy) {
            (Purpose::Observe | Purpose::Preview, _) | (_, Some(DeletionPolicy::Retain)) => false,
            (Purpose::Manage, Some(DeletionPolicy::Delete)) => true,
            (Purpose::Manage, None | Some(DeletionPolicy::DeleteIfCreated)) => {
                common.mode != Mode::UpdateOnly
            }
        };
        ["create", "patch"].into_iter().chain(deletes.then_some("delete")).collect()
    }

    /// RBAC lets nobody hand out rights that they lack, even in a dry run, without these verbs.
    fn delegate(&mut self, target: Protected, manifest: &Value, subject: String) {
        let role = &manifest["roleRef"];
        if role.is_null() {
            self.rights.grant(target, &["escalate"]);
        } else {
            let plural = format!("{}s", text(&role["kind"]).to_lowercase());
            self.rights
                .grant(Protected { plural, name: text(&role["name"]).into(), ..target }, &["bind"]);
        }
        if self.options.purpose == Purpose::Manage {
            self.notes.add(subject, "takes `escalate` or `bind`, with which whoever may edit it, or acts as the account, can gain permissions");
        }
    }

    pub fn protected(&self, at: Ref) -> Result<Protected, Failure> {
        let plural = self.scopes.resource(&at)?.plural.clone();
        let at = self.scopes.locate(at, &self.object.home);
        Ok(Protected { group: at.group().into(), plural, namespace: at.namespace, name: at.name })
    }
}

fn pods_beside(target: Protected) -> Protected {
    Protected { group: String::new(), plural: "pods".into(), name: String::new(), ..target }
}
