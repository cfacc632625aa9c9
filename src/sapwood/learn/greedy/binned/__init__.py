"""Exact splits for large tables, from histograms. Only bins that may hold the best are sorted."""
