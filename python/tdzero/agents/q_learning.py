"""Q-learning."""

from typing import Any

from .._description import description
from .base import TDControl


@description
class QLearning(TDControl):
    """Learns the values of the best policy while following another.

    `Q(s, a) += alpha · (r + gamma · max Q(s′, ·) − Q(s, a))`, with no last term after an ending.
    """

    def _spec(self, alpha_divisor: float) -> Any:
        return {"QLearning": self._settings(alpha_divisor)}
