//! Where to look for what a change takes with it, and what was found there.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use crate::kubernetes::{self, Keep, managers};
use crate::{Change, Failure, Ref};

/// The kinds whose deletion loses data, each as its API version, kind, plural and whether it has a namespace.
pub const STORAGE_KINDS: [(&str, &str, &str, bool); 6] = [
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
    ("v1", "PersistentVolume", "persistentvolumes", false),
    ("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "volumesnapshots", true),
    ("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "volumesnapshotcontents", false),
    ("v1", "Namespace", "namespaces", false),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false),
];

fn holds_data(at: &Ref) -> bool {
    STORAGE_KINDS
        .iter()
        .any(|(api_version, kind, ..)| at.api_version == *api_version && at.kind == *kind)
}

/// Whether `at` is a claim, a volume or a snapshot.
pub(crate) fn is_storage(at: &Ref) -> bool {
    holds_data(at) && !kubernetes::is_container(at)
}

/// For an Object or a Bundle that another one has deployed: a target that its own deletion would delete, and that may
/// hold data or own some.
pub(super) fn nested_data(at: &Ref, resource: &Value) -> Option<Ref> {
    let spec = &resource["spec"];
    let deletes_by_default = matches!(at.kind.as_str(), "Object" | "ClusterObject" | "Bundle");
    let deletes = spec["deletionPolicy"].as_str().map_or(deletes_by_default, |it| it != "Retain");
    if at.group() != "chary.dev" || !deletes || spec["mode"] == "Observe" {
        return None;
    }
    let inventory = resource["status"]["inventory"].as_array()?;
    let mut targets = inventory.iter().filter_map(|it| Ref::deserialize(it).ok());
    targets.find(|it| {
        holds_data(it)
            || it.kind == "StatefulSet"
            || (deletes_by_default && kubernetes::is_custom(it))
    })
}

/// A set of objects to list before a delete, because some of them may be deleted along with the target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// All that is in this namespace.
    Namespace(String),
    /// The objects of a CRD. Without a served version they cannot be listed.
    StoredObjects { api_version: Option<String>, kind: String, plural: String },
    /// The claims, volumes and snapshots that a resource of this namespace can own. A cluster-scoped resource
    /// can own any, and Namespaces and CRDs too.
    Storage(Option<String>),
}

impl Scope {
    /// Where to look for objects that would be lost with `change`. For most changes there is nowhere to look.
    pub(crate) fn of(change: &Change) -> Vec<Self> {
        let Some(live) = change.live().filter(|it| !it.is_terminating()) else {
            return Vec::new();
        };
        if change.plan().deletes_live() {
            Self::of_deleting(change.at(), live.whole.expose())
        } else {
            Vec::new()
        }
    }

    /// Where to look for objects that would be deleted along with `object`, which is named `at`.
    pub fn of_deleting(at: &Ref, object: &Value) -> Vec<Self> {
        Self::inside(at, object).into_iter().chain([Self::Storage(at.namespace.clone())]).collect()
    }

