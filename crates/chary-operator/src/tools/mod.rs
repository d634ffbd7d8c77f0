//! The logic of the commands that know Chary's kinds. They run as the user, and print nothing.

pub mod adopt;
mod catalog;
mod convert;
mod draft;
mod json;
mod object;
pub mod overview;
pub mod pending;
mod plan;
pub mod rbac;
mod retire;

pub use self::convert::convert;
pub use self::draft::{Draft, Notes};
pub use self::object::Homes;
pub use self::plan::plan;
pub use self::retire::Retirements;
