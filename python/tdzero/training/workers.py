"""Handing tasks to an executor."""

import math
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Self

from .._base import checks
from .shipment import InProcess, Shipment

PIECES = 128
"""Work is cut into about this many tasks."""
_POLL_SECONDS = 0.1


def checked_executor(executor: Any) -> Any:
    """A Dask client stands for its executor."""
    if isinstance(executor, Executor):
        return executor
    if _is_dask_client(executor):
        return executor.get_executor(pure=False)
    raise TypeError(
        "executor must be a concurrent.futures.Executor or a Dask client,"
        f" not {checks.describe(executor)}"
    )


class Reply(NamedTuple):
    """What became of a task."""

    key: Any
    value: Any
    """What it returned, or else the `.result` of its exception, if that has one."""
    error: BaseException | None


class WorkerTracebackError(Exception):
    """The cause of an exception from a worker, which shows where it was raised."""


class Workers:
    """An executor's workers, which all get `shared`. Leaving a `with` block cancels their tasks."""

    def __init__(self, executor: Any, shared: Any) -> None:
        self._executor, self._client = executor, getattr(executor, "_client", None)
        in_process = isinstance(executor, ThreadPoolExecutor)
        self._shipment = self._sent = (InProcess if in_process else Shipment)(shared)
        if _is_dask_client(self._client):
            # Dask moves a task's result to each worker once, and remakes it if every copy is lost.
            self._sent = executor._client.submit(_same, self._shipment, pure=False)
        self._waiting: dict[Future[Any], Any] = {}
        self._done: SimpleQueue[Future[Any]] = SimpleQueue()

    @property
    def count(self) -> int:
        """How many tasks can run at once, or 0 if the executor does not tell."""
        if _is_dask_client(self._client):
            return int(sum(self._executor._client.nthreads().values()))
        return int(getattr(self._executor, "_max_workers", 0))

    def submit(self, key: Any, task: Callable[[Shipment, Any], Any], data: Any) -> None:
        """Have a worker call `task(shipment, data)`."""
        future = self._executor.submit(_run, task, self._sent, self._shipment.pack(data))
        self._waiting[future] = key
        future.add_done_callback(self._done.put)

    def replies(self, seconds: float = math.inf) -> Iterator[Reply]:
        """Each task's reply as it comes, until none is left or so many seconds have passed."""
        deadline = time.monotonic() + seconds
        while self._waiting and (left := deadline - time.monotonic()) > 0:
            try:
                # Not every system lets Ctrl-C end a wait that has no timeout.
                future = self._done.get(timeout=min(left, _POLL_SECONDS))
            except Empty:
                continue
            if future in self._waiting:
                key = self._waiting.pop(future)
                value, error, trace = self._shipment.unpack(future.result())
                if error is not None and error.__traceback__ is None:
                    error.__cause__ = WorkerTracebackError(f"\n{trace}")
                yield Reply(key, value, error)

    def cancel(self) -> None:
        """Drop the tasks that have not started."""
        self._waiting = {task: key for task, key in self._waiting.items() if not task.cancel()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.cancel()


def _is_dask_client(thing: Any) -> bool:
    return isinstance(thing, getattr(sys.modules.get("distributed"), "Client", ()))


def _same(shipment: Shipment) -> Shipment:
    return shipment


def _run(task: Callable[[Shipment, Any], Any], shipment: Shipment, packed: Any) -> Any:
    data = shipment.unpack(packed)
    try:
        reply = task(shipment, data), None, ""
    except BaseException as error:
        reply = vars(error).pop("result", None), shipment.sendable(error), traceback.format_exc()
    return shipment.pack(reply)
