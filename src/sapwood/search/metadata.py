"""Where the further arguments of a search's `fit` and `score` go: estimator, metrics or splitter.

With scikit-learn's metadata routing on, each gets what it has asked for. Otherwise weights go to
the estimator and the metrics, and all else to the estimator.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)

from sapwood.base.arrays import Floats
from sapwood.base.notices import InputError, Notice, listed, warn
from sapwood.data.indexing import count_rows
from sapwood.data.rows import Rows
from sapwood.metrics.inputs import read_weights
from sapwood.resampling.requests import STRUCTURE, requested, routing_is_on, states_a_request
from sapwood.search.scoring import SearchMetric, read_scoring

WEIGHT = "sample_weight"


class MetricInputs(NamedTuple):
    """A metric with its weights, and all the arguments of its scorer if it has one."""

    source: SearchMetric
    weights: Floats | None
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True, eq=False)
class Metadata:
    fit_weights: Floats | None
    fit_params: dict[str, Any]
    metrics: dict[str, MetricInputs]
    cv: Any
    groups: Any  # The user's, or those that the splitter asked for under another name.
    notices: list[Notice]
    requests: str  # Those that were followed, as text, or nothing.


@dataclass(frozen=True, slots=True)
class _RoutedSplitter:
    """A splitter that is given what it asked for, and no groups besides."""

    splitter: Any
    arguments: dict[str, Any]
    n_repeats: int

    def split(self, X: Any, y: Any, groups: Any) -> Any:
        return self.splitter.split(X, y, **self.arguments)


def router_of(search: Any) -> MetadataRouter:
    """The search as a step in another's routing: its own requests, and those of its parts."""
    own = get_routing_for_object(search._get_metadata_request())
    for method in (own.fit, own.score):
        for name in [name for name, alias in method.requests.items() if alias is None]:
            if name in STRUCTURE and not hasattr(search.cv, "split"):
                method.add_request(param=name, alias=True)  # It makes the folds itself.
            else:
                del method.requests[name]
    router = MetadataRouter(owner=search).add_self_request(own)
    for name, part, callee in (
        ("estimator", search.estimator, "fit"),
        ("splitter", search.cv, "split"),
    ):
        router.add(**{name: part}, method_mapping=MethodMapping().add(caller="fit", callee=callee))
    scoring = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
    for name, each in read_scoring(search.scoring, search.estimator, None).items():
        if (consumer := each.consumer(search.estimator)) is None:
            consumer = MetadataRequest(owner=name)
            consumer.score.add_request(param=WEIGHT, alias=None)
        router.add(**{f"scorer_{name}": consumer}, method_mapping=scoring)
    return router


def route_fit(
    search: Any, metrics: Mapping[str, SearchMetric], rows: Rows, params: dict[str, Any]
) -> Metadata:
    given = _present({WEIGHT: rows.weights, "groups": rows.groups, "time": rows.time} | params)
    estimator, cv, n_rows = search.estimator, search.cv, len(rows)
    follows = _follows_requests(search, metrics, given, "fit")
    inputs = {
        name: _metric_inputs(search, each, given, n_rows, follows, "fit")
        for name, each in metrics.items()
    }
    if not follows:
        notices = [] if rows.weights is None else _weight_notices(search, inputs)
        return Metadata(rows.weights, params, inputs, cv, rows.groups, notices, "")
    # Each fit does its own routing, from the names that the user gave.
    requested(estimator, "fit", {name: given[name] for name in given.keys() - STRUCTURE}, search)
    wanted = get_routing_for_object(estimator).consumes("fit", list(given)) - {*STRUCTURE}
    fit_params = {name: given[name] for name in sorted(wanted)}
    groups = rows.groups
    if get_routing_for_object(cv).split.requests:
        arguments = requested(cv, "split", given, search)
        cv = _RoutedSplitter(cv, arguments, getattr(cv, "n_repeats", 1))
        groups = arguments.get("groups", groups)
    weights = fit_params.pop(WEIGHT, None)
    return Metadata(weights, fit_params, inputs, cv, groups, [], repr(router_of(search)))


def route_score(search: Any, metric: SearchMetric, X: Any, given: dict[str, Any]) -> MetricInputs:
    given = _present(given)
    if (extra := sorted(given.keys() - {WEIGHT})) and not routing_is_on():
        raise InputError(
            f"Passing {listed(extra)} to `score` is only supported if metadata routing is on. "
            "Call sklearn.set_config(enable_metadata_routing=True), or leave it out."
        )
    follows = _follows_requests(search, {"": metric}, given, "score")
    inputs = _metric_inputs(search, metric, given, count_rows(X), follows, "score")
    if WEIGHT in given and not follows:
        warn(_unweighted([inputs]), stacklevel=5)
    return inputs


def _present(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value is not None}


def _follows_requests(
    search: Any, metrics: Mapping[str, SearchMetric], given: dict[str, Any], method: str
) -> bool:
    """Where no part has stated any request, weights, groups and time go where they always do."""
    if not given or not routing_is_on():
        return False
    parts = [search.estimator, search.cv, *(m.consumer(search.estimator) for m in metrics.values())]
    if given.keys() <= {WEIGHT, *STRUCTURE} and not any(map(states_a_request, parts)):
        return False
    router_of(search).validate_metadata(
        method=method, params={name: given[name] for name in given.keys() - STRUCTURE}
    )
    return True


def _metric_inputs(
    search: Any,
    source: SearchMetric,
    given: dict[str, Any],
    n_rows: int,
    follows: bool,
    caller: str,
) -> MetricInputs:
    consumer = source.consumer(search.estimator)
    if follows and consumer is not None:
        arguments = requested(consumer, "score", given, search, caller)
        is_router = isinstance(get_routing_for_object(consumer), MetadataRouter)
        if arguments.keys() - {WEIGHT} or (arguments and is_router):
            source = source.on_models()
    else:
        is_weighted = WEIGHT in given and source.takes_weights(search.estimator)
        arguments = {WEIGHT: given[WEIGHT]} if is_weighted else {}
    return MetricInputs(source, read_weights(arguments.get(WEIGHT), n_rows), arguments)


def _unweighted(inputs: Iterable[MetricInputs]) -> list[Notice]:
    if not (names := [each.source.metric.key for each in inputs if each.weights is None]):
        return []
    message = (
        f"The weights are not used by {listed(names, 20)}, for lack of a sample_weight argument. "
        "Choose a metric that has one, if rows should count unequally in the score."
    )
    return [Notice("metric-unweighted", message)]


def _weight_notices(search: Any, inputs: Mapping[str, MetricInputs]) -> list[Notice]:
    notices = _unweighted(inputs.values())
    if routing_is_on() and not states_a_request(search):
        message = (
            "Metadata routing is on, but nothing has asked for sample_weight or declined it, so "
            "it was used both in fitting and in scoring. scikit-learn would refuse it. Say where "
            "it goes with set_fit_request and set_score_request."
        )
        notices.append(Notice("weights-unrequested", message))
    return notices
