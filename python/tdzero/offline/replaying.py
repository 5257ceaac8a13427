"""Learning from a log."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._base import checks, extras
from .._base.checks import Floats, Integers
from .._base.growing import GrowingLabels
from .._base.interruptible import run_interruptibly
from .._base.progress import Progress
from .._base.saved import Saved
from .._core import training
from .._data import Log, as_log, imputation
from .._jit import log_columns
from ..agents import Agent, growing
from ..agents.setup import Setup, fitted
from ..environment.spaces import Spaces
from ..errors import attach_result, explain_divergence
from ..training.learner import Learner
from ..values import ActionValues, StateValues
from ..values.base import EVERY
from . import behavior
from .batch import spaces_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_ROWS_PER_THREAD = 5000


class Replay(Saved):
    """What an agent made of a log. The arrays have an entry for each row, in the log's order.

    All three are NaN for a blank row or a missed trial, and the error is NaN too for a row without
    a reward or a next state.
    """

    _saved_as: ClassVar = {"_log": "log", "_seed": "seed", "_numbers": "numbers"}

    def __init__(
        self, setup: Setup, log: Log, seed: int, threads: int | None, progress: bool | None
    ) -> None:
        self._setup, self._log, self._seed = setup, log, seed
        order, sizes = run_interruptibly(lambda: (log.order, log.group_sizes), len(log))
        threads = checks.threads(threads, min(len(sizes), len(log) // _ROWS_PER_THREAD))
        try:
            self._numbers = self._run(setup, order, sizes, threads, progress)[0]
        except BaseException as error:
            if isinstance(so_far := getattr(error, "result", None), np.ndarray):
                self._so_far = so_far
                attach_result(error, self)
            raise

    @cached_property
    def _numbers(self) -> Floats:
        """Those of a stopped call, in which rows not reached have a probability and a log of 0."""
        rows = self._so_far.reshape(-1, 3)
        rows[(rows[:, 0] == 0) & (rows[:, 1] == 0)] = np.nan
        return rows.reshape(-1)

    def _saved_state(self) -> dict[str, Any]:
        setup = {"agent": self._setup.agent, "env": self._setup.env}
        return setup | {"_log": self._log, "_seed": self._seed, "_numbers": self._numbers}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        self._setup = fitted(state["agent"], state["env"])
        self._log, self._seed, self._numbers = state["_log"], state["_seed"], state["_numbers"]

    def _column(self, place: int) -> Floats:
        """One of the three numbers that the engine gives each row, group by group."""
        column: Floats = self._log._by_table_row(self._numbers[place::3], self._log.order, np.nan)
        return column

    @cached_property
    def probabilities(self) -> Floats:
        """The agent's probability of the logged action, before it learned from that row."""
        return self._column(0)

    @cached_property
    def log_probabilities(self) -> Floats:
        """Their logarithms, which under a softmax stay finite where they round to 0."""
        return self._column(1)

    @cached_property
    def errors(self) -> Floats:
        """The prediction error of the update that followed."""
        return self._column(2)

    @property
    def log_likelihood(self) -> float:
        """The log of the probability of all the logged actions."""
        return float(self._numbers[1::3].sum())

    def to_pandas(self) -> Any:
        """A DataFrame with the log's index: the groups, if there are any, and the three arrays."""
        log, pandas = self._log, extras.require("pandas")
        columns: dict[str, Any] = {}
        if log.groups is not None:
            groups = pandas.Series(list(log.groups))
            if len(log) < len(self.errors):
                # Blanks would turn integers into floats.
                groups = groups.astype(object)
            places = log._by_table_row(log.group_of[log.order], log.order, -1)
            columns["group"] = groups.array.take(places, allow_fill=True)
        numbers = self.probabilities, self.log_probabilities, self.errors
        columns |= zip(("probability", "log_probability", "error"), numbers, strict=True)
        return pandas.DataFrame(columns, index=log._pandas_index())

    def learner(self, group: Any = EVERY) -> Learner:
        """A live agent as it stands after a group's rows, or after a log that has no groups.

        Args:
            group: The group's label, if the log has several.

        Returns:
            A new `Learner`, which may go on acting and learning. Unless `states` was given, its
            table grows as new states appear.
        """
        groups = self._log.groups
        if group is EVERY and groups is not None and len(groups) > 1:
            raise ValueError(f"each group learned apart: pick one, as in learner({groups[0]!r})")
        if group is not EVERY and groups is None:
            raise ValueError("this log has no groups")
        position = 0 if group is EVERY or groups is None else groups.position(group)
        rows = self._log.order[self._log.group_of[self._log.order] == position]
        setup = self._setup_to_go_on()
        learner = Learner._of(setup, self._seed, [])
        learner._load(self._run(setup, rows, [len(rows)], 1, None, keep=True)[1] or b"")
        return learner

    def _setup_to_go_on(self) -> Setup:
        """States that were only found in the log may be joined by others, if the agent allows."""
        agent, env = self._setup.agent, self._setup.env
        policies = getattr(agent, "policy", None), getattr(agent, "behavior", None)
        if (
            (self._log.given_states is not None and not self._log._may_grow)
            or env.states is None
            or agent.features is not None
            or self._setup._family != "agent"
            or not (agent._controls or all(isinstance(x, str | None) for x in policies))
            or growing.why_cannot_grow(agent)
        ):
            return self._setup
        setup = fitted(agent, Spaces(env.actions, None, None, None))
        states = GrowingLabels(dict.fromkeys([*env.states, *(setup.env.states or ())]))
        return setup.on(setup.env._with_states(states))

    @cached_property
    def q(self) -> ActionValues:
        """The values at the end of a log that has no groups."""
        return self.learner().q

    @cached_property
    def v(self) -> StateValues:
        """The same for the state values of a prediction agent or a critic."""
        return self.learner().v

    def _run(
        self,
        setup: Setup,
        rows: Integers,
        sizes: list[int],
        threads: int,
        show: bool | None,
        keep: bool = False,
    ) -> tuple[Floats, bytes | None]:
        log, env = self._log, setup.env
        with log_columns.offering(log._others):
            start = setup.start(None)
        points = env.states is None
        if points and (found := log.continuous[0].shape[1]) != (wanted := env._dimensions):
            raise ValueError(f"the log's states have {found} dimensions, but the agent's {wanted}")
        if (columns := log._cache.get(key := ("replay", points))) is None:
            columns = run_interruptibly(lambda: _engine_columns(log, points), len(log))
            log._cache[key] = columns
        try:
            with Progress(len(rows), "rows", show) as progress:
                numbers, learner = training.replay(
                    start, columns, rows, sizes, self._seed, keep, threads, progress
                )
        except Exception as error:
            if (row := getattr(error, "row", None)) is not None:
                group, row = int(self._log.group_of[row]), int(self._log.rows[row])
                explain_divergence(error, group, row)
                error.add_note(f"This happened at row {row} of the log.")
            raise
        if columns["imputed"] is not None:
            numbers[2::3][columns["imputed"][rows]] = np.nan
        return numbers, learner

    def __repr__(self) -> str:
        return f"<Replay of {len(self._log):,} rows, log-likelihood {self.log_likelihood:.6g}>"


