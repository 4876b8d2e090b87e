"""One module per format: each turns what a user points at into a scan, and says what it read."""
