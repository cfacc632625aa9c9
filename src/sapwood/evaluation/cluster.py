"""Tasks on a Dask cluster. Only this module imports Dask, which is optional."""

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
def sharing(client: Client, data: Any) -> Iterator[Callable[..., Generator[Any, None, None]]]:
    """Keep `data` on the workers, and yield a `map(function, tasks, n_threads)` over it."""
    name = f"sapwood-{uuid4().hex}"
    try:
        try:
            client.register_plugin(_SharedData(data), name=name)
        except OSError:  # A worker died as the data went out. By now the scheduler knows.
            client.register_plugin(_SharedData(data), name=name)
        yield partial(_map, client, name)
    finally:
        with suppress(OSError, ValueError):  # A worker that has died needs no tidying.
            client.unregister_worker_plugin(name)


def _map(
    client: Client, name: str, function: Any, tasks: Iterable[Any], n_threads: int
) -> Generator[Any, None, None]:
    futures = (client.submit(_run, name, partial(_swap, function, t), pure=False) for t in tasks)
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


def _swap(function: Any, task: Any, data: Any) -> Any:
    """A task travels inside a partial, where Dask does not mistake its tuples for calls."""
    return function(data, task)


def _run(name: str, work: Callable[[Any], Any]) -> Any:
    plugin: Any = get_worker().plugins[name]
    return work(plugin.data)
