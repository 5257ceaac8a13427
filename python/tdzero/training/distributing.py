"""Training on an executor's workers.

The runs are cut into pieces. A worker plays a piece for a short turn and sends it back, so the
caller always holds nearly all the work, and can show progress or stop at any time.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .._base.copies.generators import StateSwitcher
from ..errors import DivergenceError, attach_result
from . import interrupts
from .batch import RunUntil
from .instances import Paused
from .result import Result
from .shipment import Shipment
from .workers import PIECES, Reply, Workers

_SHORTEST_TURN = 0.5
"""Seconds. It is about the most work on a piece that Ctrl-C can lose."""
_TURN_PER_OVERHEAD = 50
"""A turn is longer where copying the runs would otherwise take more than a few percent of it."""
_GRACE_SECONDS = 0.05
"""Ctrl-C in a terminal stops the workers too, and their pieces then come back at once."""


class _Turn(NamedTuple):
    runs: Result
    pause: int | None
    seconds: float
    cap: int
    threads: int


class _TurnOver(BaseException):
    """Stops a worker between two steps."""


@contextlib.contextmanager
def playing_on(
    executor: object, result: Result, cap: int, threads: int, progress: Callable[[int], None]
) -> Iterator[RunUntil]:
    """`Batch.playing`, for a batch whose environments are made by the workers."""
    batch, monitor = result._batch, result._batch.monitor
    total, played = batch.runs.remaining()[1], set[range]()
    shared = result.agent, result.env, monitor and monitor.evaluation_env

    def submit(piece: range, pause: int | None, seconds: float) -> None:
        if piece in played and batch.paused:
            for reason in filter(None, (batch.paused[run].unresumable for run in piece)):
                raise ValueError(
                    f"a callback pauses the runs, but a worker cannot put {result.env!r} aside,"
                    f" since {reason}: leave out callback= or executor="
                )
        runs = Result(result._setup, batch.copy(piece))
        workers.submit(piece, _play_turn, _Turn(runs, pause, seconds, cap, threads))

    def keep(reply: Reply) -> None:
        runs = reply.value if reply.error else reply.value[0]
        if runs and not _is_spoilt(runs, reply.error):
            with interrupts.deferred(True):
                batch.replace_runs(reply.key.start, runs._batch)
            played.add(reply.key)

    def run_until(pause: int | None) -> None:
        for piece in pieces:
            if piece not in played or batch.runs.remaining()[1]:
                submit(piece, pause, _SHORTEST_TURN)
        for reply in workers.replies():
            keep(reply)
            if reply.error is not None:
                raise reply.error
            if (seconds := reply.value[1]) is not None:
                submit(reply.key, pause, seconds)
            progress(total - batch.runs.remaining()[1])

    with Workers(executor, shared) as workers:
        pieces = _pieces(len(result), workers.count, batch.runs.calls_python, threads)
        try:
            yield run_until
        except BaseException as error:
            attach_result(error, result)
            workers.cancel()
            with contextlib.suppress(Exception):
                for reply in workers.replies(_GRACE_SECONDS):
                    keep(reply)
            raise


def _is_spoilt(runs: Result, error: BaseException | None) -> bool:
    """Whether a turn broke off in mid-step, so that the runs can go on only from before it."""
    batch = runs._batch
    if error is None or isinstance(error, DivergenceError):
        return False
    could_go_on = not any(run.unresumable for run in batch.paused or ())
    return could_go_on and any(mid_step for _, _, mid_step in batch.runs.status(runs._chosen))


def _pieces(runs: int, workers: int, calls_python: bool, threads: int) -> list[range]:
    """Runs in Rust are quickest side by side, so those are cut no finer than the workers need."""
    count = 2 * workers if workers and not calls_python else max(PIECES, 2 * workers)
    size = -(-runs // count)
    size += 0 if calls_python else -size % threads
    return [range(first, min(first + size, runs)) for first in range(0, runs, size)]


def _play_turn(shipment: Shipment, turn: _Turn) -> tuple[Result, float | None]:
    """On a worker: the runs after their turn, and the seconds of their next if they need one."""
    # Threads share the global generators, from which any library that Python calls may draw.
    with StateSwitcher.lock if turn.runs._batch.runs.calls_python else contextlib.nullcontext():
        return _play(shipment, turn)


def _play(shipment: Shipment, turn: _Turn) -> tuple[Result, float | None]:
    began = time.monotonic()
    batch = turn.runs._batch.reopened(range(len(turn.runs)), turn.threads)
    result, is_endless = Result(turn.runs._setup, batch), False
    opened = ended = time.monotonic()

    def watch(done: int) -> None:
        nonlocal is_endless, ended
        if done and not is_endless and (ended := time.monotonic()) > opened + turn.seconds:
            assert batch.instances is not None
            # Environments that cannot be put aside are played to the end.
            is_endless = any(
                run.unresumable for run in _sendable(shipment, batch.instances.pause())
            )
            if not is_endless:
                raise _TurnOver

    try:
        with batch.playing(result, turn.cap, turn.threads, watch) as run_until:
            run_until(turn.pause)
    except _TurnOver:
        overhead = opened - began + time.monotonic() - ended
        # The first turn pays for imports and compiling too, so turns grow by steps.
        return result, min(max(_SHORTEST_TURN, _TURN_PER_OVERHEAD * overhead), 4 * turn.seconds)
    finally:
        batch.paused = _sendable(shipment, batch.paused) or None
    return result, None


def _sendable(shipment: Shipment, paused: list[Paused] | None) -> list[Paused]:
    """The same, less any environment that cannot leave this process."""
    try:
        shipment.pack([run.snapshot for run in paused or ()])
    except Exception as error:
        why = f"it cannot be sent between processes ({error})"
        return [dataclasses.replace(run, snapshot=None, unresumable=why) for run in paused or ()]
    return paused or []
