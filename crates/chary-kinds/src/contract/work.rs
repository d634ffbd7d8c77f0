//! Work that does not fit a plan, as data. A kind describes it, and the operator does it while it holds the Lease.

use std::collections::BTreeSet;
use std::sync::Arc;

use chary_api::sharing::SharedMetadata;
use chary_client::Resource;
use chary_plan::{Failure, Ref, Unhealthy};
use serde_json::Value;

use super::Login;
use crate::sharing::{Reach, Renewal, Rule};

pub enum Work {
    /// Trade a grant's token for a new one, and keep that in an output.
    RenewToken(Box<Renewal>),
    Sync(SyncOrder),
    ForwardEvents(Vec<Forwarding>),
}

/// What is to become of a binding's sync.
pub enum SyncOrder {
    Run(Box<SyncWork>),
    /// The installed CRDs could not be read, so whatever runs goes on.
    KeepRunning,
    Stop,
}

/// The two-way sync of one binding's objects.
pub struct SyncWork {
    /// The binding's name, short enough for a label. It marks the binding's finalizers and related copies.
    pub binding: String,
    /// Without a link, objects can only be orphaned.
    pub link: Option<ProviderLink>,
    pub reach: Arc<Reach>,
    pub apis: Vec<BoundApi>,
    /// Why the provider's offer could not be read this time.
    pub outage: Option<Unhealthy>,
}

/// The way to a provider.
#[derive(Clone)]
pub struct ProviderLink {
    pub login: Login,
    pub config: LinkConfig,
}

/// What tells one link from another. The sync restarts when it changes.
#[derive(Clone, PartialEq, Eq)]
pub struct LinkConfig {
    /// A digest of the kubeconfig and the token.
    pub credential: String,
    pub lease: Ref,
    /// The consumer cluster's identity.
    pub cluster: String,
    /// The binding's `takeOver`.
    pub take_over: Option<String>,
}

/// One kind, in the one version that is synced.
#[derive(Clone, PartialEq)]
pub struct BoundApi {
    pub crd: String,
    pub resource: Resource,
    pub status_writes: StatusWrites,
    /// `Null` if its objects can have no status.
    pub status_schema: Value,
    /// A new schema changes how stored objects read, so they must be listed again.
    pub schema_digest: String,
    pub related: Vec<Rule>,
    pub metadata: SharedMetadata,
    /// If not, its objects can only be orphaned.
    pub is_offered: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StatusWrites {
    Subresource,
    WithObject,
}

/// The Events about a grant's cluster-scoped copies of one kind. They are in `default`, among everybody's.
#[derive(Clone, PartialEq)]
pub struct Forwarding {
    pub resource: Resource,
    pub copies: BTreeSet<String>,
    /// The grant's own namespace, where its consumer can read them.
    pub to: String,
}

/// Stop a binding's sync, and take its finalizer off every bound object.
pub struct ObjectRelease {
    /// As [`SyncWork::binding`].
    pub binding: String,
    /// Each bound kind with its CRD's name, or why that CRD could not be read.
    pub kinds: Vec<Result<(String, Resource), Failure>>,
}

/// Delete a consumer's copies on the provider, and then its namespaces.
pub struct Offboarding {
    /// Each namespace with its uid.
    pub namespaces: Vec<(Ref, String)>,
    /// What the names of the consumer's cluster-scoped copies begin with.
    pub prefix: String,
    pub kinds: Vec<Resource>,
}
