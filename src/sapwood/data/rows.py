"""The rows that a learner sees, with all that belongs to each of them."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError
from sapwood.data.indexing import take_rows
from sapwood.data.schema import Encoded
from sapwood.data.target import Target


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Encoded columns and their target, already checked.

    Each field after `target` has one entry a row, or is None. A new one only has to be declared
    here, and `take` will slice it for every fold.
    """

    data: Encoded  # Evaluation holds the user's own table here for a model that is not ours.
    target: Target
    weights: Floats | None = None  # None when every row counts as one. Learners get no zeros.
    groups: NDArray[Any] | None = None  # Folds keep the rows of a group together...
    time: NDArray[Any] | None = None  # ...and test only on rows later than those trained on.

    def __len__(self) -> int:
        return len(self.target.values)

    @property
    def per_row(self) -> dict[str, NDArray[Any]]:
        """The optional fields that are set."""
        optional = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        return {name: values for name, values in optional.items() if values is not None}

    def take(self, rows: NDArray[np.integer]) -> Self:
        """The given rows, in the given order."""
        return replace(
            self,
            data=take_rows(self.data, rows),
            target=self.target.take(rows),
            **{name: values[rows] for name, values in self.per_row.items()},
        )

    def without_zero_weights(self) -> Self:
        """The rows as a learner takes them. Weights that are all 1 become None."""
        if self.weights is None:
            return self
        if (self.weights == 1).all():
            return replace(self, weights=None)
        if not self.weights.any():
            raise InputError("All weights are zero. Give at least one row a positive weight.")
        return self if self.weights.all() else self.take(np.flatnonzero(self.weights))
