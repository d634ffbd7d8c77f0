//! Faults, restores and stored resources.
