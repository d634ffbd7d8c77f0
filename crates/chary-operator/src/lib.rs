//! The Chary operator: one [`engine`], and the [`kinds`] that run on it.

pub mod engine;
mod health;
pub mod kinds;
mod leader;
pub mod metrics;
mod run;
mod settings;
mod sync;
pub mod tools;
pub mod webhook;

pub use run::{Options, run};
pub use settings::{Controller, Settings};
