//! What the operator's indexes know of a resource before its first reconcile.

use super::ResourceId;

/// What the store's indexes need to know of a resource. It follows from the spec alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexKeys {
    /// Names the connection to the resource's targets, and is empty for this cluster. Each connection has its
    /// own workers, so a slow one delays no other.
    pub connection_key: String,
    /// The [`Claim::key`](chary_plan::Claim::key)s that it may ask for. A younger resource with the same connection key waits for this
    /// one's first reconcile before it takes one, so that the oldest wins whoever is looked at first.
    pub keys: Vec<String>,
    /// Resources that must outlive this one. Their deletion waits for it.
    pub needs: Vec<ResourceId>,
    pub wants: Wants,
    /// Where its kubeconfig is, if its targets are in the cluster of one.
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
    /// None: targets are never handed over to its kind.
    #[default]
    Nothing,
    /// Those of its [`IndexKeys::keys`].
    ItsKeys,
    /// Any, since only its reconcile reads its revision.
    Any,
}
