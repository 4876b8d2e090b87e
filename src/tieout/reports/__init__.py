"""Renderings of results. Each is written once for every kind of check."""
