//! Reads manifests from users' files.
