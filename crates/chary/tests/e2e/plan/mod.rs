//! `chary plan`.
