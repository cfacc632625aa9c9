"""Checking and encoding true values and predictions as a user gives them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Message, Option, listed
from sapwood.base.types import ColumnLike, Label
from sapwood.data.cells import (
    Labels,
    as_array,
    as_labels,
    as_level,
    cells_of,
    frame_columns,
    is_frame,
)
from sapwood.data.encode import level_order
from sapwood.data.limits import MAX_CLASSES
from sapwood.data.schema import Level
from sapwood.data.target import encode_weights
from sapwood.metrics.metric import Metric
from sapwood.metrics.predictions import Predictions

# Each pair is a way to write no and yes.
_NO_AND_YES = ((0, 1), (-1, 1), ("0", "1"), ("False", "True"), ("false", "true"), ("FALSE", "TRUE"))
MOST_NUMBERED_CLASSES = 20  # With more distinct whole numbers, a target is a measurement.


def resolve_positive(classes: Sequence[Level], codes: NDArray[Any], positive: Any) -> int | None:
    """The positive class's index: the one named, else 1 or True, else the rarer of two.

    Of two equal classes it is the later. More than two have none unless one is named.
    """
    if positive is not None:
        return _class_index(positive, classes)
    return default_positive(classes, np.bincount(codes, minlength=len(classes)))


def default_positive(classes: Sequence[Level], sizes: NDArray[Any]) -> int | None:
    if len(classes) != 2:
        return None
    return 1 if tuple(classes) in _NO_AND_YES or sizes[1] <= sizes[0] else 0


def _class_index(label: Any, classes: Sequence[Level]) -> int:
    label = as_level(label)
    for wanted, known in ((label, list(classes)), (str(label), [*map(str, classes)])):
        if wanted in known:
            return known.index(wanted)  # type: ignore[arg-type]
    raise InputError(
        f"The positive class {label!r} is not among the labels, which are {listed(classes, 12)}. "
        "Name one of those."
    )


def one_column(values: Any, name: str) -> Any:
    if values is None or np.isscalar(values):
        raise InputError(Option(name), f" must hold one value a row, not {values!r}.")
    if is_frame(values):
        columns = frame_columns(values)[1]
        if len(columns) != 1:
            raise InputError(Option(name), f" has {len(columns)} columns. Pass one.")
        values = columns[0]
    elif isinstance(values, list | tuple | range | np.ndarray):
        values = as_array(values)
        if values.shape[1:] not in ((), (1,)):
            raise InputError(Option(name), f" has shape {values.shape}. Pass one column.")
        values = values.reshape(-1)
    if len(values) == 0:
        raise InputError(Option(name), " is empty. Give at least one row.")
    return values


def read_numbers(values: Any, name: str) -> Floats:
    cells = cells_of(one_column(values, name), name)
    if isinstance(cells, Labels):
        raise InputError(
            Option(name),
            f" holds text such as {listed(cells.levels, 3)}, but numbers are needed. "
            "Score labels with a metric such as accuracy or recall.",
        )
    if n_bad := np.count_nonzero(~np.isfinite(cells.values)):
        raise InputError(
            Option(name), f" has {n_bad:,} missing or infinite value(s). Drop those rows."
        )
    return cells.values


def _read_labels(values: Any, name: str) -> tuple[NDArray[Any], dict[int, Level]]:
    """Each row's code, and the label of each code in use."""
    labels = as_labels(cells_of(one_column(values, name), name))
    if n_missing := np.count_nonzero(labels.codes < 0):
        raise InputError(Option(name), f" has {n_missing:,} missing value(s). Drop those rows.")
    used = np.flatnonzero(np.bincount(labels.codes)).tolist()
    levels = {code: as_level(labels.levels[code]) for code in used}
    if fractions := [level for level in levels.values() if isinstance(level, float) and level % 1]:
        raise InputError(
            Option(name),
            f" holds fractional numbers such as {fractions[0]:g}, but class labels are "
            "needed. Apply a threshold, or use a metric of probabilities or of numbers.",
        )
    return labels.codes, levels


def _recode(codes: NDArray[Any], levels: dict[int, Level], classes: Sequence[Level]) -> NDArray:
    indices = {label: index for index, label in enumerate(classes)}
    if unknown := [label for label in levels.values() if label not in indices]:
        raise InputError(f"`labels` lacks {listed(unknown)}. List every class that occurs.")
    table = np.zeros(max(levels) + 1, dtype=np.intp)
    table[list(levels)] = [indices[label] for label in levels.values()]
    return table[codes]


