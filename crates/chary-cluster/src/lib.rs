//! Kubernetes as a target.

pub mod manifest;
pub mod preview;
