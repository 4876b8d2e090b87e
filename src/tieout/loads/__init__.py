"""Writes facts and dimensions to a warehouse, each file in one transaction."""
