"""Scoring, cross-validating and comparing any model, and diagnosing the result."""
