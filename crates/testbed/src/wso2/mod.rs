//! A stand-in for WSO2's management API.
