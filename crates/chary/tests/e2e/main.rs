//! The real binary against real servers. `docs/design/testing.md` explains the harness.

// A test's helpers fail the way its body does.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod apply;
mod approvals;
mod bundle;
mod chart;
mod commands;
mod connect;
mod exposure;
mod loss;
mod node;
mod object;
mod operate;
mod package;
mod plan;
mod sharing;
mod soak;
mod source;
mod subscription;
pub mod support;
mod vault;
