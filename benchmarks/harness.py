"""Timing a call of tdzero beside its peers, and the table that reports it."""

import gc
import math
import platform
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tdzero import _core

Call = Callable[[], Any]

_SHORTEST_SAMPLE = 0.005
"""Seconds. A quicker call is repeated within one sample, so that the clock does not matter."""

_LONGEST_SETTLING = 1.0
"""Seconds. Threads that are still busy after this are not going to rest."""

HEADER = (
    "| Job | tdzero | Fastest peer | Other peers | Ratio | Must | Met |\n"
    "|---|--:|--:|--:|--:|--:|---|"
)


@dataclass(frozen=True)
class Comparison:
    """One job, done by tdzero and by each peer. A call returns only once its work is finished."""

    job: str
    ours: Call
    peers: Mapping[str, Call]
    must: float
    """The least acceptable ratio of the fastest peer's time to ours."""
    check: Callable[[Any, Any], object] | None = None
    """Given our result and one peer's, raises or returns False unless they did the same work."""
    group: tuple[str, float] | None = None
    """A name shared by several jobs, and the least acceptable geometric mean of their ratios."""
    timed: Mapping[str, float] = field(default_factory=dict)
    """The seconds of peers that are too slow to repeat, and so were timed once beforehand."""


@dataclass(frozen=True)
class Timing:
    """The median seconds of each side of a comparison."""

    ours: float
    peers: Mapping[str, float]

    @property
    def ratio(self) -> float:
        return min(self.peers.values()) / self.ours


def measure(comparison: Comparison, repeats: int) -> Timing:
    """Warm up and check every side, then time them in turn."""
    _warm_up(comparison)
    calls = [comparison.ours, *comparison.peers.values()]
    loops = [1] * len(calls)
    samples: list[list[float]] = [[] for _ in calls]
    gc.collect()
    for _ in range(repeats):
        for side, call in enumerate(calls):
            _settle()
            while (seconds := _time(call, loops[side])) < _SHORTEST_SAMPLE:
                loops[side] = math.ceil(loops[side] * 1.5 * _SHORTEST_SAMPLE / max(seconds, 1e-7))
            samples[side].append(seconds / loops[side])
    ours, *peers = map(statistics.median, samples)
    return Timing(ours, dict(zip(comparison.peers, peers, strict=True), **comparison.timed))


def _warm_up(comparison: Comparison) -> None:
    ours = comparison.ours()
    for name, peer in comparison.peers.items():
        theirs = peer()
        verdict = comparison.check(ours, theirs) if comparison.check else None
        if verdict is not None and not verdict:
            raise AssertionError(f"{comparison.job}: tdzero and {name} did different work")


def _settle() -> None:
    """Wait until the other threads of this process rest.

    The workers of BLAS and OpenMP spin for a while after a call, on cores that the next side needs.
    This thread stays busy meanwhile, so that no side starts on a core that has gone to sleep.
    """
    deadline = time.perf_counter() + _LONGEST_SETTLING
    while (began := time.perf_counter()) < deadline:
        others = time.process_time() - time.thread_time()
        # Longer than a tick of the scheduler, which is when another thread's time is counted.
        while time.perf_counter() < began + 0.012:
            pass
        if time.process_time() - time.thread_time() - others < 0.001:
            return


def _time(call: Call, loops: int) -> float:
    began = time.perf_counter()
    for _ in range(loops):
        call()
    return time.perf_counter() - began


def timing_row(comparison: Comparison, timing: Timing) -> str:
    ranked = sorted(timing.peers, key=timing.peers.__getitem__)
    fastest, *others = (f"{name} {_duration(timing.peers[name])}" for name in ranked)
    times = (_duration(timing.ours), fastest, ", ".join(others))
    return _row(comparison.job, times, timing.ratio, comparison.must)


def mean_row(name: str, mean: float, must: float) -> str:
    return _row(f"{name}, geometric mean", ("", "", ""), mean, must)


def _row(job: str, times: tuple[str, str, str], ratio: float, must: float) -> str:
    cells = (job, *times, f"{ratio:.2f}×", f"{must:.3g}×", "yes" if ratio >= must else "**no**")
    return f"| {' | '.join(cells)} |"


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def machine() -> str:
    """What the times were taken on."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.processor() or platform.machine())
    return (
        f"{processor}, {_core.available_threads()} threads, SIMD {_core.simd_level()}, "
        f"{platform.system()}, Python {platform.python_version()}, tdzero {_core.__version__}"
    )
