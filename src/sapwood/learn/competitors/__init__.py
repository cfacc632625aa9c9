"""Competing splits, as in rpart: the best split that each column offers at a node.

This package is plain NumPy. The engine finds only the winning column, by one criterion, and is
compiled for each criterion, so using it here would make every first report compile four engines.
"""
