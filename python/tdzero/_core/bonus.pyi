from typing import Any, Self, final

from .._base.checks import Floats
from .models import Model

__all__ = ["MAP_SIDE", "Payer", "empowerment"]

MAP_SIDE: int

@final
class Payer:
    def __new__(cls, spec: Any, seed: int) -> Self: ...
    def begin(self, first: tuple[int, Floats]) -> None: ...
    def pay(
        self, action: tuple[int, Floats], next: tuple[int, Floats], ending: tuple[bool, bool]
    ) -> float: ...
    def save(self) -> bytes: ...
    def load(self, saved: bytes) -> None: ...

def empowerment(model: Model, horizon: int, tolerance: float, threads: int) -> Floats: ...
