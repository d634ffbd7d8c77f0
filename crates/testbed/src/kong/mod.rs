//! A stand-in for Kong's Admin API.