    fn inside(at: &Ref, object: &Value) -> Option<Self> {
        if !kubernetes::is_crd(at) {
            return kubernetes::is_namespace(at).then(|| Self::Namespace(at.name.clone()));
        }
        let spec = &object["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let versions = spec["versions"].as_array().into_iter().flatten();
        // The objects are listed in their storage version if that is served. That needs no conversion webhook, which
        // the same plan may delete.
        let version =
            versions.filter(|it| it["served"] == true).max_by_key(|it| it["storage"] == true);
        Some(Self::StoredObjects {
            api_version: version
                .map(|it| format!("{}/{}", text(&spec["group"]), text(&it["name"]))),
            kind: text(&spec["names"]["kind"]),
            plural: text(&spec["names"]["plural"]),
        })
    }
}

/// What was found in each scope. A `Failure` means that the server did not answer, and the look is repeated. A missing
/// right is a [`Listing::gap`] instead.
pub type Survey = BTreeMap<Scope, Result<Listing, Failure>>;

/// What is in one [`Scope`].
#[derive(Clone, Default)]
pub struct Listing {
    pub objects: Vec<Neighbor>,
    /// The owners of `objects`, and theirs in turn, as far as they were read.
    pub owners: Vec<Neighbor>,
    /// The uids of owners that no longer exist.
    pub absent: HashSet<String>,
    /// By uid, the owners that could not be read, each with the cause.
    pub unread: BTreeMap<String, String>,
    /// Why `objects` is not all that there is.
    pub gap: Option<String>,
}

impl Listing {
    /// This listing without what the hooks of the field manager `owner` have left, which is in no inventory. A Secret,
    /// a volume or a custom resource still counts, since it may hold what no manifest has.
    #[must_use]
    pub fn without_hooks_of(mut self, owner: &str) -> Self {
        let is_spent = |it: &mut Neighbor| {
            let holds_nothing =
                it.at.kind != "Secret" && !it.holds_data() && !kubernetes::is_custom(&it.at);
            it.is_hook && holds_nothing && it.keep.is_none() && it.deployers == [owner]
        };
        let spent: Vec<_> = self.objects.extract_if(.., is_spent).collect();
        // Their Pods then count as going with them.
        self.absent.extend(spent.into_iter().map(|it| it.uid));
        self
    }
}

/// The metadata of an object that may be deleted along with a target.
#[derive(Clone, Debug)]
pub struct Neighbor {
    pub at: Ref,
    pub uid: String,
    pub owners: Vec<Owner>,
    pub is_terminating: bool,
    pub keep: Option<Keep>,
    /// The field managers of the Chary resources and other tools that deploy it.
    pub deployers: Vec<String>,
    pub is_hook: bool,
}

/// An entry of `ownerReferences`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    /// With the dependent's namespace, whether or not the owner's kind has one.
    pub at: Ref,
    pub uid: String,
}

impl Neighbor {
    /// `object` may be partial metadata, which does not tell its own kind.
    pub fn new(api_version: &str, kind: &str, object: &Value) -> Self {
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let namespace = metadata["namespace"].as_str();
        let owner = |it: &Value| Owner {
            at: Ref::new(
                &text(&it["apiVersion"]),
                &text(&it["kind"]),
                namespace,
                &text(&it["name"]),
            ),
            uid: text(&it["uid"]),
        };
        Self {
            at: Ref::new(api_version, kind, namespace, &text(&metadata["name"])),
            uid: text(&metadata["uid"]),
            owners: metadata["ownerReferences"]
                .as_array()
                .into_iter()
                .flatten()
                .map(owner)
                .collect(),
            is_terminating: kubernetes::is_terminating(object),
            keep: Keep::of(object),
            is_hook: kubernetes::hook::is_hook(object),
            deployers: managers::deployers(object).map(Into::into).collect(),
        }
    }

    pub fn holds_data(&self) -> bool {
        holds_data(&self.at)
    }

    /// Whether it is the claim of a Pod's ephemeral volume, which is lost whenever that Pod is replaced.
    pub fn is_ephemeral_claim(&self) -> bool {
        let is_named_after =
            |pod: &Ref| self.at.name.strip_prefix(&pod.name).is_some_and(|it| it.starts_with('-'));
        self.at.kind == "PersistentVolumeClaim"
            && matches!(&self.owners[..], [Owner { at, .. }] if at.kind == "Pod" && is_named_after(at))
    }

    /// Whether this object is in every namespace anyway, like the default ServiceAccount, so that losing it is no loss.
    pub(crate) fn comes_with_any_namespace(&self) -> bool {
        let Ref { kind, name, .. } = &self.at;
        match (self.at.group(), kind.as_str()) {
            ("", "ServiceAccount") => name == "default",
            ("", "ConfigMap") => name == "kube-root-ca.crt",
            ("", "Event" | "Endpoints") | ("events.k8s.io", _) => true,
            // The roles and bindings that `chary rbac` makes are named `<account>:<namespace>:<label>`. They exist only
            // for Chary's own access.
            ("rbac.authorization.k8s.io", _) => {
                name.starts_with("chary-") && name.split(':').count() == 3
            }
            _ => false,
        }
    }
}
