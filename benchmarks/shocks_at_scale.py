"""Time and memory of building and solving each model with shared shocks, once and in a new process.

The peer needs minutes for perishables(5), which is too long for a row of `python -m benchmarks`.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import tdzero as td

from .peers import shocks
from .rows.shocks import MODELS, TOLERANCE


def measure(name: str, is_ours: bool) -> tuple[float, float, float]:
    """The seconds, the peak of the process in MB as Linux counts it, and the first value."""
    make, gamma, sweeps = MODELS[name]
    arrays, solve = make(), td.solve
    began = time.perf_counter()
    if is_ours:
        values = solve(td.MDP.from_shocks(**arrays), gamma, tol=TOLERANCE, progress=False).v
    else:
        values = shocks.solve(**arrays, gamma=gamma, tol=TOLERANCE, sweeps=sweeps[0])
    seconds = time.perf_counter() - began
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, values.flat[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    context = multiprocessing.get_context("spawn")
    print(
        "| Model | tdzero | NumPy | Ratio | Peak, tdzero | Peak, NumPy |\n|---|--:|--:|--:|--:|--:|"
    )
    for name in parser.parse_args().names:
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            ours, peer = pool.map(measure, [name] * 2, [True, False])
        if abs(ours[2] - peer[2]) > 2 * TOLERANCE:
            raise AssertionError(f"{name}: tdzero and NumPy did different work")
        times = f"{ours[0]:.3g} s | {peer[0]:.3g} s | {peer[0] / ours[0]:.1f}×"
        print(f"| {name} | {times} | {ours[1]:.0f} MB | {peer[1]:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
