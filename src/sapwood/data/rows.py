"""The rows that a learner sees, with all that belongs to each of them."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.data.schema import Encoded
from sapwood.data.target import Target


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Encoded columns and their target, already checked.

    Each field after `target` has one entry a row, or is None. A new one needs only its line here:
    `take` slices it for every fold.
    """

    data: Encoded
    target: Target
    weights: Floats | None = None  # None when every row counts as one. Learners get no zeros.
    groups: NDArray[Any] | None = None  # Folds keep the rows of a group together...
    time: NDArray[Any] | None = None  # ...and test only on rows later than those trained on.

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: NDArray[np.integer]) -> Self:
        """The given rows, in the given order."""
        per_row = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        return replace(
            self,
            data=self.data.take(rows),
            target=replace(self.target, values=self.target.values[rows]),
            **{name: values[rows] for name, values in per_row.items() if values is not None},
        )
