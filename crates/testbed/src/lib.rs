//! Installs and starts real servers for Chary's tests, sandbox and benchmarks.

pub mod faults;
pub mod keystone;
pub mod kong;
pub mod traefik;
pub mod wso2;
