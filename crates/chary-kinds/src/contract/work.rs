//! Work that does not fit a plan, as data. A kind describes it, and the operator does it while it holds the Lease.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chary_api::bundle::Bundle;
use chary_api::sharing::{RelatedKind, SharedMetadata};
use chary_api::source::{OciSource, Source};
use chary_client::Resource;
use chary_plan::{Failure, Ref, Unhealthy};
use secrecy::SecretSlice;
use serde_json::Value;

use super::Login;
use crate::sharing::{Reach, Renewal, Rule};

/// Background work that a kind asks the operator to run beside the reconcile.
pub enum Work {
    /// Ask the provider cluster for a new token for an APIBinding, and store it in a Secret.
    RenewToken(Box<Renewal>),
    Sync(SyncOrder),
    FollowSource(Box<SourceOrder>),
    ForwardEvents(Vec<Forwarding>),
    /// Delete what an APIGrant's consumer has sent and can no longer withdraw, each by its uid.
    Delete(Vec<(Ref, String)>),
}

/// An order to store each new content of a Bundle's source as a revision.
pub struct SourceOrder {
    pub bundle: Bundle,
    pub source: Source,
    pub input: Result<SourceInput, Failure>,
}

/// What leads to a source's artifact.
pub enum SourceInput {
    /// With the data of its pull Secret.
    Registry { oci: OciSource, secret: Option<BTreeMap<String, SecretSlice<u8>>> },
    /// With the `status.artifact` of Flux's resource.
    Flux { artifact: Value },
}

/// What the operator must do with the task that syncs an APIBinding's objects.
pub enum SyncOrder {
    Run(Box<SyncWork>),
    /// The installed CRDs could not be read, so a sync that is running goes on unchanged.
    KeepRunning,
    Stop,
}

/// The settings of the two-way sync of one APIBinding's objects.
pub struct SyncWork {
    /// The binding's name, short enough for a label. It marks the binding's finalizers and related copies.
    pub binding: String,
    /// The connection to the provider. Without one, objects can only be orphaned: deleted without their copies.
    pub link: Option<ProviderLink>,
    pub reach: Arc<Reach>,
    pub apis: Vec<BoundApi>,
    /// Why the provider's offer could not be read this time.
    pub outage: Option<Unhealthy>,
}

/// The connection from an APIBinding to its provider cluster.
#[derive(Clone)]
pub struct ProviderLink {
    pub login: Login,
    pub config: LinkConfig,
}

/// The settings of a [`ProviderLink`] that the sync must restart for when they change.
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

/// A kind that an APIBinding syncs, in the one API version that is synced.
#[derive(Clone, PartialEq)]
pub struct BoundApi {
    pub crd: String,
    pub resource: Resource,
    pub status_writes: StatusWrites,
    /// The OpenAPI schema of `status`. `Null` if the kind's objects can have no status.
    pub status_schema: Value,
    /// A digest of the kind's schema. A new schema changes how stored objects read, so they must then be listed again.
    pub schema_digest: String,
    /// The defaults of the kind's schema, by the path of each field: without the indexes of lists, and with `*` for a map's keys.
    pub defaults: BTreeMap<String, Value>,
    pub related: Vec<Rule>,
    /// What the provider asks to be sent. Some of it may have been, by an earlier rule, even if no rule is agreed now.
    pub asked_for: BTreeSet<RelatedKind>,
    /// The binding's kinds, as `Kind.group`, each with what it is known not to send any more.
    pub not_sent: BTreeSet<(RelatedKind, String)>,
    pub metadata: SharedMetadata,
    /// Whether the provider offers to sync the kind's objects. If not, they can only be orphaned: deleted without their
    /// copies.
    pub is_offered: bool,
}

impl BoundApi {
    /// `Kind.group`
    pub fn qualified_kind(&self) -> String {
        format!(
            "{}.{}",
            self.resource.kind,
            self.crd.split_once('.').map_or("", |(_, group)| group)
        )
    }
}

/// Whether a synced kind's status is written through the status subresource or with the object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StatusWrites {
    Subresource,
    WithObject,
}

/// An order to forward the Events about an APIGrant's cluster-scoped copies of one kind. Kubernetes puts those Events
/// in `default`, among everybody else's.
#[derive(Clone, PartialEq)]
pub struct Forwarding {
    pub resource: Resource,
    pub copies: BTreeSet<String>,
    /// The namespace to copy the Events to: the grant's own, where its consumer can read them.
    pub to: String,
}

/// An order to stop an APIBinding's sync, and to take the binding's finalizer off every synced object.
pub struct ObjectRelease {
    /// As [`SyncWork::binding`].
    pub binding: String,
    /// Each bound kind with its CRD's name, or why that CRD could not be read.
    pub kinds: Vec<Result<(String, Resource), Failure>>,
    /// What the binding may have sent to its provider, or why the provider cannot be asked for that.
    pub sent: Option<Result<Withdrawal, Failure>>,
}

/// An order to delete the Secrets and ConfigMaps that a consumer has sent.
pub struct Withdrawal {
    pub login: Login,
    pub reach: Reach,
    pub kinds: BTreeSet<RelatedKind>,
}

/// An order to delete a consumer's copies on the provider cluster, and then the consumer's namespaces there.
pub struct Offboarding {
    /// Each namespace with its uid.
    pub namespaces: Vec<(Ref, String)>,
    /// What the names of the consumer's cluster-scoped copies begin with.
    pub prefix: String,
    pub kinds: Vec<Resource>,
}
