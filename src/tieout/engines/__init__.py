"""Engines turn scans into relations and run SQL on them."""
