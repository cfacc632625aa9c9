"""The tree of least training loss within a depth and a leaf budget, by branch and bound.

The method follows ConTree and MurTree. From the top down:

- `tuning` chooses the depth and size by cross-validation.
- `anytime` runs one search, from the greedy tree to a proof or the end of its budget. Start here.
- `branch_and_bound` searches the levels above the last two, and `refinement` breaks ties.
- `depth_two_solver` calls the kernel for the last two levels, which is in `depth_two`. That tries
  the roots in `root_splits`, and scores the `stumps` below them on `histograms`.
- `features`, `losses`, `subtrees` and `budget` hold what all of these share.
"""
