"""Exchanging an OIDC token for a short-lived key, by the `[trust.*]` rules."""
