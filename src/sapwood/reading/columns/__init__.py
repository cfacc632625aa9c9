"""Turning a column of cells into numbers, dates, booleans or categories.

`inference` chooses a type from the cells, and `conversion` applies one that the user or a model
gives. Both read a `TextColumn` through `parsing` and `levels`. `numbers` and `dates` hold the
grammar of single cells, and `conventions` decides what that leaves ambiguous.
"""
