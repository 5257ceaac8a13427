"""A tabular agent given as a function that updates the table."""

import dataclasses
import math
import re
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.description import description
from .._base.saved import publish
from .._jit import Compilable
from .._jit import signatures as functions
from ..policies import EpsilonGreedy, Policy
from ..schedules import Schedule
from .base import TDControl
from .env_setup import EnvSetup


class RuleStep(NamedTuple):
    """What a `Rule` learns from. States and actions are positions in the table.

    Args:
        state: The row of the state.
        action: The column of the action taken.
        reward: The step's reward.
        next_state: The row that it led to. After `terminated` there is none, and this is `state`.
        next_action: With `on_policy=True`, the action that will be taken next.
        terminated: Whether the task is over, so that the target is the reward alone.
        truncated: Whether a time limit has cut the episode short.
        alpha: The step size for this update.
        gamma: The discount.
        time: The steps before this one.
        memory: The rule's own tables, of shape (memory, states, actions). They start at 0.
        rng: The run's own generator for learning.
    """

    state: int
    action: int
    reward: float
    next_state: int
    next_action: int
    terminated: bool
    truncated: bool
    alpha: float
    gamma: float
    time: int
    memory: Floats
    rng: "np.random.Generator"


@description
class Rule(TDControl, Compilable):
    """An agent whose table `q` is changed in place by `update(q, step)`, with a `RuleStep`.

    An action that its state does not allow has the value −inf in `q`. The function may return its
    prediction error; otherwise the change in the pair's value is reported.

    >>> def q_learning(q, step):
    ...     future = 0.0 if step.terminated else q[step.next_state].max()
    ...     error = step.reward + step.gamma * future - q[step.state, step.action]
    ...     q[step.state, step.action] += step.alpha * error
    >>> cliff = td.envs.CliffWalking()
    >>> mine = td.train(td.Rule(q_learning), cliff, steps=200, seed=0)
    >>> mine.q == td.train(td.QLearning(), cliff, steps=200, seed=0).q
    True

    Args:
        update: The function.
        alpha: The step size, which it is given as `step.alpha`.
        memory: How many more tables the rule keeps, for traces or counts, in `step.memory`.
        on_policy: Whether the next action is picked before the update, as in SARSA.
        compile: Whether Numba compiles the function.
    """

    update: Callable[[Floats, RuleStep], float | None]
    alpha: float | Schedule = dataclasses.field(default=0.1, kw_only=True)
    gamma: float = dataclasses.field(default=0.99, kw_only=True)
    policy: Policy = dataclasses.field(default=EpsilonGreedy(0.1), kw_only=True)
    _: dataclasses.KW_ONLY
    memory: int = 0
    on_policy: bool = False
    compile: bool = False

    _checks: ClassVar = {
        "memory": checks.counting(0, 1000),
        "on_policy": checks.flag,
        "compile": checks.flag,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        functions.checked("update", self.update, "q, step")
        self._hooks()

    def _check_features(self) -> None:
        raise ValueError("a Rule updates a table: give it finite states, or features=td.Bins(...)")

    def _spec(self, setup: EnvSetup) -> Any:
        settings = TDControl._settings(self, setup) | {"memory": self.memory}
        return {"OnPolicyRule" if self.on_policy else "Rule": settings}

    def _hooks(self) -> dict[str, Any]:
        return super()._hooks() | {"rule": (self._update, self._machine_code())}

    def _explain(self, error: Exception, setup: EnvSetup) -> None:
        """The engine and the function know only positions, so name the pair that they mention."""
        told = "\n".join([str(error), *getattr(error, "__notes__", ())])
        if found := re.search(r"(?:the rule left \S+ in|when updating) q\[(\d+), (\d+)\]", told):
            (row, column), env = map(int, found.groups()), setup.env
            state = f"bin {row}" if setup.features or not env.states else repr(env.states[row])
            error.add_note(
                f"q[{row}, {column}] is for the state {state} and the action"
                f" {env.actions[column]!r}. An action that its state does not allow holds -inf in"
                " q, which a mean or a sum over the row must leave out."
            )

    def _functions(self) -> tuple[Any, ...]:
        return (self.update,)

    def _build(self) -> Any:
        from .._jit.compiler.hooks import compile_rule

        return compile_rule(self.update, RuleStep)

    def _update(self, tables: Floats, told: Any, rng: "np.random.Generator") -> float | None:
        step = RuleStep(*told, tables[1:], rng)  # type: ignore[call-arg]
        try:
            error = self.update(tables[0], step)
        except Exception as raised:
            raised.add_note(f"The rule raised this {_where(step)}.")
            raise
        if error is None or (isinstance(error, int | float | np.number) and math.isfinite(error)):
            return error
        raise ValueError(
            f"a rule must return a finite error or None, but gave {error!r} {_where(step)}"
        )


def _where(step: RuleStep) -> str:
    return f"at step {step.time:,}, when updating q[{step.state}, {step.action}]"


publish("tdzero", Rule, RuleStep)
