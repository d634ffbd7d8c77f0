//! Watches, and reads that also watch what they read.
//!
//! ```text
//! Reader (one reconcile) ──► WatchSet (one resource) ──► MetadataInformer (shared) ──► VersionWatch
//! IndexReader, and the operator's stores ──► Cluster::watch ──► kube's watcher
//! ```

mod bounded;
mod events;
mod failures;
mod index;
mod informer;
mod reader;
mod replay;
mod scope;
mod set;
mod versions;

pub use self::bounded::used_metadata;
pub use self::events::{Events, Metadata};
pub use self::index::{Collection, Detail, IndexReader, Indexed, SharedIndex};
pub use self::informer::Waker;
pub use self::reader::Reader;
pub(crate) use self::scope::Informers;
pub use self::set::WatchSet;
