"""The counters that Python and the kernels share while a search runs."""

import numpy as np

from sapwood.base.arrays import Floats

# SPENT: work so far, counted in steps of about a nanosecond, so the same on every machine.
# LIMIT: the search winds up once SPENT passes it. Another thread may lower it at any time.
# PATIENCE: how many subsets of one column's categories a node may try in this pass.
# TRIMMED: 1 once something was skipped that a more patient pass would try.
# UNPROVABLE: 1 once something was skipped that no pass would try.
SPENT, LIMIT, PATIENCE, TRIMMED, UNPROVABLE = range(5)

WORK_PER_EFFORT = 2e9
FIRST_PATIENCE = 32.0
STOPPED = -1.0  # The LIMIT after Ctrl-C, or when time is up.


def new_meter(effort: float) -> Floats:
    return np.array([0.0, effort * WORK_PER_EFFORT, FIRST_PATIENCE, 0.0, 0.0])


def is_spent(meter: Floats) -> bool:
    return bool(meter[SPENT] >= meter[LIMIT])
