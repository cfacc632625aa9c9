"""Searching and partitioning a node on columns that were sorted once."""
