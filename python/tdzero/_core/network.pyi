from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats

__all__ = ["gradients", "ppo_model", "ppo_update", "random_weights"]

def random_weights(sizes: Sequence[int], seed: int) -> Floats: ...
def gradients(
    sizes: Sequence[int],
    tanh: bool,
    weights: NDArray[np.float32],
    inputs: NDArray[np.float32],
    by_output: NDArray[np.float32],
) -> list[NDArray[np.float32]]: ...
def ppo_model(inputs: int, hidden: Sequence[int], head: Any, seed: int) -> bytes: ...
def ppo_update(
    model: bytes, steps: Any, settings: Any, seed: int, threads: int
) -> tuple[bytes, bytes]: ...
