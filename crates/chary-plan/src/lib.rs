//! Chary's pure core.

pub mod render;
pub mod schema;
