"""A module for each file format. `registry` lists them, and states what a format must provide."""
