//! The gateway clients against servers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "tests")]

mod http;
mod kong_admin;
mod kong_target;
mod wso2;
