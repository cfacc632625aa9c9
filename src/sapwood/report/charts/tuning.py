"""Charts of a fitted tree's size, and of how it learns from more rows."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood.export.palette import INK, VERMILION
from sapwood.export.wording import counted
from sapwood.report.charts.axes import Axis, log_axis, number_axis
from sapwood.report.charts.shapes import Plot, Series
from sapwood.report.metric_words import direction_words, metric_title

if TYPE_CHECKING:
    from sapwood.workflow.fitting import FitResult
    from sapwood.workflow.inspection import Inspection

_MOST_SIZES = 400


def sizes(result: "FitResult") -> list[Plot]:
    """Accuracy or R² by size, and also the score that made the choice if that is another."""
    if not result.sizes or len(result.sizes["leaves"]) < 2:
        return []
    # Sizes far beyond the choice would only squeeze it into a corner.
    reach = max(10 * result.tree.n_leaves, 50, 2 * result.larger.leaves if result.larger else 0)
    near = np.array(result.sizes["leaves"]) <= reach
    found = {name: np.array(column, dtype=float)[near] for name, column in result.sizes.items()}
    kept = np.unique(np.geomspace(1, near.sum(), _MOST_SIZES).round().astype(int) - 1)
    chosen = [int(np.abs(found["leaves"] - result.tree.n_leaves).argmin())]
    leaves, label = found["leaves"], f"chosen: {counted(result.tree.n_leaves, 'leaf', 'leaves')}"
    x = log_axis("Leaves", leaves) if leaves.max() > 12 else number_axis("Leaves", leaves, finest=1)
    plain = "r2" if result.tree.classes is None else "accuracy"
    plots = [
        Plot(
            "Score against size",
            "A larger tree always fits its training rows better. Only held-out rows show whether "
            "it has learned more.",
            x,
            _score_axis(plain, found["training"], found["validation"]),
            [
                *_pair(leaves[kept], found["training"][kept], found["validation"][kept]),
                Series("ring", leaves[chosen], found["validation"][chosen], label, INK),
            ],
        )
    ]
    tuned, cap = result.estimator.scoring_, result.recipe.leaf_cap
    limit = f" of up to {cap:,} leaves" if cap and cap < leaves.max() else ""
    if tuned != plain and np.isfinite(found["score"]).any():
        plots.append(
            Plot(
                "What decided the size",
                f"The smallest tree that is about as good as the best{limit} wins. "
                + direction_words(tuned),
                x,
                number_axis(metric_title(tuned), found["score"]),
                [
                    Series("trace", leaves[kept], found["score"][kept], "held-out rows"),
                    Series("ring", leaves[chosen], found["score"][chosen], label, INK),
                ],
            )
        )
    return plots


def learning(inspection: "Inspection") -> Plot | None:
    if len(inspection.learning) < 2:
        return None
    rows, training, validation = zip(
        *((point.rows, point.training, point.validation) for point in inspection.learning),
        strict=True,
    )
    return Plot(
        "Learning curve",
        "If the held-out line is still climbing at its end, more rows should help. From "
        f"{counted(inspection.n_curve_folds, 'fold', 'folds')}, so small wiggles are noise.",
        number_axis("Training rows", rows, 0, finest=1),
        _score_axis(inspection.metric, training, validation),
        _pair(rows, training, validation),
    )


def _pair(x: Any, training: Any, validation: Any) -> list[Series]:
    return [
        Series("trace", x, training, "training rows", VERMILION, (6, 3)),
        Series("trace", x, validation, "held-out rows"),
    ]


def _score_axis(metric: str, *values: Any) -> Axis:
    # A tree of one leaf has an R² just below 0, which should not cost the axis a whole step.
    shown = [np.where((np.array(each) > -0.05) & (np.array(each) < 0), 0, each) for each in values]
    return number_axis(metric_title(metric), *shown, percent=metric == "accuracy", finest=0.05)
