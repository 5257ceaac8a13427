"""What every environment of tdzero has in common."""

from typing import Any

from . import _checks
from ._checks import Floats
from ._core import learn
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

    @property
    def _dimensions(self) -> int:
        """The coordinates of a continuous state, and 0 where states are finite."""
        return 0 if self.low is None else len(self.low)

    @property
    def _native(self) -> bool:
        """Whether it is stepped without Python."""
        return True

    def _instances(self, runs: int) -> list[Any] | None:
        """The Python object that holds each run's state, where the engine does not hold it."""
        return None

    def _continued(self, instances: list[Any]) -> list[Any]:
        """Copies of `_instances` that go on exactly as the originals would."""
        raise NotImplementedError

    def _world(self, instances: list[Any] | None) -> learn.World:
        if self.states is None:
            return learn.World.dynamics(self._engine(), self.time_limit)
        return learn.World.finite(self._engine(), self.time_limit)


def checked_time_limit(time_limit: object) -> int | None:
    return None if time_limit is None else _checks.count("time_limit", time_limit)
