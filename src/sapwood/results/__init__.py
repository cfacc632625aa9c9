"""Immutable records of what was measured."""
