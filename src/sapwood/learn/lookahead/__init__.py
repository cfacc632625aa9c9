"""Improving a small tree by judging each split by the greedy branch that would grow under it.

- `search` tries a few candidate splits at each node, and keeps the best. Start here.
- `rollout` is the kernel that grows the greedy branch under a candidate, on histograms.
- `bins` prepares the columns and the target for those histograms.
- `smoothing` first takes noise out of the target, by boosting.
- `effort` decides from the table's shape how much of all this to do.
"""
