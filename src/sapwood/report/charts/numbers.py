"""Charts of predicted numbers."""

import numpy as np

from sapwood.evaluation.summaries.errors import (
    Histogram,
    joint_histogram,
    prediction_bands,
    residual_histogram,
    residuals_of,
)
from sapwood.export.palette import BLUE, INK, VERMILION
from sapwood.export.wording import percent
from sapwood.metrics.predictions import Predictions
from sapwood.report.charts.axes import number_axis, share_axis
from sapwood.report.charts.shapes import Plot, Series, guide


def predicted(data: Predictions) -> Plot:
    density, bands = joint_histogram(data), prediction_bands(data, data.truth)
    across, up = np.nonzero(density.shares)
    centres, step = _bin_centres(density)
    strength = 0.1 + 0.75 * np.sqrt(density.shares[across, up] / density.shares.max())
    x = number_axis("Predicted", density.edges)
    return Plot(
        "Predicted against actual",
        "Darker squares hold more rows. On the diagonal, a prediction is exactly right."
        + _outside_note(density),
        x,
        number_axis("Actual", density.edges),
        [
            Series("cells", centres[across], centres[up], "rows", top=strength, step=step),
            guide([x.low, x.high], [x.low, x.high], "perfect"),
            Series("trace", bands.predicted, bands.mean, "mean of like predictions", VERMILION),
        ],
    )


def residuals(data: Predictions) -> Plot:
    bands = prediction_bands(data, residuals_of(data))
    x = number_axis("Predicted", bands.predicted)
    spread = "band" if len(bands.low) > 1 else "whiskers"
    return Plot(
        "Residuals",
        "Above zero, the prediction was too low. A level band of even width is the ideal.",
        x,
        number_axis("Actual − predicted", bands.low, bands.high, bands.mean, 0),
        [
            Series(spread, bands.predicted, bands.low, "middle 80% of rows", top=bands.high),  # type: ignore[arg-type]
            guide([x.low, x.high], [0, 0], ""),
            Series("trace", bands.predicted, bands.mean, "mean error", BLUE),
        ],
    )


def errors(data: Predictions) -> Plot:
    spread = residual_histogram(data)
    centres, step = _bin_centres(spread)
    y = share_axis("Share of rows", spread.shares)
    return Plot(
        "Size of the errors",
        "The narrower the heap around zero, the better." + _outside_note(spread),
        number_axis("Actual − predicted", spread.edges, 0),
        y,
        [
            Series("bars", centres, spread.shares, step=step),
            Series("line", [0, 0], [0, y.high], "no error", INK, (3, 3)),
        ],
    )


CHARTS = {"predicted": predicted, "residuals": residuals, "errors": errors}


def _bin_centres(histogram: Histogram) -> tuple[np.ndarray, float]:
    step = float(histogram.edges[1] - histogram.edges[0])
    return histogram.edges[:-1] + step / 2, step


def _outside_note(histogram: Histogram) -> str:
    return f" {percent(histogram.outside)} of rows lie further out." if histogram.outside else ""
