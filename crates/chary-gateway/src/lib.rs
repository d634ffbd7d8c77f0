//! Kong and WSO2 gateways as targets.
//!
//! Each gateway has one [`http::Http`] client and a [`listing::Listing`] per collection, shared by all of its resources.

pub mod http;
pub mod kong;
pub mod listing;
mod owner;
pub mod wso2;

pub use owner::Owner;

/// What a probe learns about a gateway.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub version: Option<String>,
    /// Where its API lies under the connection's URL.
    pub base_path: Option<String>,
    /// What it cannot do, a sentence each.
    pub limitations: Vec<String>,
}
