//! Leader election, shutdown, metrics and logs.
