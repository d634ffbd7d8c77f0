//! A Chary resource of any kind: its name, and its spec and status as they are stored.

mod id;
mod index_keys;
mod lenient;
mod raw;
mod stored;

pub use self::id::ResourceId;
pub use self::index_keys::{IndexKeys, SecretKey, Wants};
pub use self::raw::Raw;
pub use self::stored::{ORPHAN_FINALIZER, Stored, WholeStatus};
