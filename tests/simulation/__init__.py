"""Drives the real service through seeded, random histories, and checks its guarantees."""
