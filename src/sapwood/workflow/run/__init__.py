"""The run folder, and the jobs that write it: `fit` and `test`."""
