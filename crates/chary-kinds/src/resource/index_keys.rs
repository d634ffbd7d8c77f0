//! What the operator's indexes know of a resource before its first reconcile.

use super::ResourceId;

/// What the store's indexes need to know of a resource. It follows from the spec alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexKeys {
    /// Names the connection to the resource's targets, and is empty for this cluster. Each connection has its
    /// own workers, so a slow one delays no other.
    pub connection_key: String,
    /// The [`Claim::key`](chary_plan::Claim::key)s that the resource may claim. A younger resource on the same
    /// connection waits for this one's first reconcile before it claims one, so that the oldest always wins.
    pub keys: Vec<String>,
    /// Resources that must outlive this one. Their deletion waits for it.
    pub needs: Vec<ResourceId>,
    /// Resources with the same group can [find each other](crate::Context::group).
    pub group: Option<String>,
    pub wants: Wants,
    /// The Secret key with the resource's kubeconfig, if its targets are in a remote cluster.
    pub kubeconfig: Option<Box<SecretKey>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretKey {
    pub namespace: String,
    pub name: String,
    pub key: String,
}

/// Which targets of other resources a resource may be waiting to take over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wants {
    /// No targets: resources of this kind never take over another's targets.
    #[default]
    Nothing,
    /// The targets that the resource's [`IndexKeys::keys`] name.
    ItsKeys,
    /// Any target. A Bundle's targets are in its revision, which is not known before its reconcile.
    Any,
}
