"""scikit-learn's metadata routing: what an estimator, a scorer or a splitter has asked for."""

from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

# These reach whatever can use them even unasked, so asking for them changes nothing.
STRUCTURE = ("groups", "time")


def routing_is_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def states_a_request(consumer: Any) -> bool:
    """Whether it, or anything within it, has said what metadata it wants or does not want."""
    try:
        routing = get_routing_for_object(consumer)
    except NotImplementedError:  # As for AdaBoost, which takes no part in routing.
        return False
    if isinstance(routing, MetadataRouter):
        return any(states_a_request(pair.router) for _, pair in routing)
    return any(
        alias is not None and not (alias is True and name in STRUCTURE)
        for method in (routing.fit, routing.score, routing.split)
        for name, alias in method.requests.items()
    )


def requested(
    consumer: Any, method: str, given: Mapping[str, Any], owner: Any, caller: str = "fit"
) -> dict[str, Any]:
    """The arguments for its `method`. As in scikit-learn, a request left unset is an error."""
    mapping = MethodMapping().add(caller=caller, callee=method)
    router = MetadataRouter(owner=owner).add(consumer=consumer, method_mapping=mapping)
    return dict(router.route_params(caller=caller, params=given)["consumer"][method])
