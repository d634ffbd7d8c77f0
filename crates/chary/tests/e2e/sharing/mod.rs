//! Sharing CRDs between clusters.

mod affected;
mod binding;
mod certificates;
mod check;
mod cluster_scoped;
mod deletion;
pub mod fixture;
mod grant;
mod operators;
mod preview;
mod related;
mod retirement;
mod schema_oracle;
mod sources;
mod sync;
mod tenancy;
mod upward;
mod versions;
mod walkthrough;
mod ways_out;
mod withdrawal;
