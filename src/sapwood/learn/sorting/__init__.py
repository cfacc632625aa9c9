"""Sorted columns, which the greedy, general and C4.5 learners share."""
