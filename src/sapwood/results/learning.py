"""How a model's scores change as it is given more rows."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class LearningPoint:
    """The scores of a model that was fitted on some of the training rows.

    Attributes
    ----------
    n_rows : int
        How many rows it was fitted on. Like the scores, this is a mean over the folds.
    training : float
        Its score on those rows.
    validation : float
        Its score on the fold's test rows.
    """

    n_rows: int
    training: float
    validation: float


@dataclass(frozen=True, slots=True)
class LearningCurve:
    """A model's training and held-out scores, as it is fitted on more and more rows.

    Attributes
    ----------
    metric : str
        The metric's name. Its values are never negated.
    n_folds : int
        How many folds each point is a mean of.
    points : tuple of LearningPoint
        Each has `n_rows`, `training` and `validation`. The fewest rows come first.
    """

    metric: str
    n_folds: int
    points: tuple[LearningPoint, ...]
