"""Searching a space of parameters, and saying honestly how good the winner is."""
