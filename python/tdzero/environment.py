"""What every environment of tdzero has in common."""

from typing import Any

from ._checks import Floats
from ._labels import Labels

__all__ = ["Environment"]


class Environment:
    """A problem to learn: finite, with `states`, or continuous, with bounds `low` and `high`."""

    actions: Labels
    states: Labels | None = None
    low: Floats | None = None
    high: Floats | None = None
    time_limit: int | None = None
    """The steps after which an episode is truncated."""

    def _engine(self) -> Any:
        """What Rust steps: a `_core.model.Model`, or the description of some dynamics."""
        raise NotImplementedError
