"""The history of runs, discrepancies and tickets, in SQLite or PostgreSQL."""
