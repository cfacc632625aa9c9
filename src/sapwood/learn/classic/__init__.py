"""The classic learners, C4.5 and CHAID. Both read the weight of a row as a number of cases."""
