"""The words of the views that depend on the kind of target."""

from typing import NamedTuple

from sapwood.data.target import Task


class TaskWords(NamedTuple):
    unnamed_target: str
    baseline: str  # Completes "guessing ...".
    curves_title: str


TASK_WORDS: dict[Task, TaskWords] = {
    "classification": TaskWords("the class", "without any column", "How well are the rows ranked?"),
    "regression": TaskWords("the target", "the mean", "How close do the predictions come?"),
}
