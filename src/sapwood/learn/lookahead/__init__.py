"""Improving a small tree by looking past each split, on binned columns."""
