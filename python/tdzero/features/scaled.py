"""The coordinates themselves."""

from typing import Any

from .._base.checks import Floats
from .._base.saved import publish
from ._transformer import transformer
from .box import BoxFeatures


@transformer
class Scaled(BoxFeatures):
    """The coordinates, mapped so that `low` is −1 and `high` is 1, and not clipped.

    They are the default inputs of a network.
    """

    def __len__(self) -> int:
        return len(self.low)

    @property
    def alpha_divisor(self) -> float:
        """The number of dimensions, which is the squared norm at a corner of the box."""
        return float(len(self))

    def _unit_weights(self) -> Floats:
        raise ValueError("no weights on Scaled give one value everywhere: leave init at 0")

    def _spec(self) -> Any:
        return {"Scaled": self._scaling()}


publish("tdzero", Scaled)
