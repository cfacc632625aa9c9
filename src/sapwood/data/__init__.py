"""The schema, the encoding of cells as numbers, and the rows that learners see."""
