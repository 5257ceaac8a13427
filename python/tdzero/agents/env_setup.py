"""What an agent's settings may depend on."""

from ..environment import Environment
from ..features import Features


class EnvSetup:
    """An environment, with the features that an agent uses there."""

    def __init__(self, env: Environment, features: Features | None, scale_alpha: bool) -> None:
        self.env, self.features, self.scale_alpha = env, features, scale_alpha

    @property
    def rows(self) -> int:
        """The number of features, or else of states. A table that grows starts with a row."""
        return len(self.features or self.env.states or ()) or int(self.env._grows)

    @property
    def alpha_divisor(self) -> float:
        """What the agent's step sizes are divided by."""
        # For features that have none, the engine divides by their size as it goes.
        return (self.scale_alpha and self.features and self.features.alpha_divisor) or 1.0