def replay(
    agent: Agent,
    log: Any,
    *,
    states: int | Iterable[Hashable] | None = None,
    actions: int | Iterable[Hashable] | None = None,
    group: Hashable | list[Hashable] | None = None,
    low: "ArrayLike | None" = None,
    high: "ArrayLike | None" = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
    **columns: Any,
) -> Replay:
    """Have an agent learn from logged transitions, starting afresh for each group.

    Args:
        agent: Any agent. A prediction agent without `behavior` whose `policy` did not make the
            log takes the log's own frequencies as its behavior, or says that it needs one.
        log: A `Log`, or what makes one. To replay one log many times, make a `Log` of it once.
        states: As for `Log`. Without it, states are continuous if the agent has features, or `low`
            and `high` are given.
        actions: As for `Log`.
        group: As for `Log`.
        low: The lower bounds of continuous states, for an agent without features of its own.
        high: Their upper bounds.
        seed: For agents that draw as they learn. It is fixed by default, so that an optimiser of
            the likelihood gets one number for one agent.
        threads: How many threads share the groups; by default one for each core.
        progress: Whether a long call shows a bar; by default, in terminals and notebooks.
        columns: Other headings, as for `Log`.

    Returns:
        A `Replay`, with each row's probability and prediction error.

    An exception that stops the learning, Ctrl-C included, has a `Replay` in its `.result`, whose
    arrays are NaN for the rows not reached.

    >>> trials = {"action": ["left", "left", "right"], "reward": [1, 0, 1]}
    >>> td.replay(td.QLearning(alpha=0.5), trials).errors.tolist()
    [1.0, -0.5, 1.0]
    """
    if not isinstance(log, Log) and (read := getattr(agent, "columns", None)):
        columns.setdefault("keep", read)
    log = as_log(log, states=states, actions=actions, group=group, **columns)
    if log._shuffled_trials:
        raise ValueError(
            "the log's 'trial' often runs backward, but an agent learns from the rows in order:"
            " sort the log, or drop that column if the order is right"
        )
    labels = log.given_states
    if labels is None and low is None and high is None:
        if getattr(agent, "features", None) is None:
            labels = None if log.bounds else run_interruptibly(lambda: log.finite[0], len(log))
        low, high = log.bounds or (None, None)
        features = getattr(agent, "features", None)
        if low is None and features is not None and features._takes_labels:
            labels, low, high = spaces_of(log, features)
    setup = fitted(agent, Spaces.for_agent(agent, log.actions, labels, low, high))
    replayed = Replay(setup, log, checks.seed(seed), threads, progress)
    if getattr(agent, "behavior", ...) is None and (
        corrected := behavior.corrected(setup, log, replayed.log_likelihood)
    ):
        return Replay(fitted(corrected, setup.env), log, replayed._seed, threads, progress)
    return replayed


def _engine_columns(log: Log, points: bool) -> dict[str, Any]:
    """The log as the engine reads it, and which rows' next states are imputed."""
    known = imputation.outcomes(log, points=points, online=True)

    def states(column: Any, masks: Any) -> tuple[Any, ...]:
        places = (np.empty(0, np.int64), column.ravel()) if points else (column, np.empty(0))
        return *places, np.empty(0, np.bool_) if masks is None else masks.ravel()

    truncated, following = log._cut_before(known.usable), log.following
    if known.imputed is not None:
        truncated, following = truncated | known.imputed, np.where(known.imputed, -1, following)
    return {
        "states": states(log.continuous[0] if points else log.finite[1], log.allowed[0]),
        "next_states": states(known.next_states, known.next_allowed),
        "actions": log.taken,
        "rewards": log.rewards
        if known.usable.all()
        else np.where(known.usable, log.rewards, np.nan),
        "terminated": log.terminated,
        "truncated": truncated,
        "following": following,
        "action_count": len(log.actions),
        "imputed": known.imputed,
    }
