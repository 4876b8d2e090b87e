"""Immutable descriptions of what to read and compare. Flags, YAML and Python all build these."""
