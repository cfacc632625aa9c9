"""Every metric by name."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from sapwood.base.notices import InputError
from sapwood.metrics import counts, losses, ranking
from sapwood.metrics.metric import Metric, Needs

NAMES = (
    *("accuracy", "balanced_accuracy", "precision", "recall", "specificity", "fall_out", "f1"),
    *("mcc", "roc_auc", "average_precision", "log_loss", "brier", "mse", "rmse", "mae", "r2"),
)
AVERAGES = ("macro", "micro", "weighted")

# scikit-learn's names for the same things, and other common ones.
_ALIASES = {
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "matthews_corrcoef": "mcc",
    "roc_auc_ovr": "roc_auc_macro",
    "roc_auc_ovr_weighted": "roc_auc_weighted",
    "auc": "roc_auc",
    "sensitivity": "recall",
}
_RATES = {
    "precision": (counts.precision, "no row is predicted positive"),
    "recall": (counts.recall, "no row is truly positive"),
    "specificity": (counts.specificity, "no row is truly negative"),
    "fall_out": (counts.fall_out, "no row is truly negative"),
}
_AREAS = {
    "roc_auc": (ranking.roc_auc, "it needs both positive and negative rows"),
    "average_precision": (ranking.average_precision, "no row is truly positive"),
}


def _loss(name: str, needs: Needs, loss: losses.RowLoss, high: float = math.inf) -> Metric:
    mean = partial(losses.mean_loss, loss)
    return Metric(
        name=name, needs=needs, higher_is_better=False, high=high, of_rows=mean, row_loss=loss
    )


_PLAIN = {
    metric.name: metric
    for metric in (
        Metric(name="accuracy", needs="labels", of_counts=counts.accuracy),
        Metric(name="balanced_accuracy", needs="labels", of_counts=counts.balanced_accuracy),
        Metric(
            name="mcc",
            needs="labels",
            low=-1.0,
            of_counts=counts.mcc,
            undefined_when="the true or the predicted labels are all the same",
        ),
        _loss("log_loss", "probabilities", losses.log_loss),
        _loss("brier", "probabilities", losses.brier, high=2.0),
        _loss("mse", "values", losses.squared_error),
        _loss("mae", "values", losses.absolute_error),
        Metric(
            name="rmse", needs="values", higher_is_better=False, high=math.inf, of_rows=losses.rmse
        ),
        Metric(name="r2", needs="values", low=-math.inf, of_rows=losses.r2),
    )
}


def get_metric(metric: str | Callable[..., Any] | Metric) -> Metric:
    """Take our name, scikit-learn's, a scorer, or a function of (y_true, y_pred)."""
    if isinstance(metric, Metric):
        return metric
    metric = _own_name(metric) or metric
    if isinstance(metric, str) and (own := own_metric(metric)):
        return own
    if not isinstance(metric, str) and not callable(metric):
        raise InputError(f"A metric is a name such as 'recall', or a function; got {metric!r}.")
    from sapwood.metrics.foreign import from_callable, from_scorer_name

    if isinstance(metric, str):
        return from_scorer_name(metric, NAMES)
    found = from_callable(metric)
    if _is_ours(getattr(metric, "func", None)) and (own := own_metric(found.name)):
        return replace(found, higher_is_better=own.higher_is_better, ranks_only=own.ranks_only)
    return found


def _is_ours(function: Any) -> bool:
    return getattr(function, "__module__", None) == "sapwood.metrics.functions"


def _own_name(function: Any) -> str | None:
    """Our own functions go by name, or each fold would settle the positive class for itself."""
    options = dict(function.keywords) if isinstance(function, partial) else {}
    function = function.func if isinstance(function, partial) else function
    if not _is_ours(function):
        return None
    name = function.__name__
    if name == "f_beta":
        name = f"f{options.pop('beta', 1):g}"
    if options.get("average") in AVERAGES:
        name += f"_{options.pop('average')}"
    return None if options else name


@lru_cache(maxsize=256)
def own_metric(name: str) -> Metric | None:
    name = _ALIASES.get(name.lower(), name.lower())
    if name in _PLAIN:
        return _PLAIN[name]
    stem, _, average = name.rpartition("_")
    if average not in AVERAGES:
        stem, average = name, "auto"
    if stem in _RATES:
        return _rate_metric(name, average, *_RATES[stem])
    if stem in _AREAS:
        area, reason = _AREAS[stem]
        return Metric(
            name=name,
            needs="probabilities",
            average=average,
            ranks_only=True,
            undefined_when=reason,
            of_rows=partial(ranking.averaged, area, average),
            area=area,
        )
    if re.fullmatch(r"f(\d+\.?\d*|\.\d+)", stem):
        return f_metric(float(stem[1:]), average, name)
    return None


def f_metric(beta: float, average: str, name: str) -> Metric:
    if not 0 < beta < math.inf:
        raise InputError(f"beta must be above 0; got {beta!r}. Use 2 to favour recall.")
    reason = "no row is positive, in truth or in prediction"
    return _rate_metric(name, average, partial(counts.f_beta, beta), reason, beta)


def _rate_metric(
    name: str, average: str, rate: counts.Rate, reason: str, beta: float | None = None
) -> Metric:
    return Metric(
        name=name,
        needs="labels",
        higher_is_better=rate is not counts.fall_out,
        average=average,
        undefined_when=reason,
        of_counts=partial(counts.averaged, rate, average),
        rate=rate,
        beta=beta,
    )


def check_task(metric: Metric, classify: bool) -> None:
    if metric.needs != "any" and classify == (metric.needs == "values"):
        scores, target, instead = (
            ("numbers", "classes", "'accuracy', 'recall' or 'roc_auc'")
            if classify
            else ("classes", "numbers", "'r2', 'rmse' or 'mae'")
        )
        raise InputError(
            f"The metric {metric.name!r} scores {scores}, but {target} are predicted here. "
            f"Use one such as {instead}."
        )
