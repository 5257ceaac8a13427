"""Policy gradients where actions are continuous."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

import numpy as np

from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.description import description
from .._base.labels import Labels
from .._base.saved import name_of
from .._core import training
from ..environment import Environment
from ..environment.action_box import ActionBox
from ..environment.flat import unnested
from ..policies import GaussianPolicy
from .base import Agent
from .setup import Parts, Setup, fitted, setup_of

_MAX_LOG_STD = 14.0
"""As in the engine."""
_NO_MASKS = np.empty(0, np.bool_)


class LinearGaussianPolicy(GaussianPolicy):
    """The mean and the log standard deviation are each a table, or linear in features."""

    _saved_as: ClassVar = {"_columns": "columns", "_log_std": "log_std"}

    def __init__(self, actions: ActionBox, columns: Any, log_std: float, seed: int) -> None:
        """`columns` are action values: the means, and then the log deviations less `log_std`."""
        super().__init__(actions, seed)
        self._columns, self._log_std, self._mapping = columns, log_std, columns._mapping

    @property
    def _features(self) -> Any:
        return getattr(self._columns, "features", None)

    @property
    def _dimensions(self) -> int | None:  # type: ignore[override]
        return self._features.dimensions if self._columns.states is None else None

    def _distribution(self, state: Any) -> tuple[Floats, Floats]:
        rows, size = self._columns(unnested(state, self._mapping)), self.actions.size
        log_stds = np.minimum(
            np.maximum(self._log_std + rows[..., size:], -_MAX_LOG_STD), _MAX_LOG_STD
        )
        return rows[..., :size], np.exp(log_stds)

    def _player(
        self, env: Environment
    ) -> Callable[[training.EnvFactory], training.LearnerFactory] | None:
        # A table that grows would have to tell the environment its states, so it is called.
        is_alike = env.actions == self.actions and env.states == self._columns.states
        if env._grows or not is_alike or name_of(type(self)) is None:
            return None
        agent = _FixedGaussian(features=self._features, init=self, scale_alpha=False)
        return fitted(agent, env).start

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, LinearGaussianPolicy):
            return NotImplemented
        ours, theirs = ((x.actions, x._log_std, x._samples, x._columns) for x in (self, other))
        return ours == theirs

    def __hash__(self) -> int:
        return hash(self.actions)

    def __repr__(self) -> str:
        if (features := self._features) is None:
            inputs = f"{len(self._columns.states):,} states"
        else:
            inputs = f"{len(features):,} {type(features).__name__} features"
        return f"<GaussianPolicy: from {inputs} to {self.actions!r}>"


class GaussianSetup(Setup):
    """Its weights have a column for each mean, and then one for each log standard deviation."""

    has_own_policy = True

    def __init__(self, agent: Agent, env: Environment) -> None:
        init = agent.init
        if isinstance(init, LinearGaussianPolicy):
            if init.actions != env.actions:
                raise ValueError(
                    f"init is a policy for actions in {init.actions!r}, but those of {env!r} are in"
                    f" {env.actions!r}"
                )
        elif not (isinstance(init, float) and init == 0):
            raise TypeError(
                "with continuous actions, init must be the result.policy of an ActorCritic or a"
                f" Reinforce, not {checks.describe(init)}"
            )
        super().__init__(agent, env)
        if self.features is not None and self.features._per_action:
            raise ValueError("per_action=True needs discrete actions, but these are continuous")

    @property
    def columns(self) -> Labels:
        return Labels("action", 2 * self.env._action_size)

    @property
    def _log_std(self) -> float:
        """That of weights of zero."""
        agent: Any = self.agent
        std = getattr(agent, "std", None)
        if std is None and isinstance(agent.init, LinearGaussianPolicy):
            return agent.init._log_std
        return math.log(std or agent._gaussian.std)

    def policy_spec(self) -> dict[str, Any]:
        return {"bounds": self.env._action_spec(), "log_std": self._log_std}

    def own_policy(self, parts: Parts, seed: int) -> LinearGaussianPolicy:
        box = self.env._action_box
        assert box is not None
        columns = self._values_of(self.columns, parts["values"], _NO_MASKS)
        return LinearGaussianPolicy(box, columns, self._log_std, seed)

    def values(self, parts: Parts, allowed: Booleans) -> NoReturn:
        raise AttributeError("continuous actions have no action values: read .policy or .v")

    def learned(self, parts: Parts, allowed: Booleans) -> Any:
        return self.own_policy(parts | {"values": parts["values"].copy()}, 0)


@description
class _FixedGaussian(Agent):
    """Plays the policy in `init`, and learns nothing."""

    _acts_continuously = True

    def _spec(self, setup: Any) -> Any:
        return {"FixedGaussian": {"policy": setup.policy_spec(), "samples": self.init._samples}}


setup_of.register(_FixedGaussian, GaussianSetup)
