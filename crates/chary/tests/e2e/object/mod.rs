//! Object and ClusterObject.
