"""Splitting rows into training and test sets or into folds, by stratum, group or time."""
