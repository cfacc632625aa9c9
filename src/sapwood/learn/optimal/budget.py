"""The budget of a search: a small array of counters that Python and the kernels share.

Work is counted in units of about a nanosecond and never timed, so a search stops at the same
point on every machine.
"""

import numpy as np

from sapwood.base.arrays import Floats

# SPENT: the work done so far.
# LIMIT: the search winds up once SPENT passes it. Another thread may lower it at any time.
# MAX_SUBSETS: how many subsets of one column's categories a node may try in this pass.
# TRUNCATED: 1 once something was skipped that a later, wider pass would try.
# UNPROVABLE: 1 once something was skipped that no pass would try.
SPENT, LIMIT, MAX_SUBSETS, TRUNCATED, UNPROVABLE = range(5)

WORK_PER_EFFORT = 2e9
CALL_WORK = 60_000  # What Python spends around each kernel call.
FIRST_MAX_SUBSETS = 32.0
STOPPED = -1.0  # The LIMIT after Ctrl-C, or when time is up.


def new_budget(effort: float | None = None) -> Floats:
    limit = np.inf if effort is None else float(effort) * WORK_PER_EFFORT
    return np.array([0.0, limit, FIRST_MAX_SUBSETS, 0.0, 0.0])


def is_spent(budget: Floats) -> bool:
    return bool(budget[SPENT] >= budget[LIMIT])
