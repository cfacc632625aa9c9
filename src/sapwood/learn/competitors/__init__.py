"""The answer to "why this split?": what each column could have gained at a node."""
