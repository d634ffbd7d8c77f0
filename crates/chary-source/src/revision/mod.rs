//! From manifests to a Bundle's stored revision.

mod normalize;
mod store;

pub use self::normalize::{normalize, origin_of, twice};
pub use self::store::{History, RevisionStore};
