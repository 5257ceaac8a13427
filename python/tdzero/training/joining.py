"""The saved form of a result's runs: a stream for each of a few, and one for all of many.

A stream costs a file about 400 bytes and 0.4 ms, which is far more than a short run does.
"""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from .. import _core
from .._base.saved import Stream, opened
from .._core import training

_MAX_APART = 64
"""A joined run is held in memory whole, which only among many runs is a small share."""
_SMALL_BYTES = 4096
"""A smaller run is mostly the names of its fields, which the next one repeats."""
_SAMPLE_BYTES = 1 << 16
_LEAST_SHRINKING = 6
_LENGTH_BYTES = 8


def saved_runs(runs: training.Runs, chosen: Sequence[int]) -> Stream | list[Stream]:
    if len(chosen) <= _MAX_APART:
        return [Stream(partial(runs.write, position)) for position in chosen]
    return Stream(partial(_write_joined, runs, chosen))


def each_run(saved: Any, count: int) -> Iterator[Any]:
    """What each run wrote, from what a file or a pickle has made of `saved_runs`."""
    if isinstance(saved, list | tuple):
        yield from saved
        return
    with gzip.GzipFile(fileobj=opened(saved), mode="rb") as joined:
        for _ in range(count):
            length = int.from_bytes(joined.read(_LENGTH_BYTES), "little")
            _core.ensure_memory(3.0 * length, "loading a run", "free some memory")
            yield joined.read(length)


def _write_joined(runs: training.Runs, chosen: Sequence[int], file: Any) -> None:
    def saved(position: int) -> bytes:
        return bytes(Stream(partial(runs.write, position)))

    level = int(_is_worth_compressing(saved(chosen[0])))
    with gzip.GzipFile("", "wb", level, file, mtime=0) as joined:
        for run in map(saved, chosen):
            joined.write(len(run).to_bytes(_LENGTH_BYTES, "little") + run)


def _is_worth_compressing(run: bytes) -> bool:
    """Learned values compress slowly, and little."""
    middle = run[max(0, len(run) - _SAMPLE_BYTES) // 2 :][:_SAMPLE_BYTES]
    shrinks = _LEAST_SHRINKING * len(zlib.compress(middle, 1)) <= len(middle)
    return shrinks or len(run) <= _SMALL_BYTES
