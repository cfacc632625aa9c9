"""Whole jobs on a table: fit, test, predict and compare; the run folder and the seal."""
