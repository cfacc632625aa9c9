"""The inner loops that find a column's best split, tuned by hand for each criterion."""
