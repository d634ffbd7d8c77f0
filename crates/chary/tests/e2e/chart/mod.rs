//! The Helm chart.

mod policies;
