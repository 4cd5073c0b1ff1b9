"""Running items on a Dask cluster.

Items travel in batches, and a Dask worker runs its batch in a forked process just as a local run does. So limits and
crashes behave alike, and no item can take a Dask worker down. The batch of a worker that is lost is run again.
"""

import pickle
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import takewhile
from typing import Any, TypeVar

from burnish.errors import InputError
from burnish.workers.local import run_locally
from burnish.workers.outcome import Crashed, Outcome

Item = TypeVar("Item")
T = TypeVar("T")

CONNECT_SECONDS = 10.0

#: Enough batches to even out the load, yet few enough to hide the cost of a Dask task and a fork.
_BATCHES_PER_THREAD = 16
_LARGEST_BATCH = 64


def run_on_cluster(
    function: Callable[[Item], T], items: Sequence[Item], *, address: str, timeout: float | None, memory: int | None
) -> Generator[tuple[int, Outcome[T]], None, None]:
    """Each item's index with its outcome, as batches finish."""
    with _connect(address) as client:
        from distributed import KilledWorker, as_completed

        threads = sum(client.nthreads().values()) or 1
        size = max(1, min(_LARGEST_BATCH, len(items) // (threads * _BATCHES_PER_THREAD)))
        # A task, unlike scattered data, can be recomputed when the worker that holds its result is lost.
        shared = client.submit(bytes, pickle.dumps(function), pure=False)
        batches = {}
        for start in range(0, len(items), size):
            batch = pickle.dumps(items[start : start + size])
            future = client.submit(_run_batch, shared, batch, timeout, memory, pure=False, priority=-start)
            batches[future] = range(start, min(start + size, len(items)))
        for future in as_completed(list(batches), loop=client.loop):
            indices = batches.pop(future)
            if future.cancelled():
                raise InputError(f"lost the connection to the Dask scheduler at {address}")
            try:
                outcomes = pickle.loads(future.result())
            except KilledWorker:
                outcomes = [Crashed("several Dask workers in a row died while running it", 0.0)] * len(indices)
            yield from zip(indices, outcomes, strict=True)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'burnish[cluster]'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def _run_batch(pickled_function: bytes, pickled_items: bytes, timeout: float | None, memory: int | None) -> bytes:
    """Runs on a Dask worker. All travels as bytes, because Dask would take apart the lists and tuples in it."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    function, items = pickle.loads(pickled_function), pickle.loads(pickled_items)
    finished = run_locally(lambda index: function(items[index]), len(items), jobs=1, timeout=timeout, memory=memory)
    with closing(finished):
        # Dask cannot stop a running task when its client has gone; it only marks it.
        return pickle.dumps([outcome for _, outcome in takewhile(lambda _: task.state != "cancelled", finished)])
