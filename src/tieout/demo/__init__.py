"""A month of a small company, lived through by the real code."""
