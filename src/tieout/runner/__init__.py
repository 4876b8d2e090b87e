"""Opens datasets, runs checks on an engine, and cleans up."""
