"""An agent given as a function that updates a table, or weights on features."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._base import checks
from .._base.checks import Floats
from .._base.copies.variables import names_read
from .._base.description import description
from .._base.saved import publish
from .._jit import Compilable, Fingerprint, Params, checked_params, log_columns, with_params
from .._jit import signatures as functions
from .._jit.compilable import in_single_steps
from ..policies import EpsilonGreedy, Policy
from ..schedules import Schedule
from . import feature_step
from .base import TDControl
from .env_setup import EnvSetup
from .feature_step import FeatureStep
from .next_action import UNPICKED


class RuleStep(NamedTuple):
    """What a `Rule` learns from. States and actions are positions in the table.

    Args:
        state: The row of the state.
        action: The column of the action taken.
        reward: The step's reward.
        next_state: The row that it led to. After `terminated` there is none, and this is `state`.
        next_action: With `on_policy=True`, the action that will be taken next. Without it, using
            this is an error.
        terminated: Whether the task is over, so that the target is the reward alone.
        truncated: Whether the episode has been cut short.
        alpha: The step size for this update.
        gamma: The discount.
        time: The steps before this one.
        memory: The rule's own tables, of shape (memory, states, actions), or its arrays by name.
            They start at 0.
        rng: The run's own generator for learning.
        columns: In `replay`, this row's entries in the rule's `columns`, by name.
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
    memory: Any
    rng: "np.random.Generator"
    columns: Any = None