def _check_length(n_rows: int, values: Any, name: str) -> None:
    if values is not None and len(values) != n_rows:
        rest = f" has {len(values):,}. Give one of each a row."
        raise InputError(Option("y_true"), f" has {n_rows:,} rows but ", Option(name), rest)


def read_weights(sample_weight: ColumnLike | None, n_rows: int) -> Floats | None:
    weights = encode_weights(sample_weight, n_rows)
    if weights is not None and not weights.any():
        raise InputError("All weights are zero. Give at least one row a positive weight.")
    return weights


def read_values(
    y_true: ColumnLike, y_pred: ColumnLike, sample_weight: ColumnLike | None = None
) -> Predictions:
    truth, predicted = read_numbers(y_true, "y_true"), read_numbers(y_pred, "y_pred")
    _check_length(len(truth), predicted, "y_pred")
    return Predictions(truth, predicted, weight=read_weights(sample_weight, len(truth)))


def read_classes(
    y_true: ColumnLike,
    y_pred: ColumnLike | None = None,
    proba: ColumnLike | None = None,
    positive: Label | None = None,
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> Predictions:
    """`proba` is the positive class's column, or one column a class.

    Its columns follow `labels`, else their own names if those are the classes, else sorted order.
    """
    true_codes, true_labels = _read_labels(y_true, "y_true")
    pred_codes, pred_labels = (None, {}) if y_pred is None else _read_labels(y_pred, "y_pred")
    seen = _labels_seen([*true_labels.values()], [*pred_labels.values()])
    names, scores = (None, None) if proba is None else _read_scores(proba)
    if labels is None and scores is not None and scores.shape[1] > 1:
        labels = _labels_of_columns(seen, names, scores.shape[1])
    classes = _complete_classes(seen, positive) if labels is None else tuple(map(as_level, labels))
    truth = _recode(true_codes, true_labels, classes)
    predicted = None if pred_codes is None else _recode(pred_codes, pred_labels, classes)
    _check_length(len(truth), predicted, "y_pred")
    _check_length(len(truth), scores, "proba")
    if positive is None and (pair := tuple(sorted(classes, key=level_order))) in _NO_AND_YES:
        positive = pair[1]
    index = resolve_positive(classes, truth, positive)
    is_probability = scores is None or _are_probabilities(scores)
    if scores is not None:
        scores = _one_column_a_class(
            scores, classes, None if positive is None else index, bool(names)
        )
    weights = read_weights(sample_weight, len(truth))
    return Predictions(truth, predicted, scores, weights, classes, index, is_probability)


def read_for_metric(
    metric: Metric,
    y_true: ColumnLike,
    predictions: ColumnLike,
    sample_weight: ColumnLike | None,
    positive: Label | None,
    labels: Iterable[Label] | None = None,
) -> Predictions:
    """Read `predictions` as what the metric needs: numbers, labels or scores."""
    needs = metric.needs
    if needs == "values" or (needs == "any" and are_measurements(y_true, predictions)):
        return read_values(y_true, predictions, sample_weight)
    y_pred, proba = (None, predictions) if needs == "probabilities" else (predictions, None)
    data = read_classes(y_true, y_pred, proba, positive, labels, sample_weight)
    if not metric.ranks_only:
        require_probabilities(data, metric.name)
    return data


def read_against_rest(
    y_true: ColumnLike,
    proba: ColumnLike,
    positive: Label | None,
    labels: Iterable[Label] | None = None,
    sample_weight: ColumnLike | None = None,
) -> tuple[Predictions, int]:
    """Read scores that must have a positive class. Return them with its column."""
    data = read_classes(y_true, None, proba, positive, labels, sample_weight)
    if data.positive is None:
        cause = f"The labels are {listed(data.classes or ())}, and one must stand against the rest."
        raise InputError(cause, " Name it with ", Option("positive"), ".")
    return data, data.positive


def _labels_seen(actual: list[Level], predicted: list[Level]) -> list[Level]:
    kinds = [{isinstance(label, str) for label in side} for side in (actual, predicted)]
    if predicted and not kinds[0] & kinds[1]:
        raise InputError(
            Option("y_true"),
            f" holds {listed(actual, 3)} but ",
            Option("y_pred"),
            f" holds {listed(predicted, 3)}. Write both with the same labels.",
        )
    seen = sorted(dict.fromkeys(actual + predicted), key=level_order)
    if len(seen) > MAX_CLASSES:
        raise InputError(
            f"There are {len(seen):,} different labels, and the limit is {MAX_CLASSES:,}. "
            "If they are measurements, score them as numbers, with a metric such as rmse."
        )
    return seen


def _complete_classes(seen: list[Level], positive: Any) -> tuple[Level, ...]:
    """The classes, with the other one added where a sample holds just one of two."""
    if len(seen) > 1:
        return tuple(seen)
    if positive is not None and str(as_level(positive)) != str(seen[0]) and positive != seen[0]:
        return tuple(sorted([*seen, as_level(positive)], key=level_order))
    if isinstance(seen[0], bool):
        return False, True
    return next((pair for pair in _NO_AND_YES if seen[0] in pair), tuple(seen))


def _read_scores(proba: Any) -> tuple[list[Any] | None, Floats]:
    if isinstance(getattr(proba, "encoded", None), Predictions):
        proba = proba.proba  # A result's `predictions`, which as an array would be its labels.
    if is_frame(proba):
        names, columns = frame_columns(proba)
        return names, np.column_stack([read_numbers(column, "proba") for column in columns])
    if isinstance(proba, list | tuple | np.ndarray) and np.ndim(proba) == 2:
        return None, np.column_stack([read_numbers(each, "proba") for each in as_array(proba).T])
    return None, read_numbers(proba, "proba")[:, None]


def _labels_of_columns(seen: list[Level], names: list[Any] | None, width: int) -> list[Any] | None:
    """The classes of a table of scores, where its names or its width tell them."""
    by_name = {str(label): label for label in seen}
    if names is not None and by_name.keys() <= set(map(str, names)):
        return [by_name.get(str(name), name) for name in names]
    return [*range(width)] if len(seen) < width and set(seen) <= set(range(width)) else None


def _are_probabilities(scores: Floats) -> bool:
    # Probabilities in a file are often rounded to two places.
    sums_to_one = np.abs(scores.sum(axis=1) - 1).max() <= 0.0051 * scores.shape[1]
    return bool(scores.min() >= 0 and scores.max() <= 1 and (scores.shape[1] == 1 or sums_to_one))


def _one_column_a_class(
    scores: Floats, classes: Sequence[Level], positive: int | None, has_names: bool
) -> Floats:
    """Check a table of scores, or spread the positive class's one column over the classes."""
    if scores.shape[1] > 1:
        if scores.shape[1] != len(classes):
            cause = f" has {scores.shape[1]} columns, but the classes are {listed(classes)}."
            how = "name it as its class" if has_names else "list the columns' classes in `labels`"
            raise InputError(Option("proba"), cause, f" Give one column a class, and {how}.")
        return scores
    if positive is None:
        cause = Message(Option("proba"), f" has one column, and the labels are {listed(classes)}.")
        remedy = Message(" Say with ", Option("positive"), " which class it is the probability of.")
        raise InputError(cause, remedy)
    others = (1 - scores) / max(len(classes) - 1, 1)
    return np.where(np.arange(len(classes)) == positive, scores, others)


def require_probabilities(data: Predictions, needed_by: str) -> None:
    if not data.is_probability:
        raise InputError(
            f"{needed_by} needs probabilities, from 0 to 1 and summing to 1 over the classes, "
            "but these scores are not. Calibrate them, or use roc_auc or average_precision."
        )


def are_measurements(y_true: ColumnLike, y_pred: ColumnLike) -> bool:
    """Whether these are a regression's numbers and not labels: fractions, or many values."""
    columns = [
        cells_of(one_column(v, name), name) for v, name in ((y_true, "y_true"), (y_pred, "y_pred"))
    ]
    numbers = [c.values for c in columns if not isinstance(c, Labels) and c.kind == "number"]
    if len(numbers) < 2:
        return False
    distinct = np.unique(np.concatenate(numbers))
    if (distinct != np.floor(distinct)).any():
        return True
    truth, predicted = numbers
    # Many numbered classes, unlike measurements, recur and are often hit exactly.
    recur = len(truth) == len(predicted) >= 3 * len(distinct) and np.mean(truth == predicted) > 0.3
    return len(distinct) > MOST_NUMBERED_CLASSES and not recur
