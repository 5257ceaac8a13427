"""Q-learning."""

from typing import Any

from .._base.description import description
from .._base.saved import publish
from .base import TDControl
from .env_setup import EnvSetup


@description
class QLearning(TDControl):
    """Learns the values of the best policy while following another.

    `Q(s, a) += alpha · (r + gamma · max Q(s′, ·) − Q(s, a))`, with no last term after an ending.

    Source: Sutton and Barto (2018), chapter 6.

    >>> result = td.train(td.QLearning(alpha=0.5), td.envs.CliffWalking(), episodes=500, seed=0)
    >>> td.rollout(td.envs.CliffWalking(), result.policy, episodes=1).returns
    array([-13.])
    """

    def _spec(self, setup: EnvSetup) -> Any:
        return {"QLearning": self._settings(setup)}


publish("tdzero", QLearning)
