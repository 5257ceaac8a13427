from collections.abc import Callable
from typing import Any

__all__ = ["simulate"]

def simulate(
    spec: dict[str, Any], threads: int, progress: Callable[[int], object]
) -> tuple[dict[str, Any], BaseException | None]: ...
