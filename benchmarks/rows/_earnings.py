"""Whether two learners did the same work, judged by what they earned."""

from typing import Any

import numpy as np

import tdzero as td


def earned_alike(result: td.Result, totals: Any, rtol: float = 0.2, atol: float = 0.0) -> bool:
    """`totals` holds the total reward of each of the peer's runs."""
    ours = np.average(result.reward_rate, axis=1, weights=np.diff(result.x, prepend=0))
    return bool(np.isclose(ours.mean(), np.mean(totals) / result.steps.mean(), rtol, atol))
