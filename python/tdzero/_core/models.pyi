from collections.abc import Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "Exploration",
    "Model",
    "from_listing",
    "from_matrix",
    "from_shocks",
    "from_table",
    "with_rewards",
]

_Floats: TypeAlias = NDArray[np.float64]
_Booleans: TypeAlias = NDArray[np.bool_]
_Parts: TypeAlias = tuple[_Floats, tuple[NDArray[np.int64], NDArray[np.int32]] | None]

@final
class Model:
    def listing(self) -> tuple[int, int, Any, tuple[Any, ...]]: ...
    @property
    def outcome_count(self) -> int: ...
    @property
    def reward_error(self) -> float: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def shock_shape(self) -> tuple[int, int] | None: ...
    def shock_arrays(self) -> dict[str, Any] | None: ...
    def start(self) -> _Floats: ...
    def terminal(self) -> _Booleans: ...
    def allowed(self) -> _Booleans: ...
    def expected_rewards(self) -> _Floats: ...
    def matrix(self) -> tuple[_Floats, NDArray[np.int32], NDArray[np.int64]]: ...
    def outcomes(self, state: int, action: int) -> list[tuple[float, int, float, bool]]: ...

@final
class Exploration:
    def __new__(
        cls, width: int, origins: NDArray[np.int64], averages_rewards: bool
    ) -> Exploration: ...
    def __len__(self) -> int: ...
    def take(self, most: int) -> NDArray[np.uint32]: ...
    def rows(self, numbers: NDArray[np.uint32]) -> NDArray[np.int64]: ...
    def add(
        self,
        state: NDArray[np.uint32],
        action: NDArray[np.uint32],
        outcomes: tuple[NDArray[Any], ...],
    ) -> None: ...
    def build(
        self,
        states: Sequence[Any],
        actions: Sequence[Any],
        start: _Floats | None,
        places: NDArray[np.uint32],
    ) -> Model: ...

def from_matrix(
    states: Sequence[Any],
    actions: Sequence[Any],
    start: _Floats | None,
    transitions: _Parts,
    rewards: _Parts,
    terminal: _Booleans,
    allowed: _Booleans | None,
) -> Model: ...
def from_listing(
    states: Sequence[Any],
    actions: Sequence[Any],
    start: _Floats | None,
    lists: tuple[NDArray[Any], ...],
) -> Model: ...
def from_shocks(
    states: Sequence[Any], actions: Sequence[Any], start: _Floats | None, given: dict[str, Any]
) -> Model: ...
def from_table(
    states: Sequence[Any], actions: Sequence[Any], start: _Floats | None, table: object
) -> Model: ...
def with_rewards(
    states: Sequence[Any], actions: Sequence[Any], model: Model, rewards: _Parts
) -> Model: ...
