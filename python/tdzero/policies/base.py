"""A rule that picks an action from values, and the function of the state that it makes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from .. import schedules
from .._base import checks
from .._base.checks import Floats
from .._base.plotting import draw
from .._base.saved import Saved
from .._core import training
from ..environment.flat import flat
from ..schedules import Schedule
from ..values.base import ActionValues


class Policy(Saved, ABC):
    """A rule that picks an action from a row of values. Ties are broken uniformly at random."""

    def probabilities(
        self,
        values: ArrayLike,
        allowed: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Floats:
        """Apply the rule to one row of values. A schedule is at its start.

        Args:
            values: A value for each action.
            allowed: A flag for each action; by default all are allowed.
            counts: How often each has been taken, for `UCB` and `VisitDecay`.

        Returns:
            The probability of each action.
        """
        row = checks.floats("values", values)
        if row.ndim != 1 or row.size == 0:
            raise ValueError(f"values must be one non-empty row, not of shape {row.shape}")
        flags = [] if allowed is None else checks.mask("allowed", allowed, row.shape).tolist()
        if flags and not any(flags):
            raise ValueError("allowed must allow at least one action")
        visits = []
        if counts is not None:
            if (taken := checks.floats("counts", counts)).shape != row.shape:
                raise ValueError(f"counts must have shape {row.shape}, not {taken.shape}")
            visits = [checks.count("each of counts", n, 0, 2**53) for n in taken.tolist()]
        return self._chooser(0).probabilities(row.tolist(), flags, visits)

    def on(self, q: ActionValues, seed: int | None = None) -> "ValuePolicy":
        """Apply the rule to action values.

        Args:
            q: Action values, such as a `QTable`. They are not copied, so later changes count.
            seed: Decides its random draws; a fresh one by default.

        Returns:
            A `ValuePolicy`: a function from a state to an action.
        """
        return ValuePolicy(self, q, seed)

    @property
    def _schedules(self) -> list[Schedule]:
        return [value for value in vars(self).values() if isinstance(value, Schedule)]

    @property
    def _counts_visits(self) -> bool:
        return any(isinstance(setting, schedules.VisitDecay) for setting in self._schedules)

    @property
    def _keeps_time(self) -> bool:
        """Whether its choices depend on how many it has made."""
        return bool(self._schedules)

    def _hooks(self) -> dict[str, Any]:
        """The user's own functions that the engine calls."""
        return {}

    def _chooser(self, seed: int) -> training.Chooser:
        return training.Chooser(self._spec(), self._hooks(), seed)

    @abstractmethod
    def _spec(self) -> Any:
        """The rule as the engine reads it."""


class ValuePolicy(Saved):
    """A function from a state to an action: a `rule` applied to the values that `q` has now.

    Each call counts as a step, and as a visit, for the rule's schedules. Costs count as negative
    rewards.

    Args:
        rule: How to pick, such as `td.Greedy()`.
        q: Action values, such as a `QTable`. They are not copied, so later changes count.
        seed: Decides its random draws; a fresh one by default.
    """

    _saved_as: ClassVar = {"_chooser": "chooser", "_visits": "visits"}

    _env: Any = None
    """Where it was learned, for its picture. A pickle leaves it out."""

    def __init__(self, rule: Policy, q: ActionValues, seed: int | None = None) -> None:
        if not isinstance(rule, Policy):
            raise TypeError(f"rule must be such as td.Greedy(), not {checks.describe(rule)}")
        if not isinstance(q, ActionValues):
            raise TypeError(f"q must be a QTable or a LinearQ, not {checks.describe(q)}")
        if rule._counts_visits and q.states is None:
            raise ValueError(f"{rule!r} counts visits, so it needs a table of finite states")
        if any(map(schedules.follows_episodes, rule._schedules)):
            raise ValueError(f"{rule!r} counts episodes, so it works only inside an agent")
        self.rule, self.q, self.seed = rule, q, checks.seed(seed)
        self._chooser = rule._chooser(self.seed)
        self._visits: dict[int, list[int]] | None = {} if rule._counts_visits else None

    def __call__(self, state: Any, allowed: Iterable[Any] | None = None) -> Any:
        """Return an action for a state.

        Args:
            state: A label, or a point.
            allowed: The actions to pick from, as labels or a mask. By default they are those that
                the state allows. If the values were learned with masks and this state's is not
                known, it must be given.
        """
        values, flags, visits = self._inputs(state, allowed)
        action = self._chooser.pick(values, flags, visits)
        if visits:
            visits[action] += 1
        return self.q.actions[action]

    def probabilities(self, state: Any, allowed: Iterable[Any] | None = None) -> Floats:
        """What the policy would do in a state. Asking counts as no step.

        Args:
            state: A label, or a point.
            allowed: As for calling the policy.

        Returns:
            The probability of each action, in the order of `q.actions`.
        """
        return self._chooser.probabilities(*self._inputs(state, allowed))

    def plot(self, *, ax: Any = None, **keywords: Any) -> Any:
        """Draw arrows in a maze, or else a map of the likeliest action.

        Args:
            ax: The Matplotlib axes to draw on; new ones by default.
            keywords: As for `td.plots.policy_map`.

        Returns:
            The axes.
        """
        return draw("views.policy_picture", self, ax=ax, **keywords)

    def _inputs(
        self, state: Any, allowed: Iterable[Any] | None
    ) -> tuple[list[float], list[bool], list[int]]:
        q = self.q
        state = flat(state) if q._mapping == "flat" else state
        values = q._row(state).tolist()
        if not math.isfinite(sum(values)):
            raise ValueError(f"the values of state {state!r} must be finite, not {values}")
        if q.minimize:
            values = [-cost for cost in values]
        flags = self._flags(state, allowed)
        if self._visits is None or q.states is None:
            return values, flags, []
        if state not in q.states:
            return values, flags, [0] * len(values)
        return values, flags, self._visits.setdefault(q.states.position(state), [0] * len(values))

    def _flags(self, state: Any, allowed: Iterable[Any] | None) -> list[bool]:
        """A flag for each action, or none if any will do."""
        q = self.q
        allowed = q._as_published(allowed)
        flags = q._known_mask(state) if allowed is None else q.actions.flags("allowed", allowed)
        if flags is None:
            raise ValueError(
                f"this policy was learned with masks, and cannot know what state {state!r} allows:"
                " pass its actions or its mask, as in policy(state, allowed=...)"
            )
        # Any action will do in a terminal state, so that every state can be asked about.
        return flags if any(flags) else []

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ValuePolicy):
            return NotImplemented
        return (self.rule._spec(), self.seed, self.q) == (other.rule._spec(), other.seed, other.q)

    def __hash__(self) -> int:
        return hash(self.seed)

    def _saved_state(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if name != "_env"}
        return kept | {"_chooser": self._chooser.save()}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._chooser = self.rule._chooser(self.seed)
        self._chooser.load(state["_chooser"])

    def __repr__(self) -> str:
        return f"<policy: {self.rule!r} on {repr(self.q).splitlines()[0]}>"
