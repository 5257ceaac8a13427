"""The time from a fresh interpreter to a first result."""

import subprocess
import sys
from collections.abc import Iterator

from ..harness import Comparison

FIRST_RESULT = """
import tdzero as td
td.train(td.QLearning(), td.envs.RandomWalk(), episodes=500, seed=0).q("C")
"""


def run(script: str) -> None:
    subprocess.run([sys.executable, "-c", script], check=True)


def rows() -> Iterator[Comparison]:
    yield Comparison(
        "`import tdzero` and a first 500-episode result",
        lambda: run(FIRST_RESULT),
        {"`import numpy`": lambda: run("import numpy")},
        must=1 / 1.5,
    )
