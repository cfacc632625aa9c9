"""What a node, or several together, predicts, and what its real training rows held."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sapwood.data.schema import Level
from sapwood.export.wording import count, counted, exact, percent, rounded
from sapwood.metrics.inputs import default_positive
from sapwood.metrics.uncertainty import t_quantile, wilson
from sapwood.tree.fitted import DEVIATION, HIGHEST, LOWEST, MEAN, Tree


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """Only `prediction` and `probabilities` are weighted or shrunk. The rest counts real rows.

    What a node without rows, or the other kind of target, cannot have is None.
    """

    prediction: Level
    rows: int
    interval: tuple[float, float] | None = None  # 95%, for `rate` or `mean`.

    counts: dict[Level, float] | None = None
    probabilities: dict[Level, float] | None = None
    rate_of: Level | None = None  # The positive one of two classes, else the predicted class.
    rate: float | None = None

    mean: float | None = None
    deviation: float | None = None
    range: tuple[float, float] | None = None  # The lowest and highest target.

    def __str__(self) -> str:
        if self.counts is not None and self.rate_of is not None and self.rate is not None:
            assert self.probabilities is not None and self.interval is not None
            low, high = map(percent, self.interval)
            words = (
                f"{count(self.counts[self.rate_of])} of {counted(self.rows)} "
                f"{'is' if self.counts[self.rate_of] == 1 else 'are'} {exact(self.rate_of)}: "
                f"{percent(self.rate)} (95% interval {low} to {high})"
            )
            model = percent(self.probabilities[self.rate_of])
            return words if model == percent(self.rate) else f"{words}; the model says {model}"
        if self.mean is None or self.range is None:
            return "no training rows"
        scale = self.deviation or 0.0
        words = f"{counted(self.rows)}, mean {rounded(self.mean, scale)}"
        if self.interval:
            low, high = (rounded(end, scale) for end in self.interval)
            words += f" (95% interval {low} to {high})"
        low, high = (rounded(end, scale) for end in self.range)
        return words if low == high else f"{words}, range {low} to {high}"


def positive_class(tree: Tree) -> int | None:
    """The class whose rate matters: the decision's; of two, 1 or True, else the rarer."""
    if tree.decision is not None:
        return tree.decision.positive
    return default_positive(tree.classes or (), tree.observed[0])


def prediction(tree: Tree, node: int) -> Level:
    if tree.classes is None:
        return float(tree.value[node, 0])
    return tree.classes[tree.decided_class[node]]


def amount(tree: Tree, value: float) -> str:
    """A value of a regression target, with the digits that its spread calls for."""
    return rounded(float(value), float(tree.observed[0, DEVIATION]))


def prediction_words(tree: Tree, node: int) -> str:
    if tree.classes is None:
        return amount(tree, tree.value[node, 0])
    return exact(prediction(tree, node))


def decision_words(tree: Tree) -> str:
    """The threshold in force as a sentence; empty where the likeliest class is predicted."""
    if tree.decision is None or tree.classes is None:
        return ""
    label, threshold = exact(tree.classes[tree.decision.positive]), tree.decision.threshold
    if threshold == math.inf:
        return f"Predicts {label} for no row."
    return f"Predicts {label} where the model's probability of it is at least {exact(threshold)}."


def is_adjusted(tree: Tree) -> bool:
    """Whether the model's values differ from the plain shares or means of the real rows."""
    filled = tree.n_rows > 0
    value, observed = tree.value[filled], tree.observed[filled]
    if tree.classes is None:
        tolerance = 1e-6 * tree.observed[0, DEVIATION]
        return not np.allclose(value[:, 0], observed[:, MEAN], rtol=1e-13, atol=tolerance)
    return not np.allclose(value * observed.sum(axis=1, keepdims=True), observed)


def evidence(tree: Tree, nodes: Sequence[int]) -> Evidence:
    """Pool nodes that share no rows and make the same prediction."""
    return (_mean_evidence if tree.classes is None else _class_evidence)(tree, list(nodes))


def _class_evidence(tree: Tree, nodes: list[int]) -> Evidence:
    assert tree.classes is not None
    counts, weight = tree.observed[nodes].sum(axis=0).tolist(), tree.weight[nodes]
    shares = weight / weight.sum() if weight.any() else np.full(len(nodes), 1 / len(nodes))
    positive, total = positive_class(tree), sum(counts)
    rated = int(tree.decided_class[nodes[0]]) if positive is None else positive
    bounds = wilson(counts[rated] / total, total) if total else None
    return Evidence(
        prediction=prediction(tree, nodes[0]),
        rows=int(tree.n_rows[nodes].sum()),
        counts={
            label: int(rows) if rows.is_integer() else rows
            for label, rows in zip(tree.classes, counts, strict=True)
        },
        probabilities=dict(zip(tree.classes, (shares @ tree.value[nodes]).tolist(), strict=True)),
        rate_of=tree.classes[rated],
        rate=counts[rated] / total if total else None,
        interval=(bounds.low, bounds.high) if bounds else None,
    )


def _mean_evidence(tree: Tree, nodes: list[int]) -> Evidence:
    filled = [node for node in nodes if tree.n_rows[node]]
    if not filled:
        return Evidence(prediction=prediction(tree, nodes[0]), rows=0)
    rows, observed = int(tree.n_rows[filled].sum()), tree.observed[filled]
    shares = tree.n_rows[filled] / rows
    mean = float(shares @ observed[:, MEAN])
    spreads = np.hypot(observed[:, DEVIATION], observed[:, MEAN] - mean)
    deviation = math.hypot(*(np.sqrt(shares) * spreads))
    # Rows that all agree say nothing about the spread, and no interval has zero width.
    margin = t_quantile(rows - 1) * deviation / (rows - 1) ** 0.5 if rows > 1 else 0.0
    return Evidence(
        prediction=prediction(tree, nodes[0]),
        rows=rows,
        mean=mean,
        deviation=deviation,
        range=(float(observed[:, LOWEST].min()), float(observed[:, HIGHEST].max())),
        interval=(mean - margin, mean + margin) if margin else None,
    )


def significance_words(tree: Tree, node: int) -> str:
    """A tested split's statistic and adjusted p-value; empty for other splits."""
    if tree.statistic is None or tree.log_p is None or not tree.n_children[node]:
        return ""
    p_value = math.exp(tree.log_p[node])
    p_words = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
    return f"{exact(tree.test_name or 'statistic')} {rounded(tree.statistic[node])}, {p_words}"