@description
class Rule(TDControl, Compilable):
    """An agent whose table `q` is changed in place by `update(q, step)`, with a `RuleStep`.

    An action that its state does not allow has the value −inf in `q`. The function may return its
    prediction error; otherwise the change in the pair's value is reported.

    With `features` other than `Bins`, `q` is the (features, actions) weights, and `step` is a
    `FeatureStep`. Where the features depend on the action, `q` is one vector. Either way,
    `step.x @ q` has the value of each action.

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
            It may also be a dict of shapes, for arrays such as `step.memory.trace`.
        on_policy: Whether the next action is picked before the update, as in SARSA.
        params: Numbers and arrays by name. The function gets them as a last argument, and reads
            them as in `params.loss_rate`. New values need no new compile, and can be swept.
        columns: The headings of a log's other columns, which the function reads in `replay`, as in
            `step.columns.stake`.
        compile: Whether Numba compiles the function.
    """

    update: Callable[..., float | None]
    alpha: float | Schedule = dataclasses.field(default=0.1, kw_only=True)
    gamma: float = dataclasses.field(default=0.99, kw_only=True)
    policy: Policy = dataclasses.field(default=EpsilonGreedy(0.1), kw_only=True)
    _: dataclasses.KW_ONLY
    memory: Any = 0
    on_policy: bool = False
    params: Mapping[str, Any] | None = None  # type: ignore[assignment]
    columns: Sequence[str] = ()
    compile: bool = False

    _checks: ClassVar = {
        "memory": feature_step.checked_memory,
        "on_policy": checks.flag,
        "params": checked_params,
        "columns": log_columns.checked_names,
        "compile": checks.flag,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        functions.checked("update", self.update, "q, step", self.params)
        self._hooks()

    @property
    def _on_features(self) -> bool:
        return self.features is not None and not self.features._tabular

    @property
    def _per_action(self) -> bool:
        return self.features is not None and self.features._per_action

    def _check_features(self) -> None:
        if self.features is None:
            raise ValueError(
                "a Rule without features updates a table: for continuous states, give it"
                " features=td.Bins(...), or write it for features such as td.Tiles"
            )
        super()._check_features()

    def _spec(self, setup: EnvSetup) -> Any:
        name, control = "OnPolicy" * self.on_policy, TDControl._settings(self, setup)
        if setup.features is None or not self._on_features:
            return {f"{name}Rule": control | {"memory": self._tables(setup)}}
        memory = feature_step.memory_size(self.memory, _weights_shape(setup))
        shared = np.flatnonzero(setup.features._shared).tolist()
        return {f"{name}FeatureRule": {"control": control, "memory": memory, "shared": shared}}

    def _tables(self, setup: EnvSetup) -> int:
        """How many more tables the engine keeps. Named arrays lie in them, end to end."""
        if isinstance(self.memory, int):
            return self.memory
        pairs = setup.rows * len(setup.env.actions)
        return -(-feature_step.memory_size(self.memory, ()) // pairs)

    def _memory_of(self, flat: Floats, setup: EnvSetup) -> Any:
        """A run's memory, as the function sees it."""
        if self._on_features:
            return feature_step.memory_view(self.memory, flat, _weights_shape(setup))
        if not isinstance(self.memory, int):
            return feature_step.memory_view(self.memory, flat, ())
        return flat.reshape(self.memory, -1 if self.memory else 0, len(setup.env.actions))

    def _hooks(self) -> dict[str, Any]:
        params, columns = self._inputs()
        # A function under `numba.njit` could not take the step's `rng` from Python.
        update = getattr(self.update, "py_func", self.update)
        plain = partial(self._update, with_params(update, params), columns)
        # Only a log tells the types of its columns.
        compiled = None if self.columns and columns is None else self._machine_code()
        hooks = {"feature_rule" if self._on_features else "rule": (plain, compiled)}
        if self._hears_of_leaving():
            hooks["hears_of_leaving"] = plain, compiled
            if in_single_steps():
                hooks["keeps_last_step"] = plain, compiled
        return super()._hooks() | hooks

    def _hears_of_leaving(self) -> bool:
        """Whether an episode that is cut short may change what the rule keeps."""
        if not self.memory:
            return False
        return "truncated" in self._attributes_read() or not Fingerprint(self.update).functions

    def _attributes_read(self) -> set[str]:
        """By the function and its helpers, of any object."""
        codes = (own.__code__ for own in Fingerprint(self.update).functions)
        return {name for code in codes for name in names_read(code).attributes}

    def _lacking(self, error: Exception) -> str:
        """A sentence on the setting whose absence may have caused the error, or ""."""
        read = self._attributes_read()
        name = re.search(r"(?:'RuleStep' object has no|Unknown) attribute '(\w+)'", str(error))
        if name and "RuleStep" in str(error) and name[1] in FeatureStep._fields:
            return f"For step.{name[1]}, give the Rule features= other than Bins, such as td.Tiles."
        if "columns" in read and not self.columns and "none" in str(error).lower():
            return 'For step.columns, give the Rule columns=["heading", ...], and use td.replay.'
        if "memory" in read and not self.memory:
            return 'For step.memory, give the Rule memory=1, or shapes as in memory={"trace": 4}.'
        return ""

    def _inputs(self) -> tuple[Params | None, ...]:
        return *super()._inputs(), log_columns.offered(self.columns)

    def _explain(self, error: Exception, setup: EnvSetup) -> None:
        """The engine and the function know only positions, so name the pair that they mention."""
        told = "\n".join([str(error), *getattr(error, "__notes__", ())])
        if found := re.search(r"(?:the rule left \S+ in|when updating) q\[(\d+), (\d+)\]", told):
            (row, column), env = map(int, found.groups()), setup.env
            if setup.features or env._grows or not env.states:
                state = f"{'bin' if setup.features else 'number'} {row}"
            else:
                state = repr(env.states[row])
            note = f"q[{row}, {column}] is for the state {state} and the action"
            note += f" {env.actions[column]!r}."
            if re.search(r"\b(nan|inf|infinity)\b|invalid value", str(error), re.IGNORECASE):
                note += (
                    " An action that its state does not allow holds -inf in q, which a mean or a"
                    " sum over the row must leave out."
                )
            error.add_note(note)

    def _functions(self) -> tuple[Any, ...]:
        return (self.update,)

    def _compile_options(self) -> object:
        layout = (self._per_action, self.memory) if self._on_features else self._named_memory
        return layout, self.on_policy

    @property
    def _named_memory(self) -> Any:
        return None if isinstance(self.memory, int) else self.memory

    def _build(self) -> Any:
        try:
            return self._compile()
        except TypeError as error:
            if lacking := self._lacking(error):
                # It takes the place of the last line, which is advice on compiling.
                error.args = ((str(error).rpartition("\n")[0] or str(error)) + f"\n{lacking}",)
            raise

    def _compile(self) -> Any:
        if self._on_features:
            from .._jit.compiler.feature_rule import compile_feature_rule

            layout = self.on_policy, self._per_action, self.memory
            return compile_feature_rule(self.update, FeatureStep, *layout, *self._inputs())
        from .._jit.compiler.hooks import compile_rule

        return compile_rule(
            self.update,
            RuleStep,
            *self._inputs(),
            on_policy=self.on_policy,
            named=self._named_memory,
        )

    def _update(self, update: Any, columns: Params | None, *given: Any) -> float | None:
        row = log_columns.present_row(self.columns, columns)
        step: RuleStep | FeatureStep
        if self._on_features:
            q, step = feature_step.plain_arguments(
                self.on_policy, self._per_action, self.memory, given, row
            )
        else:
            tables, told, rng = given
            memory = tables[1:]
            if not self.on_policy:
                told = *told[:4], UNPICKED, *told[5:]
            if not isinstance(self.memory, int):
                memory = feature_step.memory_view(self.memory, memory.reshape(-1), ())
            q, step = tables[0], RuleStep(*told, memory, rng, row)  # type: ignore[call-arg]
        try:
            error: float | None = update(q, step)
        except Exception as raised:
            raised.add_note(f"The rule raised this {_where(step)}. {self._lacking(raised)}".strip())
            raise
        if error is None or (isinstance(error, int | float | np.number) and math.isfinite(error)):
            return error
        raise ValueError(
            f"a rule must return a finite error or None, but gave {error!r} {_where(step)}"
        )


def _weights_shape(setup: EnvSetup) -> tuple[int, ...]:
    assert setup.features is not None
    return feature_step.weights_shape(setup.features._shared, len(setup.env.actions))


def _where(step: RuleStep | FeatureStep) -> str:
    if isinstance(step, FeatureStep):
        return f"at step {step.time:,}"
    return f"at step {step.time:,}, when updating q[{step.state}, {step.action}]"


publish("tdzero", Rule, RuleStep, FeatureStep)
