"""Typed verdicts as sentences. Each claims only what its intervals support."""
