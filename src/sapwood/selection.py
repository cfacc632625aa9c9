"""Where pickles from earlier releases look for results and fitted searches."""

import sys

from sapwood import search
from sapwood.results import comparison, evaluation
from sapwood.search import estimator, study

_MOVED = {
    "sapwood.selection.comparison": comparison,
    "sapwood.selection.results": evaluation,
    "sapwood.selection.search": search,
    "sapwood.selection.search.estimator": estimator,
    "sapwood.selection.search.study": study,
}
sys.modules.update(_MOVED)
