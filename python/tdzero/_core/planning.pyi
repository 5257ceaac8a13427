from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .models import Model

__all__ = [
    "action_values",
    "best_gain",
    "chain_classes",
    "chain_rows",
    "rule_probabilities",
    "solve",
    "solve_constrained",
    "solve_linear",
    "solve_pomdp",
    "solve_soft",
    "start_values",
]

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.uint32]
_Policy: TypeAlias = NDArray[Any] | str

def solve(
    mdp: object,
    policy: _Policy | None,
    settings: dict[str, Any],
    last: _Floats | None,
    init: _Floats | None,
    goals: NDArray[np.bool_] | None,
    threads: int,
    progress: Callable[[int], None],
) -> dict[str, Any]: ...
def solve_pomdp(
    problem: dict[str, Any],
    tol: float | None,
    seconds: float,
    threads: int,
    progress: Callable[[int], None],
) -> dict[str, Any]: ...
def solve_soft(
    mdp: object,
    tau: float,
    settings: dict[str, Any],
    init: _Floats | None,
    threads: int,
    progress: Callable[[int], None],
) -> dict[str, Any]: ...
def solve_constrained(
    mdp: object,
    constraints: Sequence[tuple[object, float]],
    settings: dict[str, Any],
    init: _Floats | None,
    threads: int,
    progress: Callable[[int], None],
) -> dict[str, Any]: ...
def start_values(
    mdp: object, policies: Sequence[_Policy], settings: dict[str, Any], threads: int
) -> list[tuple[float, float] | None]: ...
def best_gain(mdp: Any, settings: dict[str, Any], threads: int) -> tuple[float, float]: ...
def action_values(
    model: Model,
    values: _Floats,
    gamma: float,
    table: _Floats,
    threads: int,
    goals: NDArray[np.bool_] | None = None,
) -> None: ...
def chain_rows(
    mdp: object, policy: _Policy
) -> tuple[_Floats, _Indices, NDArray[np.int64], _Floats, _Floats]: ...
def chain_classes(starts: NDArray[np.int64], columns: _Indices, start: _Floats) -> _Indices: ...
def solve_linear(
    starts: NDArray[np.uintp], columns: _Indices, entries: _Floats, gamma: float, rhs: _Floats
) -> _Floats: ...
def rule_probabilities(
    rule: object, table: _Floats, allowed: NDArray[np.bool_], actions: int
) -> None: ...
