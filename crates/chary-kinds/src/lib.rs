//! What each of Chary's kinds wants, and how healthy that is. The operator and `chary plan` both run this code.
//!
//! ```text
//! Kind + Context ──► prepare ──► observe ──► Wanted::plan ──► ChangeSet
//! ```
//!
//! A kind only reads, through a [`Context`], and knows no mode. What must run beside a reconcile, such as the sync of
//! bound objects, it returns as [`Work`] for the operator to start.

mod access;
mod approval_policies;
pub mod bundle;
mod cel;
pub mod connection;
mod contract;
mod exposure;
pub mod object;
mod previous_owner;
mod resource;
#[cfg(test)]
mod schema_tests;
mod settings;
pub mod sharing;
mod subscription;
mod vault;

use std::sync::Arc;

pub use self::approval_policies::{NameCheck, StoredPolicy, approval_policies};
pub use self::contract::*;
pub use self::resource::*;
pub use self::settings::{Controller, Settings};

/// The kinds that `controllers` run.
pub fn registrations(controllers: &[Controller]) -> Vec<Arc<Registration>> {
    let runs = |controller| controllers.contains(&controller);
    let groups: [(bool, fn() -> _); _] = [
        (runs(Controller::Object), object::registrations),
        (runs(Controller::Object), bundle::registrations),
        (runs(Controller::Exposure), exposure::registrations),
        (runs(Controller::Vault) || runs(Controller::Subscription), connection::registrations),
        (runs(Controller::Vault), vault::registrations),
        (runs(Controller::Subscription), subscription::registrations),
        (runs(Controller::Provider), sharing::provider_registrations),
        (runs(Controller::Binding), sharing::binding_registrations),
    ];
    groups
        .into_iter()
        .filter(|(is_on, _)| *is_on)
        .flat_map(|(_, kinds)| -> Vec<Registration> { kinds() })
        .map(Arc::new)
        .collect()
}
