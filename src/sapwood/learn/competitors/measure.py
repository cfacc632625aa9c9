"""Working out one split in full: its branches in words, and every step to its score."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.base.arrays import Floats, Indices
from sapwood.data.rows import Rows
from sapwood.data.schema import Column
from sapwood.export.wording import answer, exact
from sapwood.learn.competitors.best_rules import Tally, table_scores, x_log_x
from sapwood.learn.splits import Split
from sapwood.results.gains import Branch, ScoredSplit
from sapwood.tree.conditions import Condition, every_level, has_levels

_MOST_NAMES = 4


def measure(column: Rows, tally: Tally, split: Split, criterion: str) -> ScoredSplit | None:
    """None if the split leaves all rows together. Empty branches are left out."""
    about, cells = column.data.schema.columns[0], column.data.values[:, 0]
    child, has_gaps = _children(about, split, cells)
    used = np.flatnonzero(np.bincount(child))
    if len(used) < 2:
        return None
    labels = _labels(about, split, has_gaps)
    child = np.searchsorted(used, child)
    branches = describe(column, tally, child, [labels[at] for at in used.tolist()], criterion)
    table = tally.table(child, len(used))[:, :-1]
    scores = {
        name: float(one[0]) for name, one in table_scores(table[None], tally.n_classes > 0).items()
    }
    found = ScoredSplit(column=about.name, criterion=criterion, score=0.0, branches=branches)
    if criterion == "chi_square":
        dof = (len(used) - 1) * (int(np.count_nonzero(table.any(axis=0))) - 1)
        score = scores[criterion]
        return replace(found, score=score, dof=dof, log_p=_log_chi_square_tail(score, dof))
    before = describe(column, tally, np.zeros_like(child), [""], criterion)[0].impurity
    shares = np.array([branch.weight for branch in branches]) / tally.weights.sum()
    after = float(shares @ [branch.impurity for branch in branches])
    gain = scores.get(
        "entropy" if criterion == "gain_ratio" else criterion, max(before - after, 0.0)
    )
    found = replace(found, score=scores.get(criterion, gain), before=before, after=after, gain=gain)
    if criterion == "gain_ratio":
        return replace(found, split_information=float(-x_log_x(shares).sum()))
    return found


def describe(
    training: Rows, tally: Tally, child: Indices, labels: list[str], criterion: str
) -> tuple[Branch, ...]:
    table = tally.table(child, len(labels))
    rows, sums = table[:, -1].astype(int), table[:, :-1]
    fields: dict[str, Any] = {"label": labels, "rows": rows.tolist()}
    if tally.n_classes:
        weight = sums.sum(axis=1)
        shares, fields["counts"] = sums / weight[:, None], map(tuple, sums.tolist())
        if criterion == "chi_square":
            expected = np.outer(weight, sums.sum(axis=0) / weight.sum())
            impurity = ((sums - expected) ** 2 / np.where(expected > 0, expected, 1.0)).sum(axis=1)
            fields["expected"] = map(tuple, expected.tolist())
        else:
            terms = shares * (1 - shares) if criterion == "gini" else 0.0 - x_log_x(shares)
            impurity = terms.sum(axis=1)
    else:
        y, weight = training.target.values, sums[:, 0]
        if criterion == "absolute_error":
            centre = _medians(child, y, tally.weights)
            errors = np.abs(y - centre[child])
        else:
            residual = sums[:, 1] / weight
            centre, errors = y[0] - tally.y[0] + residual, (tally.y - residual[child]) ** 2
        impurity, fields["centre"] = (
            np.bincount(child, tally.weights * errors) / weight,
            centre.tolist(),
        )
    fields.update(weight=weight.tolist(), impurity=impurity.tolist())
    return tuple(
        Branch(**dict(zip(fields, one, strict=True))) for one in zip(*fields.values(), strict=True)
    )


def _medians(child: Indices, y: Floats, weights: Floats) -> Floats:
    order, totals = np.lexsort((y, child)), np.bincount(child, weights)
    reached, halfway = weights[order].cumsum(), totals.cumsum() - totals / 2
    lower, upper = (np.searchsorted(reached, halfway + totals * side) for side in (-1e-12, 1e-12))
    return (y[order].take(lower, mode="clip") + y[order].take(upper, mode="clip")) / 2


def _log_chi_square_tail(statistic: float, dof: int) -> float:
    from scipy.special import chdtrc

    if (p := chdtrc(dof, statistic) if dof else 1.0) > 1e-300:
        return math.log(p)
    # Far out, the first convergent of the continued fraction is close enough.
    a, x = dof / 2, statistic / 2
    return a * math.log(x) - x - math.lgamma(a) - math.log(x + 1 - a + (a - 1) / (x + 3 - a))


def _children(column: Column, split: Split, cells: Floats) -> tuple[Indices, bool]:
    values = np.asarray(split.rule_value)
    entry = np.minimum(np.searchsorted(values, cells), len(values) - 1)
    known = values[entry] == cells if column.kind == "category" else ~np.isnan(cells)
    child = np.where(known, np.asarray(split.rule_child)[entry], split.missing_child)
    return child.astype(np.intp), not known.all()


def _labels(column: Column, split: Split, has_gaps: bool) -> list[str]:
    entries = zip(np.asarray(split.rule_value).tolist(), split.rule_child, strict=True)
    labels, low = [""] * len(split.children), -math.inf
    if column.kind == "category":
        names: list[list[str]] = [[] for _ in labels]
        for code, child in entries:
            names[child].append(exact(column.decode(code)))
        for child, own in enumerate(names):
            more = (
                [f"+{len(own) - _MOST_NAMES:,} more"]
                if len(own) > _MOST_NAMES + 1
                else own[_MOST_NAMES:]
            )
            labels[child] = ", ".join(own[:_MOST_NAMES] + more)
    else:
        for high, child in entries:
            labels[child], low = answer(column, _between(column, low, high), _MOST_NAMES), high
    if has_gaps:
        own_label = labels[split.missing_child]
        labels[split.missing_child] = f"{own_label} or missing" if own_label else "missing"
    return labels


def _between(column: Column, low: float, high: float) -> Condition:
    if not has_levels(column):
        return Condition(0, spans=((low, high),))
    codes = range(every_level(column).bit_length())
    return Condition(0, levels=sum(1 << code for code in codes if low < code <= high))
