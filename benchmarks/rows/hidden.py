"""Hidden states: the time to reach the gap that SARSOP has after 10 s.

Set TDZERO_SARSOP to a copy of github.com/AdaCompNUS/sarsop in which `src/pomdpsol` has been built.
Without it there are no rows. Neither side's time includes reading the file.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import tdzero as td

from ..harness import Comparison

SECONDS = 10
_REPORT = re.compile(r"^ *[\d.]+ +\d+ +\d+ +(\S+) +(\S+) ", re.MULTILINE)
"""A line of SARSOP's table: time, trials and backups, then its lower and upper bounds."""


def rows() -> Iterator[Comparison]:
    if folder := os.environ.get("TDZERO_SARSOP"):
        for name in ("Hallway", "TagAvoid"):
            yield comparison(Path(folder), name)


def comparison(folder: Path, name: str) -> Comparison:
    file = folder / "examples" / "POMDP" / f"{name}.pomdp"
    command = [folder / "src" / "pomdpsol", file, "--timeout", str(SECONDS), "-o", os.devnull]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lower, upper = map(float, _REPORT.findall(printed)[-1])
    pomdp = td.POMDP.read(file)

    def ours() -> None:
        plan = td.solve(pomdp, tol=upper - lower)
        if not (plan.converged and plan.lower <= upper and lower <= plan.upper):
            raise AssertionError(f"{name}: SARSOP has [{lower}, {upper}], and tdzero {plan}")

    job = f"Solve {name}, to a gap of {upper - lower:.3g}"
    return Comparison(job, ours, {}, must=3.0, timed={"SARSOP": SECONDS})
