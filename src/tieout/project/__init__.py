"""Reads, describes and writes `tieout.yaml`."""
