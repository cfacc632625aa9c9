"""Exact splits for large tables from sums by bin. Only bins that may hold the best are sorted."""
