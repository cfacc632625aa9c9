"""Tasks on a Dask cluster. Only this module imports Dask, which is optional."""

import re
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any
from uuid import uuid4

from distributed import Client, Future, WorkerPlugin, get_worker

from sapwood.base.notices import InputError

# Results come back in order, so the queue must be long enough to outlast one slow task.
_QUEUED_PER_THREAD = 4


class _SharedData(WorkerPlugin):
    """Data that the scheduler sends once to each worker, even one that joins late.

    Scattered data would not do: Dask drops its spare copies, and the last dies with its worker.
    """

    def __init__(self, data: Any) -> None:
        self.data = data


def connect(address: str, timeout: float) -> Client:
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    try:
        client.wait_for_workers(1, timeout=timeout)
    except TimeoutError:
        client.close()
        raise InputError(
            f"The Dask scheduler at {address!r} has no workers. "
            f"Start some with `dask worker {address}`."
        ) from None
    return client


@contextmanager
def sharing(
    client: Client, call: Callable[[Any, Any], Any], n_threads: int
) -> Iterator[Callable[..., Generator[Any, None, None]]]:
    """Keep `call`, with the data that it holds, on the workers.

    Yield a `map(function, tasks)` that runs `call(function, task)` there for each task.
    """
    name = f"sapwood-{uuid4().hex}"
    try:
        try:
            client.register_plugin(_SharedData(call), name=name)
        except OSError:  # A worker died as the data went out. By now the scheduler knows.
            client.register_plugin(_SharedData(call), name=name)
        except Exception as error:  # A worker's own error comes back only as text.
            if not (lacking := re.search(r"No module named \W*([\w.]+)", str(error))):
                raise
            raise InputError(
                f"The cluster cannot import {lacking[1]!r}, which a model needs. "
                "Install it on every worker, or run without the cluster."
            ) from None
        yield partial(_map, client, name, n_threads)
    finally:
        with suppress(OSError, ValueError, KeyError):  # A worker may have died, or never had it.
            client.unregister_worker_plugin(name)


def _map(
    client: Client, name: str, n_threads: int, function: Any, tasks: Iterable[Any]
) -> Generator[Any, None, None]:
    # A task travels inside a partial, where Dask does not mistake its tuples for calls.
    futures = (client.submit(partial(_run, name, function, task), pure=False) for task in tasks)
    queue: deque[Future] = deque()
    try:
        queue.extend(islice(futures, _QUEUED_PER_THREAD * n_threads))
        while queue:
            yield queue[0].result()
            queue.popleft()
            queue.extend(islice(futures, 1))
    finally:
        if queue:
            client.cancel(list(queue))


def _run(name: str, function: Callable[[Any, Any], Any], task: Any) -> Any:
    plugin: Any = get_worker().plugins[name]
    return plugin.data(function, task)
