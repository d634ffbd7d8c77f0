//! A stand-in for an identity service behind an Exposure.
