"""Says why rows differ: gives each discrepancy one cause, or none."""
