//! What the commands do. They run as the user, print nothing, and leave every decision to the planner.

pub mod adopt;
pub mod apply;
pub mod bind;
pub mod bundle;
mod catalog;
pub mod chart;
mod convert;
mod follow;
mod generated;
pub mod history;
mod json;
mod object;
pub mod overview;
pub mod pending;
pub mod plan;
mod preview;
pub mod rbac;
mod retire;

pub use self::convert::convert;
pub use self::generated::Generated;
pub use self::object::DefaultNamespaces;
pub use self::retire::Retirements;
pub use chary_source::{Notes, manifest, registry};
