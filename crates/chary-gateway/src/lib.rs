//! Kong and WSO2 gateways as targets.
//!
//! Each gateway has one [`http::Http`] client and a [`listing::Listing`] per collection, shared by all of its resources.

pub mod http;
pub mod kong;
pub mod listing;
mod owner;
pub mod wso2;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use owner::Owner;

/// A gateway, as one resource sees it during one reconcile.
pub struct View<G> {
    pub gateway: Arc<G>,
    /// Names the gateway in claims, whichever connection or workspace leads there.
    pub place: String,
    pub owner: Owner,
    /// Why taking something over needs approval even with no diff, unless the connection allows it.
    pub adoption_hold: Option<String>,
    /// How old the shared lists may be. Zero trusts nothing that is remembered.
    pub max_age: Duration,
    /// When the resource was made or edited, if it has not been answered since. No older list may answer it.
    pub edited_at: Option<Instant>,
}

// A derive would ask for `G: Clone`.
impl<G> Clone for View<G> {
    fn clone(&self) -> Self {
        Self {
            gateway: self.gateway.clone(),
            place: self.place.clone(),
            owner: self.owner.clone(),
            adoption_hold: self.adoption_hold.clone(),
            max_age: self.max_age,
            edited_at: self.edited_at,
        }
    }
}

/// What a probe learns about a gateway.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub version: Option<String>,
    /// Where its API lies under the connection's URL.
    pub base_path: Option<String>,
    /// What it cannot do, a sentence each.
    pub limitations: Vec<String>,
}
