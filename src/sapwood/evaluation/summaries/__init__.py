"""Held-out predictions summed up for charts and tables, so that no view holds a row."""
