"""What solving and evaluating return."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base import checks, extras, formatting
from .._base.checks import Booleans, Floats
from .._base.plotting import draw
from .._core import planning
from ..envs.finite.blackjack import Blackjack
from ..models import MDP
from ..models.pomdp import BeliefMDP
from ..policies import EpsilonGreedy, Softmax, ValuePolicy
from ..policies.planned import PlannedPolicy
from ..policies.reading import Tabulated
from ..values import QTable
from ..values.base import Drawable
from .beliefs import rounding_error
from .chain import MarkovChain

_OUTCOMES_PER_THREAD = 100_000
_LOG_OF_ZERO = -1e4


def threads_for(mdp: MDP, threads: object) -> int:
    return checks.threads(threads, mdp._model.outcome_count // _OUTCOMES_PER_THREAD)


class History(NamedTuple):
    """What a solver passed through. Row 0 is its start, and the last row is its answer."""

    v: Floats
    """(rows, S): the values that each backup read."""
    residual: Floats
    """The largest change that one backup makes to each row. With `average=True`, the greatest
    change less the least."""
    switches: NDArray[np.int64]
    """The states whose greedy action differs from that of the row before."""

    def plot(self, curve: str = "residual", *, ax: Any = None, label: str | None = None) -> Any:
        """Draw how the solver converged.

        Args:
            curve: "residual", "error" or "switches".
            ax: The Matplotlib axes to draw on; by default new ones.
            label: The curve's name in the legend.

        Returns:
            The axes.
        """
        return draw("convergence", self, curve, ax=ax, label=label)


class Solution(Drawable):
    """Exact values, and the policy that they belong to. With a horizon they are those of step 0,
    and `at` gives the later ones.
    """

    _saved_as: ClassVar = {
        "_settings": "settings",
        "_values": "values",
        "_followed": "followed",
        "_history": "history",
        "_gains": "gains",
        "_goals": "goals",
    }

    mdp: MDP
    bound: float
    """No value in `v` is further than this from the truth, nor any in `q` beyond its own last
    digits. With `average=True` it covers `gain` and `gains` instead."""
    gain: float | None
    """With `average=True`, the long-run reward of a step, from the start."""
    iterations: int
    """The backups of every state that it took."""
    costs: Floats | None = None
    """With `constraints`, what the policy spends of each budget."""
    prices: Floats | None = None
    """With `constraints`, what one more unit of each budget would be worth."""
    _history: tuple[Any, ...] | None = None
    _gains: Floats | None = None
    _goals: Booleans | None = None

    def __init__(
        self,
        mdp: MDP,
        settings: dict[str, Any],
        values: Floats,
        followed: Tabulated,
        bound: float,
        gain: float | None,
        iterations: int,
        history: tuple[Any, ...] | None = None,
        costs: Floats | None = None,
        prices: Floats | None = None,
        gains: Floats | None = None,
        goals: Booleans | None = None,
    ) -> None:
        self.mdp, self.bound, self.gain, self.iterations = mdp, bound, gain, iterations
        self._settings, self._values, self._followed = settings, values, followed
        values.flags.writeable = False
        if not isinstance(followed, str):
            followed.flags.writeable = False
        if costs is not None:
            self.costs, self.prices = costs, prices
        if history is not None:
            self._history = tuple(history)
            for column in history:
                column.flags.writeable = False
        if gains is not None:
            self._gains, gains.flags.writeable = gains, False
        if goals is not None:
            self._goals = goals

    @property
    def gains(self) -> Floats | None:
        """(S,): with `average=True`, the long-run reward of a step from each state."""
        if self._gains is not None or self.gain is None:
            return self._gains
        return np.where(self.mdp.terminal, 0.0, self.gain)

    @property
    def history(self) -> History | None:
        """With `history=True`, each backup's `v`, `residual` and `switches`."""
        return None if self._history is None else History(*self._history)

    @property
    def gamma(self) -> float:
        return float(self._settings["gamma"])

    @property
    def horizon(self) -> int | None:
        steps: int | None = self._settings["horizon"]
        return steps

    @property
    def v(self) -> Floats:
        """(S,): the value of each state, and 0 for a terminal one. With `average=True`, how much
        more it earns than the start does, beyond its gain. With `reach`, its chance of arriving.
        """
        return self._values[: len(self.mdp.states)]

    def value(self, state: Any, *, step: int = 0) -> float:
        """Look up one state.

        Args:
            state: Its label.
            step: With a horizon, the steps already taken.

        Returns:
            Its value.
        """
        values = self._values if step == 0 else self.at(step)._values
        return float(values[self.mdp.states.position(state)])

    @property
    def start_value(self) -> float:
        """The mean value of the states in which an episode starts."""
        mean = float(self.mdp.start @ np.where(self.mdp.start > 0, self.v, 0.0))
        return mean if self._goals is None else min(mean, 1.0)

    @cached_property
    def q(self) -> QTable:
        """The value of taking each action once and then following the policy.

        An action that is not allowed has the worst value there is: −1e100, or 1e100 for costs.
        A table holds only finite numbers, so ±1e100 also stands for the infinite value of an action
        that risks a dead end, or lowers the gain.
        """
        mdp, states = self.mdp, len(self.mdp.states)
        worst = checks.LARGEST_MAGNITUDE * (1 if self._settings["minimize"] else -1)
        table = QTable(mdp.states, mdp.actions, worst)
        later = self.v if self.horizon is None else self._values[states : 2 * states]
        flat = table.values.reshape(-1)
        threads = threads_for(mdp, None)
        planning.action_values(mdp._model, later, self.gamma, flat, threads, self._goals)
        if not np.isfinite(later).all():
            np.nan_to_num(flat, copy=False, posinf=abs(worst), neginf=-abs(worst))
        if (gains := self.gains) is not None:
            np.subtract(table.values, gains[:, None], out=table.values, where=mdp.allowed)
        if self._gains is not None:
            # Without goals nothing pays, which leaves the mean gain of the next state.
            changes, no_goals = np.zeros_like(table.values), np.zeros(states, dtype=np.bool_)
            planning.action_values(mdp._model, self._gains, 1, changes.ravel(), threads, no_goals)
            changes -= self._gains[:, None]
            lost = mdp.allowed & (abs(changes) > 4 * self.bound)
            table.values[lost] = np.copysign(worst, changes[lost])
        table.values[mdp.terminal] = 0.0
        if self._goals is not None:
            table.values[self._goals[:, None] & (mdp.allowed | mdp.terminal[:, None])] = 1.0
        table.allowed, table.minimize = mdp.allowed, self._settings["minimize"]
        return table

    @cached_property
    def policy(self) -> ValuePolicy:
        """A function from a state to an action. With a horizon it also takes `step=`."""
        mdp, followed = self.mdp, self._followed
        if not isinstance(followed, str) and followed.dtype == np.uint32:
            steps = followed.reshape(-1, len(mdp.states))
            return PlannedPolicy(mdp, steps if len(steps) > 1 else followed)
        table = QTable(mdp.states, mdp.actions, allowed=mdp.allowed)
        if isinstance(followed, str):
            return EpsilonGreedy(1.0).on(table, 0)
        table.values[:] = _LOG_OF_ZERO
        np.log(followed, out=table.values.reshape(-1), where=followed > 0)
        return Softmax(1.0).on(table, 0)

    @cached_property
    def chain(self) -> MarkovChain:
        """The Markov chain that the policy makes of the model."""
        return MarkovChain(self.mdp, self.policy)

    def at(self, step: int) -> "Solution":
        """With a horizon, look at a later step.

        Args:
            step: The steps already taken.

        Returns:
            The solution for the steps that remain.
        """
        if self.horizon is None:
            raise ValueError("only a solution with a horizon changes from step to step")
        step = checks.count("step", step, 0, self.horizon - 1)
        skipped, followed = step * len(self.mdp.states), self._followed
        if not isinstance(followed, str) and followed.dtype == np.uint32:
            followed = followed[skipped % len(followed) :]
        settings = self._settings | {"horizon": self.horizon - step}
        proved = self._values[skipped:], followed, self.bound, None, self.iterations
        return Solution(self.mdp, settings, *proved, goals=self._goals)

    def to_pandas(self) -> Any:
        """A DataFrame with each state's value and, unless the policy is random, its action.

        With a horizon, the index is (step, state).
        """
        pandas, mdp = extras.require("pandas"), self.mdp
        rows = (self.horizon or 1) * len(mdp.states)
        checks.ensure_room_for_objects("this solution", rows)
        index = pandas.Index(list(mdp.states), name="state", tupleize_cols=False)
        if self.horizon is not None:
            codes = np.divmod(np.arange(rows), len(index))
            index = pandas.MultiIndex([range(self.horizon), index], codes, names=["step", "state"])
        frame = pandas.DataFrame({"value": self._values[:rows]}, index=index, copy=True)
        if self._gains is not None:
            frame["gain"] = self._gains.copy()
        if isinstance(self.policy, PlannedPolicy):
            columns = (np.resize(x, rows).tolist() for x in (self.policy._indices, mdp.terminal))
            actions = [None if ends else mdp.actions[at] for at, ends in zip(*columns, strict=True)]
            kind = object if mdp.terminal.any() else None
            frame["action"] = pandas.Series(actions, index=index, dtype=kind)
        return frame

    def _cover_model_error(self, is_optimal: bool) -> None:
        """Widen the bound, once, so that it holds for the problem that the model stands for."""
        if "covers_beliefs" in self._settings:
            return
        if isinstance(self.mdp, BeliefMDP):
            self.bound += rounding_error(self, is_optimal)
        elif isinstance(self.mdp, Blackjack):
            self.bound += self.mdp._model_error(self.v, self.gamma if self.horizon is None else 0)
        else:
            return
        self._settings = self._settings | {"covers_beliefs": True}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        Solution.__init__(self, **{name.lstrip("_"): part for name, part in state.items()})
        # Version 0.1.0 saved the bound of the rounded model alone.
        self._cover_model_error(is_optimal=False)

    def __repr__(self) -> str:
        size = f"{len(self.mdp.states):,} states"
        if self.gain is not None:
            return f"<Solution for {size}: gain {self.gain:.7g} ± {self.bound:.1e}>"
        steps = "" if self.horizon is None else f", horizon {self.horizon:,}"
        if self._goals is not None:
            return f"<Solution for {size}{steps}: chance {self.start_value:.7g} ± {self.bound:.1e}>"
        worth = f"start value {self.start_value:.7g} ± {self.bound:.1e}"
        return f"<Solution for {size}, gamma {self.gamma}{steps}: {worth}>"

    def _repr_html_(self) -> str:
        mdp, planned = self.mdp, isinstance(self.policy, PlannedPolicy)

        def cells(row: int | None) -> list[str]:
            if row is None:
                return ["..."] * 3
            state = mdp.states[row]
            action = str(self.policy(state)) if planned and not mdp.terminal[row] else "-"
            return [str(state), f"{self.v[row]:.7g}", action]

        rows = [["state", "value", "action"], *map(cells, formatting.ends(len(mdp.states)))]
        return formatting.html(repr(self)[1:-1], [row if planned else row[:2] for row in rows])
