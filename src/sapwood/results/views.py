"""The one place where a result or an estimator hands itself over to a view.

Views import results, so the way back is taken only when a view is called for. That also keeps
matplotlib and the templates out of a plain fit.
"""

import os
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def views() -> ModuleType:
    """`sapwood.report.views`, which lists the views that may be asked for."""
    from sapwood.report import views

    return views


class Viewable:
    """Hands a result over to its views."""

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> Any:
        """Draw a chart, such as "roc", with matplotlib."""
        return views().plot(self, kind, ax)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write a report as one page that needs no network. Without a path, return it."""
        return views().write(self, path)

    def _repr_html_(self) -> str:
        return views().snippet(self)

    def __repr__(self) -> str:
        return views().describe(self)
