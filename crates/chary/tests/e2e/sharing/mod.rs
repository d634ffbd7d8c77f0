//! Sharing CRDs between clusters.
