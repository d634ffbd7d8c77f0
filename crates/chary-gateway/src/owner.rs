use std::fmt;

use uuid::{Uuid, uuid};

/// Every id on a gateway derives from this. Changing it would disown them all.
const ID_NAMESPACE: Uuid = uuid!("7c1f0b5e-52d4-4b0a-9a63-0e6f3d8c41a7");

/// A connection's `ownerId`: what tells this cluster's work on a gateway from another's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner(String);

impl Owner {
    pub fn new(id: impl Into<String>) -> Self {
        Self(id.into())
    }

    /// A resource's id on the gateway. It leaves out the uid, so that a restored resource finds its work again.
    pub fn id_for(&self, kind: &str, namespace: Option<&str>, name: &str) -> Uuid {
        Uuid::new_v5(
            &ID_NAMESPACE,
            [&self.0, kind, namespace.unwrap_or_default(), name].join("/").as_bytes(),
        )
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_never_change_between_releases() {
        let id = Owner::new("prod-eu").id_for("Subscription", Some("shop"), "orders");
        assert_eq!(id, uuid!("6ffc40fe-eb14-5c70-abfc-3292bfc054fb"));
    }
}
