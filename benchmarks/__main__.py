"""Print a table of tdzero's times beside its peers'. Exits with 1 if a target is missed."""

import argparse
import pkgutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module

from . import harness, rows

_DEFAULT = ["tabular", "rbf", "bandits"]


def _arguments() -> argparse.Namespace:
    known = [module.name for module in pkgutil.iter_modules(rows.__path__)]
    known = [name for name in known if not name.startswith("_")]
    choices = ", ".join([*known, "all"])
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"{choices} (default: {' '.join(_DEFAULT)})"
    )
    parser.add_argument("--only", default="", metavar="TEXT", help="jobs whose name holds TEXT")
    parser.add_argument("--repeats", type=int, default=7, metavar="N", help="samples of each side")
    arguments = parser.parse_args()
    arguments.names = known if "all" in arguments.names else arguments.names or _DEFAULT
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no benchmark is named {unknown[0]!r}: choose from {choices}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def _run(name: str, only: str, repeats: int) -> Iterator[bool]:
    """Print one module's rows, and yield whether each met its target."""
    groups: dict[tuple[str, float], list[float]] = defaultdict(list)
    incomplete = set()
    for comparison in import_module(f"{rows.__name__}.{name}").rows():
        if only.casefold() not in comparison.job.casefold():
            incomplete.add(comparison.group)
            continue
        timing = harness.measure(comparison, repeats)
        print(harness.timing_row(comparison, timing), flush=True)
        yield timing.ratio >= comparison.must
        if comparison.group:
            groups[comparison.group].append(timing.ratio)
    for (title, must), ratios in groups.items():
        if (title, must) not in incomplete:
            mean = statistics.geometric_mean(ratios)
            print(harness.mean_row(title, mean, must), flush=True)
            yield mean >= must


def main() -> None:
    arguments = _arguments()
    print(f"{harness.machine()}\n\n{harness.HEADER}", flush=True)
    met = [row for name in arguments.names for row in _run(name, arguments.only, arguments.repeats)]
    if not met:
        sys.exit(f"no job's name holds {arguments.only!r}")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
