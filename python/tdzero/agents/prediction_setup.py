"""What prediction agents have in common, and how one is fitted to an environment."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Booleans, Floats
from .._base.description import description
from .._base.former import former_names
from .._base.interruptible import run_interruptibly
from .._core import training
from ..environment import Environment
from ..policies import ValuePolicy
from ..policies.picking import picker
from ..values import ActionValues, LinearQ, StateValues, arrays
from ..values.state import ONE_COLUMN
from .base import SHARE, Agent
from .fixed_policy import FixedPolicy, frozen
from .setup import Parts, Setup, setup_of

MAX_LEAST_SQUARES_WEIGHTS = 4096
_ONLY_FOLLOWED = (
    "an agent can only follow, in train, a policy on states that are not listed, a plain function"
    " of continuous states, or a policy that does not know what every state allows. With"
    ' behavior=, in a Learner or in replay, give "uniform", a table of listed states, or a policy'
    " on values with the same features"
)


@description
class PredictionAgent(Agent):
    """Learns the values of `policy`, and does not improve it.

    Args:
        gamma: The discount.
        policy: "uniform", an array with a row of probabilities for each state, a policy such as
            `result.policy`, or a function from a state to an action or to a dict of probabilities.
        behavior: Another such policy, to act by. Importance sampling corrects for the difference.
        learn: "v" for state values in `result.v`, or "q" for action values in `result.q`.
    """

    _: KW_ONLY
    gamma: float = 0.99
    policy: Any = "uniform"
    behavior: Any = None
    learn: str = "v"

    _controls = False
    _solves_equations: ClassVar[bool] = False
    """Whether the engine sums least-squares equations, with a `ridge`, in place of values."""

    _checks: ClassVar = {"gamma": SHARE, "policy": frozen, "behavior": checks.optional(frozen)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learn not in ("v", "q"):
            raise ValueError(f'learn must be "v" or "q", not {self.learn!r}')


@setup_of.register(PredictionAgent)
class PredictionSetup(Setup):
    """A prediction agent on an environment, with its policies as the engine can follow them."""

    agent: PredictionAgent

    def __init__(self, agent: PredictionAgent, env: Environment) -> None:
        super().__init__(agent, env)
        if agent.features is None and env.states is None:
            sources = (agent.init, getattr(agent.policy, "q", 0), getattr(agent.behavior, "q", 0))
            linear = (s.features for s in sources if isinstance(s, LinearQ | StateValues))
            self.features = next(linear, None) or self.features
        size = self.rows * self._weights_per_row
        if agent._solves_equations and size > MAX_LEAST_SQUARES_WEIGHTS:
            raise ValueError(
                f"LSTD takes at most {MAX_LEAST_SQUARES_WEIGHTS:,} weights, not {size:,}: use"
                " fewer features, or TDLambda"
            )
        self.target = FixedPolicy("policy", agent.policy, env, self.features)
        self.behavior = None
        if agent.behavior is not None:
            self.behavior = FixedPolicy("behavior", agent.behavior, env, self.features)
            if self.target.is_opaque or self.behavior.is_opaque:
                raise TypeError(_ONLY_FOLLOWED)
            self.behavior.check_covers(self.target)

    @property
    def _weights_per_row(self) -> int:
        return len(self.env.actions) if self.agent.learn == "q" else 1

    def _growth(self) -> dict[str, Any]:
        if not self.agent._solves_equations:
            return super()._growth()
        limit = MAX_LEAST_SQUARES_WEIGHTS // self._weights_per_row
        refusal = (
            f"LSTD takes at most {MAX_LEAST_SQUARES_WEIGHTS:,} weights, and its table has grown to"
            f" {limit:,} states: merge states that are alike with state=, or use TDLambda"
        )
        pair = 8.0 * self._weights_per_row**2
        return super()._growth() | {"limit": limit, "refusal": refusal, "bytes_per_row_pair": pair}

    def start(self, envs: training.EnvFactory | None) -> training.LearnerFactory:
        start = super().start(envs)
        if self.target.is_opaque:
            if envs is None:
                raise TypeError(_ONLY_FOLLOWED)
            start.fix_actions(picker(self.agent.policy, self.env), len(self.env.actions))
        return start

    def _has_fixed_masks(self) -> bool:
        # A policy that can only be asked is followed by masking every other action.
        return super()._has_fixed_masks() and not self.target.is_opaque

    def _spec(self) -> Any:
        ((name, settings),) = super()._spec().items()
        task = {
            "gamma": self.agent.gamma,
            "policy": self.target.spec(),
            "behavior": self.behavior and self.behavior.spec(),
            "of_actions": self.agent.learn == "q",
        }
        return {name: settings | {"task": task}}

    def values(self, parts: Parts, allowed: Booleans) -> ActionValues:
        if self.agent.learn == "v":
            raise AttributeError('this agent learns state values: read result.v, or give learn="q"')
        return self._values_of(self.env.actions, self._weights(parts), allowed)

    def state_values(self, parts: Parts) -> StateValues:
        if self.agent.learn == "q":
            return super().state_values(parts)
        return self._state_values_of(self._weights(parts))

    def given_policy(self, seed: int) -> ValuePolicy:
        policy: ValuePolicy = self.target.as_value_policy(seed)
        return policy

    def _weights(self, parts: Parts) -> Floats:
        if self.agent._solves_equations:
            solved = _least_squares(parts["equations"], parts["values"], vars(self.agent)["ridge"])
            if self.features is not None and self.features._per_action:
                # The equations have a weight that the actions share only in its first column.
                rows, shared = solved.reshape(self.rows, -1), self.features._shared
                rows[shared] = rows[shared, :1]
            return solved
        return parts["values"]

    def _first_weights(self) -> float | Floats:
        init, features, states = self.agent.init, self.features, self.env.states
        if self.agent.learn == "q" or isinstance(init, float) or states == ():
            return super()._first_weights()
        if callable(init) and features is not None:
            if not isinstance(init, StateValues) or init.features != features:
                raise ValueError("with features, a value function as init must have the same ones")
            init = init.weights
        elif callable(init):
            init = [init(state) for state in states or ()]
        column = checks.bounded("init", init)
        if column.shape != (rows := self.rows,):
            each = "state" if features is None else "feature"
            raise ValueError(
                f"init must be a number or have a value for each {each}, shape ({rows},), not"
                f" {column.shape}"
            )
        if hasattr(init, "to_frame") and features is None and states is not None:
            column = arrays.filled("init", init.to_frame(ONE_COLUMN[0]), states, ONE_COLUMN)[:, 0]
        # The engine starts state values from the first column of action values.
        return np.repeat(column, len(self.env.actions))


def _least_squares(equations: Floats, start: Floats, ridge: float) -> Floats:
    """Solve LSTD's equations, which have a row of A and then its entry of b for each weight."""
    _core.ensure_memory(16.0 * equations.size, "solving for the weights", "use fewer features")
    rows = equations.reshape(len(start), -1)
    if not np.isfinite(rows).all():
        raise ValueError("the importance ratios overflowed: lower lam, or use a closer behavior")

    def solve() -> Floats:
        matrix = rows[:, :-1].copy()
        matrix[np.diag_indices(len(start))] += ridge
        return np.asarray(np.linalg.solve(matrix, rows[:, -1] + ridge * start), dtype=np.float64)

    return run_interruptibly(solve, rows.size)


__getattr__ = former_names(__name__)
