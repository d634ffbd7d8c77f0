//! The name of a Chary resource.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use chary_api::API_VERSION;
use chary_plan::Ref;

/// A resource's kind, namespace and name. It is cheap to clone, since each of the operator's indexes holds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceId(Arc<Names>);

/// The parts of a [`ResourceId`]. They sort by namespace and name first, which decides between two resources of the
/// same age that claim one target.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Names {
    pub namespace: Option<String>,
    pub name: String,
    pub kind: String,
}

impl Deref for ResourceId {
    type Target = Names;

    fn deref(&self) -> &Names {
        &self.0
    }
}

impl ResourceId {
    pub fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self(
            Names { namespace: namespace.map(Into::into), name: name.into(), kind: kind.into() }
                .into(),
        )
    }

    pub fn of<K: kube::Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> Self {
        Self::new(&K::kind(&()), namespace, name)
    }

    pub fn to_ref(&self) -> Ref {
        Ref::new(API_VERSION, &self.kind, self.namespace.as_deref(), &self.name)
    }

    pub fn field_manager(&self) -> String {
        chary_cluster::field_manager(&self.to_ref())
    }

    /// Whether the status of `other` may name this resource. Tenants do not learn each other's names.
    pub fn is_visible_to(&self, other: &Self) -> bool {
        self.namespace.is_none() || self.namespace == other.namespace
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_ref().fmt(f)
    }
}

impl ResourceId {
    /// The resource as a command takes it, such as `bundle/shop -n prod`.
    pub fn address(&self) -> String {
        let flag = self.namespace.as_ref().map(|namespace| format!(" -n {namespace}"));
        format!("{}/{}{}", self.kind.to_lowercase(), self.name, flag.unwrap_or_default())
    }
}
