"""A module for each database: its driver, its snapshot, its types, and the SQL that runs there."""
