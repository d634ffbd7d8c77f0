//! The logic of the commands that write manifests.
