//! Which changes to a CRD are safe.
