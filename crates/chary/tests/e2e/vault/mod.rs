//! Vault, and connections to Kong.
