//! A real Traefik as the Gateway API implementation.
