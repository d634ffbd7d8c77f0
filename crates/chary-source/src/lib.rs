//! Where manifests come from, and where they go. The commands and the operator read and store them with this one code.
//!
//! ```text
//! files, a pipe, a kustomization ──┐
//!                                  ├─► Manifest ──► normalize ─┬─► a revision's Secrets
//! a registry, Flux ──► archive ────┘                           └─► archive ──► a registry
//! ```

pub mod archive;
pub mod download;
pub mod manifest;
mod notes;
pub mod registry;
pub mod revision;

pub use self::notes::Notes;
