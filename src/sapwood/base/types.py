"""The kinds of argument that public functions take, named once for signatures and editors."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike


class ArrowStream(Protocol):
    """A pandas, polars or Arrow table or column."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class Splitter(Protocol):
    """One of scikit-learn's cross-validators, such as `KFold`."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterable[tuple[Any, Any]]: ...


class Estimator(Protocol):
    """A classifier or regressor in scikit-learn's form."""

    def fit(self, X: Any, y: Any) -> Any: ...

    def predict(self, X: Any) -> Any: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


TableLike: TypeAlias = ArrowStream | ArrayLike | Sequence[Sequence[object]]
ColumnLike: TypeAlias = ArrowStream | ArrayLike | Sequence[object]
Label: TypeAlias = bool | int | float | str
# A number of folds, leave-one-out, a splitter, or pairs of training and test rows.
FoldsLike: TypeAlias = int | Literal["loo"] | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
MetricLike: TypeAlias = str | Callable[..., float]
SeedLike: TypeAlias = int | np.random.RandomState
PathLike: TypeAlias = str | os.PathLike[str]
